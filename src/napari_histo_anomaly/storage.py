"""Where the user's data lives, and how a file or folder is written so that it is whole or absent."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from napari_histo_anomaly.errors import StorageError

_SWAP_ATTEMPTS = 8


def data_folder() -> Path:
    """The home of stored maps, verdicts and the user's own models."""
    return Path(os.environ.get("HISTO_ANOMALY_HOME") or platformdirs.user_data_dir("histo-anomaly", appauthor=False))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk, a read-only folder or a vanished share into a clear message."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another folder."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once it is fully written."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            scratch.replace(path)
        finally:
            with suppress(OSError):
                scratch.unlink()


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `folder` only once it is fully written."""
    scratch = folder.with_name(f".{uuid.uuid4().hex[:8]}.{folder.name}")
    try:
        with writing(folder):
            scratch.mkdir(parents=True)
            yield scratch / "new"
            _swap(scratch, folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _swap(scratch: Path, folder: Path) -> None:
    # Another program may be doing the same, and on Windows a virus scanner holds new files for a moment.
    for attempt in range(1, _SWAP_ATTEMPTS + 1):
        try:
            with suppress(FileNotFoundError):
                folder.rename(scratch / f"old{attempt}")
            (scratch / "new").rename(folder)
            return
        except OSError:
            if attempt == _SWAP_ATTEMPTS:
                raise
            time.sleep(0.03 * attempt)
