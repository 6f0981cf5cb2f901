"""Fills in the tiles that a file does not hold.

Mostly they are glass that the scanner skipped. But Aperio scanners also drop tiles from coarse levels, which are then
made from finer ones, and a copy can lose tiles, which are then unreadable.
"""

import math

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.levels.faults.losses import Losses
from napari_histo_anomaly.slide.levels.level import PyramidLevel, Region, WrappedLevel
from napari_histo_anomaly.slide.levels.resample import resample


class MendedLevel(WrappedLevel):
    """A level whose absent tiles are made from a finer level, shown as glass, or marked as lost."""

    def __init__(self, stored: PyramidLevel, finer: "MendedLevel | None", losses: Losses) -> None:
        super().__init__(stored)
        self._finer = finer
        self._losses = losses

    def make_tile(self, col: int, row: int) -> Region:
        box = self.tile_box(col, row)
        if self.stored.stores(box):
            return self._losses.marked(self.stored.make_tile(col, row), box, self.scale)
        if not self.stores(box):
            return Region.blank(box)
        return Region.damaged(box) if self._finer is None else resample(self._finer, box, self.scale)

    def make_shrunk(self, box: Box, factor: int) -> Region:
        shrunk = Box(box.x // factor, box.y // factor, box.width // factor, box.height // factor)
        if all(self.stored.stores(self.tile_box(*tile)) for tile in self.each_tile(box)):
            scale = self.scale[0] * factor, self.scale[1] * factor
            return self._losses.marked(self.stored.make_shrunk(box, factor), shrunk, scale)
        return super().make_shrunk(box, factor) if self.stores(box) else Region.blank(shrunk)

    def stores(self, box: Box) -> bool:
        """Whether a box holds anything but glass that was skipped. A lost tile counts."""
        if self.stored.stores(box):
            return True
        if self._finer is None:
            return self._losses.any(box, self.scale)
        step_x, step_y = self.scale[0] / self._finer.scale[0], self.scale[1] / self._finer.scale[1]
        x, y = math.floor(box.x * step_x), math.floor(box.y * step_y)
        under = Box(x, y, math.ceil(box.right * step_x) - x, math.ceil(box.bottom * step_y) - y)
        return self._finer.stores(under.clipped_to(self._finer.box))


def mended(levels: list[PyramidLevel], losses: Losses) -> list[PyramidLevel]:
    """Fill the gaps of some levels, which come finest first."""
    result: list[PyramidLevel] = []
    finer = None
    for level in levels:
        finer = MendedLevel(level, finer, losses)
        result.append(finer)
    return result
