"""One file on a server, read in blocks by any number of threads."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from fsspec.spec import AbstractBufferedFile

from napari_histo_anomaly.errors import ServerError
from napari_histo_anomaly.slide.formats.common.handles import SharedFile
from napari_histo_anomaly.slide.formats.common.refusals import closed
from napari_histo_anomaly.web.ahead import FetchAhead
from napari_histo_anomaly.web.files import WebFiles

BLOCK_BYTES = 16 * 2**10
HEADER_BYTES = 4 * BLOCK_BYTES
"""How much is fetched at once for any part of a header, since its tables and the next page often follow."""
MAX_RUN_BLOCKS = 64


class RemoteFile(SharedFile):
    """A `SharedFile` on a server. It is fetched in blocks, and those that were used last are kept."""

    def __init__(self, files: WebFiles) -> None:
        self.path, self._files = files.url, files
        # A signed link is for GET alone, so the size comes with the first bytes.
        self.head = files.cat_file("", 0, HEADER_BYTES)
        self.size = files.known_sizes[""] or 0
        self._blocks = FetchAhead(self._fetch, _runs)
        self._is_closed = False

    def read(self, offset: int, count: int) -> bytes:
        if self._is_closed:
            raise closed(self.path)
        start = offset % BLOCK_BYTES
        return b"".join(self._blocks.get(self._under(offset, count)))[start : start + count]

    def prefetch(self, spans: Callable[[], Iterable[tuple[int, int]]]) -> None:
        self._blocks.hint([block for span in spans() for block in self._under(*span)], BLOCK_BYTES)

    @contextmanager
    def header(self) -> Iterator[Any]:
        stream = _Stream(self._files, self)
        try:
            yield stream
        finally:
            if stream.failure:  # tifffile goes on without a tag that it cannot read
                raise stream.failure

    def close(self) -> None:
        self._is_closed = True
        self._files.close()
        self._blocks.forget()

    def _under(self, offset: int, count: int) -> range:
        """Return the numbers of the blocks that hold some bytes."""
        return range(offset // BLOCK_BYTES, -(-min(offset + count, self.size) // BLOCK_BYTES) if count else 0)

    def _fetch(self, run: list[int]) -> list[bytes]:
        start, end = run[0] * BLOCK_BYTES, min((run[-1] + 1) * BLOCK_BYTES, self.size)
        data = self.head[start:end] if end <= len(self.head) else self._files.cat_file("", start, end)
        return [data[offset : offset + BLOCK_BYTES] for offset in range(0, end - start, BLOCK_BYTES)]


class _Stream(AbstractBufferedFile):
    """A remote file as a stream for tifffile. It remembers a server's `failure`, which tifffile may swallow."""

    def __init__(self, files: WebFiles, file: RemoteFile) -> None:
        super().__init__(files, file.path.name, cache_type="none", size=file.size)
        self._file = file
        self.failure: ServerError | None = None

    def _fetch_range(self, start: int, end: int) -> bytes:
        if self.failure:
            raise self.failure
        try:
            self._file.prefetch(lambda: [(start, max(end - start, HEADER_BYTES))])
            return self._file.read(start, end - start)
        except ServerError as error:
            self.failure = error
            raise


def _runs(blocks: list[int]) -> list[list[int]]:
    """Group blocks that follow each other, so that one request fetches them."""
    runs: list[list[int]] = []
    for block in sorted(blocks):
        if runs and block == runs[-1][-1] + 1 and len(runs[-1]) < MAX_RUN_BLOCKS:
            runs[-1].append(block)
        else:
            runs.append([block])
    return runs
