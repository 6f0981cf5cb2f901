"""One row of the review list."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import Finding
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.review import staging, wording
from napari_histo_anomaly.review.records import Call, Origin, Verdict
from napari_histo_anomaly.review.staging import SizeClass

Group = Literal["detector", "earlier", "drawn", "missed", "anomaly"]
GROUP_TITLES: dict[Group, str] = {
    "detector": "Detector",
    "earlier": "Left open by an earlier scan",
    "drawn": "Drawn",
    "missed": "Unfamiliar, and the detector calls it normal",
    "anomaly": "Unfamiliar tissue",
}
"""In the order of the list."""

_SAME_SCALE = 0.005


@dataclass(slots=True, eq=False)
class Item:
    """A finding that nobody has touched, or a verdict. The review replaces its items with every change."""

    key: str
    """Outlasts those changes: a finding keeps it while its peak stays, and a verdict for good."""
    group: Group
    rank: float
    subject: Finding | Verdict
    source: Origin
    score: float | None
    x_um: float
    y_um: float
    size_mm: float
    area_mm2: float
    accuracy_um: float
    model: str
    returned: str = ""
    """Why it has come back for review, if it has."""
    verdict: Verdict | None = None
    call: Call | None = None
    number: int = 0

    @classmethod
    def of_finding(cls, finding: Finding, card: Card, reading_name: str, group: Group, grown: bool) -> Item:
        return cls(
            f"{reading_name} {int(finding.x_um)} {int(finding.y_um)}",
            group,
            finding.rank,
            finding,
            finding.source,
            finding.score,
            finding.x_um,
            finding.y_um,
            finding.size_mm,
            finding.area_mm2,
            card.size_accuracy_um,
            card.name,
            "It has grown beyond what was judged." if grown else "",
        )

    @classmethod
    def of_verdict(cls, verdict: Verdict, group: Group, rank: float) -> Item:
        x_um, y_um = verdict.point.bounds[:2]
        measures = verdict.score, x_um, y_um, verdict.size_mm, verdict.area_mm2, verdict.accuracy_um
        item = cls(
            verdict.id, group, rank, verdict, verdict.source, *measures, verdict.model, "", verdict, verdict.call
        )
        if verdict.call == "tumour" and abs(verdict.rescale - 1) > _SAME_SCALE:
            item.returned = f"It was measured at {verdict.measured_mpp:.4g} µm/px. Confirm it to measure it again."
        return item

    @property
    def label(self) -> str:
        return wording.label(self.source, self.number)

    @property
    def outline(self) -> BaseGeometry:
        """In micrometres. A finding's is traced on first use."""
        return self.subject.outline

    @property
    def reason(self) -> str:
        return self.verdict.reason if self.verdict else ""

    @property
    def note(self) -> str:
        return self.verdict.note if self.verdict else ""

    @property
    def size_class(self) -> SizeClass:
        return self.verdict.size_class if self.verdict else staging.size_class(self.size_mm)

    @property
    def near_boundary(self) -> bool:
        """Whether the map's accuracy leaves the size class in doubt, and the user has not settled it."""
        settled = self.verdict is not None and self.verdict.override is not None
        return not settled and staging.is_near_boundary(self.size_mm, self.accuracy_um)

    @property
    def needs_verdict(self) -> bool:
        return self.call is None or bool(self.returned)

    @property
    def is_open(self) -> bool:
        """Whether it holds up the stage. Unfamiliar tissue does not, until the user has doubts about it."""
        if self.call is None:
            return self.source != "anomaly"
        return self.call == "immunostain" or bool(self.returned)

    @property
    def status(self) -> str:
        return "Review again" if self.returned else wording.CALL_TITLES[self.call]
