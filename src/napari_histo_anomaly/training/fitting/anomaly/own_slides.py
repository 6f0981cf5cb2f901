"""Fits an anomaly scorer to the slides, and the outlines of healthy tissue, that a user names."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.batch import list_slides
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.slide import Slide, open_slide
from napari_histo_anomaly.slide.annotations import (
    NO_GROUP,
    AnnotationRole,
    CoordinateOrigin,
    UnknownGroupsError,
    annotations_on,
)
from napari_histo_anomaly.training.fitting.anomaly.own_tissue import fit_scorer
from napari_histo_anomaly.training.progress import TaskProgress

MAX_SLIDES = 200
_NORMAL_GROUPS = (NO_GROUP.casefold(), "normal", "healthy", "benign")


def fit_scorer_to_files(
    out: Path,
    slides_or_folders: Sequence[Path],
    outlines: Path | None = None,
    mpp: float | None = None,
    geojson_origin: CoordinateOrigin | None = None,
) -> Iterator[TaskProgress]:
    """Add the tissue of some slides to what the bundled scorer knows, and save the result as the card `out`.

    All tissue counts as healthy, unless `outlines` marks the healthy parts of a single slide.
    """
    paths = list_slides(slides_or_folders)
    if outlines and len(paths) > 1:
        raise DataError(f"{outlines} can outline only one slide, and there are {len(paths)}. Name that slide.")
    if len(paths) > MAX_SLIDES:
        raise DataError(f"{len(paths)} slides are more than a fit can use. Name up to {MAX_SLIDES}.")
    with ExitStack() as stack:
        slides = [stack.enter_context(open_slide(path, mpp)) for path in paths]
        regions = [(slide, _outlined_um(slide, outlines, geojson_origin) if outlines else None) for slide in slides]
        yield from fit_scorer(out.stem, regions, out)


def _outlined_um(slide: Slide, path: Path, origin: CoordinateOrigin | None) -> BaseGeometry:
    """Join the outlines that are called normal or have no class, minus those that are called tumour or excluded."""
    annotations = annotations_on(slide, path, origin)
    normal = [group for group in annotations.groups if group.strip().casefold() in _NORMAL_GROUPS]
    answers: dict[str, AnnotationRole] = dict.fromkeys(normal, "other")
    try:
        roles = annotations.roles(answers)
    except UnknownGroupsError as error:
        raise DataError(
            f'Is "{error.groups[0]}" in {path} normal tissue? If so, name that group "normal"; if not, remove it.'
        ) from error
    healthy = shapely.union_all([shape.geometry for shape in annotations.shapes if shape.group in normal])
    holes = [shape.geometry for shape in annotations.shapes if roles[shape.group] == "hole"]
    healthy = healthy.difference(shapely.union_all([annotations.tumour(answers), *holes]))
    return shapely.transform(healthy, lambda points: points * slide.require_pixel_size().to_um(1, 1))
