"""Writes a slide or a case in the format that the file's suffix picks. A new export needs a writer and a row here."""

from os import PathLike
from pathlib import Path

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

REPORT_FORMATS = {".pdf": "Report", ".html": "Report as a web page", ".txt": "Report as plain text"}
EXPORT_FORMATS = REPORT_FORMATS | {
    ".geojson": "Annotations for QuPath",
    ".xml": "Annotations for ASAP",
    ".csv": "Table of findings",
    ".ome.tif": "Heatmap",
}
_OTHER_SPELLINGS = {".htm": ".html", ".ome.tiff": ".ome.tif"}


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
    reviews = reviews_of(subject)
    if any(path.resolve() == review.info.path.resolve() for review in reviews):
        raise DataError(f"{path} is the slide itself. Choose another name.")
    if not any(_has_content(each.state) for each in reviews):
        raise DataError(f"{reviews[0].info.name} has not been scanned, so there is nothing to export.")
    if suffix == ".csv":
        write_table(reviews, path)
        return [path]
    files = dict(zip(_one_for_each(reviews, path, suffix) if len(reviews) > 1 else [path], reviews, strict=True))
    if suffix == ".ome.tif":
        for file, review in files.items():
            write_heatmap(review.state, file)
        return list(files)
    case = Case.of(reviews[0], reviews).summary(align=False)
    if suffix == ".geojson":  # which takes a file for each region of a slide
        return [each for file, one in files.items() for each in write_geojson(one.state, file, case, geojson_origin)]
    for file, review in files.items():
        write_asap_xml(review.state, file, case)
    return list(files)


def _has_content(state: ReviewState) -> bool:
    return bool(state.items or state.was_scanned or state.other_findings or state.remarks)


def _one_for_each(reviews: list[SlideReview], path: Path, suffix: str) -> list[Path]:
    """Name a file for each slide, as in "case-2-node.geojson" for `path` "case.geojson"."""
    stem = path.name.rsplit(".", suffix.count("."))[0]
    names = (f"{stem}-{number}-{Path(review.info.name).stem}{suffix}" for number, review in enumerate(reviews, 1))
    return [path.with_name(name) for name in names]
