"""Levels that are computed from another level."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel, Scale, mirrored, spanning
from napari_histo_anomaly.slide.pyramid.region import WHITE, Region

TILE_PX = 256
HAIR = 0.002
"""The difference between two scales that is only shifted, not resampled: half a pixel across a tile."""
CUBIC_REACH = 2
_ROWS_IN_CACHE = 24


class ShrunkLevel(PyramidLevel):
    """A level that averages squares of a finer one, as a scanner's pyramid does. A JPEG decoder does that cheaply."""

    def __init__(self, original: PyramidLevel, factor: int) -> None:
        super().__init__(
            (original.box.width // factor, original.box.height // factor),
            (math.lcm(original.tile_width, factor) // factor, math.lcm(original.tile_height, factor) // factor),
            (original.scale[0] * factor, original.scale[1] * factor),
        )
        self._original = original
        self._factor = factor

    def make_tile(self, col: int, row: int) -> Region:
        return self._original.make_shrunk(self.tile_box(col, row).scaled(self._factor), self._factor)

    def prefetch(self, box: Box) -> None:
        self._original.prefetch(self.whole_tiles(box).scaled(self._factor))


class SharpenedLevel(PyramidLevel):
    """A level that restores the fine detail that averaging weakens, which the models would see as blur.

    A mean over `n` pixels damps a frequency `f` by (1 - 1/n^2) (pi f)^2 / 6, and this much Laplacian cancels that.
    """

    def __init__(self, original: PyramidLevel, factor: int) -> None:
        super().__init__((original.box.width, original.box.height), (TILE_PX, TILE_PX), original.scale)
        self._original = original
        self._gain_in_128ths = round(128 * (1 - 1 / factor**2) / 24)

    def make_tile(self, col: int, row: int) -> Region:
        return self.read(self.tile_box(col, row))

    def prefetch(self, box: Box) -> None:
        self._original.prefetch(box.grown(1))

    def read(self, box: Box) -> Region:
        """Sharpen the box as a whole. Each tile's one-pixel margin would decode all its neighbours too."""
        if box.is_empty:
            return super().read(box)
        region = self._original.read(box.grown(1))
        sharp = np.empty((box.height, box.width, 3), np.uint8)
        for top in range(0, box.height, _ROWS_IN_CACHE):
            sharp[top : top + _ROWS_IN_CACHE] = self._sharpened(region.rgb[top : top + _ROWS_IN_CACHE + 2])
        unreadable = None if region.unreadable is None else region.unreadable[1:-1, 1:-1]
        return Region(sharp, unreadable if unreadable is not None and unreadable.any() else None)

    def _sharpened(self, rimmed: np.ndarray) -> np.ndarray:
        rgb = rimmed.astype(np.int16)
        centre = rgb[1:-1, 1:-1]
        detail = 4 * centre - rgb[:-2, 1:-1] - rgb[2:, 1:-1] - rgb[1:-1, :-2] - rgb[1:-1, 2:]
        return (centre + ((detail * self._gain_in_128ths + 64) >> 7)).clip(np.int16(0), np.int16(WHITE))


class ResampledLevel(PyramidLevel):
    """A level of any scale, made from another by an anti-aliased bicubic filter."""

    def __init__(self, original: PyramidLevel, size: tuple[int, int], scale: Scale) -> None:
        super().__init__(size, (TILE_PX, TILE_PX), scale)
        self.original = original

    def make_tile(self, col: int, row: int) -> Region:
        return resample(self.original, self.tile_box(col, row), self.scale)

    def prefetch(self, box: Box) -> None:
        self.original.prefetch(_reach(self.original, self.whole_tiles(box), self.scale))


def resample(original: PyramidLevel, box: Box, scale: Scale) -> Region:
    """Compute the pixels of `box`, in a level of the given scale, from another level."""
    step_x, step_y = _steps(original, scale)
    left, top, right, bottom = box.x * step_x, box.y * step_y, box.right * step_x, box.bottom * step_y
    if _is_hair(step_x, step_y):
        x, y = round((left + right - box.width) / 2), round((top + bottom - box.height) / 2)
        return original.read(Box(x, y, box.width, box.height))
    around = _reach(original, box, scale)
    window = (left - around.x, top - around.y, right - around.x, bottom - around.y)
    size = (box.width, box.height)
    return original.read(around).through(lambda image: image.resize(size, Image.Resampling.BICUBIC, window))


class Taps(NamedTuple):
    """A resize along one axis: output pixel `i` is the sum over `k` of `stored[pixels[i, k]] * weights[i, k]`."""

    pixels: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class UnresizedRegion:
    """Decoded pixels and the resize that is still to be done, so that a GPU can do it."""

    rgb: np.ndarray
    unreadable: np.ndarray | None
    """True where the file is damaged. It has the size of the result, not of `rgb`."""
    taps: tuple[Taps, Taps] | None
    """The resize of the rows, then of the columns. None if `rgb` is the result already."""


def before_resampling(level: PyramidLevel, box: Box) -> UnresizedRegion:
    """Read the pixels that a box of a level is resampled from, with the weights that would finish the job."""
    if not isinstance(level, ResampledLevel) or _is_hair(*_steps(level.original, level.scale)):
        region = level.read(box)
        return UnresizedRegion(region.rgb, region.unreadable, None)
    step_x, step_y = _steps(level.original, level.scale)
    cols = _cubic_taps(mirrored(np.arange(box.x, box.right), level.box.width), step_x)
    rows = _cubic_taps(mirrored(np.arange(box.y, box.bottom), level.box.height), step_y)
    span = spanning(cols.pixels, rows.pixels)
    region = level.original.read(span)
    unreadable = None if region.unreadable is None else level.read(box).unreadable
    taps = Taps(rows.pixels - span.y, rows.weights), Taps(cols.pixels - span.x, cols.weights)
    return UnresizedRegion(region.rgb, unreadable, taps)


def _cubic_taps(outputs: np.ndarray, step: float) -> Taps:
    """Compute the taps of Pillow's bicubic filter: Keys' kernel with a = -0.5, widened when it shrinks."""
    width = max(1.0, step)
    centres = (outputs[:, None] + 0.5) * step
    first = np.floor(centres - CUBIC_REACH * width + 0.5).astype(np.int64)
    index = first + np.arange(math.ceil(2 * CUBIC_REACH * width))
    d = np.abs(index + 0.5 - centres) / width
    weight = np.select([d < 1, d < 2], [(1.5 * d - 2.5) * d * d + 1, ((2.5 - 0.5 * d) * d - 4) * d + 2])
    return Taps(index, (weight / weight.sum(axis=1, keepdims=True)).astype(np.float32))


def box_under(original: PyramidLevel, box: Box, scale: Scale) -> Box:
    """Find the pixels of a level that a box of the given scale touches."""
    step_x, step_y = _steps(original, scale)
    x, y = math.floor(box.x * step_x), math.floor(box.y * step_y)
    return Box(x, y, math.ceil(box.right * step_x) - x, math.ceil(box.bottom * step_y) - y)


def _reach(original: PyramidLevel, box: Box, scale: Scale) -> Box:
    """Find the pixels of a level that a box of the given scale is resampled from."""
    return box_under(original, box, scale).grown(math.ceil(CUBIC_REACH * max(1, *_steps(original, scale))))


def _steps(original: PyramidLevel, scale: Scale) -> Scale:
    return scale[0] / original.scale[0], scale[1] / original.scale[1]


def _is_hair(step_x: float, step_y: float) -> bool:
    return abs(step_x - 1) <= HAIR and abs(step_y - 1) <= HAIR
