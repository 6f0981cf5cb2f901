"""The regions in one part of a map, and the looks that their outlines still need."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage
from skimage.graph import route_through_array

from napari_histo_anomaly.models import Card
from napari_histo_anomaly.scan.looks import Cell, LookedCells, seen_cells
from napari_histo_anomaly.scan.looks.bridges import beside_tumour, bridges, can_be_bridged, longest_bridge_cells

_TOUCHING = np.ones((3, 3), bool)
_ANGLES = np.arange(24) * np.pi / 24
_DIRECTIONS = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)])
_SURE_UM_PER_MM = 6000
"""A region of 1 mm2 is confirmed by this many um2 of tumour that the second look saw. It grows with the width."""
_WORTH_OUTLINING = 0.75
"""Of the threshold. A look may have caught only the rim of a deposit."""
_WHOLLY_SEEN_UM = 500
"""A smaller deposit is seen all round. In a larger one, only what decides its size is looked at."""
_WELL_SEEN_UM = 280
"""A smaller one may be a fluke of one look, or lie on either side of 0.2 mm. So its looks overlap."""
_SIZE_TOLERANCE = 0.01
"""An unseen part of the rim is left to the first pass if it adds less than this share to the size."""
_CALIPERS_AT_ONCE = 4
_SOLID = 0.8
"""Where the first pass averages less than this around a cell, the cell may lie in a gap between two deposits."""
_LYMPHOID_REACH_CELLS = 10


class Neighbourhood:
    """Regions that lie close together, as the looks so far have left them."""

    def __init__(self, first_pass: np.ndarray, reading: LookedCells, is_own: np.ndarray, card: Card) -> None:
        self._reading, self._card = reading, card
        self._is_unseen = np.isfinite(first_pass) & ~reading.is_seen
        inside = (reading.answer > (card.outline_level or card.threshold)) & is_own
        self._inside = ndimage.minimum_filter(ndimage.maximum_filter(inside, 3), 3) | inside
        self._labels, self._count = ndimage.label(self._inside, _TOUCHING)

    def is_settled(self) -> np.ndarray:
        """Mark the cells that need no judging: those that were seen, and all of a confirmed region."""
        cell_um2, reading = self._card.cell_um**2, self._reading
        sure_um2 = self._cells_in_regions(reading.is_seen & (reading.answer > self._card.threshold)) * cell_um2
        widths_mm = np.sqrt(self._cells_in_regions(self._inside) * cell_um2) / 1000
        is_confirmed = sure_um2 > _SURE_UM_PER_MM * widths_mm
        return reading.is_seen | (is_confirmed[self._labels] & self._inside)

    def to_outline(self) -> Iterator[Cell]:
        """Yield the unseen cells on which the size of a deposit depends, those of the largest first."""
        if not (self._card.second_look and self._card.second_look.outlines):
            return
        is_likely = self._reading.is_seen & (self._reading.answer > _WORTH_OUTLINING * self._card.threshold)
        is_deposit = self._cells_in_regions(is_likely & self._inside) > 0
        bounds, areas = ndimage.find_objects(self._labels), self._cells_in_regions(self._inside)
        for label in sorted(np.flatnonzero(is_deposit).tolist(), key=lambda label: -areas[label]):
            around = tuple(slice(max(0, each.start - 1), each.stop + 1) for each in bounds[label - 1])
            yield from map(tuple, (self._in_deposit(label, around) + [each.start for each in around]).tolist())
        if np.count_nonzero(is_deposit) > 1:
            yield from self._in_gaps(is_deposit[self._labels])

    def _in_deposit(self, label: int, around: tuple[slice, ...]) -> np.ndarray:
        """Choose the cells to look at next in one deposit. The smaller it is, the more of it is seen."""
        own, is_unseen = self._labels[around] == label, self._is_unseen[around]
        # Tumour at the edge of what was seen may go on beyond it, whatever the first pass says.
        most = own | (ndimage.maximum_filter(own & ~is_unseen, 3) & is_unseen)
        ends, widths = _calipers(most)
        size_um = widths[0] * self._card.cell_um
        if size_um < _WELL_SEEN_UM and not (most & is_unseen).any():
            return np.argwhere(own & self._reading.is_seen[around] & ~self._reading.is_well_seen[around])
        if size_um < _WHOLLY_SEEN_UM:
            return _covering(most & is_unseen, is_unseen, seen_cells(self._card))
        seen_ends, seen_widths = _calipers(own & ~is_unseen)
        could_matter = (1 - _SIZE_TOLERANCE) * widths > seen_widths[0]
        could_matter[0] |= not own[*ends[0].T].all()
        ends = ends[could_matter][:_CALIPERS_AT_ONCE].reshape(-1, 2)
        if len(ends := ends[is_unseen[*ends.T]]):
            return ends
        return _necks(own, is_unseen, self._reading.answer[around], seen_ends[0])

    def _in_gaps(self, in_deposit: np.ndarray) -> Iterator[Cell]:
        """For each pair of deposits that stroma may join, yield an unseen cell on the shortest line between them."""
        reading, is_unseen = self._reading, self._is_unseen
        is_tumour = in_deposit & can_be_bridged(reading.answer, self._card)
        is_passable = is_unseen | reading.is_stroma | self._inside | beside_tumour(is_tumour)
        is_lymphoid = ndimage.maximum_filter(reading.is_seen & ~is_passable, 2 * _LYMPHOID_REACH_CELLS + 1)
        on_rim = ndimage.maximum_filter(in_deposit, 3) & ~self._inside
        origins = np.argwhere(on_rim & (reading.is_stroma | (is_unseen & ~is_lymphoid)))
        found = bridges(origins, is_tumour, is_passable, longest_bridge_cells(self._card))
        pairs = np.sort(self._labels[found.ends[..., 0], found.ends[..., 1]], axis=1)
        shortest_first = np.flatnonzero(pairs[:, 0] != pairs[:, 1])
        shortest_first = shortest_first[np.argsort(found.lengths[shortest_first], kind="stable")]
        for index in shortest_first[np.unique(pairs[shortest_first], axis=0, return_index=True)[1]]:
            start, end = found.ends[index]
            line = np.rint(np.linspace(start, end, found.lengths[index] + 1)).astype(int)
            if len(unseen := line[is_unseen[*line.T] & ~self._inside[*line.T]]):
                yield tuple(unseen[len(unseen) // 2].tolist())

    def _cells_in_regions(self, marked: np.ndarray) -> np.ndarray:
        return np.bincount(self._labels[marked], minlength=self._count + 1)


def _covering(wanted: np.ndarray, is_unseen: np.ndarray, reach: int) -> np.ndarray:
    """Choose cells for looks that lie edge to edge, and between them see all that is wanted."""
    if not len(cells := np.argwhere(wanted)):
        return cells
    side = 2 * reach + 1
    spare = -(np.ptp(cells, axis=0) + 1) % side
    corner = cells.min(axis=0) - spare // 2
    middles = ((cells - corner) // side * side + corner + reach).clip(0, np.subtract(wanted.shape, 1))
    return np.unique(np.where(is_unseen[*middles.T, None], middles, cells), axis=0)


def _calipers(marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the two outermost marked cells in each direction, and the width between them, widest first."""
    cells = np.argwhere(marked & ~ndimage.minimum_filter(marked, 3, mode="constant"))
    along = np.einsum("ca,ad->dc", cells, _DIRECTIONS)
    along = along[np.argsort(-np.ptp(along, axis=1), kind="stable")]
    return cells[np.stack([along.argmin(axis=1), along.argmax(axis=1)], axis=1)], np.ptp(along, axis=1)


def _necks(own: np.ndarray, is_unseen: np.ndarray, answer: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Find the unseen, faint or narrow places that the surest way between a deposit's two ends must cross."""
    solidity = ndimage.gaussian_filter(np.where(is_unseen, np.nan_to_num(answer), 1) * own, 1.5, mode="constant")
    is_weak = own & is_unseen & (solidity < _SOLID)
    parts = ndimage.label(own & ~is_weak, _TOUCHING)[0]
    if parts[*ends[0]] == parts[*ends[1]]:
        return ends[:0]
    way = np.array(route_through_array(np.where(own, is_weak + 1e-3, np.inf), *map(tuple, ends))[0])
    weak = way[is_weak[*way.T]]
    return weak[np.argsort(solidity[*weak.T], kind="stable")]
