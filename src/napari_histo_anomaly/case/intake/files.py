"""Opens slide files for what only their content can tell: which slide each is, and what a DICOM header states."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from napari_histo_anomaly.address import Address, Url
from napari_histo_anomaly.case.cache import Cache
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.slide import open_slide
from napari_histo_anomaly.slide.formats import kinds

OnProgress = Callable[[int, int], None]
"""A function that is told how many files have been opened, and how many there are."""

_THREADS = 4
_BATCH = 64
_cache = Cache("files")


class SlideFile(NamedTuple):
    """What a file holds. One that cannot be opened has a problem in place of a fingerprint."""

    fingerprint: str = ""
    problem: str = ""
    specimen: dict[str, str] | None = None
    """The fields of a DICOM `Specimen`."""


def identify(paths: Iterable[Address], progress: OnProgress | None = None) -> dict[Address, SlideFile]:
    """Find out what each file holds. Only those that are new, have changed since or lie on a server are opened."""
    keys = {path: version_of(path) for path in paths}
    cached = _cache.get(keys.values())
    files = {path: SlideFile(*cached[key]) for path, key in keys.items() if key in cached}
    new = [path for path in keys if path not in files]
    with ThreadPoolExecutor(_THREADS, "identify") as pool:
        for done in range(0, len(new), _BATCH):
            if progress:
                progress(done, len(new))
            batch = new[done : done + _BATCH]
            files |= zip(batch, pool.map(_open, batch), strict=True)
            _cache.put(
                {keys[path]: files[path] for path in batch if files[path].fingerprint and isinstance(path, Path)}
            )
    return {path: files[path] for path in keys}


def version_of(path: Address) -> str:
    """Return a text that changes when the slide's file is moved, replaced or added to."""
    return f"{path} {[(each.st_size, each.st_mtime_ns, each.st_ino) for each in _states(path)]}"


def last_written(path: Path) -> float:
    """Return when the slide was last written to or copied here, in seconds."""
    return max((max(each.st_mtime, each.st_ctime) for each in _states(path)), default=0)


def _states(path: Address) -> list[os.stat_result]:
    """Stat a slide's file and, if it has a folder of data, each file in that. A missing slide or a URL gives none."""
    if isinstance(path, Url):
        return []
    folder = path.with_suffix("") if path.suffix.lower() == ".mrxs" else path
    try:
        return [each.stat() for each in (path, *(sorted(folder.iterdir()) if folder.is_dir() else ()))]
    except (OSError, ValueError):
        return []


def _open(path: Address) -> SlideFile:
    if isinstance(path, Path) and not _states(path):
        return SlideFile(problem="Its file was not found.")
    specimen = None
    try:
        specimen = _specimen(path)
        with open_slide(path) as slide:
            return SlideFile(slide.fingerprint, specimen=specimen)
    except (SlideError, OSError) as error:
        return SlideFile(problem=str(error).replace(str(path), "Its file"), specimen=specimen)


def _specimen(path: Address) -> dict[str, str] | None:
    if not kinds.is_dicom_address(path):
        return None
    from napari_histo_anomaly.slide.formats.dicom.specimen import read_specimen  # pydicom is slow to import

    return asdict(read_specimen(path))
