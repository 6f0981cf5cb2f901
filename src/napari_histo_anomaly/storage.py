"""Where the user's data lives, and how a file is written so that it is whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from napari_histo_anomaly.errors import StorageError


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
