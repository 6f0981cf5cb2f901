"""Puts slides into cases, from the rows of a table."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from napari_histo_anomaly.address import Address, address_of
from napari_histo_anomaly.case.filing.draft import CaseDraft, checking
from napari_histo_anomaly.case.filing.store import CaseStore, open_cases
from napari_histo_anomaly.case.gross import block_key
from napari_histo_anomaly.case.layout import (
    AWAITED,
    MAX_SLIDES,
    Block,
    CaseRecord,
    CaseSlide,
    Part,
    Place,
    Placement,
    accession_key,
    checked_accession,
)
from napari_histo_anomaly.case.opinions.records import pass_on_readings
from napari_histo_anomaly.errors import DataError, SlideError
from napari_histo_anomaly.review.store.database import ConflictError
from napari_histo_anomaly.review.store.record_store import Undo
from napari_histo_anomaly.schemes import scheme_named
from napari_histo_anomaly.slide import open_slide


@dataclass(frozen=True)
class Placed:
    """What `place_slides` did."""

    keys: tuple[str, ...]
    """The cases that the rows name, in their order, whether or not they changed."""
    undo: Undo


def place_slides(
    placements: Iterable[Placement],
    *,
    may_move: bool = False,
    remove: Iterable[str] = (),
    seen: Iterable[CaseRecord] = (),
) -> Placed:
    """Store where slides belong: all of them, or none if one is refused. Rows join the stored case of their accession.

    A row without a fingerprint has its file opened. If that fails the slide is awaited, which keeps its case open
    until it is placed again.

    Parameters
    ----------
    may_move
        Whether a slide may leave another case. Otherwise such a row is refused.
    remove
        The fingerprints of slides to take out of their cases. They keep their verdicts.
    seen
        The cases as the user saw them. If one has been changed since, nothing is stored.
    """
    given = list(placements)
    rows = [_identified(each) for each in given]
    arrived = [old.fingerprint for old, new in zip(given, rows, strict=True) if old.fingerprint != new.fingerprint]
    with open_cases() as store:
        if any(record.key and store.get(record.key) != record for record in seen):
            raise ConflictError.of_change()
        placing = _Placing(store)
        for fingerprint in filter(None, dict.fromkeys((*remove, *arrived))):
            if source := placing.case_of(fingerprint):
                source.take(fingerprint)
        return placing.finish(_once_each(map(placing.recognised, rows)), may_move)


class _Placing:
    """The drafts of all cases that some rows touch."""

    def __init__(self, store: CaseStore) -> None:
        self._store = store
        self._drafts: dict[str, CaseDraft] = {}
        self._named: dict[str, CaseDraft] = {}

    def case_of(self, fingerprint: str) -> CaseDraft | None:
        """Give the draft of the case that a slide was in before these rows."""
        return self._draft(self._store.key_of_slide(fingerprint))

    def recognised(self, row: Placement) -> Placement:
        """Give a row whose file is gone the fingerprint of the slide that its case has at that path, if any."""
        if not row.fingerprint.startswith(AWAITED):
            return row
        known = (each for each in self._case_named(row.case).original.slides if each.path == row.path)
        return replace(row, fingerprint=next((each.fingerprint for each in known), row.fingerprint))

    def finish(self, rows: Sequence[Placement], may_move: bool) -> Placed:
        """Put the rows into the drafts, and store the cases that have changed."""
        targets = [self._case_named(row.case) for row in rows]
        sources = [self.case_of(row.fingerprint) for row in rows]
        for row, source, target in zip(rows, sources, targets, strict=True):
            if source and source.accession and source is not target and not may_move:
                raise DataError(
                    f"{row.path.name} is in the case {source.accession}, so it was not put in {row.case}. "
                    f"To move it, edit the case {source.accession}."
                )
            with checking(f"{row.path.name}: its"):
                self._put(row, source, target)
        heirs = _heirs(sources, targets)
        _pass_on_statements(heirs)
        before = {each.fingerprint: each for draft in self._drafts.values() for each in draft.original.placements()}
        _apply_statements(rows, targets, before)
        self._pass_on_signatures(heirs)

        finished = {key: draft.finished() for key, draft in self._drafts.items()}
        changes = {key: record for key, record in finished.items() if record != self._store.get(key)}
        undo = self._store.commit(changes)
        for source, (heir, *other_heirs) in heirs.items():
            if not (source.slides or other_heirs or heir.key == source.key):
                pass_on_readings(source.key, heir.key)
        return Placed(tuple(dict.fromkeys(each.key for each in targets)), undo)

    def _pass_on_signatures(self, heirs: Mapping[CaseDraft, set[CaseDraft]]) -> None:
        """Let a signed case that only gets another accession keep its key, and so its versions."""
        for source, its_heirs in heirs.items():
            if _is_renamed(source, its_heirs) and self._store.signing(source.key).versions:
                (heir,) = its_heirs
                if not self._store.signing(heir.key).versions:  # two signed cases never become one
                    self._drafts[source.key] = self._drafts.pop(heir.key)
                    heir.key = source.key

    def _put(self, row: Placement, source: CaseDraft | None, target: CaseDraft) -> None:
        """Move one slide from its case, if it has one, into the row's part and block."""
        self._stop_awaiting(row, target)
        if source is not target and len(target.slides) >= MAX_SLIDES:
            raise DataError(f"The case {row.case} would have more than {MAX_SLIDES} slides. Check the rows' cases.")
        slide, part = CaseSlide(fingerprint=row.fingerprint, path=row.path), Part(name=row.part)
        if source:
            old = source.place_of(row.fingerprint) if source is target else source.take(row.fingerprint)
            slide = old.slide
            if not old.part.name:  # what was stated before its part was known is about that part
                part = old.part.with_changes(name=row.part)
        slide = slide.with_changes(path=row.path, level=row.level, stain=row.stain, role=row.role)
        target.put(Place(part, Block(name=row.block), slide))

    def _stop_awaiting(self, row: Placement, target: CaseDraft) -> None:
        """Drop what stood in for a slide: at the same path in any case, or by the same name in the same block."""
        if row.fingerprint.startswith(AWAITED):
            return
        for draft in filter(None, (target, self.case_of(_stand_in(row.path)))):
            for slide in [each for each in draft.slides if each.is_awaited and each.name == row.path.name]:
                block = draft.place_of(slide.fingerprint).block
                if slide.path == row.path or (draft is target and block_key(block.name) == block_key(row.block)):
                    draft.take(slide.fingerprint)

    def _case_named(self, accession: str) -> CaseDraft:
        if (name := accession_key(accession)) not in self._named:
            stored = self._draft(self._store.key_of_accession(accession))
            draft = self._named[name] = stored or CaseDraft(CaseRecord(accession=accession))
            self._drafts[draft.key] = draft
        return self._named[name]

    def _draft(self, key: str) -> CaseDraft | None:
        if key not in self._drafts and (record := self._store.get(key)):
            self._drafts[key] = CaseDraft(record)
        return self._drafts.get(key)


