"""Finds the annotation files that belong to slides, by their names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.slide.annotations.files import ANNOTATION_SUFFIXES, is_annotation_file
from napari_histo_anomaly.slide.annotations.packed import PACKED_SUFFIXES, is_packed_geojson
from napari_histo_anomaly.slide.formats.kinds import SLIDE_SUFFIXES
from napari_histo_anomaly.storage import folded

_LIKE_ANNOTATIONS = {*ANNOTATION_SUFFIXES, ".qpdata", ".annotations"}
_BY_NAME = re.compile("annot|mask|outline")
_NEVER_ANNOTATIONS = {
    ".doc",
    ".docx",
    ".html",
    ".ini",
    ".log",
    ".md",
    ".md5",
    ".ngr",
    ".opt",
    ".pdf",
    ".sha256",
    ".txt",
}
_OF_A_REGION = re.compile(r"\.region-\d+$|(\.\w+) - .*")
"""The end of the name of one region's file: "a.region-2" in our exports, and "a.czi - Scene 2" in QuPath's."""


class Pairing(NamedTuple):
    """The files that were found for some slides, sorted by whether they can be used as annotations."""

    files: dict[Address, list[Path]]
    """The annotation files of each slide. A slide with several regions may have a file for each."""
    strays: list[Path]
    """The files that look like annotations, and belong to no slide."""
    unread: dict[Address, list[Path]]
    """The other files that are named after a slide and may hold its annotations, in a format that is not read."""


def pair_files(slides: Mapping[str, Address], folder: Path | None) -> Pairing:
    """Find each slide's annotation files under `folder`, or else beside it. `slides` are keyed by folded name."""
    if folder and not folder.is_dir():
        raise DataError(f"{folder} is not a folder. Name the folder that holds the annotation files.")
    parents = dict.fromkeys(each.parent for each in slides.values() if isinstance(each, Path))
    beside = _files(each for parent in parents for each in parent.glob("[!.]*"))
    searched = _files(folder.absolute().glob("**/[!.]*")) if folder else beside
    found, known = Pairing(defaultdict(list), [], defaultdict(list)), set(slides.values())
    for file in (file for file in searched | beside if file not in known):
        if file in searched and (slide := _annotated_by(file, slides)):
            found.files[slide].append(file)
        elif file in searched and _looks_like_annotations(file):
            found.strays.append(file)
        elif _may_annotate(file) and (slide := next(_namesakes(file, slides), None)):
            found.unread[slide].append(file)
    return found


def _files(paths: Iterable[Path]) -> dict[Path, None]:
    return dict.fromkeys(sorted(path for path in paths if path.is_file()))


def _annotated_by(file: Path, slides: Mapping[str, Address]) -> Address | None:
    """Find the slide that an annotation file is named after. Any other file gives None."""
    if not is_annotation_file(file):
        return None
    stem = folded(file.stem)
    if file.suffix.lower() in PACKED_SUFFIXES:
        stem = stem.removesuffix(".geojson").removesuffix(".json")
    return slides.get(stem) or slides.get(_OF_A_REGION.sub(r"\1", stem))


def _namesakes(file: Path, slides: Mapping[str, Address]) -> Iterator[Address]:
    """Yield the slides whose names begin a file's name, the longest first."""
    name = folded(file.name)
    starts = [name[: match.start()] for match in re.finditer(r"[\W_]", name)]
    return (slides[start] for start in reversed(starts) if start in slides)


def _looks_like_annotations(file: Path) -> bool:
    is_named_archive = file.suffix.lower() in PACKED_SUFFIXES and _BY_NAME.search(folded(file.name))
    return bool(_LIKE_ANNOTATIONS & set(map(str.lower, file.suffixes)) or is_named_archive or is_packed_geojson(file))


def _may_annotate(file: Path) -> bool:
    """Tell whether a file could hold annotations in some format, judging by its name."""
    suffix = file.suffix.lower()
    is_picture = suffix in SLIDE_SUFFIXES - {".zip"}
    return bool(_BY_NAME.search(folded(file.name))) or not (is_picture or suffix in _NEVER_ANNOTATIONS)
