"""Converts between outlines and the cells of a grid."""

import numpy as np
import shapely
from numpy.typing import NDArray

from napari_histo_anomaly.geometry import Grid


def cells_centred_in(outline_um: shapely.Geometry, grid: Grid) -> NDArray[np.bool_]:
    """Mark the cells whose centre lies inside the outline."""
    inside = np.zeros(grid.shape, bool)
    parts = shapely.get_parts(outline_um)
    shapely.prepare(parts)
    for part in parts[~shapely.is_empty(parts)]:
        box = grid.cells_over(*part.bounds)
        xs_um = (np.arange(box.x, box.right) + 0.5) * grid.cell_um
        for row in range(box.y, box.bottom):
            inside[row, box.x : box.right] |= shapely.contains_xy(part, xs_um, (row + 0.5) * grid.cell_um)
    return inside


def outline_of(marked: np.ndarray, grid: Grid) -> shapely.Geometry:
    """Outline the marked cells, in micrometres."""
    edges = np.diff(marked.astype(bool).astype(np.int8), prepend=0, append=0)
    (rows, starts), (_, ends) = np.nonzero(edges == 1), np.nonzero(edges == -1)
    runs = shapely.box(*(grid.cell_um * each for each in (starts, rows, ends, rows + 1)))
    return shapely.union_all(runs).simplify(0)
