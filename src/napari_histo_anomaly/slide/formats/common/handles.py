"""Open files that many threads read at once, and that report a vanished file as an error and not as damage."""

import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.formats.common.refusals import check_size, closed, vanished
from napari_histo_anomaly.slide.formats.common.samples import to_rgb, used_bits
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel
from napari_histo_anomaly.slide.pyramid.region import Region


class SharedFile:
    """An open file that all threads read through one handle.

    It is not a memory map, which crashes the program when a network share goes away.
    """

    def __init__(self, path: Path) -> None:
        self.path: Address = path
        self.size = path.stat().st_size
        self._file = path.open("rb", buffering=0)
        self._lock = threading.Lock()

    def read(self, offset: int, count: int) -> bytes:
        with self._lock:
            if self._file.closed:
                raise closed(self.path)
            try:
                self._file.seek(offset)
                data = self._file.read(count)
            except OSError as error:
                raise vanished(self.path, error.strerror or error) from error
        if len(data) < count:
            raise vanished(self.path, "it has become shorter")
        return data

    def prefetch(self, spans: Callable[[], Iterable[tuple[int, int]]]) -> None:
        """Say which offsets and counts are about to be read. Only a file on a server asks for them."""

    def header(self) -> AbstractContextManager[Any]:
        """Give the file, as a path or a stream, to a library that parses its header."""
        return nullcontext(self.path)

    def close(self) -> None:
        with self._lock:
            self._file.close()


class LibraryFile:
    """A slide that another library has opened. `errors` are what that library raises for data it cannot decode."""

    def __init__(self, path: Path, slide: Any, errors: tuple[type[Exception], ...], is_thread_safe: bool) -> None:
        self.path = path
        self._size = path.stat().st_size
        self._slide = slide
        self._errors = errors
        self._is_thread_safe = is_thread_safe
        self._lock = nullcontext() if is_thread_safe else threading.Lock()

    def read(self, fetch: Callable[[Any], np.ndarray]) -> np.ndarray | None:
        """Call `fetch` with the library's slide. Return its pixels, or None if that area is damaged."""
        with self._lock:
            if (slide := self._slide) is None:
                raise closed(self.path)
            try:
                return fetch(slide)
            except self._errors:
                if not self.path.exists() or self.path.stat().st_size != self._size:
                    raise vanished(self.path, "it is gone, or has changed") from None
                return None

    def close(self) -> None:
        with self._lock:
            slide, self._slide = self._slide, None
            # Without a lock another thread may still be reading. The slide then closes with its last reference.
            if slide is not None and not self._is_thread_safe:
                slide.close()


class LibraryLevel(PyramidLevel):
    """A level that another library decodes. `fetch(slide, box)` gives a box as rows x columns x 3 or 4 samples."""

    may_lose_tiles = False

    def __init__(
        self, file: LibraryFile, size: tuple[int, int], fetch: Callable[[Any, Box], np.ndarray], tile_px: int = 512
    ) -> None:
        check_size(file.path, *size)
        super().__init__(size, (tile_px, tile_px))
        self.bits = 8
        self._file = file
        self._fetch = fetch

    def make_tile(self, col: int, row: int) -> Region:
        if not self.stores(box := self.tile_box(col, row)):
            return Region.blank(box)
        samples = self.samples(col, row)
        return Region.damaged(box) if samples is None else Region(to_rgb(samples, self.bits))

    def samples(self, col: int, row: int) -> np.ndarray | None:
        """Read a tile as the library gives it, or return None if it is damaged."""
        return self._file.read(lambda slide: self._fetch(slide, self.tile_box(col, row)))


def learn_bits(planes: list[list[LibraryLevel]]) -> None:
    """Measure how many bits of its 16-bit samples the first plane uses, and set that on every level."""
    small = planes[0][-1]
    pieces = (small.samples(*tile) for tile in small.spread_tiles(8, stored_only=True))
    bits = used_bits([piece for piece in pieces if piece is not None])
    for levels in planes:
        for level in levels:
            level.bits = bits
