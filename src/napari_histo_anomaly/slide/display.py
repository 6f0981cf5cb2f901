"""Pixels for the screen: ICC-corrected, with unreadable areas in grey. The models read the stored colours."""

import io
from collections.abc import Callable
from functools import cached_property

import numpy as np
from PIL import Image, ImageCms

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel
from napari_histo_anomaly.slide.pyramid.region import Region

DAMAGE_GREY = 128


class ScreenColours:
    """Converts a file's stored colours to those of the screen, by its ICC profile."""

    def __init__(self, icc_profile: bytes | None) -> None:
        self._icc_profile = icc_profile

    def show(self, region: Region) -> np.ndarray:
        """Return a region's pixels in sRGB, with unreadable areas grey."""
        rgb = region.rgb
        if self._to_srgb is not None and rgb.size:
            rgb = np.array(self._to_srgb.apply(Image.fromarray(rgb)))
        if region.unreadable is not None:
            rgb = np.where(region.unreadable[..., None], np.uint8(DAMAGE_GREY), rgb)
        return rgb

    @cached_property
    def _to_srgb(self) -> ImageCms.ImageCmsTransform | None:
        if not self._icc_profile:
            return None
        try:
            return ImageCms.buildTransform(io.BytesIO(self._icc_profile), ImageCms.createProfile("sRGB"), "RGB", "RGB")
        except ImageCms.PyCMSError:  # with a broken profile, show the stored colours
            return None


def turn_of(orientation: int) -> np.ndarray:
    """Make the 2 x 2 matrix that turns or mirrors x and y as TIFF's Orientation tag asks.

    The tag says on which sides the first row and the first column belong. From 5, rows stand upright.
    """
    flips = np.diag([(1, 1), (-1, 1), (-1, -1), (1, -1)][(orientation - 1) % 4])
    return np.eye(2) if orientation not in range(1, 9) else flips if orientation < 5 else flips[:, ::-1]


class DisplayLevel:
    """One resolution of a slide for the screen: a rows x columns x 3 array that is read only where it is sliced."""

    dtype = np.dtype(np.uint8)
    ndim = 3

    def __init__(self, width: int, height: int, level: PyramidLevel, show: Callable[[Region], np.ndarray]) -> None:
        self.shape = (height, width, 3)
        self._level = level
        self._show = show

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        rows, cols = (range(*part.indices(size)) for part, size in zip(key[:2], self.shape, strict=False))
        box = Box(cols.start, rows.start, cols.stop - cols.start, rows.stop - rows.start)
        return self._show(self._level.read(box))[(slice(None, None, rows.step), slice(None, None, cols.step), *key[2:])]