def _identified(row: Placement) -> Placement:
    """Give a row a tidy accession and a fingerprint, for which its file may be opened."""
    try:
        row = replace(row, case=checked_accession(row.case))
    except DataError as error:
        raise DataError(f"{row.path.name}: {error}") from error
    if row.fingerprint and not row.fingerprint.startswith(AWAITED):
        return row
    path = address_of(row.path).absolute()
    try:
        with open_slide(path) as slide:
            return replace(row, path=path, fingerprint=slide.fingerprint)
    except SlideError:
        return replace(row, path=path, fingerprint=_stand_in(path))


def _stand_in(path: Address) -> str:
    """Make the fingerprint that stands in for a slide whose file cannot be opened yet."""
    return AWAITED + hashlib.sha256(str(path).encode(errors="replace")).hexdigest()[:32]


def _once_each(rows: Iterable[Placement]) -> list[Placement]:
    """Drop further copies of a slide. Copies in two blocks would be a mistake in one of them."""

    def place(row: Placement) -> tuple[str, ...]:
        return accession_key(row.case), block_key(row.part), block_key(row.block), row.role

    firsts: dict[str, Placement] = {}
    for row in rows:
        if place(first := firsts.setdefault(row.fingerprint, row)) != place(row):
            raise DataError(
                f"{first.path.name} and {row.path.name} are the same slide, which cannot be in two places. "
                "Leave one of them out."
            )
    return list(firsts.values())


