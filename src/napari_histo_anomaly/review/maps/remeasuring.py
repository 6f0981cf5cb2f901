"""Measures again, once a scan has ended, the verdicts that were given while it ran.

A verdict never spreads to tissue that nobody has judged. What it does not take of the finished findings is listed
for review like any other finding.
"""

import shapely

from napari_histo_anomaly.findings import Finding, greatest_dimension_mm, piece_at
from napari_histo_anomaly.review.maps.snapshot import MapSnapshot
from napari_histo_anomaly.review.store.record_store import RecordStore
from napari_histo_anomaly.review.store.records import Verdict
from napari_histo_anomaly.review.store.remeasurement import Remeasurement, current_verdicts


def remeasure_verdicts(store: RecordStore, snapshot: MapSnapshot) -> None:
    """Store a `Remeasurement` for each verdict that waits for this scan, if it has ended."""
    card, pixel_size = snapshot.map.card, snapshot.map.pixel_size
    if not card.kind.finds_tumour or not snapshot.coverage.has_ended:
        return
    verdicts = [each for each in current_verdicts(store).values() if each.source == card.source]
    verdicts = [each for each in verdicts if each.pixel_size == pixel_size and not each.needs_measuring]
    if waiting := [each for each in verdicts if each.awaits_scan]:
        scan = _FinishedScan(snapshot, verdicts)
        store.overwrite({(Remeasurement, each.id): scan.measure(each) for each in waiting})


class _FinishedScan:
    """The findings of a scan that has ended, paired with the verdicts that touch them."""

    def __init__(self, snapshot: MapSnapshot, verdicts: list[Verdict]) -> None:
        self._scores = snapshot.scores
        findings = self._scores.find(snapshot.criteria.threshold)
        self._under: dict[str, list[Finding]] = {}
        self._over: dict[Finding, list[Verdict]] = {}
        for verdict in sorted(verdicts, key=lambda each: -each.size_mm):
            self._under[verdict.id] = self._touched(findings, verdict) or self._touched(self._scores.suspect, verdict)
            for finding in self._under[verdict.id]:
                self._over.setdefault(finding, []).append(verdict)

    def measure(self, verdict: Verdict) -> Remeasurement:
        """Give a verdict all of its finished finding, or else only the part of its outline that is still marked."""
        before = Remeasurement(**{name: getattr(verdict, name) for name in Remeasurement.model_fields})
        if not (under := self._under[verdict.id]):
            return before.with_changes(is_unmarked=True)
        # Of a region that has fallen apart, the user has looked at the piece under its point.
        finding = max(under, key=lambda each: (each.outline.intersects(verdict.point), each.size_mm))
        if self._takes_whole(verdict, finding):
            others = sum(each.cell_count or 0 for each in self._over[finding] if each is not verdict)
            return before.with_changes(
                point=shapely.Point(finding.x_um, finding.y_um),
                outline=finding.outline,
                covers=verdict.covers if verdict.call == "benign" else finding.contour.simplify(0.5),
                size_mm=finding.size_mm,
                area_mm2=finding.area_mm2,
                size_error_um=tuple(
                    1000 * abs(each - finding.size_mm) for each in (finding.least_size_mm, finding.most_size_mm)
                ),
                cell_count=finding.cell_count and max(finding.cell_count - others, 1),
            )
        return _trimmed(before, under if verdict.edited else [finding])

    def _touched(self, findings: list[Finding], verdict: Verdict) -> list[Finding]:
        match = self._scores.match(findings, [verdict])
        return [findings[i] for i in (match.answered | match.grown).nonzero()[0]]

    def _takes_whole(self, verdict: Verdict, finding: Finding) -> bool:
        """Return whether all of the finding was judged alike. If it joins several verdicts, the largest takes it."""
        over = self._over[finding]
        is_unanimous = all(each.call == verdict.call and not each.edited for each in over)
        return over[0] is verdict and is_unanimous and bool(self._scores.match([finding], over).answered[0])


def _trimmed(before: Remeasurement, findings: list[Finding]) -> Remeasurement:
    """Cut an outline down to the part that the findings still mark, and measure that."""
    parts = shapely.get_parts(before.outline & shapely.union_all([each.outline for each in findings]))
    if not (outline := shapely.union_all([each for each in parts if each.area])).area:
        return before.with_changes(is_unmarked=True)
    point = before.point if outline.intersects(before.point) else outline.point_on_surface()
    size_mm = greatest_dimension_mm(piece_at(outline, point) if before.cell_count else outline)
    return before.with_changes(
        point=point, outline=outline, size_mm=min(size_mm, before.size_mm), area_mm2=outline.area / 1e6
    )
