"""From the files that a user names to the healthy regions that a scorer is fitted to."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.batch import list_slides
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.slide import Slide, open_slide
from napari_histo_anomaly.slide.annotations import UnknownGroupsError, read_annotations
from napari_histo_anomaly.training.own_tissue import fit_scorer
from napari_histo_anomaly.training.progress import FitProgress

MAX_SLIDES = 200


def fit_scorer_to_files(
    out: Path, slides_or_folders: Sequence[Path], outlines: Path | None = None, mpp: float | None = None
) -> Iterator[FitProgress]:
    """All tissue counts as healthy, unless `outlines` marks the healthy parts of a single slide."""
    paths = list_slides(slides_or_folders)
    if outlines and len(paths) > 1:
        raise DataError(f"{outlines} can outline only one slide, and there are {len(paths)}. Name that slide.")
    if len(paths) > MAX_SLIDES:
        raise DataError(f"{len(paths)} slides are more than a fit can use. Name up to {MAX_SLIDES}.")
    with ExitStack() as stack:
        slides = [stack.enter_context(open_slide(path, mpp)) for path in paths]
        regions = [(slide, _outlined_um(slide, outlines) if outlines else None) for slide in slides]
        yield from fit_scorer(out.stem, regions, out)


def _outlined_um(slide: Slide, path: Path) -> BaseGeometry:
    """Everything that is outlined, less whatever the file calls tumour."""
    annotations = read_annotations(path, slide.bounds_offset_px)
    try:
        tumour = annotations.tumour()
    except UnknownGroupsError as error:  # the user has said that this file outlines normal tissue
        tumour = annotations.tumour(dict.fromkeys(error.groups, "other"))
    healthy = shapely.union_all([shape.geometry for shape in annotations.shapes]).difference(tumour)
    return shapely.transform(healthy, lambda points: points * slide.require_pixel_size().to_um(1, 1))
