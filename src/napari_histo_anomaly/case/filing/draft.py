"""A case while it is being changed."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from pydantic import ValidationError

from napari_histo_anomaly.case.filing.store import keyed
from napari_histo_anomaly.case.gross import block_key
from napari_histo_anomaly.case.layout import Block, CaseRecord, CaseSlide, Part, Place, natural_order
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.schemes import Procedure


class _BlockKey(NamedTuple):
    """The names of a block and of its part, as they are compared."""

    part: str
    block: str

    @classmethod
    def of(cls, part: str, block: str = "") -> _BlockKey:
        return cls(block_key(" ".join(part.split())), block_key(" ".join(block.split())))


class CaseDraft:
    """A case's parts, blocks and slides, each of which can be changed alone. `finished` puts them together again."""

    def __init__(self, record: CaseRecord) -> None:
        self.original = record
        self.key, self.accession, self.procedure = keyed(record).key, record.accession, record.procedure
        self._parts: dict[str, Part] = {}
        self._blocks: dict[_BlockKey, Block] = {}
        self._slides: dict[str, tuple[_BlockKey, CaseSlide]] = {}
        for place in record.places():
            self.put(place)

    @property
    def slides(self) -> list[CaseSlide]:
        return [slide for _, slide in self._slides.values()]

    def place_of(self, fingerprint: str) -> Place:
        if fingerprint not in self._slides:
            raise DataError(f"That slide is no longer in {self._title}. Look at the case again.")
        where, slide = self._slides[fingerprint]
        return Place(self._parts[where.part], self._blocks[where], slide)

    def put(self, place: Place) -> None:
        """Add a slide, or move it. Its part and block are added too, unless the case has them already."""
        where = _BlockKey.of(place.part.name, place.block.name)
        self._parts.setdefault(where.part, place.part)
        self._blocks.setdefault(where, place.block)
        self._slides[place.slide.fingerprint] = where, place.slide

    def take(self, fingerprint: str) -> Place:
        """Remove a slide, and return where it was."""
        place = self.place_of(fingerprint)
        del self._slides[fingerprint]
        return place

    def change_slide(self, fingerprint: str, **changes: Any) -> None:
        part, block, slide = self.place_of(fingerprint)
        self.put(Place(part, block, slide.with_changes(**changes)))

    def stated(self, part: str | None, fields: Collection[str]) -> dict[str, object]:
        """Give some fields of a part or, with None, of the procedure."""
        subject = self.procedure if part is None else self._parts[self._part_key(part)]
        return {name: value for name, value in subject if name in fields}

    def state(self, part: str | None, changes: Mapping[str, object]) -> None:
        """Change some fields of a part or, with None, of the procedure."""
        if part is None:
            self.change_procedure(**changes)
        else:
            self.change_part(part, **changes)

    def change_part(self, name: str, /, **changes: Any) -> None:
        """Change what is stated of a part. It gets another name by having its slides placed anew."""
        where = self._part_key(name)
        self._parts[where] = self._parts[where].with_changes(**changes)

    def change_block(self, part: str, name: str, /, **changes: Any) -> None:
        if (where := _BlockKey.of(part, name)) not in self._blocks:
            raise DataError(f'There is no block "{name}" in {self._title}.')
        self._blocks[where] = self._blocks[where].with_changes(**changes)

    def change_procedure(self, **changes: Any) -> None:
        self.procedure = Procedure(**{**dict(self.procedure), **changes})

    def finished(self) -> CaseRecord | None:
        """Put the case together without its empty parts and blocks. It is None if no slide is left."""
        slides: dict[str, dict[_BlockKey, list[CaseSlide]]] = {}
        for where, slide in sorted(self._slides.values(), key=_tray_order):
            slides.setdefault(where.part, {}).setdefault(where, []).append(slide)
        parts = [
            self._parts[part].with_changes(
                blocks=[self._blocks[where].with_changes(slides=its) for where, its in blocks.items()]
            )
            for part, blocks in slides.items()
        ]
        record = CaseRecord(key=self.key, accession=self.accession, parts=tuple(parts), procedure=self.procedure)
        return record if parts else None

    def _part_key(self, name: str) -> str:
        if (where := _BlockKey.of(name).part) not in self._parts:
            raise DataError(f'There is no part "{name}" in {self._title}.')
        return where

    @property
    def _title(self) -> str:
        return f"the case {self.accession}" if self.accession else "this case"


@contextmanager
def checking(what: str) -> Iterator[None]:
    """Turn a value that a record refuses into a message. `what` reads like "The case's"."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        raise DataError(f"{what} {problem['loc'][0]} was not changed. {problem['msg']}.") from error


def _tray_order(entry: tuple[_BlockKey, CaseSlide]) -> tuple[object, ...]:
    """Sort slides as they lie in a tray: by part, block and level, with those without a level last."""
    where, slide = entry
    return natural_order(where.part), natural_order(where.block), not slide.level, natural_order(slide.level)