def _heirs(sources: Sequence[CaseDraft | None], targets: Sequence[CaseDraft]) -> dict[CaseDraft, set[CaseDraft]]:
    """Find, for each case that loses slides, the cases that get them."""
    heirs: dict[CaseDraft, set[CaseDraft]] = defaultdict(set)
    for source, target in zip(sources, targets, strict=True):
        if source and source is not target:
            heirs[source].add(target)
    return heirs


def _is_renamed(source: CaseDraft, heirs: set[CaseDraft]) -> bool:
    """Whether all slides of a case go to one new case."""
    return len(heirs) == 1 and not source.slides and not any(each.original.key for each in heirs)


def _pass_on_statements(heirs: Mapping[CaseDraft, set[CaseDraft]]) -> None:
    """Let what was stated of a loose slide follow it into its case.

    What was stated of a case follows only if all of it goes to a new one: a patient's history must not pass to another.
    """
    for source, its_heirs in heirs.items():
        for heir in its_heirs if _is_renamed(source, its_heirs) or not source.accession else ():
            is_unstated = not heir.original.key and heir.procedure == heir.original.procedure
            heir.procedure = source.procedure if is_unstated else heir.procedure.joined(source.procedure)


def _apply_statements(rows: Sequence[Placement], targets: Sequence[CaseDraft], before: Mapping[str, Placement]) -> None:
    """Apply what the rows say of their parts, blocks and cases.

    One row may change what the others only repeat. What a row only carries along from another block or part is
    given to a new one, and never overwrites one that was there.
    """
    known = {
        (draft, *scope)
        for draft in set(targets)
        for part, block, _ in draft.original.places()
        for scope in ((None, None), (part.name, None), (part.name, block.name))
    }
    news: dict[tuple[CaseDraft, str, str, str], tuple[Placement, object]] = {}
    for row, draft in zip(rows, targets, strict=True):
        (part, block, _), then = draft.place_of(row.fingerprint), before.get(row.fingerprint)
        for field, value, present, scope in (
            ("site", row.site and " ".join(row.site.split()), part.site, (part.name, None)),
            ("side", row.side, part.side, (part.name, None)),
            ("sentinel", row.sentinel, part.sentinel, (part.name, None)),
            ("gross", row.gross and row.gross.strip(), block.gross, (part.name, block.name)),
            ("scheme", scheme_named(row.scheme) if row.scheme else None, draft.procedure.scheme, (None, None)),
        ):
            repeats = (present, getattr(then, field, None)) if (draft, *scope) in known else ("",)
            if value is None or value in repeats:
                continue
            first, its_value = news.setdefault((draft, field, scope[0] or "", scope[1] or ""), (row, value))
            if its_value != value:
                raise DataError(
                    f'{first.path.name} and {row.path.name} must agree on their {field}, but have "{its_value}" and '
                    f'"{value}". Correct one of them.'
                )
    for (draft, field, part_name, block_name), (row, new) in news.items():
        with checking(f"{row.path.name}: its"):
            if field == "scheme":
                draft.change_procedure(scheme=new)
            elif field == "gross":
                draft.change_block(part_name, block_name, gross=new)
            else:
                draft.change_part(part_name, **{field: new})
