"""Writing a folder so that it is whole or absent."""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_histo_anomaly.storage import writing

_SWAP_ATTEMPTS = 8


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
