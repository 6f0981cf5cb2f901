"""The connected regions of a map above a level, all held in a few arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_histo_anomaly.findings.measure import Heatmap, measure


@dataclass(frozen=True, eq=False)
class Regions:
    """The connected regions of a heatmap above its threshold."""

    heatmap: Heatmap
    cells: np.ndarray
    """Flat indices into the map, one region after another."""
    labels: np.ndarray
    """The region of each cell."""
    starts: np.ndarray
    """Where each region begins in `cells`."""

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def first_cells(self) -> np.ndarray:
        return self.cells[self.starts]

    @property
    def ends(self) -> np.ndarray:
        return np.append(self.starts, len(self.cells))[1:]

    @property
    def size_um(self) -> np.ndarray:
        return self._measures[0]

    @property
    def area_um2(self) -> np.ndarray:
        return self._measures[1]

    def peaks(self, values: np.ndarray) -> np.ndarray:
        """Find the highest of `values` in each region."""
        return np.fmax.reduceat(values.take(self.cells), self.starts)

    def labels_at(self, cells: np.ndarray) -> np.ndarray:
        """Find the region of each of these cells. Each must lie in one."""
        order = np.argsort(self.cells)
        return self.labels[order[np.searchsorted(self.cells, cells, sorter=order)]]

    @cached_property
    def _measures(self) -> tuple[np.ndarray, np.ndarray]:
        return measure(self.heatmap, self.cells, self.labels) if len(self) else (np.empty(0), np.empty(0))


def regions_of(heatmap: Heatmap) -> Regions:
    """Find the connected regions of a heatmap above its threshold."""
    cells = np.flatnonzero(heatmap.values > heatmap.threshold)
    labels = label_cells(cells, heatmap.values.shape[1]) if cells.size else cells
    by_region, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    return Regions(heatmap, cells[by_region], labels[by_region], np.cumsum(counts) - counts)


def label_cells(cells: np.ndarray, cols: int) -> np.ndarray:
    """Number the 8-connected regions. Joining runs of cells, unlike labelling the image, costs nothing for glass."""
    spaced = cells + cells // cols  # a spare column keeps one row's end from touching the next row's start
    is_first = np.diff(spaced, prepend=-2) > 1
    firsts, lasts = spaced[is_first], spaced[np.roll(is_first, -1)]
    # Each run touches a stretch of consecutive runs in the row below.
    begin, end = np.searchsorted(lasts, firsts + cols), np.searchsorted(firsts, lasts + cols + 2, "right")
    upper = np.repeat(np.arange(len(firsts)), end - begin)
    lower = np.arange(len(upper)) + (end - np.cumsum(end - begin))[upper]
    touching = coo_array((np.ones(len(upper)), (upper, lower)), (len(firsts),) * 2)
    return connected_components(touching, directed=False)[1][np.cumsum(is_first) - 1]
