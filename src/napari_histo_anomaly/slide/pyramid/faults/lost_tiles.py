"""Tells the level-0 tiles that a file has lost from those that were left out as bare glass.

A gap is a loss if a coarser level shows tissue there, or if tissue runs straight into it.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel, Scale
from napari_histo_anomaly.slide.pyramid.region import Region

# In grey levels.
STAIN_CHROMA = 25
EOSIN = 12

LOST_SHARE = 0.1
"""A gap in which less is stained may hold only dust."""
CUT_PX = 48
"""Tissue that touches a gap over a shorter stretch may really end there."""
# How many pixels of a coarser level span one level-0 tile.
BEST_SPAN_PX = 32
LEAST_SPAN_PX = 6
RIM_PX = 2
"""The outermost pixels of that span also show the neighbouring tiles."""


class _Grids(NamedTuple):
    """Which tiles of level 0 are lost, by row and column."""

    lost: np.ndarray
    unseen: np.ndarray
    """The lost tiles that no coarser level shows either, as when the pyramid was built after the loss."""


class LostTiles:
    """The tiles of level 0 that a file has lost. They are looked for on first use."""

    def __init__(self, levels: list[PyramidLevel]) -> None:
        self._base, *self._coarser = levels

    def any(self, box: Box | None = None, scale: Scale = (1, 1)) -> bool:
        """Tell whether a tile is lost under a box of a level with the given scale, or anywhere."""
        if self._grids is None or box is None:
            return self._grids is not None
        rows, cols = self._tiles_at(box, scale)
        return bool(self._grids.lost[np.ix_(np.unique(rows), np.unique(cols))].any())

    def marked(self, region: Region, box: Box, scale: Scale) -> Region:
        """Mark a box's pixels as unreadable where they only stand in for lost tiles."""
        if self._grids is None:
            return region
        return region.unreadable_at(self._grids.unseen[np.ix_(*self._tiles_at(box, scale))])

    def _tiles_at(self, box: Box, scale: Scale) -> tuple[np.ndarray, np.ndarray]:
        """Find the level-0 tile row of each row of a box, and the tile column of each column."""
        base = self._base
        y = ((np.arange(box.y, box.bottom) + 0.5) * scale[1]).clip(max=base.box.height - 1)
        x = ((np.arange(box.x, box.right) + 0.5) * scale[0]).clip(max=base.box.width - 1)
        return (y // base.tile_height).astype(int), (x // base.tile_width).astype(int)

    @cached_property
    def _grids(self) -> _Grids | None:
        """The lost tiles, or None if there are none."""
        base = self._base
        stored = base.stored_tiles() if base.may_lose_tiles else None
        if stored is None or not (gaps := ~stored[base.tile_grid.slices]).any():
            return None
        from scipy import ndimage  # slow to import, and most files have no gaps

        near = ndimage.binary_dilation(gaps)
        share, touched = self._stain_in_coarser_levels(near)
        cut = self._cut_by(gaps, near & ~gaps & (touched | np.isnan(share)))
        shown = gaps & (share > np.where(cut, LOST_SHARE / 10, LOST_SHARE))
        cut &= ~shown
        # Nothing tells how far the tissue went on, so the loss is taken to be as deep as the cut is long.
        longest = np.bincount(ndimage.label(cut, np.ones((3, 3)))[0][cut]).max(initial=0)
        unseen = ndimage.binary_dilation(cut, iterations=int(longest), mask=gaps) if longest else cut
        tail = np.logical_and.accumulate(gaps.ravel()[::-1])[::-1].reshape(gaps.shape)
        # A scanner that skips glass does not store every tile up to the middle of a row, and then none.
        was_interrupted = (tail == gaps).all() and tail[-1].all() and tail.sum() % len(tail[-1])
        if (cut & tail).any():
            unseen |= tail
        elif was_interrupted:
            unseen |= tail & np.isnan(share)
        unseen &= ~shown
        return _Grids(shown | unseen, unseen) if (shown | unseen).any() else None

    def _cut_by(self, gaps: np.ndarray, suspects: np.ndarray) -> np.ndarray:
        """Mark the gaps that the tissue of a neighbouring tile runs into. Only the `suspects` are read."""
        base, cut = self._base, np.zeros(np.add(gaps.shape, 2), bool)
        least_px = min(CUT_PX, max(base.tile_width, base.tile_height) / 4)
        for row, col in np.argwhere(suspects).tolist():
            rgb = base.make_tile(col, row).rgb
            for down, right, edge in (-1, 0, rgb[0]), (1, 0, rgb[-1]), (0, -1, rgb[:, 0]), (0, 1, rgb[:, -1]):
                cut[1 + row + down, 1 + col + right] |= is_stained(edge).sum() >= least_px
        return cut[1:-1, 1:-1] & gaps

    def _stain_in_coarser_levels(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Look up level-0 tiles in the coarser levels.

        Return the stained share of each (NaN if no coarser level shows it), and whether any of its pixels is stained.
        """
        share, touched = np.full(wanted.shape, np.nan), np.zeros(wanted.shape, bool)
        spans = {level: min(self._span_in(level)) for level in self._coarser}
        for level in sorted(spans, key=lambda level: abs(math.log(spans[level] / BEST_SPAN_PX))):
            if spans[level] < LEAST_SPAN_PX:
                continue
            is_open = wanted & np.isnan(share)
            stained, inner_stained, inner = self._count_stain(level, is_open)
            np.divide(inner_stained, inner, out=share, where=is_open & (inner > 0))
            touched |= stained > 0
        return share, touched

    def _count_stain(self, level: PyramidLevel, wanted: np.ndarray) -> np.ndarray:
        """Count a level's pixels in each wanted level-0 tile: stained ones, stained inner ones, and all inner ones."""
        counts = np.zeros((3, *wanted.shape))
        span_x, span_y = self._span_in(level)
        corners = np.argwhere(wanted)[:, None] + [[0.01, 0.01], [0.01, 0.99], [0.99, 0.01], [0.99, 0.99]]
        places = corners.reshape(-1, 2) * (span_y / level.tile_height, span_x / level.tile_width)
        for row, col in np.unique(places.astype(int), axis=0).tolist():
            box = level.tile_box(col, row)
            if box.is_empty or not level.stores(box) or (tile := level.make_tile(col, row)).unreadable is not None:
                continue
            rows, cols = self._tiles_at(box, level.scale)
            inner = np.outer(_is_inner(box.y, box.bottom, span_y), _is_inner(box.x, box.right, span_x))
            stained = is_stained(tile.rgb)
            (rows, tops), (cols, lefts) = np.unique(rows, return_index=True), np.unique(cols, return_index=True)
            layers = np.array([stained, stained & inner, inner], np.int32)
            counts[:, rows[:, None], cols] += np.add.reduceat(np.add.reduceat(layers, tops, axis=1), lefts, axis=2)
        return counts

    def _span_in(self, level: PyramidLevel) -> Scale:
        return self._base.tile_width / level.scale[0], self._base.tile_height / level.scale[1]


def is_stained(rgb: np.ndarray) -> np.ndarray:
    """Mark the pixels that are strongly coloured, or at least faintly pink."""
    red, green, blue = np.moveaxis(rgb.astype(np.int16), -1, 0)
    chroma = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return (chroma > STAIN_CHROMA) | (np.minimum(red, blue) - green >= EOSIN)


def _is_inner(start: int, stop: int, span: float) -> np.ndarray:
    within = (np.arange(start, stop) + 0.5) % span
    return (within > RIM_PX) & (within < span - RIM_PX)
