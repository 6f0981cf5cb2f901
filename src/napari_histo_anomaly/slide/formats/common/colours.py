"""Brings colours that a file stores in another form, and says so, to the form that the models learned from."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.display import ScreenColours
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.pyramid.faults.ycbcr import in_rgb
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel, WrappedLevel
from napari_histo_anomaly.slide.pyramid.region import WHITE, Region

Change = Callable[[np.ndarray], np.ndarray]
"""A function from RGB to RGB. White must stay white, since it stands for what was not scanned."""

LINEAR_MID_GREY = 165
"""The grey above which a profile is taken for linear: it shows 128 as 188, or as 146 if its gamma is 1.8."""


class RecolouredLevel(WrappedLevel):
    """A level that shows a stored one with a `Change` applied to its colours."""

    def __init__(self, stored: PyramidLevel, change: Change) -> None:
        super().__init__(in_rgb(stored))
        self._change = change

    def make_tile(self, col: int, row: int) -> Region:
        return self._changed(self.stored.make_tile(col, row))

    def make_shrunk(self, box: Box, factor: int) -> Region:
        return self._changed(self.stored.make_shrunk(box, factor))

    def _changed(self, region: Region) -> Region:
        return Region(np.ascontiguousarray(self._change(region.rgb)), region.unreadable)


def recoloured(opened: OpenedFile, change: Change) -> OpenedFile:
    """Return the same file with its colours changed. Its fingerprint stays, and its edition changes."""
    scenes = [
        replace(
            scene,
            planes=[[RecolouredLevel(level, change) for level in plane] for plane in scene.planes],
            thumbnail=scene.thumbnail and RecolouredLevel(scene.thumbnail, change),
        )
        for scene in opened.scenes
    ]
    return replace(opened, scenes=scenes, is_recoloured=True)


def with_gamma(opened: OpenedFile, gamma: float, white: float) -> OpenedFile:
    """Divide each sample of a file by `white`, in grey levels, and raise it to the power of `gamma`."""
    table = np.rint(WHITE * np.minimum(np.arange(WHITE + 1) / white, 1) ** gamma).astype(np.uint8)
    return opened if (table == np.arange(WHITE + 1)).all() else recoloured(opened, table.take)


def without_linear_light(opened: OpenedFile) -> OpenedFile:
    """Apply an ICC profile for the models too, if it says that the light is linear. Any other only tints the screen."""
    colours = ScreenColours(opened.icc_profile)
    if colours.show(Region(np.full((1, 1, 3), 128, np.uint8))).mean() < LINEAR_MID_GREY:
        return opened
    return replace(recoloured(opened, lambda rgb: colours.show(Region(rgb))), icc_profile=None)
