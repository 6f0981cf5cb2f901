"""Confirmed verdicts become contiguous deposits, each in its node."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import greatest_dimension_mm
from napari_histo_anomaly.review import staging
from napari_histo_anomaly.review.records import Section, Verdict
from napari_histo_anomaly.review.staging import SIZE_CLASSES, SizeClass

# Tumour in the capsule, an afferent vessel or the fat next to a node belongs to that node.
NEAR_NODE_UM = 500


@dataclass(frozen=True)
class Deposit:
    verdicts: tuple[Verdict, ...]
    """The largest first."""
    outline: BaseGeometry
    size_mm: float
    size_class: SizeClass
    section: Section | None
    """The node that holds most of it, or else the nearest."""
    is_stray: bool
    """Whether it lies outside every node, which the user has to resolve."""

    @property
    def is_overridden(self) -> bool:
        return any(verdict.override == self.size_class for verdict in self.verdicts)

    @property
    def near_boundary(self) -> bool:
        accuracy_um = max(verdict.accuracy_um for verdict in self.verdicts)
        return not self.is_overridden and staging.is_near_boundary(self.size_mm, accuracy_um)


def find_deposits(verdicts: Sequence[Verdict], sections: Sequence[Section]) -> list[Deposit]:
    """Largest first. Confirmed outlines that touch are one deposit; sizes are never added."""
    confirmed = sorted((each for each in verdicts if each.call == "tumour"), key=lambda each: -each.size_mm)
    if not confirmed:
        return []
    outlines = [each.outline for each in confirmed]
    pairs = shapely.STRtree(outlines).query(outlines, "intersects")
    _, clusters = connected_components(coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(outlines),) * 2))
    members = defaultdict(list)
    for cluster, verdict in zip(clusters, confirmed, strict=True):
        members[cluster].append(verdict)
    return sorted((_deposit(each, sections) for each in members.values()), key=lambda each: -each.size_mm)


def _deposit(verdicts: Sequence[Verdict], sections: Sequence[Section]) -> Deposit:
    largest = verdicts[0]
    outline = shapely.union_all([each.outline for each in verdicts])
    # The parts that stick out add to the largest one's frozen size, which may have come from the ruler.
    beyond_mm = greatest_dimension_mm(outline) - greatest_dimension_mm(largest.outline) if len(verdicts) > 1 else 0
    size_mm = largest.size_mm + max(beyond_mm, 0) / largest.rescale
    # A class that was set for one part does not cap a whole that is larger.
    classes = [each.size_class for each in verdicts]
    if round(beyond_mm, 3) > 0:
        classes.append(staging.size_class(size_mm))
    section = min(
        sections,
        key=lambda each: (each.outline.distance(outline), -each.outline.intersection(outline).area),
        default=None,
    )
    is_stray = section is None or section.outline.distance(outline) / largest.rescale > NEAR_NODE_UM
    return Deposit(tuple(verdicts), outline, size_mm, max(classes, key=SIZE_CLASSES.index), section, is_stray)
