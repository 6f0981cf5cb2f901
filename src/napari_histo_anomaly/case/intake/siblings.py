"""Finds the slides that lie beside one, and whose names put them in its case."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from napari_histo_anomaly.address import Address, Url
from napari_histo_anomaly.case.intake.names import loosely, read_paths
from napari_histo_anomaly.slide.formats.kinds import SLIDE_SUFFIXES

_SUFFIXES = SLIDE_SUFFIXES - {".dcm", ".zip"}
"""One slide is often several DICOM files, and a zip file beside it is seldom a slide."""


def siblings_of(slide: Address) -> list[Address]:
    """List the other slides in a slide's folder that are named after the same case. No file is opened."""
    if isinstance(slide, Url):
        return []
    try:
        case = _cases_in(slide.parent, slide.parent.stat().st_mtime_ns).get(slide, ())
    except OSError:  # its drive is not connected
        return []
    return [each for each in case if each != slide]


@lru_cache(8)
def _cases_in(folder: Path, _changed_at: int) -> dict[Address, list[Address]]:
    """Map each slide whose name holds a case to all the slides of that case. `_changed_at` only keys the cache."""
    slides = sorted(each for each in folder.iterdir() if each.suffix.lower() in _SUFFIXES and each.name[0] != ".")
    cases = defaultdict(list)
    for path, parsed in read_paths(slides).items():
        if parsed.case:
            cases[loosely(parsed.case)].append(path)
    return {path: case for case in cases.values() for path in case}
