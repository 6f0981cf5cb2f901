"""Which findings cannot change the report, whatever their verdict, and so need none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import Finding, cells_of, greatest_dimension_mm
from napari_histo_anomaly.review.deposits import Deposit, Largest, foci
from napari_histo_anomaly.review.queue.items import Item
from napari_histo_anomaly.review.store.records import NodeStatement, Section
from napari_histo_anomaly.schemes import SIZE_CLASSES, Scheme

# A node's outline runs outside its capsule, and a finding this near to it may be extranodal extension.
_CAPSULE_UM = 200
# Two outlines with a gap this small may be one deposit.
_JOINING_UM = 100
# A deposit's size and the width of its outline differ by less than this.
_SAME_SIZE = 0.995


class Established(NamedTuple):
    """What is settled about a slide's nodes, against which a finding may or may not matter."""

    scheme: Scheme
    largest: Mapping[int, Largest]
    """For each section of a positive node, by its number: the largest deposit on any of the node's levels."""
    statements: Mapping[int, NodeStatement]
    """The user's "no extranodal extension, and nothing larger", by the number of each section for which it holds."""


def minor_findings(
    items: Sequence[Item], sections: Sequence[Section], deposits: Sequence[Deposit], known: Established
) -> list[Item]:
    """List the findings in a positive node that would add nothing that the scheme reports, even if they were tumour."""
    # Where the detector has not learnt the tumour, its outlines say nothing of how large a deposit may be.
    measured = {each.number for each in sections if each.is_confirmed and not known.scheme.unscreened}
    positive = [each for each in sections if each.number in known.largest]
    positive = [each for each in positive if each.number in known.statements or each.number in measured]
    if not positive:
        return []
    findings, nodes, minor = _Findings(items, deposits), shapely.STRtree([each.outline for each in sections]), []
    for section in positive:
        outline, largest = section.outline, known.largest[section.number]
        nearby = nodes.query(outline, "dwithin", _CAPSULE_UM)
        others = shapely.union_all([sections[i].outline for i in nearby if sections[i] is not section])
        if section.number in known.statements:
            minor += [
                item
                for item in findings.within(outline.buffer(_CAPSULE_UM) - others).values()
                if item.size_mm <= largest.size_mm and shapely.contains_xy(outline, item.x_um, item.y_um)
            ]
        if section.number in measured and known.scheme.reports_sizes:
            inside = findings.within(outline.buffer(-_CAPSULE_UM) - others)
            for group in findings.groups_near(outline):
                spare = [inside[i] for i in group if i in inside]
                if spare and not _is_larger(findings.most_mm(group), largest, known.scheme):
                    minor += spare
        elif section.number in measured:
            minor += findings.within(outline - others).values()
    return minor


def _is_larger(size_mm: float, largest: Largest, scheme: Scheme) -> bool:
    """Return whether a size would change what is reported of a node's largest deposit."""
    highest = max(scheme.size_class(size_mm), largest.size_class, key=SIZE_CLASSES.index)
    return size_mm > largest.size_mm or scheme.tells_apart(highest, largest.size_class)


class _Findings:
    """The shapes of a slide's open findings, followed by those of its deposits, which the findings may join."""

    def __init__(self, items: Sequence[Item], deposits: Sequence[Deposit]) -> None:
        self._items = [item for item in items if item.is_open and item.call != "tumour"]
        self._shapes = np.array([*_extents(self._items), *(each.outline for each in deposits)], object)
        self._index = shapely.STRtree(self._shapes)

    def within(self, area: BaseGeometry) -> dict[int, Item]:
        """Return the unjudged findings that lie wholly in an area, by their indices."""
        inside = [i for i in self._index.query(area, "contains").tolist() if i < len(self._items)]
        return {i: self._items[i] for i in inside if _is_unjudged(self._items[i])}

    def groups_near(self, outline: BaseGeometry) -> list[list[int]]:
        """Return the indices of shapes in or beside a node, grouped where they may be one deposit."""
        nearby = self._index.query(outline, "dwithin", _JOINING_UM)
        return [nearby[group].tolist() for group in foci(self._shapes[nearby], _JOINING_UM)]

    def most_mm(self, group: list[int]) -> float:
        """Return how large a deposit a group could make, with the errors of its findings' sizes."""
        members = [i for i in group if i < len(self._items)]
        errors_um = np.array([self._items[i].size_error_um[1] for i in members])
        most_mm = float(np.max([self._items[i].size_mm for i in members] + errors_um / 1000))
        if len(group) == 1:
            return most_mm
        grown = shapely.buffer(self._shapes[members], errors_um / 2, quad_segs=2)
        joined = shapely.geometrycollections([*self._shapes[group], *grown])
        return max(most_mm, _SAME_SIZE * greatest_dimension_mm(joined))


def _is_unjudged(item: Item) -> bool:
    return item.call is None and item.group != "drawn" and not item.returned


def _extents(items: Sequence[Item]) -> list[BaseGeometry]:
    """Return a shape for each item: the hull of a finding's cells, since thousands of outlines are slow to trace."""
    by_map = defaultdict(list)
    for item in items:
        if isinstance(item.subject, Finding):
            by_map[item.subject.heatmap].append(item.subject)
    hulls: dict[int, BaseGeometry] = {}
    for heatmap, findings in by_map.items():
        cells, owners = cells_of(findings)
        rows, cols = np.divmod(cells, heatmap.values.shape[1])
        # Only the ends of each row of cells can be corners of a hull.
        is_first = np.diff(cells, prepend=-2) != 1
        ends = is_first | np.roll(is_first, -1) | (np.diff(owners, prepend=-1) != 0) | (np.diff(owners, append=-1) != 0)
        points = shapely.multipoints(
            (np.stack([cols, rows], axis=1)[ends] + 0.5) * heatmap.cell_um, indices=owners[ends]
        )
        grown = shapely.buffer(shapely.convex_hull(points), heatmap.cell_um, quad_segs=1)
        hulls.update(zip(map(id, findings), grown, strict=True))
    return [hulls.get(id(item.subject)) or item.outline for item in items]
