"""The rows of the table while the user edits them. Nothing here is stored."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.case import Placement
from napari_histo_anomaly.storage import folded

_SCOPES = {"scheme": 1, "site": 2, "side": 2, "sentinel": 2, "gross": 3}
"""The fields that slides share, and how many of the case, the part and the block they have in common."""
_PLACE = "case", "part", "block"


@dataclass(frozen=True)
class SlideRow:
    """One slide in the table: where it would go, what to check about it, and whether it is ticked."""

    placement: Placement
    remark: str = ""
    is_doubtful: bool = False
    is_included: bool = True


class TableDraft:
    """The table's rows, kept consistent: what is said of a case, a part or a block shows on each of its slides."""

    def __init__(self) -> None:
        self.rows: list[SlideRow] = []
        self._edits: list[tuple[set[Address], str, Any]] = []

    @property
    def included(self) -> list[Placement]:
        return [row.placement for row in self.rows if row.is_included]

    def propose(self, rows: Iterable[SlideRow]) -> None:
        """Start again from another proposal for the same slides. What the user has typed is kept."""
        self.rows, edits, self._edits = list(rows), self._edits, []
        for paths, field, value in edits:
            self.set([place for place, row in enumerate(self.rows) if row.placement.path in paths], field, value)

    def set(self, places: Collection[int], field: str, value: Any) -> None:
        """Give some rows one value of a field of `Placement`, or of "is_included"."""
        self._edits.append(({self.rows[place].placement.path for place in places}, field, value))
        if field == "is_included":
            for place in places:
                self.rows[place] = replace(self.rows[place], is_included=value)
        elif field in _PLACE:
            self._move(set(places), field, value)
        else:
            for place in self._sharing(places, _SCOPES[field]) if field in _SCOPES else places:
                self._change(place, **{field: value})

    def _move(self, places: Collection[int], field: str, value: str) -> None:
        """Give rows another case, part or block.

        A slide takes on what is said of its new place. What was said of its old one follows only a renaming.
        """
        staying = [row.placement for place, row in enumerate(self.rows) if place not in places]
        by_scope = {_scope(each, depth): each for each in staying for depth in (1, 2, 3)}
        left_behind = set(by_scope)
        for place in sorted(places):
            old = self.rows[place].placement
            new, shared = replace(old, **{field: value}), {}  # type: ignore[arg-type]
            for name, depth in _SCOPES.items():
                if neighbour := by_scope.get(_scope(new, depth)):
                    shared[name] = getattr(neighbour, name)
                elif _scope(old, depth) in left_behind:
                    shared[name] = None
            self._change(place, **{field: value}, **shared)
            self.rows[place] = replace(self.rows[place], is_doubtful=False)
            for depth in (1, 2, 3):
                by_scope.setdefault(_scope(new, depth), self.rows[place].placement)

    def _sharing(self, places: Collection[int], depth: int) -> list[int]:
        """List the rows that are in the same case, part or block as these, for a depth of 1, 2 or 3."""
        scopes = {_scope(self.rows[place].placement, depth) for place in places}
        return [place for place, row in enumerate(self.rows) if _scope(row.placement, depth) in scopes]

    def _change(self, place: int, **changes: Any) -> None:
        self.rows[place] = replace(self.rows[place], placement=replace(self.rows[place].placement, **changes))


def _scope(placement: Placement, depth: int) -> tuple[str, ...]:
    """Name a slide's case, its case and part, or those and its block, for a depth of 1, 2 or 3."""
    return tuple(folded(getattr(placement, name)) for name in _PLACE[:depth])
