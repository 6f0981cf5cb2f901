"""Writes a slide or a case in the format that the file's suffix picks. A new export needs a writer and a row here."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports.annotations import write_asap_xml, write_geojson
from napari_histo_anomaly.exports.heatmap import write_heatmap
from napari_histo_anomaly.exports.report.versions import report_file
from napari_histo_anomaly.exports.subjects import reviews_of
from napari_histo_anomaly.exports.table import write_table
from napari_histo_anomaly.readings import CASE_SUFFIX, is_case_file, write_case_file
from napari_histo_anomaly.review import ReviewState, SlideReview
from napari_histo_anomaly.slide.annotations import CoordinateOrigin
from napari_histo_anomaly.storage import write_file


class _Format(NamedTuple):
    """A format other than the report's: its title in menus, and its writer."""

    title: str
    write: Callable[..., list[Path] | None]
    """Writes to a path. It returns its files, if they may be more than the one that is named."""
    is_per_slide: bool = True
    """Whether `write` takes one slide's `ReviewState`. Otherwise it takes all the reviews, for one file."""


REPORT_FORMATS = {".pdf": "Report", ".html": "Report as a web page", ".txt": "Report as plain text"}
_FORMATS = {
    ".geojson": _Format("Annotations for QuPath", write_geojson),
    ".xml": _Format("Annotations for ASAP", write_asap_xml),
    ".csv": _Format("Table of findings", write_table, is_per_slide=False),
    ".ome.tif": _Format("Heatmap", write_heatmap),
}
_OTHER_SPELLINGS = {".htm": ".html", ".ome.tiff": ".ome.tif"}
EXPORT_FORMATS = REPORT_FORMATS | {suffix: each.title for suffix, each in _FORMATS.items()}


def export_format(path: Path) -> str:
    """Find the key in `EXPORT_FORMATS` that a file's name asks for."""
    for suffix in (*EXPORT_FORMATS, *_OTHER_SPELLINGS):
        if path.name.lower().endswith(suffix):
            return _OTHER_SPELLINGS.get(suffix, suffix)
    raise DataError(
        f"Cannot tell what to write to {path}. End its name with one of: {', '.join(EXPORT_FORMATS)}, {CASE_SUFFIX}."
    )


def export(
    subject: SlideReview | Case,
    path: str | PathLike[str],
    geojson_origin: CoordinateOrigin = "cropped",
    *,
    audit: bool = False,
    version: int | None = None,
    question: str = "",
    with_slides: bool = False,
) -> list[Path]:
    """Write what the file's suffix asks for, and return the files: a case's annotations take one for each slide.

    A report is the signed `version`, or the one that stands, or else a draft. With `audit` it has its appendix.
    A `.histocase` file may ask a `question`, and with `with_slides` it holds the slides' own files.
    """
    if is_case_file(path := Path(path)):
        write_case_file(subject if isinstance(subject, Case) else Case.of(subject), path, question, with_slides)
        return [path]
    suffix = export_format(path)
    if suffix in REPORT_FORMATS:
        write_file(path, report_file(subject, suffix, audit, version))
        return [path]
    (_, write, is_per_slide), reviews = _FORMATS[suffix], reviews_of(subject)
    if any(path.resolve() == review.info.path.resolve() for review in reviews):
        raise DataError(f"{path} is the slide itself. Choose another name.")
    if not any(_has_content(each.state) for each in reviews):
        raise DataError(f"{reviews[0].info.name} has not been scanned, so there is nothing to export.")
    if not is_per_slide:
        write(reviews, path)
        return [path]
    if suffix in (".geojson", ".xml"):
        write = partial(write, case=Case.of(reviews[0], reviews).summary(align=False))
    if suffix == ".geojson":
        write = partial(write, origin=geojson_origin)
    paths = _one_for_each(reviews, path, suffix) if len(reviews) > 1 else [path]
    return [file for review, each in zip(reviews, paths, strict=True) for file in write(review.state, each) or [each]]


def _has_content(state: ReviewState) -> bool:
    return bool(state.items or state.was_scanned or state.other_findings or state.remarks)


def _one_for_each(reviews: list[SlideReview], path: Path, suffix: str) -> list[Path]:
    """Name a file for each slide, as in "case-2-node.geojson" for `path` "case.geojson"."""
    stem = path.name.rsplit(".", suffix.count("."))[0]
    names = (f"{stem}-{number}-{Path(review.info.name).stem}{suffix}" for number, review in enumerate(reviews, 1))
    return [path.with_name(name) for name in names]
