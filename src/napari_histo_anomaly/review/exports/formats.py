"""The file's suffix picks the format."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.case import Case
from napari_histo_anomaly.review.exports.annotations import write_asap_xml, write_geojson
from napari_histo_anomaly.review.exports.heatmap import write_heatmap
from napari_histo_anomaly.review.exports.report import write_report
from napari_histo_anomaly.review.exports.subjects import reviews_of, snapshot, with_pixels
from napari_histo_anomaly.review.exports.table import write_table
from napari_histo_anomaly.review.slide_review import SlideReview

EXPORT_FORMATS = {
    ".html": "Report",
    ".geojson": "Annotations for QuPath",
    ".xml": "Annotations for ASAP",
    ".csv": "Table of findings",
    ".ome.tif": "Heatmap",
}
_OTHER_SPELLINGS = {".htm": ".html", ".ome.tiff": ".ome.tif"}
_SLIDE_WRITERS = {".geojson": write_geojson, ".xml": write_asap_xml, ".ome.tif": write_heatmap}


def export_format(path: Path) -> str:
    """The key in EXPORT_FORMATS that a file's name asks for."""
    for suffix in (*EXPORT_FORMATS, *_OTHER_SPELLINGS):
        if path.name.lower().endswith(suffix):
            return _OTHER_SPELLINGS.get(suffix, suffix)
    raise DataError(f"Cannot tell what to write to {path}. End its name with one of: {', '.join(EXPORT_FORMATS)}.")


def export(subject: SlideReview | Case, path: str | PathLike[str]) -> list[Path]:
    """Returns the files written: for a case, annotations and heatmaps take one for each slide."""
    path = Path(path)
    suffix = export_format(path)
    reviews = reviews_of(subject)
    if any(path.resolve() == review.info.path.resolve() for review in reviews):
        raise DataError(f"{path} is the slide itself. Choose another name.")
    if suffix == ".html":
        with ExitStack() as opened:
            shown = [opened.enter_context(with_pixels(review)) for review in reviews]
            others = [snapshot(each) for each in Case.of(shown[0], shown).reviews if each not in shown]
            write_report(Case.of(shown[0], [*shown, *others]), shown, path)
        return [path]
    if not any(review.items or review.was_scanned for review in reviews):
        raise DataError(f"{reviews[0].info.name} has not been scanned, so there is nothing to export.")
    if suffix == ".csv":
        write_table(reviews, path)
        return [path]
    paths = [path] if len(reviews) == 1 else _one_for_each(reviews, path, suffix)
    for review, each in zip(reviews, paths, strict=True):
        _SLIDE_WRITERS[suffix](review, each)
    return paths


def _one_for_each(reviews: list[SlideReview], path: Path, suffix: str) -> list[Path]:
    stem = path.name.rsplit(".", suffix.count("."))[0]
    names = (f"{stem}-{number}-{Path(review.info.name).stem}{suffix}" for number, review in enumerate(reviews, 1))
    return [path.with_name(name) for name in names]
