"""Converts YCbCr pixels that a file calls RGB, which would otherwise make the whole slide salmon pink.

libvips does this in JPEG 2000, and some scanners and DICOM converters in JPEG. Only the pixel values reveal it.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np
from PIL import Image

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel, WrappedLevel
from napari_histo_anomaly.slide.pyramid.region import WHITE, Region

TILES_TRIED = 32
TILES_USED = 4
NEUTRAL = 128
STAIN_CHROMA = 48
GLASS_CHROMA = 20
GLASS_LUMA = 180


class RgbLevel(WrappedLevel):
    """A level that converts its pixels to RGB, if a sample of its tiles shows them to be YCbCr."""

    def make_tile(self, col: int, row: int) -> Region:
        return self._converted(self.stored.make_tile(col, row))

    def make_shrunk(self, box: Box, factor: int) -> Region:
        return self._converted(self.stored.make_shrunk(box, factor))

    def prefetch(self, box: Box) -> None:
        if "_is_ycbcr" not in vars(self):  # the first read needs the samples too
            for tile in self.spread_tiles(TILES_TRIED)[:TILES_USED]:
                self.stored.prefetch(self.tile_box(*tile))
        self.stored.prefetch(box)

    def _converted(self, region: Region) -> Region:
        if not self._is_ycbcr:
            return region
        height, width, _ = region.rgb.shape
        rgb = np.array(Image.frombytes("YCbCr", (width, height), region.rgb.tobytes()).convert("RGB"))
        rgb[_is_filled_in(region.rgb)] = WHITE
        return Region(rgb, region.unreadable)

    @cached_property
    def _is_ycbcr(self) -> bool:
        if not (samples := list(islice(self._samples(), TILES_USED))):
            return False
        y, cb, cr = np.concatenate(samples).astype(np.int16).T
        chroma = np.percentile(np.maximum(abs(cb - NEUTRAL), abs(cr - NEUTRAL)), 90)
        is_glass = chroma < GLASS_CHROMA and y.mean() > GLASS_LUMA
        # In true RGB the second sample would vary as much as the first, since both stains absorb green.
        is_tissue = chroma < STAIN_CHROMA and y.std() > 2 * cb.std()
        return bool(is_glass or is_tissue)

    def _samples(self) -> Iterator[np.ndarray]:
        for tile in self.spread_tiles(TILES_TRIED):
            pixels = self.stored.make_tile(*tile).rgb[::8, ::8]
            if (scanned := pixels[~_is_filled_in(pixels)]).size:
                yield scanned


def in_rgb(level: PyramidLevel) -> PyramidLevel:
    """Wrap a level in an `RgbLevel`, if its samples may be YCbCr."""
    return RgbLevel(level) if level.may_be_ycbcr else level


def _is_filled_in(pixels: np.ndarray) -> np.ndarray:
    """Mark the pixels that are the white that we put in gaps. No real YCbCr pixel has those values."""
    return np.asarray((pixels[..., 1] == WHITE) & (pixels[..., 2] == WHITE))
