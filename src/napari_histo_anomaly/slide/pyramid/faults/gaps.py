"""Fills in the tiles that a file does not hold.

Mostly they are glass that the scanner skipped. But Aperio scanners also drop tiles from coarse levels, which are then
made from finer ones, and a copy can lose tiles, which are then unreadable.
"""

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.pyramid.faults.lost_tiles import LostTiles
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel, WrappedLevel
from napari_histo_anomaly.slide.pyramid.region import Region
from napari_histo_anomaly.slide.pyramid.resample import box_under, resample


class MendedLevel(WrappedLevel):
    """A level whose absent tiles are made from a finer level, shown as glass, or marked as lost."""

    def __init__(self, stored: PyramidLevel, finer: "MendedLevel | None", lost: LostTiles) -> None:
        super().__init__(stored)
        self._finer = finer
        self._lost = lost

    def make_tile(self, col: int, row: int) -> Region:
        box = self.tile_box(col, row)
        if self.stored.stores(box):
            return self._lost.marked(self.stored.make_tile(col, row), box, self.scale)
        if not self.stores(box):
            return Region.blank(box)
        return Region.damaged(box) if self._finer is None else resample(self._finer, box, self.scale)

    def make_shrunk(self, box: Box, factor: int) -> Region:
        shrunk = box.shrunk(factor)
        if all(self.stored.stores(self.tile_box(*tile)) for tile in self.each_tile(box)):
            scale = self.scale[0] * factor, self.scale[1] * factor
            return self._lost.marked(self.stored.make_shrunk(box, factor), shrunk, scale)
        return super().make_shrunk(box, factor) if self.stores(box) else Region.blank(shrunk)

    def stores(self, box: Box) -> bool:
        """Tell whether a box holds anything but glass that was skipped. A lost tile counts."""
        if self.stored.stores(box):
            return True
        if self._finer is None:
            return self._lost.any(box, self.scale)
        return self._finer.stores(box_under(self._finer, box, self.scale).clipped_to(self._finer.box))


def mended(levels: list[PyramidLevel], lost: LostTiles) -> list[PyramidLevel]:
    """Fill the gaps of some levels, which come finest first."""
    result: list[PyramidLevel] = []
    finer = None
    for level in levels:
        finer = MendedLevel(level, finer, lost)
        result.append(finer)
    return result
