"""Finds the tissue to scan. Scoring glass is cheap and skipped tissue is never seen, so what is unclear is kept.

A global threshold such as Otsu's drops fat and faded tissue. Here the colour of the glass is measured, and whatever
differs from it in tint, brightness or texture is kept.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from napari_histo_anomaly.geometry import Grid
from napari_histo_anomaly.slide.pyramid.neighbours import contrast, erode, grow
from napari_histo_anomaly.slide.pyramid.pyramid import OVERVIEW_UM
from napari_histo_anomaly.slide.pyramid.region import WHITE
from napari_histo_anomaly.slide.slide import Slide

MAX_SIDE_CELLS = 10_000
MIN_SIDE_CELLS = 8
"""A smaller image shows too little to tell glass from smooth tissue."""
BAND_ROWS = 256

# In grey levels, after averaging over a cell.
BLACK = 12
DARKEST_GLASS = 150
GLASS_CHROMA = 40
EOSIN = 12
FADED_EOSIN = 3
FLAT = 3
TINT = 6
SHADE = 16
TEXTURE = 6

MIN_GLASS_SHARE = 0.005
GAP_UM = 80
"""Half the width of a large fat cell."""
MARGIN_UM = 32
HOLE_MM2 = 0.5


@dataclass(frozen=True, eq=False)
class TissueMask:
    """Which cells of a grid over the slide may hold tissue."""

    grid: Grid
    mask: np.ndarray

    def on(self, grid: Grid) -> np.ndarray:
        """Mark the cells of another grid that touch tissue."""
        step = grid.cell_um / self.grid.cell_um
        return np.ascontiguousarray(_any_over(_any_over(self.mask, grid.rows, step).T, grid.cols, step).T)


_masks: WeakKeyDictionary[Slide, TissueMask] = WeakKeyDictionary()


def tissue_mask(slide: Slide) -> TissueMask:
    """Find what may be tissue on a slide, unreadable areas included. It is computed once for each open slide."""
    if slide not in _masks:
        _masks[slide] = _find_tissue(slide)
    return _masks[slide]


def _find_tissue(slide: Slide) -> TissueMask:
    grid = Grid.covering(*slide.size_um, max(OVERVIEW_UM, max(slide.size_um) / MAX_SIDE_CELLS))
    if min(grid.shape) < MIN_SIDE_CELLS:
        return TissueMask(grid, np.ones(grid.shape, bool))
    overview = slide.overview(grid)
    planes = np.ascontiguousarray(overview.rgb.transpose(2, 0, 1))
    black = planes.max(axis=0) <= BLACK
    if (planes.min(axis=0) > DARKEST_GLASS / 2).sum() <= 0.05 * (~black).sum():
        # Not brightfield. It is scanned so that it is reported as out of domain, and not as empty.
        found = np.ones(grid.shape, bool) if black.mean() > 0.99 else ~black
    else:
        # Wide black areas that reach the slide's edge were never scanned, and JPEG leaves ripples around them.
        # Any other black is pigment or ink.
        wide = erode(black, 2)
        unscanned = grow(~fill_holes(~wide, np.inf), 5) if wide.any() else wide
        found = _differs_from(_glass_colour(planes), planes) & ~unscanned
    if overview.unreadable is not None:
        found |= overview.unreadable
    gap, margin = round(GAP_UM / grid.cell_um), round(MARGIN_UM / grid.cell_um)
    closed = erode(grow(found, gap), gap)
    # Where a picture has no glass, a badly faded patch is the nearest thing to it. Its tint gives it away.
    is_tinted = np.minimum(planes[0], planes[2]).astype(np.int16) - planes[1] >= FADED_EOSIN
    return TissueMask(grid, grow(fill_holes(closed, HOLE_MM2 / grid.cell_mm2, is_tinted), margin))


def _glass_colour(planes: np.ndarray) -> np.ndarray:
    """Find the brightest colour that is common, flat and unstained. It is white if the picture has no glass."""
    flat = erode(contrast(planes[1]) <= FLAT, 1)
    colours = planes[:, ::2, ::2][:, flat[::2, ::2]].astype(np.int16)
    darkest, brightest = colours.min(axis=0), colours.max(axis=0)
    is_pink = np.minimum(colours[0], colours[2]) - colours[1] >= EOSIN
    is_filled_in = darkest >= WHITE - 1
    colours = colours[:, (darkest >= DARKEST_GLASS) & (brightest - darkest <= GLASS_CHROMA) & ~is_pink & ~is_filled_in]
    if colours.shape[1] <= MIN_GLASS_SHARE * flat[::2, ::2].size:
        return np.full(3, WHITE, np.uint8)
    bright = colours[:, colours[1] >= np.percentile(colours[1], 75)]
    return np.median(bright, axis=1).astype(np.uint8)


def _differs_from(glass: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Mark the cells that are darker than the glass, tinted or textured."""
    # Light brighter than the glass, such as the white where nothing was scanned, counts as glass.
    absorbed = glass[:, None, None] - np.minimum(planes, glass[:, None, None])
    most = absorbed.max(axis=0)
    return (most >= SHADE) | (most - absorbed.min(axis=0) >= TINT) | (contrast(absorbed[1]) >= TEXTURE)


def fill_holes(mask: np.ndarray, max_cells: float, is_tinted: np.ndarray | None = None) -> np.ndarray:
    """Fill the enclosed holes that are small, or mostly tinted."""
    from scipy import ndimage  # slow to import, and the reader does not need it

    labels, count = ndimage.label(~mask)
    bands = [slice(top, top + BAND_ROWS) for top in range(0, len(mask), BAND_ROWS)]
    # In bands, because counting and indexing make 64-bit copies of the labels.
    areas, tinted = np.zeros((2, count + 1), np.int64)
    for band in bands:
        areas += np.bincount(labels[band].ravel(), minlength=count + 1)
        if is_tinted is not None:
            tinted += np.bincount(labels[band][is_tinted[band]], minlength=count + 1)
    is_hole = (areas <= max_cells) | (2 * tinted > areas)
    is_hole[labels[[0, -1]]] = is_hole[labels[:, [0, -1]]] = False
    return mask | np.concatenate([is_hole[labels[band]] for band in bands])


def _any_over(mask: np.ndarray, count: int, step: float) -> np.ndarray:
    """Regroup a mask into `count` rows, each `step` of its own rows tall, and set where any row under it is."""
    edges = np.round(np.arange(count + 1) * step, 6)
    first, last = np.floor(edges[:-1]).astype(int), np.ceil(edges[1:]).astype(int) - 1
    result = np.zeros((count, mask.shape[1]), bool)
    for offset in range(int((last - first).max(initial=0)) + 1):
        result |= mask[np.minimum(first + offset, last).clip(max=len(mask) - 1)]
    return result
