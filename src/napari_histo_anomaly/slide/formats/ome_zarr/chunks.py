"""The chunks of one focal plane of one Zarr array."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import zarr

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.formats.common.refusals import vanished
from napari_histo_anomaly.slide.formats.common.samples import to_rgb
from napari_histo_anomaly.slide.formats.ome_zarr.stores import FolderStore
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel
from napari_histo_anomaly.slide.pyramid.region import Region

MIN_STORED_SHARE = 1e-4
DARKEST_GLASS = 200
DECODING_ERRORS = (ValueError, RuntimeError, EOFError, zlib.error, zipfile.BadZipFile)
_CHUNK_KEY = re.compile(r"[/\\]*(?:c[./\\])?(\d+(?:[./\\]\d+)*)")


class ZarrArray:
    """One array of an OME-Zarr image, which is one level of all its focal planes. `axes` has a letter for each."""

    def __init__(self, store: FolderStore, folder: str, axes: str) -> None:
        self.store, self.folder, self.axes = store, folder, axes
        self.array = zarr.open_array(store.root / folder, mode="r")
        self.sizes = dict(zip(axes, self.array.shape, strict=True))
        self.chunk = dict(zip(axes, self.array.chunks, strict=True))
        self.per_file = {"z": 1} | dict(zip(axes, self.array.shards or self.array.chunks, strict=True))
        """How far one file reaches along each axis. It holds one chunk or, as a shard, several."""

    def is_hollow(self) -> bool:
        """Tell whether it holds fewer chunks than even a slide that is nearly all background would."""
        declared = self.sizes["x"] * self.sizes["y"] / (self.per_file["x"] * self.per_file["y"])
        return next(islice(self._positions(), int(declared * MIN_STORED_SHARE), None), None) is None

    @cached_property
    def files(self) -> np.ndarray:
        """Which files exist, by their position along z, c, y and x."""
        shape = [math.ceil(self.sizes.get(axis, 1) / self.per_file[axis]) for axis in "zcyx"]
        found = np.array(list(self._positions()), int).reshape(-1, len(self.axes))
        self.store.check_present(self.folder)
        found = np.stack([found[:, self.axes.index(axis)] if axis in self.axes else 0 * found[:, 0] for axis in "zcyx"])
        files = np.zeros(shape, bool)
        files[tuple(found[:, (shape > found.T).all(axis=1)])] = True
        return files

    def key_of(self, z: int, c: int, y: int, x: int) -> str:
        position = tuple({"z": z, "c": c, "y": y, "x": x}.get(axis, 0) for axis in self.axes)
        return f"{self.folder}/{self.array.metadata.encode_chunk_key(position)}"

    def _positions(self) -> Iterator[list[int]]:
        """Yield the position along each axis of every file that exists."""
        shape = [math.ceil(self.sizes[axis] / self.per_file[axis]) for axis in self.axes]

        def key_at(index: int) -> str:
            return self.array.metadata.encode_chunk_key(tuple(map(int, np.unravel_index(index, shape))))

        for key in self.store.keys_under(self.folder, math.prod(shape), key_at):
            if (match := _CHUNK_KEY.fullmatch(key)) and len(found := re.findall(r"\d+", match[1])) == len(self.axes):
                yield [int(number) for number in found]


@dataclass(frozen=True)
class _TileRead:
    """The reading of one tile, as a value that can be a key. Calling it gives the samples, or None if damaged."""

    array: ZarrArray
    z: int
    box: Box

    def __call__(self) -> np.ndarray | None:
        array, where = self.array, {"c": slice(None), "y": self.box.slices[0], "x": self.box.slices[1]}
        try:
            samples = np.asarray(array.array[tuple(where.get(axis, self.z * (axis == "z")) for axis in array.axes)])
        except DECODING_ERRORS:
            return None
        except OSError as error:
            if error.errno is None:  # gzip's way to report bad data
                return None
            raise vanished(array.store.path, error.strerror) from error
        array.store.check_present(array.folder)
        kept = [axis for axis in array.axes if axis in where]
        return samples.transpose([kept.index(axis) for axis in "yxc"])


class ZarrLevel(PyramidLevel):
    """One focal plane of a Zarr array. Its chunks are its tiles."""

    def __init__(self, array: ZarrArray, z: int = 0, bits: int = 8) -> None:
        super().__init__((array.sizes["x"], array.sizes["y"]), (array.chunk["x"], array.chunk["y"]))
        self.bits = bits
        self._array = array
        self._z = z
        self._colour_files = math.ceil(3 / array.per_file["c"])

    def stored_tiles(self) -> np.ndarray | None:
        return self._stored

    def prefetch(self, box: Box) -> None:
        reads = (self._read(*tile) for tile in self.each_tile(box.clipped_to(self.box)))
        self._array.store.prefetch(reads, 3 * self.tile_width * self.tile_height * self._array.array.dtype.itemsize)

    def make_tile(self, col: int, row: int) -> Region:
        tile, colours = self._as_stored(col, row), self._colours_stored(col, row)
        if not any(colours) and self.stores(box := self.tile_box(col, row)):  # a level that was taken to be whole
            return Region.damaged(box)
        # A writer leaves out a chunk that is all background, so on white one colour of bare glass may be absent.
        if self._array.array.fill_value and not all(colours) and tile.rgb.min() < DARKEST_GLASS:
            return Region.damaged(self.tile_box(col, row))
        return tile

    def _as_stored(self, col: int, row: int) -> Region:
        """Read a tile, with the background in place of any colour that is not stored. Fingerprints hash these."""
        samples = self._samples(col, row)  # first, since a server then has said which colours it stores
        box, colours = self.tile_box(col, row), self._colours_stored(col, row)
        if not any(colours):
            return Region.blank(box)
        # On black, no brightfield image is without one of its colours, so that chunk was lost.
        if samples is None or not (self._array.array.fill_value or all(colours)):
            return Region.damaged(box)
        return Region(to_rgb(samples, self.bits))

    def file_sizes(self) -> bytes:
        """List the sizes of its files for the fingerprint. Almost any change to a compressed chunk alters its size."""
        rows, cols = (
            math.ceil(side / self._array.per_file[axis])
            for side, axis in ((self.box.height, "y"), (self.box.width, "x"))
        )
        sizes = self._array.store.sizes_of([self._array.key_of(0, 0, y, x) for y in range(rows) for x in range(cols)])
        self._array.store.check_present(self._array.folder)
        return b" ".join(b"%d" % size for size in sizes if size is not None)

    def some_samples(self, count: int, stored_only: bool = True) -> Iterator[np.ndarray]:
        """Yield the stored samples of up to `count` tiles from all over the level, skipping damaged ones."""
        tiles = self.spread_tiles(count, stored_only)
        return (samples for tile in tiles if (samples := self._samples(*tile)) is not None)

    @property
    def _files(self) -> np.ndarray:
        return self._array.files[self._z // self._array.per_file["z"], : self._colour_files]

    @cached_property
    def _stored(self) -> np.ndarray | None:
        stored = self._files.sum(axis=0) > 0
        return None if stored.all() else self._by_tile(stored)

    def _by_tile(self, by_file: np.ndarray) -> np.ndarray:
        """Turn an array with a value for each file into one with a value for each tile."""
        per_file = self._array.per_file
        tiles = by_file.repeat(per_file["y"] // self.tile_height, axis=0).repeat(
            per_file["x"] // self.tile_width, axis=1
        )
        return tiles[self.tile_grid.slices]

    def _colours_stored(self, col: int, row: int) -> list[bool]:
        """Tell, for each file that should hold some of a tile's colours, whether it exists."""
        per_file = self._array.per_file
        z, y, x = (
            self._z // per_file["z"],
            row * self.tile_height // per_file["y"],
            col * self.tile_width // per_file["x"],
        )
        return [
            self._array.store.size_of(self._array.key_of(z, c, y, x)) is not None for c in range(self._colour_files)
        ]

    def _read(self, col: int, row: int) -> _TileRead:
        return _TileRead(self._array, self._z, self.tile_box(col, row))

    def _samples(self, col: int, row: int) -> np.ndarray | None:
        return self._array.store.result_of(self._read(col, row))
