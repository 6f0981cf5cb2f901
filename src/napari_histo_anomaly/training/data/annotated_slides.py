"""Pairs slides with their annotations. A slide is normal only where the user has said so."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Literal

import shapely
from shapely.affinity import scale

from napari_histo_anomaly.address import Address, AddressLike, Url, address_of
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.scan import SlideMap, open_map, scan_blocks
from napari_histo_anomaly.slide import Slide, find_slides, open_slide
from napari_histo_anomaly.slide.annotations import (
    AnnotationRole,
    Annotations,
    CoordinateOrigin,
    annotations_on,
    pair_files,
)
from napari_histo_anomaly.storage import folded
from napari_histo_anomaly.tables import read_table
from napari_histo_anomaly.training.progress import Task, TaskProgress

Label = Literal["tumour", "normal", "exclude"]

_LABEL_WORDS: dict[Label, tuple[str, ...]] = {
    "tumour": ("tumor", "tumour", "positive", "metastasis", "macro", "micro", "itc", "1", "1.0", "true", "yes"),
    "normal": ("normal", "negative", "benign", "0", "0.0", "false", "no"),
    "exclude": ("exclude", "excluded"),
}
_LABEL_COLUMNS = {
    "slide": ("image", "file", "file_name", "filename", "slide_name", "slide_id", "name", "path", "patient"),
    "label": ("class", "type", "diagnosis", "tumor", "tumour", "stage"),
}


@dataclass(frozen=True)
class AnnotatedSlide:
    """A slide, with the tumour that is outlined on it."""

    path: Address
    tumour: shapely.Geometry
    """The outlined tumour in micrometres. It is empty for a normal slide."""
    mpp: float | None = None
    """The pixel size that the user gave in place of the file's."""

    @property
    def has_tumour(self) -> bool:
        return not self.tumour.is_empty

    def open(self) -> Slide:
        return open_slide(self.path, self.mpp)


def annotated_slides(
    paths: Sequence[AddressLike],
    annotations: Path | None = None,
    labels: Path | None = None,
    unannotated_normal: bool = False,
    roles: Mapping[str, AnnotationRole] | None = None,
    mpp: float | None = None,
    geojson_origin: CoordinateOrigin | None = None,
    exclude: Iterable[str] = (),
) -> list[AnnotatedSlide]:
    """Pair each slide in `paths` with the annotation file of its name in `annotations`, or else beside it.

    A slide without outlined tumour must be called normal: by the table of `labels`, by lying in a folder named
    `normal`, or by `unannotated_normal`. Those named in `exclude` are left out. Everything is checked here, before
    hours go into scanning.
    """
    places = [address_of(each) for each in paths]
    slides = _by_name(places)
    files, strays, unread = pair_files(slides, annotations)
    excluded = {slides.get(folded(name)) for name in exclude}
    slides = {name: each for name, each in slides.items() if each not in excluded}
    stated = _read_labels(labels, slides) if labels else {}
    if unannotated_normal and not annotations and any(isinstance(each, Url) for each in places):
        raise DataError(
            "No annotations are looked for beside a slide on a server. Name their folder with --annotations."
        )
    if unannotated_normal and not labels and strays:
        raise DataError(
            f"No slide takes its annotations from {_first_few(strays)}, so a tumour slide could pass as normal. "
            "Give each such file its slide's name and the suffix .xml, .ndpa or .geojson, or move it away."
        )
    paired: dict[str, AnnotatedSlide] = {}
    for path in dict.fromkeys(slides.values()):
        label = stated.get(path, "normal" if path.parent.name.casefold() == "normal" else None)
        if label == "exclude":
            continue
        with open_slide(path, mpp) as slide:
            entry = AnnotatedSlide(path, _tumour_um(slide, files[path], roles, geojson_origin), mpp)
            if (twin := paired.setdefault(slide.fingerprint, entry)) is not entry:
                raise DataError(f"{path} is a copy of {twin.path}. Remove or exclude one of them.")
        if label or not unannotated_normal:
            _check_label(entry, label, _first_few(files[path]))
        elif unread[path] and not entry.has_tumour:
            raise DataError(
                f"{_first_few(unread[path])} may hold annotations of {path.name} and was not read, so a tumour slide "
                "could pass as normal. Save them as .xml, .ndpa or .geojson where the others are, or move the file "
                "away."
            )
    if not paired:
        raise DataError(f"There are no slides to use in {_first_few(places)}. Name slides, or folders that hold them.")
    return list(paired.values())


