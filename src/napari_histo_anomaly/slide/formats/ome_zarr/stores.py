"""The files of a Zarr, whether they lie in a folder or in a zip file. A key is a file's name below the Zarr's root."""

import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from zarr.core.sync import sync
from zarr.storage import LocalStore, StorePath, ZipStore

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.slide.formats.common.refusals import closed, incomplete, unsupported, vanished
from napari_histo_anomaly.slide.formats.kinds import zarr_root

ZIP_CODECS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}

TileRead = Callable[[], np.ndarray | None]
"""A function that reads one tile's samples, or gives None if they are damaged. Two for the same tile are equal."""


class FolderStore:
    """The files of a Zarr in a folder. Subclasses read them from a zip file or a server."""

    def __init__(self, path: Path) -> None:
        self.path: Address = path
        self._folder = path
        self.root = StorePath(LocalStore(path, read_only=True))

    def size_of(self, key: str) -> int | None:
        """Return a file's size in bytes, or None if it is absent."""
        try:
            return (self._folder / key).stat().st_size
        except (FileNotFoundError, NotADirectoryError):
            return None

    def sizes_of(self, keys: Sequence[str]) -> list[int | None]:
        return [self.size_of(key) for key in keys]

    def keys_under(self, folder: str, count: int, key_at: Callable[[int], str]) -> Iterator[str]:
        """List the chunk keys in a folder, relative to it. `key_at` gives each of the `count` that there could be."""
        top = self._folder / folder
        return (f"{root[len(str(top)) :]}/{name}" for root, _, names in os.walk(top) for name in names)

    def subfolders(self) -> list[str]:
        """List the names at the Zarr's top. Files may be among them."""
        return [child.name for child in self._folder.iterdir()]

    def check_present(self, folder: str) -> None:
        """Raise `SlideError` if an array's metadata has gone.

        Zarr takes an absent chunk for background, so a share that went away would read as a blank slide.
        """
        if all(self.size_of(f"{folder}/{name}") is None for name in ("zarr.json", ".zarray")):
            raise vanished(self.path, "the folder is gone")

    def prefetch(self, reads: Iterator[TileRead], tile_bytes: int) -> None:
        """Say which tiles are about to be read. Only a store on a server starts to read them."""

    def result_of(self, read: TileRead) -> np.ndarray | None:
        """Read a tile, or take what `prefetch` has read of it."""
        return read()

    def close(self) -> None:
        pass


class ZippedStore(FolderStore):
    """The files of a Zarr in a zip file."""

    def __init__(self, path: Path) -> None:
        try:
            with zipfile.ZipFile(path) as archive:
                entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        except zipfile.BadZipFile as error:
            raise incomplete(path, "its list of contents is missing") from error
        if any(entry.compress_type not in ZIP_CODECS or entry.flag_bits & 1 for entry in entries):
            raise unsupported(path, "a password, or a zip codec such as Deflate64,")
        if (top := zarr_root([entry.filename for entry in entries])) is None:
            raise unsupported(path, "a layout (a zip file that does not hold exactly one OME-Zarr)")
        self.path = path
        self._store = sync(ZipStore.open(path, mode="r"))
        self._is_closed = False
        self._sizes = {
            each.filename.removeprefix(top): each.file_size for each in entries if each.filename.startswith(top)
        }
        self.root = StorePath(self._store, top)

    def size_of(self, key: str) -> int | None:
        if self._is_closed:
            raise closed(self.path)
        return self._sizes.get(key)

    def keys_under(self, folder: str, count: int, key_at: Callable[[int], str]) -> Iterator[str]:
        return (key.removeprefix(folder) for key in self._sizes if key.startswith(f"{folder}/"))

    def subfolders(self) -> list[str]:
        return list({key.partition("/")[0] for key in self._sizes})

    def close(self) -> None:
        self._is_closed = True
        self._store.close()
