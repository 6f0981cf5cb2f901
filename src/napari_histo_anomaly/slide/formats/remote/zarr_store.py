"""The files of a Zarr on a server. Zarr takes an absent chunk for glass, so only HTTP 404 or 410 counts as absent."""

import asyncio
import itertools
import posixpath
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
from fsspec.asyn import AsyncFileSystem
from zarr.storage import FsspecStore, StorePath

from napari_histo_anomaly.errors import AccessError, ServerError
from napari_histo_anomaly.slide.formats.common.refusals import MAX_SCENES
from napari_histo_anomaly.slide.formats.kinds import ZARR_MARKERS
from napari_histo_anomaly.slide.formats.ome_zarr.stores import FolderStore, TileRead
from napari_histo_anomaly.slide.pyramid.sampling import spread
from napari_histo_anomaly.web.ahead import KEPT_BYTES, FetchAhead
from napari_histo_anomaly.web.files import WebFiles
from napari_histo_anomaly.web.session import CONNECTIONS, in_background

METADATA = (*ZARR_MARKERS, ".zarray", ".zmetadata")
SAMPLED_FILES = 128
ALWAYS_ASKED_FILES = 512
MAX_ASKED_FILES = 200_000


class ServedStore(FolderStore):
    """The files of a Zarr on an HTTP server or in S3. Their sizes are remembered, and tiles are read ahead."""

    def __init__(self, files: WebFiles) -> None:
        self.path, self._files = files.url, files
        self.root = StorePath(FsspecStore(_ForZarr(files), True, "/", allowed_exceptions=(FileNotFoundError,)))
        self._tiles = FetchAhead(
            _run, size_of=lambda samples: getattr(samples, "nbytes", 0), limit_bytes=2 * KEPT_BYTES
        )
        self._checked_absent = 0
        self._listings: dict[str, list[str] | None] = {}
        with ThreadPoolExecutor(len(ZARR_MARKERS)) as pool:
            failures = [each.exception() for each in [pool.submit(files.info, name) for name in ZARR_MARKERS]]
        if all(failures):
            raise max(filter(None, failures), key=lambda error: isinstance(error, ServerError))
        self._marker = ZARR_MARKERS[failures.index(None)]

    def size_of(self, key: str) -> int | None:
        if key not in self._files.known_sizes and not self._is_listed(key):
            with suppress(FileNotFoundError):
                self._files.info(key)
        return self._files.known_sizes.get(key)

    def sizes_of(self, keys: Sequence[str]) -> list[int | None]:
        unknown = [key for key in keys if key not in self._files.known_sizes and not self._is_listed(key)]
        if len(unknown) > MAX_ASKED_FILES:
            raise ServerError(
                f"{self.path} has a level of more than {MAX_ASKED_FILES:,} files, which its server cannot list. "
                "Read it from S3 or a disk, or write it with shards."
            )
        with ThreadPoolExecutor(CONNECTIONS, "sizes") as pool:
            list(pool.map(self.size_of, unknown))
        return [self._files.known_sizes.get(key) for key in keys]

    def keys_under(self, folder: str, count: int, key_at: Callable[[int], str]) -> Iterator[str]:
        """List the chunk keys in a folder, relative to it, by asking for each if the server gives no listing.

        That costs a request for each, so a large level is taken to be whole if a sample of it is.
        """
        if folder not in self._listings:
            self._listings[folder] = self._files.listing(folder)
        if (listing := self._listings[folder]) is not None:
            return iter(listing)
        sample = [f"{folder}/{key_at(index)}" for index in (*spread(range(count), SAMPLED_FILES), count - 1)]
        if count > ALWAYS_ASKED_FILES and None not in self.sizes_of(sample):
            return map(key_at, range(count))
        keys = [key_at(index) for index in range(min(count, MAX_ASKED_FILES + 1))]
        sizes = self.sizes_of([f"{folder}/{key}" for key in keys])
        return (key for key, size in zip(keys, sizes, strict=True) if size is not None)

    def subfolders(self) -> list[str]:
        def is_group(name: str) -> bool:
            with suppress(FileNotFoundError):
                return _metadata(self._files, f"{name}/{self._marker}") is not None
            return False

        return list(itertools.takewhile(is_group, map(str, range(MAX_SCENES + 1))))

    def check_present(self, folder: str) -> None:
        """Ask for the Zarr's metadata again if a file was absent since the last check, and raise if it is gone.

        A server that has lost its own disk answers 404 for every chunk, and so for the metadata too.
        """
        if (absent := self._files.absent_answers) != self._checked_absent:
            self._files.info(self._marker)
            self._checked_absent = absent

    def prefetch(self, reads: Iterator[TileRead], tile_bytes: int) -> None:
        self._tiles.hint(list(reads), tile_bytes)

    def result_of(self, read: TileRead) -> np.ndarray | None:
        return self._tiles.get([read])[0]

    def close(self) -> None:
        self._files.close()
        self._tiles.forget()

    def _is_listed(self, key: str) -> bool:
        return any(key.startswith(f"{folder}/") for folder, names in list(self._listings.items()) if names is not None)


class _ForZarr(AsyncFileSystem):
    """The files on a server, as the asynchronous file system that zarr reads.

    Each request gets a thread of its own, since zarr's few are shared with the storing of maps.
    """

    cachable = False

    def __init__(self, files: WebFiles) -> None:
        super().__init__(asynchronous=True)
        self._files = files
        self._shard_index = lru_cache(256)(files.cat_file)

    async def _cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        key = path.lstrip("/")
        if ".." in key.split("/"):
            raise ValueError("it names a file outside the Zarr")
        if posixpath.basename(key) in METADATA:
            read = partial(_metadata, self._files, key)
        else:
            read = partial(self._shard_index if (start or 0) < 0 else self._files.cat_file, key, start, end)
        return await asyncio.wrap_future(in_background(read))


def _metadata(files: WebFiles, key: str) -> bytes:
    """Fetch a file of metadata. One that is refused while the Zarr's own is not counts as absent.

    Zarr tries the names of each of its versions, and a bucket that may not be listed answers 403 for the others.
    """
    try:
        return files.cat_file(key)
    except AccessError:
        files.info(next(name for name in ZARR_MARKERS if files.known_sizes.get(name)))  # is all access refused now?
        raise FileNotFoundError(key) from None


def _run(reads: list[TileRead]) -> list[np.ndarray | None]:
    return [read() for read in reads]
