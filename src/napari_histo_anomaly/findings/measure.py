"""Measures all of a map's regions at once, fast enough to follow a slider."""

from dataclasses import dataclass

import numpy as np

# The widest of 24 evenly spread directions is within 0.22% of the greatest dimension.
_ANGLES = np.arange(24) * np.pi / 24
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32)
_STEPS_PER_CELL = 4096  # NumPy finds the extremes of whole numbers over twice as fast


@dataclass(frozen=True, eq=False)
class Heatmap:
    """A map's scores, with the threshold that outlines its regions. Cells unscored or off the map count as zero."""

    values: np.ndarray
    threshold: float
    cell_um: float
    offset_um: float

    @property
    def least_width_um(self) -> float:
        """The width under which the outline offset never shrinks a region."""
        return self.cell_um / 2

    def at(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Give the scores of some cells, with zero for those that are unscored or off the map."""
        height, width = self.values.shape
        on_map = (rows >= 0) & (rows < height) & (cols >= 0) & (cols < width)
        return np.fmax(self.values.take(rows * width + cols, mode="clip"), 0) * on_map


def measure(heatmap: Heatmap, cells: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each region's greatest dimension in um and area in um2, both corrected by the heatmap's offset."""
    points, owners = _crossings(heatmap, cells, labels)
    counts = np.bincount(owners)
    starts = np.cumsum(counts) - counts
    widest = np.zeros(len(starts))
    # A matrix product would start BLAS's threads, which then take time from the window's thread.
    for down, right in _DIRECTIONS * _STEPS_PER_CELL:
        along = (down * points[0] + right * points[1]).astype(np.int32)
        widest = np.maximum(widest, np.maximum.reduceat(along, starts) - np.minimum.reduceat(along, starts))
    size_um = np.maximum(widest / _STEPS_PER_CELL * heatmap.cell_um - 2 * heatmap.offset_um, heatmap.least_width_um)

    # A curve crosses 4/pi grid lines for each cell of its length; Steiner's formula then moves it by the offset.
    perimeter_um = counts * heatmap.cell_um * np.pi / 4
    area_um2 = (
        np.bincount(labels) * heatmap.cell_um**2 - perimeter_um * heatmap.offset_um + np.pi * heatmap.offset_um**2
    )
    return size_um, np.clip(area_um2, np.pi / 4 * size_um * heatmap.least_width_um, np.pi / 4 * size_um**2)


def _on_rim(heatmap: Heatmap, cells: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop the cells that are enclosed on all four sides, which is most of a large deposit."""
    width = heatmap.values.shape[1]
    enclosed = (cells >= width) & (cells < heatmap.values.size - width) & ((cells + 1) % width > 1)
    for step in (-width, width, -1, 1):
        enclosed &= heatmap.values.take(cells + step, mode="clip") > heatmap.threshold
    return cells[~enclosed], labels[~enclosed]


def _crossings(heatmap: Heatmap, cells: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find where the contours pass between cells, as (rows, cols) sorted by region, and each point's region."""
    cells, labels = _on_rim(heatmap, cells, labels)
    rows, cols = np.divmod(cells, heatmap.values.shape[1])
    inside = heatmap.values.take(cells)
    points, owners = [], []
    for down, right in ((-1, 0), (1, 0), (0, -1), (0, 1)):
        beside = heatmap.at(rows + down, cols + right)
        edge = np.flatnonzero(beside <= heatmap.threshold)
        reach = (inside[edge] - heatmap.threshold) / (inside[edge] - beside[edge])
        points.append(np.stack([rows[edge] + down * reach, cols[edge] + right * reach], dtype=np.float32))
        owners.append(labels[edge])
    owner = np.concatenate(owners)
    order = np.argsort(owner, kind="stable")
    return np.concatenate(points, axis=1).take(order, axis=1), owner[order]
