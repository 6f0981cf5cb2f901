"""Finds where small squares of one section lie on another, given roughly where to look."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from napari_histo_anomaly.alignment.section_image import Frame, PointMap, SectionImage, Territory

CELL_PX = 10
"""The side of a cell. A square is two cells by two, so that neighbouring squares overlap by half."""
_LEAST_TEXTURE = 0.08
_CLEAR_LEAD = 0.08


@dataclass(frozen=True)
class Squares:
    """Small squares of one section, and where each fits best on another."""

    source: np.ndarray
    """The centres of the squares that show enough on both sections to be compared."""
    target: np.ndarray
    correlation: np.ndarray
    """How well each fits. It is 0 for one whose best place is at the limit of the search, or that slides along an
    edge."""


def match_squares(
    a: SectionImage, b: SectionImage, frame: Frame, territory: Territory, mapping: PointMap, reach_px: int
) -> Squares:
    """Find each square of a territory of `a` on `b`, within `reach_px` of where the mapping puts it."""
    points = frame.points()
    fixed = a.texture(points, frame.step_um) * territory.holds(points)
    moving = b.texture(frame.grown(reach_px).mapped(mapping), frame.step_um)
    shifts, side = 2 * reach_px + 1, 2 * CELL_PX

    cells = (frame.rows // CELL_PX, CELL_PX, frame.cols // CELL_PX, CELL_PX)
    fixed_energy = _in_squares((fixed**2).reshape(cells).sum(axis=(1, 3)))
    energy = ndimage.uniform_filter(moving**2, side)[CELL_PX:, CELL_PX:].clip(0) * side**2
    moving_energy = sliding_window_view(energy, (shifts, shifts))[::CELL_PX, ::CELL_PX][: cells[0] - 1, : cells[2] - 1]
    is_usable = np.minimum(fixed_energy, moving_energy[..., reach_px, reach_px]) > _LEAST_TEXTURE * side**2
    is_usable &= territory.holds(points[CELL_PX::CELL_PX, CELL_PX::CELL_PX])

    products = _in_squares(_correlate_cells(fixed, moving, shifts))[is_usable]
    correlation = products / np.sqrt(fixed_energy[is_usable][:, None, None] * moving_energy[is_usable] + 1)
    offsets_px, peaks = _peaks(correlation)
    source = points[CELL_PX::CELL_PX, CELL_PX::CELL_PX][is_usable] - frame.step_um / 2
    return Squares(source, mapping(source + (offsets_px - reach_px) * frame.step_um) if len(source) else source, peaks)


def _correlate_cells(fixed: np.ndarray, moving: np.ndarray, shifts: int) -> np.ndarray:
    """Sum the products of the two images, for each cell and each shift."""
    size = (CELL_PX + shifts - 1,) * 2
    own = sliding_window_view(fixed, (CELL_PX, CELL_PX))[::CELL_PX, ::CELL_PX]
    around = sliding_window_view(moving, size)[::CELL_PX, ::CELL_PX]
    return fft.irfft2(fft.rfft2(own, size).conj() * fft.rfft2(around), size)[..., :shifts, :shifts]


def _in_squares(cells: np.ndarray) -> np.ndarray:
    """Add up values of cells over each square of two by two."""
    return cells[:-1, :-1] + cells[1:, :-1] + cells[:-1, 1:] + cells[1:, 1:]


def _peaks(surfaces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and y of each surface's peak, to a fraction of a pixel, and its height."""
    count, side, _ = surfaces.shape
    found = np.array(np.divmod(surfaces.reshape(count, side**2).argmax(axis=1), side))
    rows, cols = inside = found.clip(1, side - 2)
    each = np.arange(count)
    peak = surfaces[each, rows, cols]

    def fraction(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return ((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6)).clip(-0.5, 0.5)

    x = cols + fraction(surfaces[each, rows, cols - 1], surfaces[each, rows, cols + 1])
    y = rows + fraction(surfaces[each, rows - 1, cols], surfaces[each, rows + 1, cols])
    down, across = (np.abs(np.arange(side) - at[:, None]) > 2 for at in (rows, cols))
    elsewhere = np.where(down[:, :, None] | across[:, None], surfaces, -1).max(axis=(1, 2))
    return np.column_stack([x, y]), np.where((found == inside).all(axis=0) & (peak > elsewhere + _CLEAR_LEAD), peak, 0)
