"""The uncompressed colour tiles of an Olympus VSI slide, of which slideio reads only a third."""

import struct
from pathlib import Path

import numpy as np

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.formats.common.handles import LibraryFile, LibraryLevel, SharedFile
from napari_histo_anomaly.slide.formats.common.refusals import check_piece

_HEADER = struct.Struct("<12xIQ8xQI")
"""The number of dimensions, where the layout is, and where the list of tiles is and how long."""
_LAYOUT = struct.Struct("<8x2I4xI4x2I112x2I")
"""The type and number of samples, the codec, the tile's size, the order of colours, and whether there are levels."""
UNCOMPRESSED, BLUE_FIRST, BYTE = 0, 1, 2


class EtsFile:
    """The uncompressed tiles of one ETS file. A fault in its tables is a ValueError or a `struct.error`."""

    def __init__(self, path: Path) -> None:
        self._file = SharedFile(path)
        self.close = self._file.close
        self._dimensions, layout, *self._list = _HEADER.unpack(self._read(0, _HEADER.size))
        kind, samples, codec, self.width, self.height, order, self._has_levels = _LAYOUT.unpack(
            self._read(layout, _LAYOUT.size)
        )
        self.is_raw_colour = codec == UNCOMPRESSED and samples == 3
        self._dtype, self._step = np.dtype("u1" if kind == BYTE else "<u2"), -1 if order == BLUE_FIRST else 1
        self._offsets = self._listed() if self.is_raw_colour else {}

    def fits(self, size: tuple[int, int]) -> bool:
        """Tell whether its tiles end where a scan of this size does. Nothing else ties a file to its scan."""
        last = np.max([place[:2] for place in self._offsets], axis=0)
        return bool((abs(np.divide(size, (self.width, self.height)) - last - 0.5) <= 0.5).all())

    def samples(self, level: int, z: int, box: Box) -> np.ndarray:
        """Read the tile that a box starts on, cut to that box. One that the scanner left out is white."""
        if (offset := self._offsets.get((box.x // self.width, box.y // self.height, z, level))) is None:
            return np.full((box.height, box.width, 3), np.iinfo(self._dtype).max, self._dtype)
        data = self._read(offset, self.height * self.width * 3 * self._dtype.itemsize)
        return np.frombuffer(data, self._dtype).reshape(self.height, self.width, 3)[
            : box.height, : box.width, :: self._step
        ]

    def _listed(self) -> dict[tuple[int, ...], int]:
        """Read where each tile starts, by its column, row, focal plane and level."""
        check_piece(self._file.path, self.width, self.height)
        (start, count), entry = self._list, struct.Struct(f"<4x{self._dimensions}iq8x")
        offsets: dict[tuple[int, ...], int] = {}
        for col, row, *others, offset in entry.iter_unpack(self._read(start, count * entry.size)):
            level = others.pop() if self._has_levels else 0
            offsets[col, row, sum(others), level] = offset  # films are refused, so only the plane can differ
        return offsets

    def _read(self, offset: int, count: int) -> bytes:
        if not 0 <= offset <= self._file.size - count:
            raise ValueError("a file of its tiles is cut short")
        return self._file.read(offset, count)


class EtsLevel(LibraryLevel):
    """One level of one focal plane, read from an uncompressed ETS file."""

    def __init__(self, file: LibraryFile, size: tuple[int, int], tiles: EtsFile, level: int, z: int) -> None:
        super().__init__(file, size, lambda _, box: tiles.samples(level, z, box))
        self.tile_width, self.tile_height = tiles.width, tiles.height
