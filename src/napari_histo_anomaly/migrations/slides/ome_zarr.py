"""OME-Zarr as release 0.1.0 read it: at its own guess of the bit depth, and with background where a colour was lost."""

import numpy as np

from napari_histo_anomaly.migrations.slides.bit_depth import first_release_bits
from napari_histo_anomaly.slide.formats.common.digests import pixel_fingerprint
from napari_histo_anomaly.slide.formats.common.downsamples import placed_levels
from napari_histo_anomaly.slide.formats.ome_zarr.chunks import ZarrArray, ZarrLevel
from napari_histo_anomaly.slide.pyramid.region import Region
from napari_histo_anomaly.slide.pyramid.sampling import spread

_LISTED_PX = 200_000_000
"""The sizes of the files of the first level that is no larger than this go into the fingerprint."""
_SAMPLED_TILES = 16


class ReleasedImage:
    """The first plane of the main image as that release read it, given its arrays from the finest to the coarsest."""

    def __init__(self, arrays: list[ZarrArray]) -> None:
        self._levels = placed_levels([_Level(array) for array in arrays])
        if arrays[0].array.dtype != np.uint8:
            bits = first_release_bits(self._levels[-1].some_samples(_SAMPLED_TILES, stored_only=False))
            for level in self._levels:
                level.bits = bits

    def fingerprint(self) -> str:
        listed = next((each for each in self._levels if each.box.area <= _LISTED_PX), self._levels[-1])
        return pixel_fingerprint(self._levels, listed.file_sizes())

    def differs_from(self, bits: int) -> bool:
        """Whether today's reading, at that depth, gives other pixels."""
        return bits != self._levels[0].bits or any(level.lacks_a_colour() for level in self._levels)


class _Level(ZarrLevel):
    def make_tile(self, col: int, row: int) -> Region:
        return self._as_stored(col, row)

    def lacks_a_colour(self) -> bool:
        """Whether it shows the background in place of a lost colour, in a tile that is today marked as damaged."""
        if not self._array.array.fill_value:
            return False
        partial = np.argwhere(self._by_tile(self._files.sum(axis=0) % self._colour_files > 0)).tolist()
        return any(ZarrLevel.make_tile(self, col, row).unreadable is not None for row, col in spread(partial, 64))
