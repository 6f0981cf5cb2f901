"""The user's data folder, and writing a file or folder so that it is either whole or absent."""

import errno
import os
import shutil
import stat
import sys
import time
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from napari_histo_anomaly.errors import StorageError

_SWAP_ATTEMPTS = 8
_WAYS_OUT = {
    (errno.ENOSPC, errno.EDQUOT): "Free some space or choose another folder",
    # Windows gives the same error for a file that is open in Excel as for a protected folder.
    (errno.EACCES, errno.EPERM, errno.EBUSY): "Close any program that has it open, or choose a folder you may write to",
    (errno.EROFS,): "Choose a folder that you may write to",
    (errno.EEXIST, errno.ENOTDIR, errno.EISDIR): "A file or folder of that name is in the way. Choose another name",
    (errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ): "Choose a shorter or plainer name",
}


def data_folder() -> Path:
    """Return the folder of stored maps, verdicts and the user's own models.

    It is made if need be, for its owner alone.
    """
    folder = Path(os.environ.get("HISTO_ANOMALY_HOME") or platformdirs.user_data_dir("histo-anomaly", appauthor=False))
    with suppress(OSError):  # a read-only folder can still be read, and a write that fails says why
        folder.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
        _close_to_others(folder)
    return folder


def folded(name: str) -> str:
    """Spell a file name as Windows and macOS compare it: without letter case, and with accents encoded one way."""
    return unicodedata.normalize("NFC", name).casefold()


def as_on_disk(path: Path) -> Path:
    """Find a recorded path again, although a spreadsheet or another system has encoded its accents differently."""
    if os.path.lexists(path) or path == path.parent:
        return path
    parent = as_on_disk(path.parent)
    names = (path.name, unicodedata.normalize("NFC", path.name), unicodedata.normalize("NFD", path.name))
    stored = (name.encode(errors="surrogateescape") for name in names)
    spellings = [parent / name.decode(sys.getfilesystemencoding(), "surrogateescape") for name in stored]
    return next(filter(os.path.lexists, spellings), spellings[0])


def read_limited(path: Path, max_bytes: int) -> bytes:
    """Read a whole file. One that is larger than `max_bytes` raises OSError without being read."""
    if path.stat().st_size > max_bytes:
        raise OSError(errno.EFBIG, f"it is larger than the limit of {max_bytes / 2**20:g} MB")
    return path.read_bytes()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failed write into a message whose advice fits the cause."""
    try:
        yield
    except OSError as error:
        fitting = (advice for codes, advice in _WAYS_OUT.items() if error.errno in codes)
        way_out = next(fitting, "Check that the folder can be reached, and try again")
        raise StorageError(f"Cannot write {path}: {error.strerror or error}. {way_out}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once it is fully written."""
    scratch = _hidden_beside(path)
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield scratch
            scratch.replace(path)
        finally:
            with suppress(OSError):
                scratch.unlink()


def write_file(path: Path, content: bytes | str) -> None:
    """Write a file whole or not at all. Text is written as UTF-8."""
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """Yield a new hidden folder, whose name ends in that of `beside`, and delete it afterwards."""
    scratch = _hidden_beside(beside)
    try:
        scratch.mkdir(parents=True)
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `folder` only once it is fully written."""
    with writing(folder), scratch_folder(folder) as scratch:
        yield scratch / "new"
        _swap(scratch, folder)


def _close_to_others(folder: Path) -> None:
    """Take other users' rights to a folder away.

    Windows has no such modes. A folder like /tmp, whose sticky bit says that it is everybody's, is left alone.
    """
    mode, of_others = stat.S_IMODE(folder.stat().st_mode), stat.S_IRWXG | stat.S_IRWXO
    if sys.platform != "win32" and mode & of_others and not mode & stat.S_ISVTX:
        folder.chmod(mode & ~of_others)


def _hidden_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")


def _swap(scratch: Path, folder: Path) -> None:
    """Move the folder "new" from the scratch folder into place, and any earlier one into the scratch folder."""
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
