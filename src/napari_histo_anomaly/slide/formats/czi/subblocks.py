"""A CZI file's subblocks, and the levels that they make up. Subblocks have any size and place, and may overlap."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from pylibCZIrw.czi import CziReader

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.formats.common.downsamples import place
from napari_histo_anomaly.slide.formats.common.handles import LibraryFile, LibraryLevel, SharedFile
from napari_histo_anomaly.slide.formats.common.refusals import incomplete
from napari_histo_anomaly.slide.pyramid.pyramid import size_at

TILE_PX = 1024
KEPT_SUBBLOCKS = 12


@dataclass(frozen=True)
class Subblock:
    """One stored picture of a CZI file: a camera frame, or a piece of the pyramid."""

    number: int
    box: Box
    """Its place on the stage, in full-resolution pixels."""
    zoom: float
    stored_size: tuple[int, int]
    indices: dict[str, int]
    pixel_type: str
    codec: str


def subblocks_of(reader: CziReader) -> list[Subblock]:
    """List a file's subblocks, in the order in which they are drawn."""
    found = []

    def add(number: int, info: Any) -> bool:
        box = Box(info.logicalRect.x, info.logicalRect.y, info.logicalRect.w, info.logicalRect.h)
        stored, kind = (
            (info.physicalSize.w, info.physicalSize.h),
            (info.pixelType.name, info.get_compression_mode().name),
        )
        found.append((info.mIndex, Subblock(number, box, info.get_zoom(), stored, info.coordinate.to_dict(), *kind)))
        return True

    reader.enumerate_subblocks(add)
    return [subblock for _, subblock in sorted(found, key=lambda entry: entry[0])]


class RgbJpegXr:
    """A stand-in for Zeiss's reader, which decodes JPEG XR only if it is in BGR order, as ZEN writes it."""

    def __init__(self, path: Path) -> None:
        import czifile

        try:
            with czifile.CziFile(str(path)) as czi:
                spans = [(segment.data_offset, segment.data_size) for segment in czi.subblocks()]
        except Exception as error:  # its errors have no common base
            raise incomplete(path, f"its list of tiles cannot be read ({error})") from error
        file = SharedFile(path)
        self.pixels = lru_cache(KEPT_SUBBLOCKS)(lambda number: imagecodecs.jpegxr_decode(file.read(*spans[number])))
        self.close = file.close

    @staticmethod
    def is_needed(reader: CziReader, subblock: Subblock) -> bool:
        """Tell whether Zeiss's reader refuses a subblock for its order of colours."""
        try:
            if subblock.codec == "JpgXr":
                reader.read((subblock.box.x, subblock.box.y, 1, 1), subblock.indices, pixel_type=subblock.pixel_type)
        except RuntimeError as error:
            return "Unsupported pixel format" in str(error)
        return False


class CziLevel(LibraryLevel):
    """One focal plane of an area of a CZI file, `factor` times smaller than full resolution."""

    def __init__(self, file: LibraryFile, area: Box, subblocks: list[Subblock], factor: int, scene: int | None) -> None:
        super().__init__(file, size_at(area, (factor, factor)), self._pixels, TILE_PX)
        place(self, area, (factor, factor))
        self._area, self._factor, self._scene = area, factor, scene
        self._under: dict[tuple[int, int], list[Subblock]] = {}
        grid = self.tile_grid
        self._stored = np.zeros((grid.height, grid.width), bool)
        for subblock in subblocks:
            for col, row in self.each_tile(self._place_of(subblock).clipped_to(self.box)):
                self._under.setdefault((col, row), []).append(subblock)
                self._stored[row, col] = True

    def stored_tiles(self) -> np.ndarray:
        return self._stored

    def _place_of(self, subblock: Subblock) -> Box:
        x, y = (subblock.box.x - self._area.x) // self._factor, (subblock.box.y - self._area.y) // self._factor
        return Box(x, y, *size_at(subblock.box, self.scale))

    def _pixels(self, reader: CziReader | RgbJpegXr, box: Box) -> np.ndarray:
        subblocks = self._under[box.x // TILE_PX, box.y // TILE_PX]
        if isinstance(reader, RgbJpegXr):
            return self._pasted(reader, subblocks, box)
        area = box.scaled(self._factor)
        bgr = reader.read(
            (self._area.x + area.x, self._area.y + area.y, area.width, area.height),
            subblocks[0].indices,
            self._scene,
            # The library skips subblocks with less zoom than it is asked for, and those at the edge are rounded down.
            min(1 / self._factor, *(subblock.zoom for subblock in subblocks)),
            subblocks[0].pixel_type,
            background_pixel=(1, 1, 1),
        )
        return _stretched(bgr[..., ::-1], box)

    def _pasted(self, reader: RgbJpegXr, subblocks: list[Subblock], box: Box) -> np.ndarray:
        """Piece a box together from its subblocks, as Zeiss's reader would."""
        dtype = np.uint8 if subblocks[0].pixel_type == "Bgr24" else np.uint16
        rgb = np.full((box.height, box.width, 3), np.iinfo(dtype).max, dtype)
        for subblock in subblocks:
            shared = (place := self._place_of(subblock)).clipped_to(box)
            pixels = _stretched(reader.pixels(subblock.number), place)
            rgb[shared.relative_to(box).slices] = pixels[shared.relative_to(place).slices]
        return rgb


def _stretched(pixels: np.ndarray, box: Box) -> np.ndarray:
    """Stretch pixels to the size of a box, to make up for the pixel or two that rounding has cost."""
    for axis, wanted in enumerate((box.height, box.width)):
        if pixels.shape[axis] != wanted:
            pixels = pixels.take(np.arange(wanted) * pixels.shape[axis] // wanted, axis)
    return pixels
