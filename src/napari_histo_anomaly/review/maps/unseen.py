"""What the tumour models have not seen of a slide, so that it never passes for negative."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import Doubts
from napari_histo_anomaly.map_kinds import Stain
from napari_histo_anomaly.review.deposits import NEAR_NODE_UM
from napari_histo_anomaly.review.maps.coverage import Coverage
from napari_histo_anomaly.review.store.records import ExaminedElsewhere, Section
from napari_histo_anomaly.review.wording import area_text
from napari_histo_anomaly.scan import CellState
from napari_histo_anomaly.slide.nodes import SMALLEST_NODE_MM2

# Another model's cells and patches move the edge of an unreadable area by up to this much.
SAME_EDGE_UM = 100
_NEVER_SCANNED = {
    "he": "The detector has not scanned this slide.",
    "immunostain": "This stain has not been scanned.",
    "other": "No model reads this stain, so it has not been searched for tumour.",
}


@dataclass(frozen=True, eq=False)
class Unseen:
    """The gaps in a slide's scans: what is not scanned, unreadable, out of domain or not checked for faults."""

    coverage: Coverage | None
    """The coverage of the fullest scan at today's pixel size. None if there is no scan, or only a record without it."""
    was_scanned: bool
    out_of_domain: bool
    doubts: Doubts | None
    """What the quality check has found at today's pixel size. None if it has not begun."""
    needs_quality_check: bool
    sections: Sequence[Section]
    examined_elsewhere: Sequence[ExaminedElsewhere]
    stain: Stain = "he"

    @property
    def lacks_quality_check(self) -> bool:
        """Whether a scan that is otherwise finished, such as one by release 0.1.0, has not been checked for faults."""
        is_finished = self.coverage is None or not self.coverage.area_mm2(CellState.WAITING)
        return self.needs_quality_check and is_finished and not (self.doubts and self.doubts.is_complete)

    def caveats(self, section: Section | None) -> list[str]:
        """List why the absence of findings may mean nothing, in one node or, with None, on the whole slide."""
        if self.coverage is None:
            gone = "The map of this slide is gone. Only the findings of an earlier scan are stored."
            caveats = [gone if self.was_scanned else _NEVER_SCANNED[self.stain]]
        elif not self.coverage.has_tissue:
            caveats = ["No tissue was found on this slide, so nothing was scanned."]
        else:
            caveats = _gaps(self.coverage, section and section.outline)
        if self.lacks_quality_check:
            caveats.append("This slide has not been checked for blur, ink and other faults. Scan it again.")
        if self.out_of_domain:
            caveats.append(
                "Most of this slide is unlike the tissue that the models were trained on: "
                "the detector's result is not to be trusted."
            )
        return caveats

    def outline(self, whole_slide: BaseGeometry) -> BaseGeometry:
        """Outline where the caveats apply. That is the whole slide, unless it has a scan that can be trusted."""
        if self.coverage is None or self.out_of_domain or not self.coverage.area_mm2(CellState.SCORED):
            return whole_slide
        return self.coverage.outline(CellState.WAITING) | self.coverage.unreadable

    def unreadable(self, section: Section | None) -> BaseGeometry:
        """Outline the unreadable tissue in and beside a node, whose own outline may stop short of it for that reason.

        With None, it is the unreadable areas away from every node that are large enough to be one.
        """
        patches = self._unreadable_patches
        if not patches:
            return shapely.Polygon()
        others = shapely.union_all(
            [each.outline for each in self.sections if not section or each.number != section.number]
        )
        if section:
            return shapely.union_all([each for each in patches if each.dwithin(section.outline, NEAR_NODE_UM)]) - others
        away = [each for each in patches if not each.dwithin(others, NEAR_NODE_UM)]
        return shapely.union_all([each for each in away if each.area >= SMALLEST_NODE_MM2 * 1e6])

    def cuts_off(self, outline: BaseGeometry) -> bool:
        """Return whether an outline borders on unreadable tissue."""
        return any(each.dwithin(outline, SAME_EDGE_UM) for each in self._unreadable_patches)

    def unexamined_mm2(self, section: Section | None) -> float:
        """Measure a node's `unreadable` tissue, less what the user has stated to have examined elsewhere."""
        return (self.unreadable(section) - self._stated).area / 1e6 if self._unreadable_patches else 0

    @cached_property
    def _unreadable_patches(self) -> list[BaseGeometry]:
        coverage = self.coverage
        has_any = coverage and coverage.area_mm2(CellState.UNREADABLE)
        return list(shapely.get_parts(coverage.unreadable)) if coverage and has_any else []

    @cached_property
    def _stated(self) -> BaseGeometry:
        outlines = [each.outline for each in self.examined_elsewhere]
        return shapely.union_all(outlines).buffer(SAME_EDGE_UM, join_style="mitre")


def _gaps(coverage: Coverage, node: BaseGeometry | None) -> list[str]:
    """Say how much tissue is not scanned, unreadable or taken for glass, and how much of that lies in a node."""
    gaps = []
    for state, what in ((CellState.WAITING, "has not been scanned"), (CellState.UNREADABLE, "could not be read")):
        if area_mm2 := coverage.area_mm2(state):
            where = ""
            if node is not None:
                here_mm2 = coverage.area_mm2(state, node)
                where = f" ({area_text(here_mm2)} in this node)" if here_mm2 else " (none of it in this node)"
            gaps.append(f"Some of this slide's tissue {what}: {area_text(area_mm2)}{where}.")
    if coverage.awaits_second_look and not coverage.area_mm2(CellState.WAITING):
        gaps.append(
            "The scan has not finished its second look. A faint deposit may not be listed yet, "
            "and a listed finding may still go or change size."
        )
    if node is not None and (glass_mm2 := coverage.glass_mm2(node)):
        gaps.append(f"Some of this node was taken for bare glass and not scanned: {area_text(glass_mm2)}.")
    return gaps
