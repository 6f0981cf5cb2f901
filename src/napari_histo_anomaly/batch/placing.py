"""Chooses a slide's result folder, and moves the files into it so that a half-written result never looks whole."""

import itertools
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from napari_histo_anomaly.address import is_on_disk
from napari_histo_anomaly.batch.results import NewerResultError, read_result, result_files
from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.review import SlideInfo
from napari_histo_anomaly.storage import folded, scratch_folder, writing

_LOCK_TIMEOUT_S = 120
_STAGED = "unfinished-result"
_ABANDONED_AFTER_S = 3600


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Keep other programs from changing `out` for a moment. The lock of a killed program frees itself."""
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(out / ".lock", timeout=_LOCK_TIMEOUT_S):
                yield
        except Timeout as error:
            raise StorageError(f"Another program is writing to {out}. Wait, or choose another folder.") from error


def folder_for(slide: SlideInfo, out: Path) -> Path:
    """Name a slide's folder `out/<stem>`, with part of its fingerprint if another slide has that. Hold the lock."""
    taken = {folded(entry.name): entry for entry in out.iterdir()}
    stem = slide.path.stem.strip(". ") or "slide"
    marked = f"{stem}-{slide.fingerprint[:8]}"
    names = itertools.chain([stem, marked], (f"{marked}-{number}" for number in itertools.count(2)))
    folders = (taken.get(folded(name), out / name) for name in names)
    return next(folder for folder in folders if not folder.exists() or _may_replace(folder, slide))


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """Yield a hidden folder in `out` to write a result into."""
    for abandoned in out.glob(f".*.{_STAGED}"):
        with suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(abandoned)
    with writing(out), scratch_folder(out / _STAGED) as scratch:
        yield scratch


def publish(scratch: Path, slide: SlideInfo, out: Path) -> Path:
    """Move a staged result into the slide's folder. Files that the user has put there stay."""
    with locked(out):
        folder = folder_for(slide, out)
        folder.mkdir(exist_ok=True)
        # The summary leaves first and arrives last, so a folder that has one is whole.
        moves = [(folder / name, scratch / f"old-{name}") for name in result_files()]
        moves += [(scratch / name, folder / name) for name in reversed(result_files())]
        _move_all([(source, target) for source, target in moves if source.exists()])
    return folder


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make all the moves or none. On Windows, a file that is open in another program cannot be moved."""
    for done, (source, target) in enumerate(moves):
        try:
            with writing(source):
                source.rename(target)
        except StorageError:
            with suppress(OSError):
                for was, now in reversed(moves[:done]):
                    now.rename(was)
            raise


def _may_replace(folder: Path, slide: SlideInfo) -> bool:
    """Whether the folder holds an earlier result of this slide, or only what a killed scan left behind."""
    try:
        summary = read_result(folder).summary
    except NewerResultError:
        return False
    except StorageError:
        return folder.is_dir() and all(entry.name in result_files() for entry in folder.glob("[!.]*"))
    if isinstance(summary.path, Path) and isinstance(slide.path, Path) and is_on_disk(summary.path):
        return summary.path.samefile(slide.path)
    return summary.fingerprint == slide.fingerprint or summary.path == slide.path
