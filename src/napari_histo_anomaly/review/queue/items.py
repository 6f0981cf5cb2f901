"""One row of the review list."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import Finding, longest_line, piece_at
from napari_histo_anomaly.map_kinds import MapKind, MapName
from napari_histo_anomaly.review.deposits import Deposit
from napari_histo_anomaly.review.maps.scores import Scores
from napari_histo_anomaly.review.store.records import Call, Verdict, kind_of
from napari_histo_anomaly.review.wording import CALL_TITLES
from napari_histo_anomaly.schemes import Scheme, SizeClass, size_class

ListGroup = Literal["tumour", "suspect", "earlier", "drawn", "minor", "stray", "missed", "unfamiliar"]
"""The parts of the list, in their order."""
FOLDED_AT_FIRST: frozenset[ListGroup] = frozenset({"stray", "missed", "unfamiliar"})
"""The parts of the list that a reader may pass over on any slide."""
_HEADINGS = {
    "suspect": "In a margin, on a bare edge, or faint",
    "stray": "Possible artefacts outside the nodes",
    "earlier": "Left open by another scan",
    "drawn": "Drawn",
    "minor": "Unreviewed, and cannot change the report",
    "missed": "Unfamiliar, and the detector calls it normal",
}


@dataclass(slots=True, eq=False)  # a frozen one is slower to make, and a slider makes thousands
class Item:
    """A finding that nobody has touched, or a verdict. It never changes once listed: each update makes new ones."""

    key: str
    """What identifies the item across updates. A finding's key changes if its peak moves; a verdict's never does."""
    group: ListGroup
    rank: float
    """Its place in its group. It is infinite for a verdict on something that no map marks now."""
    subject: Finding | Verdict
    source: MapName
    score: float | None
    x_um: float
    y_um: float
    size_mm: float
    area_mm2: float
    size_error_um: tuple[float, float]
    """How much smaller, and how much larger, it may really be."""
    model: str
    returned: str = ""
    """Why it has come back for review, if it has."""
    verdict: Verdict | None = None
    call: Call | None = None
    deposit: Deposit | None = None
    """The contiguous deposit that it is part of, once confirmed."""
    label: str = ""

    @classmethod
    def of_finding(cls, finding: Finding, scores: Scores, group: ListGroup, rank: int, has_grown: bool) -> Item:
        key, card = f"{scores.name} {int(finding.x_um)} {int(finding.y_um)}", scores.card
        measures = finding.score, finding.x_um, finding.y_um, finding.size_mm, finding.area_mm2
        error_um = 1000 * (finding.size_mm - finding.least_size_mm), 1000 * (finding.most_size_mm - finding.size_mm)
        returned = "It has grown beyond what was judged." if has_grown else ""
        return cls(key, group, rank, finding, finding.source, *measures, error_um, card.name, returned)

    @classmethod
    def of_verdict(cls, verdict: Verdict, group: ListGroup, rank: float, deposit: Deposit | None) -> Item:
        x_um, y_um = verdict.point.bounds[:2]
        measures = verdict.score, x_um, y_um, verdict.size_mm, verdict.area_mm2, verdict.size_error_um
        item = cls(verdict.id, group, rank, verdict, verdict.source, *measures, verdict.model)
        item.verdict, item.call, item.deposit = verdict, verdict.call, deposit
        if verdict.needs_measuring:
            item.returned = f"It was measured at {verdict.measured_mpp:.4g} µm/px. Confirm it to measure it again."
        return item

    @property
    def kind(self) -> MapKind:
        return kind_of(self.source)

    @property
    def heading(self) -> str:
        """The title of its part of the list."""
        return _HEADINGS.get(self.group) or (self.kind.model_title if self.kind.finds_tumour else self.kind.legend)

    @property
    def outline(self) -> BaseGeometry:
        """Its outline in micrometres. A finding's is traced on first use."""
        return self.subject.outline

    @property
    def reason(self) -> str:
        return self.verdict.reason if self.verdict else ""

    @property
    def note(self) -> str:
        return self.verdict.note if self.verdict else ""

    @property
    def size_class(self) -> SizeClass:
        return self.verdict.size_class if self.verdict else size_class(self.size_mm)

    def is_near_boundary(self, scheme: Scheme) -> bool:
        """Return whether the map's accuracy leaves the size class in doubt, and the user has not settled it."""
        if self.deposit:
            return self.deposit.near_boundary
        if self.verdict and self.verdict.override:
            return False
        under_mm, over_mm = (each / 1000 for each in self.size_error_um)
        return scheme.tells_apart(scheme.size_class(self.size_mm - under_mm), scheme.size_class(self.size_mm + over_mm))

    @property
    def axis(self) -> BaseGeometry:
        """The line along which its size was measured: the user's ruler, or else the longest across its outline."""
        if self.verdict:
            return self.verdict.ruler or longest_line(self.verdict.body)
        return longest_line(
            piece_at(self.outline, shapely.Point(self.x_um, self.y_um)) if self.cell_count else self.outline
        )

    @property
    def cell_count(self) -> int | None:
        return self.subject.cell_count

    @property
    def needs_verdict(self) -> bool:
        """Whether it has no call yet, or has come back for review."""
        return self.call is None or bool(self.returned)

    @property
    def needs_placing(self) -> bool:
        """Whether it is tumour outside every node, and the user has yet to say what it is."""
        return self.deposit is not None and self.deposit.place == "undecided"

    @property
    def is_open(self) -> bool:
        """Whether the stage waits for it: unjudged and not optional, or awaiting a stain, or back for review."""
        if self.call is None:
            return self.group not in ("minor", "stray", "missed", "unfamiliar")
        return self.call == "immunostain" or bool(self.returned)

    @property
    def can_be_folded(self) -> bool:
        """Whether it is an optional row that the user has not touched."""
        return self.group in FOLDED_AT_FIRST and self.verdict is None

    @property
    def status(self) -> str:
        return "Review again" if self.returned else CALL_TITLES[self.call]
