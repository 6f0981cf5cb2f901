"""Which folder a slide's result goes to, and putting it there so that a half-written one never looks whole."""

import itertools
import os
import shutil
import time
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from napari_histo_anomaly.batch.results import ALL_FILES, NewerResultError, read_result
from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.review import SlideInfo
from napari_histo_anomaly.storage import writing

_LOCK_TIMEOUT_S = 120
_STAGED = ".unfinished-result"
_ABANDONED_AFTER_S = 3600


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Keep other programs from changing `out` for a moment. The system frees the lock of a killed one."""
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(out / ".lock", timeout=_LOCK_TIMEOUT_S):
                yield
        except Timeout as error:
            raise StorageError(f"Another program is writing to {out}. Wait, or choose another folder.") from error


def folder_for(slide: SlideInfo, out: Path) -> Path:
    """`out/<stem>`, with part of the fingerprint added if another slide has that name. Call it under the lock."""
    taken = {_folded(entry.name): entry for entry in out.iterdir()}
    stem = slide.path.stem.strip(". ") or "slide"
    marked = f"{stem}-{slide.fingerprint[:8]}"
    names = itertools.chain([stem, marked], (f"{marked}-{number}" for number in itertools.count(2)))
    folders = (taken.get(_folded(name), out / name) for name in names)
    return next(folder for folder in folders if not folder.exists() or _may_replace(folder, slide))


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """A hidden folder in `out` to write a result into."""
    for abandoned in out.glob(f".*{_STAGED}"):
        with suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(abandoned)
    scratch = out / f".{uuid.uuid4().hex[:8]}{_STAGED}"
    try:
        with writing(out):
            scratch.mkdir(parents=True)
            yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def publish(scratch: Path, slide: SlideInfo, out: Path) -> Path:
    """Move a staged result into the slide's folder. Files that the user has put there stay."""
    with locked(out):
        folder = folder_for(slide, out)
        folder.mkdir(exist_ok=True)
        # The summary leaves first and arrives last, so a folder that has one is whole.
        moves = [(folder / name, scratch / f"old-{name}") for name in ALL_FILES]
        moves += [(scratch / name, folder / name) for name in reversed(ALL_FILES)]
        _move_all([(source, target) for source, target in moves if source.exists()])
    return folder


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """All or none: on Windows a file that is open in another program cannot be moved."""
    done = []
    try:
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
    except OSError as error:
        with suppress(OSError):
            for was, now in reversed(done):
                now.rename(was)
        raise StorageError(
            f"Cannot replace {error.filename}: {error.strerror}. Close any program that has it open, and scan again."
        ) from error


def _may_replace(folder: Path, slide: SlideInfo) -> bool:
    """Whether the folder is this slide's, even from before it was changed or moved, or a leftover of a killed scan."""
    try:
        summary = read_result(folder).summary
    except NewerResultError:
        return False
    except StorageError:
        return folder.is_dir() and all(entry.name in ALL_FILES for entry in folder.glob("[!.]*"))
    if os.access(summary.path, os.R_OK):
        return summary.path.samefile(slide.path)
    return summary.fingerprint == slide.fingerprint


def _folded(name: str) -> str:
    """Windows and macOS ignore letter case, and results get copied there."""
    return unicodedata.normalize("NFC", name).casefold()
