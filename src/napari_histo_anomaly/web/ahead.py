"""Fetches pieces of a slide side by side and before they are needed, so that a server's delays do not add up."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from napari_histo_anomaly.web.session import CONNECTIONS, in_background

KEPT_BYTES = 64 * 2**20
_ENTRY_BYTES = 200
_GATHERING_S = 0.01

_Key = TypeVar("_Key", bound=Hashable)
_Piece = TypeVar("_Piece")


def _one_each(keys: list[_Key]) -> list[list[_Key]]:
    return [[key] for key in keys]


class FetchAhead(Generic[_Key, _Piece]):
    """Keeps the pieces that were used last, and fetches each missing one once, however many threads want it.

    `fetch` gives the pieces of a batch of keys, and `batched` cuts keys into batches: by default one each. An error
    reaches those who wait for that batch, and is not kept. Where each request is dear, `joinable` says whether two
    batches that are waiting can be fetched as one.
    """

    def __init__(
        self,
        fetch: Callable[[list[_Key]], Sequence[_Piece]],
        batched: Callable[[list[_Key]], Iterable[list[_Key]]] = _one_each,
        size_of: Callable[[Any], int] = len,
        threads: int = CONNECTIONS // 2,
        limit_bytes: int = KEPT_BYTES,
        joinable: Callable[[list[_Key], list[_Key]], bool] | None = None,
    ) -> None:
        self._fetch, self._batched, self._size_of, self._joinable = fetch, batched, size_of, joinable
        self._kept: OrderedDict[_Key, _Piece] = OrderedDict()
        self._kept_bytes, self._limit_bytes = 0, limit_bytes
        self._later: dict[_Key, list[_Key]] = {}
        """The rest of the last long hint, in portions, which each of its keys sets off."""
        self._coming: dict[_Key, Future] = {}
        self._queue: deque[tuple[list[_Key], Future]] = deque()
        self._idle_threads = threads
        self._lock = threading.Lock()

    def hint(self, keys: list[_Key], piece_bytes: int) -> None:
        """Start to fetch pieces of about `piece_bytes` each, without waiting for them.

        A long list is fetched in portions, each when `get` first reaches it.
        """
        count = max(1, self._limit_bytes // 4 // piece_bytes)
        with self._lock:
            if len(keys) > count:
                portions = (keys[start : start + count] for start in range(count, len(keys), count))
                self._later = {key: portion for portion in portions for key in portion}
            self._enqueue(keys[:count], self._queue.append)

    def get(self, keys: Sequence[_Key]) -> list[_Piece]:
        """Return these pieces, once they have arrived. Those that nobody has hinted at go to the front of the queue."""
        with self._lock:
            self._enqueue(keys, self._queue.appendleft)
            if keys and (portion := self._later.get(keys[0])):
                for key in portion:
                    self._later.pop(key, None)
                self._enqueue(portion, self._queue.append)
            kept = {key: self._kept[key] for key in keys if key in self._kept}
            coming = {key: self._coming[key] for key in keys if key not in kept}
        return [kept[key] if key in kept else coming[key].result()[key] for key in keys]

    def forget(self) -> None:
        """Drop the pieces that are kept."""
        with self._lock:
            self._kept, self._kept_bytes, self._later = OrderedDict(), 0, {}

    def _enqueue(self, keys: Iterable[_Key], add: Callable[[tuple[list[_Key], Future]], None]) -> None:
        """Queue the keys that are neither kept nor on their way, and start threads for them. Hold the lock."""
        missing = []
        for key in dict.fromkeys(keys):
            if key in self._kept:
                self._kept.move_to_end(key)
            elif key not in self._coming:
                missing.append(key)
        for batch in self._batched(missing) if missing else ():
            if join := self._joinable and next((job for job in self._queue if self._joinable(job[0], batch)), None):
                join[0].extend(batch)
                self._coming |= dict.fromkeys(batch, join[1])
                continue
            arrival: Future = Future()
            self._coming |= dict.fromkeys(batch, arrival)
            add((batch, arrival))
            if self._idle_threads:
                self._idle_threads -= 1
                in_background(self._work)

    def _work(self) -> None:
        if self._joinable:
            time.sleep(_GATHERING_S)  # for the other threads that have just begun to read
        while job := self._next_job():
            batch, arrival = job
            try:
                self._keep(pieces := dict(zip(batch, self._fetch(batch), strict=True)))
                arrival.set_result(pieces)
            except Exception as error:
                self._fail(job, error)

    def _next_job(self) -> tuple[list[_Key], Future] | None:
        with self._lock:
            if self._queue:
                return self._queue.popleft()
            self._idle_threads += 1
            return None

    def _keep(self, pieces: dict[_Key, _Piece]) -> None:
        with self._lock:
            for key, piece in pieces.items():
                del self._coming[key]
                self._kept[key] = piece
                self._kept_bytes += self._size_of(piece) + _ENTRY_BYTES
            while self._kept_bytes > self._limit_bytes:
                self._kept_bytes -= self._size_of(self._kept.popitem(last=False)[1]) + _ENTRY_BYTES

    def _fail(self, job: tuple[list[_Key], Future], error: Exception) -> None:
        """Pass an error to those who wait for a batch, and for every batch in the queue.

        Otherwise each would spend its own retries on a server that is gone.
        """
        with self._lock:
            failed, self._queue = [job, *self._queue], deque()
            for batch, _ in failed:
                for key in batch:
                    del self._coming[key]
        for _, arrival in failed:
            arrival.set_exception(error)
