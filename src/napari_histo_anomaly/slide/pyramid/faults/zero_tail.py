"""Finds where an interrupted copy has left zeros in place of the last uncompressed pixels.

No decoder notices that, and the black area would pass for one that was never scanned.
"""

from bisect import bisect_left

import numpy as np

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.pyramid.faults.lost_tiles import CUT_PX, is_stained
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel, WrappedLevel
from napari_histo_anomaly.slide.pyramid.region import Region

STRAY_ZEROS = 8


class ZeroTailLevel(WrappedLevel):
    """A level that ends in zeros, from `first_tile` on.

    In level 0 the zeros are unreadable. A coarser level leaves their tiles out, to be made from finer ones.
    """

    def __init__(self, stored: PyramidLevel, first_tile: int) -> None:
        super().__init__(stored)
        grid = stored.tile_grid
        self._is_before = (np.arange(grid.area) < first_tile).reshape(grid.height, grid.width)
        self._kept = stored.stored_tiles()
        if stored.scale != (1, 1):
            self._kept = self._is_before if self._kept is None else self._is_before & self._kept[grid.slices]

    def stored_tiles(self) -> np.ndarray | None:
        return self._kept

    def make_tile(self, col: int, row: int) -> Region:
        tile = self.stored.make_tile(col, row)
        return tile if self._is_before[row, col] else tile.unreadable_at(_closing_zeros(self.stored, col, row))


def zero_tails_marked(levels: list[PyramidLevel]) -> list[PyramidLevel]:
    """Wrap each level that ends in zeros in a `ZeroTailLevel`, unless the zeros only fill unscanned areas."""
    starts = [_tail_start(level) for level in levels]
    if starts[0] is not None and not _is_cut(levels[0], starts[0]):
        return levels  # the scanner or a converter filled unscanned areas with black
    return [
        level if start is None else ZeroTailLevel(level, start) for level, start in zip(levels, starts, strict=True)
    ]


def _tail_start(level: PyramidLevel) -> int | None:
    """Find the first tile, counted row by row, of those that end in zeros. Return None if the last does not."""
    grid = level.tile_grid
    last = _closing_zeros(level, grid.width - 1, grid.height - 1)
    if not last[-2:].all():
        return None
    indices = range(grid.area)
    return bisect_left(indices, True, key=lambda i: _closing_zeros(level, i % grid.width, i // grid.width)[-1, -1])


def _is_cut(level: PyramidLevel, start: int) -> bool:
    """Tell whether tissue runs into the zeros, or they begin in the middle of a row, as no scanned area ends."""
    grid, cut_px = level.tile_grid, 0
    for index in range(start, min(start + grid.width + 1, grid.area)):
        row, col = divmod(index, grid.width)
        box, tail, zeros = level.tile_box(col, row), _closing_zeros(level, col, row), level.zeros(col, row)
        if zeros is None:
            continue
        if tail[-1].all() and tail.sum() % box.width and (zeros & ~tail).sum() <= STRAY_ZEROS and not tail[0].any():
            return True
        stained = is_stained(level.read(Box(box.x - 1, box.y - 1, box.width + 1, box.height + 1)).rgb)
        cut_px += (tail & (stained[:-1, 1:] | stained[1:, :-1])).sum()
    return cut_px >= CUT_PX


def _closing_zeros(level: PyramidLevel, col: int, row: int) -> np.ndarray:
    """Mark the pixels of a tile, read row by row, that come after its last one that is not zero."""
    zeros, box = level.zeros(col, row), level.tile_box(col, row)
    if zeros is None:
        return np.zeros((box.height, box.width), bool)
    return np.logical_and.accumulate(zeros.ravel()[::-1])[::-1].reshape(zeros.shape)
