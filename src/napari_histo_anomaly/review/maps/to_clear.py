"""The regions to clear: those doubtful regions that are work for the reader, each with the reader's answer.

The quality check's whole result on a slide is `findings.Doubts`, and each of its regions is a `DoubtfulRegion`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import MICROMETASTASIS_MM2, DoubtfulRegion, Doubts
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.map_kinds import QUALITY
from napari_histo_anomaly.models.faults import FAULTS
from napari_histo_anomaly.review.maps.unseen import SAME_EDGE_UM, SMALLEST_NODE_MM2
from napari_histo_anomaly.review.store.records import ClearingAnswer, Section
from napari_histo_anomaly.review.wording import area_text

_STATUS = {None: "not cleared", "cleared": "cleared by eye", "rescan": "rescan requested"}


@dataclass(frozen=True, eq=False)
class RegionToClear:
    """A `DoubtfulRegion` that the review lists, with its label, its nodes and the reader's answer."""

    label: str
    region: DoubtfulRegion
    sections: tuple[Section, ...]
    """The nodes in which it could hide a micrometastasis. With none, it is large enough to be a node itself."""
    answers: Mapping[str, ClearingAnswer]
    """The stored answers that touch it, by their keys."""
    answer: ClearingAnswer | None
    """The answer that holds for it, or None if it has yet to be looked at."""

    @property
    def outline(self) -> BaseGeometry:
        return self.region.outline

    @property
    def is_open(self) -> bool:
        """Whether the stage waits for it: for a look, or for the rescan that was asked for."""
        return self.answer is None or self.answer.answer == "rescan"

    @property
    def status(self) -> str:
        return _STATUS[self.answer.answer if self.answer else None]

    @property
    def where(self) -> str:
        """Its extent in words, such as "3.10 mm² in Node 1"."""
        return self.where_among(attrgetter("title"))

    def where_among(self, title_of: Callable[[Section], str]) -> str:
        """Give its extent in words, with the names that its case gives the sections."""
        if self.region.is_whole_slide:
            return "the whole slide"
        titles = " and ".join(map(title_of, self.sections))
        return f"{area_text(self.region.area_mm2)} {f'in {titles}' if titles else 'outside the nodes'}"


def list_regions_to_clear(
    doubts: Doubts, sections: Sequence[Section], answers: Mapping[str, ClearingAnswer], pixel_size: PixelSize
) -> tuple[RegionToClear, ...]:
    """List the doubtful regions that lie in a node or may be one, each with its answer.

    A region keeps its label, as on the scan's overview, whichever of the others are listed.
    """
    listed = []
    for number, region in enumerate(doubts.regions, 1):
        label = f"{QUALITY.label_prefix}{number}"
        if region.is_whole_slide:
            its = {key: a for key, a in answers.items() if (a.cause, a.pixel_size) == (region.cause, pixel_size)}
            listed.append(RegionToClear(label, region, tuple(sections), its, next(iter(its.values()), None)))
            continue
        nodes = tuple(each for each in sections if _area_mm2(region.outline & _with_edge(each)) >= MICROMETASTASIS_MM2)
        if nodes or region.area_mm2 >= SMALLEST_NODE_MM2:
            local = {key: a.at_pixel_size(pixel_size) for key, a in answers.items() if a.cause in FAULTS}
            its = {key: each for key, each in local.items() if each.outline.intersects(region.outline)}
            listed.append(RegionToClear(label, region, nodes, its, _holding_answer(region, list(its.values()))))
    return tuple(listed)


def _holding_answer(region: DoubtfulRegion, answers: Sequence[ClearingAnswer]) -> ClearingAnswer | None:
    """Return the answer that still holds for a region. None does once it has grown enough to hide a deposit."""
    if not answers:
        return None
    if rescan := next((each for each in answers if each.answer == "rescan"), None):
        return rescan
    cleared = shapely.union_all([each.outline for each in answers])
    if _area_mm2(region.outline - cleared) >= MICROMETASTASIS_MM2:
        cleared = cleared.buffer(SAME_EDGE_UM, join_style="mitre")
    return answers[0] if _area_mm2(region.outline - cleared) < MICROMETASTASIS_MM2 else None


def _with_edge(section: Section) -> BaseGeometry:
    """Widen a section's outline a little, since a fault can make the proposed one stop short of the capsule."""
    return section.outline.buffer(SAME_EDGE_UM, quad_segs=2)


def _area_mm2(shape: BaseGeometry) -> float:
    return shape.area / 1e6