def scan_whole_slide(slide: Slide, model: ModelFile, device: str | None, message: str) -> Task[SlideMap]:
    """Scan whatever of a slide's map is not stored yet, and return the whole map."""
    slide_map = open_map(slide, model)
    with closing(scan_blocks(slide, [slide_map], device)) as blocks:
        for progress in blocks:
            yield TaskProgress(progress.done / progress.total if progress.total else 1.0, message)
    return slide_map


def _by_name(paths: Iterable[Address]) -> dict[str, Address]:
    """Index the slides by their names in lower case, with and without their suffixes."""
    slides: dict[str, Address] = {}
    for given in paths:
        for path in find_slides(given) if given.is_dir() else [given]:
            path = path.absolute()
            for name in (folded(path.name), folded(path.stem), folded(path.stem).removesuffix(".ome")):
                if slides.setdefault(name, path) != path:
                    raise DataError(f"{path} and {slides[name]} share a name, and so their annotations. Rename one.")
    return slides


def _read_labels(table: Path, slides: Mapping[str, Address]) -> dict[Address, Label]:
    """Read each slide's label from a table, which must give it exactly one."""
    meanings = {word: label for label, words in _LABEL_WORDS.items() for word in words}
    stated: dict[Address, set[Label]] = defaultdict(set)
    for line, cells in read_table(table, _LABEL_COLUMNS, header_optional=True):
        if slide := slides.get(folded(PureWindowsPath(cells["slide"]).name)):  # splits at either slash
            if cells["label"].casefold() not in meanings:
                raise DataError(f'{table}, line {line}: is "{cells["label"]}" tumor, normal or exclude? Write one.')
            stated[slide].add(meanings[cells["label"].casefold()])
    if unclear := [slide.name for slide in dict.fromkeys(slides.values()) if len(stated[slide]) != 1]:
        raise DataError(
            f"{table} gives no label, or two, for {_first_few(unclear)}. "
            'Under the headings "slide" and "label", give each slide one: tumor, normal or exclude.'
        )
    return {slide: label for slide, (label,) in stated.items()}


def _tumour_um(
    slide: Slide, files: list[Path], roles: Mapping[str, AnnotationRole] | None, origin: CoordinateOrigin | None
) -> shapely.Geometry:
    """Join the tumour that a slide's annotation files outline, in micrometres."""
    slide.require_pixel_size()
    found = [annotations_on(slide, file, origin) for file in files] if len(slide.scenes) > 1 or len(files) < 2 else []
    if len({each.offset_px for each in found}) < len(files):  # only a region may have a file of its own
        raise DataError(
            f"Both {files[0]} and {_first_few(files[1:])} annotate the same part of {slide.name}. Move one away."
        )
    return shapely.union_all([_outlined_um(slide, each, roles) for each in found])


def _outlined_um(
    slide: Slide, annotations: Annotations, roles: Mapping[str, AnnotationRole] | None
) -> shapely.Geometry:
    file, pixel, tumour = annotations.path, slide.require_pixel_size(), annotations.tumour(roles)
    page = shapely.box(0, 0, slide.width_px, slide.height_px)
    if not shapely.intersects(page, shapely.get_parts(tumour)).all():
        raise DataError(f"{file} outlines tumour outside {slide.name}. It must be in this slide's level-0 pixels.")
    return scale(tumour, pixel.x_um, pixel.y_um, origin=(0, 0))


def _check_label(slide: AnnotatedSlide, label: Label | None, file: str) -> None:
    """Refuse a slide whose label contradicts its outlines, or that has neither a label nor outlined tumour."""
    if slide.has_tumour:
        if label == "normal":
            raise DataError(f"{slide.path} is called normal, but {file} outlines tumour on it. Correct one of them.")
        return
    cause = f"{file} outlines none" if file else f"there is no {slide.path.stem}.xml or .geojson"
    if label == "tumour":
        raise DataError(f'{slide.path} is labelled tumour, but {cause}. Annotate it, or label it "exclude".')
    if label is None:
        raise DataError(
            f"Has {slide.path} any tumour? Nothing calls it normal, and {cause}. Name the folder of annotations with "
            "--annotations, and the normal slides with --labels, with --unannotated-normal or by a folder named normal."
        )


def _first_few(things: Sequence[object], shown: int = 5) -> str:
    return ", ".join(map(str, things[:shown])) + (f" and {len(things) - shown} more" if len(things) > shown else "")
