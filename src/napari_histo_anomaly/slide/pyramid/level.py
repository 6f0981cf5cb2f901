"""One resolution of a slide, made of tiles on a fixed grid.

Stored and computed levels have the same interface. Every read is cut from the same tiles, so a pixel has the same value
in every read, and overlapping reads share the decoding through the cache.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.pyramid.cache import TileCache
from napari_histo_anomaly.slide.pyramid.region import Region
from napari_histo_anomaly.slide.pyramid.sampling import spread

CACHE_BYTES = 192 * 2**20

Scale = tuple[float, float]
"""The level-0 pixels that one pixel spans, in x and y."""


tile_cache = TileCache(CACHE_BYTES)
_cache_ids = itertools.count()


class PyramidLevel(ABC):
    """One resolution of a slide, stored or computed. A subclass makes single tiles, and `read` gives any box."""

    quick_px = 8_000_000
    """The most pixels that can be decoded for an overview without a noticeable wait."""
    may_be_ycbcr = False
    """Whether the samples may be YCbCr although the file says that they are RGB."""
    may_lose_tiles = True
    """False if the format lists the areas that were scanned, so that a gap is never a lost tile."""

    def __init__(self, size: tuple[int, int], tile_size: tuple[int, int], scale: Scale = (1, 1)) -> None:
        self.box = Box(0, 0, *size)
        self.tile_width, self.tile_height = tile_size
        self.scale = scale
        self.cache_id = next(_cache_ids)
        """The number under which the cache keeps this level's tiles."""

    @property
    def tile_grid(self) -> Box:
        """The columns and rows of all its tiles."""
        return self.tiles_under(self.box)

    @abstractmethod
    def make_tile(self, col: int, row: int) -> Region:
        """Decode or compute the pixels of `tile_box(col, row)`, without looking in the cache for them."""

    def make_shrunk(self, box: Box, factor: int) -> Region:
        """Average each `factor` x `factor` square of a box that starts on a tile's corner."""
        # The full-size tiles are needed only this once, so they stay out of the cache.
        return self.gather(box, self.make_tile).through(lambda image: image.reduce(factor))

    def stored_tiles(self) -> np.ndarray | None:
        """Mark the tiles that the file holds, by row and column, or return None if it holds all.

        Scanners leave out tiles of bare glass.
        """
        return None

    def tile_bytes(self) -> np.ndarray | None:
        """Return the compressed length of each tile, by row and column, if it is listed. Tissue makes a tile long."""
        return None

    def stores(self, box: Box) -> bool:
        """Tell whether the file holds any tile under a box."""
        stored = self.stored_tiles()
        return stored is None or bool(stored[self.tiles_under(box).slices].any())

    def zeros(self, col: int, row: int) -> np.ndarray | None:
        """Mark the pixels of an uncompressed tile that are stored as zero bytes. A compressed tile gives None."""
        return None

    def prefetch(self, box: Box) -> None:  # noqa: B027 (most levels need none)
        """Say that a box, which may reach past the level, is about to be read. One on a server starts to fetch it."""

    def tile(self, col: int, row: int) -> Region:
        """Return a tile from the cache, where it is made if need be.

        Others share its pixels, so leave them as they are.
        """
        return tile_cache.get((self.cache_id, col, row), partial(self.make_tile, col, row))

    def tile_box(self, col: int, row: int) -> Box:
        box = Box(col * self.tile_width, row * self.tile_height, self.tile_width, self.tile_height)
        return box.clipped_to(self.box)

    def tiles_under(self, box: Box) -> Box:
        """Return the columns and rows of the tiles that a box inside the level touches."""
        col, row = box.x // self.tile_width, box.y // self.tile_height
        return Box(col, row, -(-box.right // self.tile_width) - col, -(-box.bottom // self.tile_height) - row)

    def whole_tiles(self, box: Box) -> Box:
        """Grow a box to the edges of its tiles, all of which are made when it is read."""
        under, width, height = self.tiles_under(box), self.tile_width, self.tile_height
        return Box(under.x * width, under.y * height, under.width * width, under.height * height)

    def each_tile(self, box: Box) -> Iterator[tuple[int, int]]:
        """Yield the column and row of each tile under a box, row by row."""
        under = self.tiles_under(box)
        return ((col, row) for row in range(under.y, under.bottom) for col in range(under.x, under.right))

    def spread_tiles(self, count: int, stored_only: bool = False) -> list[tuple[int, int]]:
        """Pick the column and row of up to `count` tiles from all over the level. Fingerprints depend on the choice."""
        grid, stored = self.tile_grid, self.stored_tiles() if stored_only else None
        indices = range(grid.area) if stored is None else np.flatnonzero(stored[grid.slices]).tolist()
        return [(index % grid.width, index // grid.width) for index in spread(indices, count)]

    def read(self, box: Box) -> Region:
        """Read a fresh copy of any box. Past its edges the level is mirrored."""
        if box.is_empty:
            return Region.blank(box.clipped_to(box))
        if box.clipped_to(self.box) == box:
            return self.gather(box, self.tile)
        cols = mirrored(np.arange(box.x, box.right), self.box.width)
        rows = mirrored(np.arange(box.y, box.bottom), self.box.height)
        span = spanning(cols, rows)
        inside = self.gather(span, self.tile)

        def unfold(array: np.ndarray) -> np.ndarray:
            return array.take(cols - span.x, axis=1).take(rows - span.y, axis=0)

        return Region(unfold(inside.rgb), None if inside.unreadable is None else unfold(inside.unreadable))

    def gather(self, box: Box, fetch: Callable[[int, int], Region]) -> Region:
        """Piece a box inside the level together from the tiles that `fetch` gives."""
        self.prefetch(box)
        rgb = np.empty((box.height, box.width, 3), np.uint8)
        unreadable = None
        for col, row in self.each_tile(box):
            tile = fetch(col, row)
            rows, tile_rows = _overlap(box.y, box.height, row * self.tile_height, self.tile_height)
            cols, tile_cols = _overlap(box.x, box.width, col * self.tile_width, self.tile_width)
            rgb[rows, cols] = tile.rgb[tile_rows, tile_cols]
            if tile.unreadable is not None and tile.unreadable[tile_rows, tile_cols].any():
                unreadable = np.zeros(rgb.shape[:2], bool) if unreadable is None else unreadable
                unreadable[rows, cols] = tile.unreadable[tile_rows, tile_cols]
        return Region(rgb, unreadable)


class WrappedLevel(PyramidLevel):
    """A level that passes a stored one through. Subclasses correct some part of it."""

    def __init__(self, stored: PyramidLevel) -> None:
        super().__init__((stored.box.width, stored.box.height), (stored.tile_width, stored.tile_height), stored.scale)
        self.quick_px, self.may_lose_tiles = stored.quick_px, stored.may_lose_tiles
        self.stored = stored

    def make_tile(self, col: int, row: int) -> Region:
        return self.stored.make_tile(col, row)

    def prefetch(self, box: Box) -> None:
        self.stored.prefetch(box)

    def stored_tiles(self) -> np.ndarray | None:
        return self.stored.stored_tiles()

    def tile_bytes(self) -> np.ndarray | None:
        return self.stored.tile_bytes()

    def zeros(self, col: int, row: int) -> np.ndarray | None:
        return self.stored.zeros(col, row)


class ArrayLevel(PyramidLevel):
    """A level whose pixels are already in memory."""

    def __init__(self, rgb: np.ndarray) -> None:
        super().__init__((rgb.shape[1], rgb.shape[0]), (512, 512))
        self._rgb = rgb

    def make_tile(self, col: int, row: int) -> Region:
        return Region(self._rgb[self.tile_box(col, row).slices])

    def tile(self, col: int, row: int) -> Region:
        return self.make_tile(col, row)  # a cached view would keep the whole array alive


def mirrored(indices: np.ndarray, length: int) -> np.ndarray:
    """Fold indices into `range(length)`, as if by a mirror on each edge."""
    phase = indices % (2 * length)
    return np.minimum(phase, 2 * length - 1 - phase)


def spanning(cols: np.ndarray, rows: np.ndarray) -> Box:
    """Make the smallest box that holds these columns and rows."""
    return Box(int(cols.min()), int(rows.min()), int(np.ptp(cols)) + 1, int(np.ptp(rows)) + 1)


def _overlap(start: int, length: int, tile_start: int, tile_length: int) -> tuple[slice, slice]:
    """Find where a span and a tile overlap, as a slice of the span and a slice of the tile."""
    low, high = max(start, tile_start), min(start + length, tile_start + tile_length)
    return slice(low - start, high - start), slice(low - tile_start, high - tile_start)
