"""Levels that are computed from another level."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.levels.level import WHITE, PyramidLevel, Region, Scale, mirrored, spanning

TILE_PX = 256
HAIR = 0.002
"""The difference between two scales that is only shifted, not resampled: half a pixel across a tile."""
CUBIC_REACH = 2
_ROWS_IN_CACHE = 24


class ShrunkLevel(PyramidLevel):
    """A level that averages squares of a finer one, as a scanner's pyramid does. A JPEG decoder does that cheaply."""

    def __init__(self, source: PyramidLevel, factor: int) -> None:
        super().__init__(
            (source.box.width // factor, source.box.height // factor),
            (math.lcm(source.tile_width, factor) // factor, math.lcm(source.tile_height, factor) // factor),
            (source.scale[0] * factor, source.scale[1] * factor),
        )
        self._source = source
        self._factor = factor

    def make_tile(self, col: int, row: int) -> Region:
        return self._source.make_shrunk(self.tile_box(col, row).scaled(self._factor), self._factor)

    def prefetch(self, box: Box) -> None:
        self._source.prefetch(self.whole_tiles(box).scaled(self._factor))


class SharpenedLevel(PyramidLevel):
    """A level that restores the fine detail that averaging weakens, which the models would see as blur.

    A mean over `n` pixels damps a frequency `f` by (1 - 1/n^2) (pi f)^2 / 6, and this much Laplacian cancels that.
    """

    def __init__(self, source: PyramidLevel, factor: int) -> None:
        super().__init__((source.box.width, source.box.height), (TILE_PX, TILE_PX), source.scale)
        self._source = source
        self._gain_in_128ths = round(128 * (1 - 1 / factor**2) / 24)

    def make_tile(self, col: int, row: int) -> Region:
        return self.read(self.tile_box(col, row))

    def prefetch(self, box: Box) -> None:
        self._source.prefetch(box.grown(1))

    def read(self, box: Box) -> Region:
        """Sharpen the box as a whole. Each tile's one-pixel margin would decode all its neighbours too."""
        if box.is_empty:
            return super().read(box)
        region = self._source.read(box.grown(1))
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

    def __init__(self, source: PyramidLevel, size: tuple[int, int], scale: Scale) -> None:
        super().__init__(size, (TILE_PX, TILE_PX), scale)
        self.source = source

    def make_tile(self, col: int, row: int) -> Region:
        return resample(self.source, self.tile_box(col, row), self.scale)

    def prefetch(self, box: Box) -> None:
        self.source.prefetch(_reach(self.whole_tiles(box), *_steps(self.source, self.scale)))


def resample(source: PyramidLevel, box: Box, scale: Scale) -> Region:
    """Compute the pixels of `box`, in a level of the given scale, from another level."""
    step_x, step_y = _steps(source, scale)
    left, top, right, bottom = box.x * step_x, box.y * step_y, box.right * step_x, box.bottom * step_y
    if _is_hair(step_x, step_y):
        x, y = round((left + right - box.width) / 2), round((top + bottom - box.height) / 2)
        return source.read(Box(x, y, box.width, box.height))
    around = _reach(box, step_x, step_y)
    window = (left - around.x, top - around.y, right - around.x, bottom - around.y)
    size = (box.width, box.height)
    return source.read(around).through(lambda image: image.resize(size, Image.Resampling.BICUBIC, window))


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
    if not isinstance(level, ResampledLevel) or _is_hair(*_steps(level.source, level.scale)):
        region = level.read(box)
        return UnresizedRegion(region.rgb, region.unreadable, None)
    step_x, step_y = _steps(level.source, level.scale)
    cols = _cubic_taps(mirrored(np.arange(box.x, box.right), level.box.width), step_x)
    rows = _cubic_taps(mirrored(np.arange(box.y, box.bottom), level.box.height), step_y)
    span = spanning(cols.pixels, rows.pixels)
    region = level.source.read(span)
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


def _reach(box: Box, step_x: float, step_y: float) -> Box:
    """Find the original's pixels that a box is resampled from."""
    x, y = math.floor(box.x * step_x), math.floor(box.y * step_y)
    margin = math.ceil(CUBIC_REACH * max(1, step_x, step_y))
    return Box(x, y, math.ceil(box.right * step_x) - x, math.ceil(box.bottom * step_y) - y).grown(margin)


def _steps(source: PyramidLevel, scale: Scale) -> Scale:
    return scale[0] / source.scale[0], scale[1] / source.scale[1]


def _is_hair(step_x: float, step_y: float) -> bool:
    return abs(step_x - 1) <= HAIR and abs(step_y - 1) <= HAIR
