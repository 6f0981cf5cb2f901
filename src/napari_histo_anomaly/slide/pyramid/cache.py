"""A cache of decoded tiles. All threads and slides share it, so one limit bounds its memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from napari_histo_anomaly.slide.pyramid.region import Region

TileKey = tuple[int, int, int]
"""The `cache_id` of the tile's level, then the tile's column and row."""

ENTRY_BYTES = 500


class TileCache:
    """Keeps the tiles that were used last, within a budget of bytes."""

    def __init__(self, budget_bytes: int) -> None:
        self._budget_bytes = budget_bytes
        self._used_bytes = self._lent_bytes = 0
        self._least_bytes = budget_bytes // 4
        self._tiles: OrderedDict[TileKey, Region] = OrderedDict()
        self._making: dict[TileKey, threading.Event] = {}
        self._lock = threading.Lock()

    def get(self, key: TileKey, make: Callable[[], Region]) -> Region:
        """Return a tile, which is made if it is not kept. Others that want it meanwhile wait. Errors are not kept."""
        while True:
            with self._lock:
                if (tile := self._tiles.get(key)) is not None:
                    self._tiles.move_to_end(key)
                    return tile
                if (made := self._making.get(key)) is None:
                    made = self._making[key] = threading.Event()
                    break
            made.wait()
        try:
            tile = make()
            self._keep(key, tile)
            return tile
        finally:
            with self._lock:
                del self._making[key]
            made.set()

    @contextmanager
    def making_room(self, for_bytes: int) -> Iterator[None]:
        """Shrink the budget for a while, so that the maps of a large scan take the place of tiles."""
        with self._lock:
            self._lent_bytes += for_bytes
        try:
            yield
        finally:
            with self._lock:
                self._lent_bytes -= for_bytes

    def forget(self, cache_ids: set[int]) -> None:
        """Drop all tiles of some levels."""
        with self._lock:
            for key in [key for key in self._tiles if key[0] in cache_ids]:
                self._used_bytes -= self._cost(self._tiles.pop(key))

    def _keep(self, key: TileKey, tile: Region) -> None:
        with self._lock:
            self._tiles[key] = tile
            self._used_bytes += self._cost(tile)
            self._least_bytes = max(self._least_bytes, 2 * self._cost(tile))
            while self._used_bytes > max(self._budget_bytes - self._lent_bytes, self._least_bytes):
                self._used_bytes -= self._cost(self._tiles.popitem(last=False)[1])

    def _cost(self, tile: Region) -> int:
        # Capped so that an image stored as one huge strip fits, or every read would decode all of it again.
        return min(tile.nbytes + ENTRY_BYTES, self._budget_bytes // 2)
