"""A map's peaks after non-maximum suppression, which is what FROC scores."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_histo_anomaly.geometry import Grid


class Peak(NamedTuple):
    """A local maximum of a map, with its place in micrometres."""

    score: float
    x_um: float
    y_um: float


def peaks(values: np.ndarray, grid: Grid, threshold: float = 0.05, radius_um: float = 200) -> list[Peak]:
    """Find the local maxima above `threshold`, highest first, with no two within `radius_um` of each other."""
    values = np.fmax(values, 0)
    rows, cols = np.nonzero((values > threshold) & (values == ndimage.maximum_filter(values, 3)))
    order = np.argsort(-values[rows, cols], kind="stable")

    reach = int(radius_um / grid.cell_um)
    disc = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) * grid.cell_um <= radius_um
    suppressed = np.zeros((grid.rows + 2 * reach, grid.cols + 2 * reach), bool)
    found = []
    for row, col in zip(rows[order].tolist(), cols[order].tolist(), strict=True):
        if not suppressed[row + reach, col + reach]:
            suppressed[row : row + len(disc), col : col + len(disc)] |= disc
            found.append(Peak(float(values[row, col]), *grid.centre_um(row, col)))
    return found
