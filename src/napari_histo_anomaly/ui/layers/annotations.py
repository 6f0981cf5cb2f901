"""Annotation files become layers on the slide that is shown."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import shapely
from qtpy.QtWidgets import QApplication

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.map_kinds import RGB
from napari_histo_anomaly.review import CALL_COLOURS, NODE_COLOUR
from napari_histo_anomaly.slide import Slide
from napari_histo_anomaly.slide.annotations import (
    AnnotationRole,
    Annotations,
    UnclearOriginError,
    UnknownGroupsError,
    annotations_on,
)
from napari_histo_anomaly.ui.layers.slide import LayerData
from napari_histo_anomaly.ui.widgets import dialogs

_LINE_UM = 10
_DOT_UM = 30


def annotation_layers(path: Path, slide: Slide) -> list[LayerData]:
    """Describe one layer for the tumour less its holes, and one for each other group. Empty if the user cancels."""
    slide.require_pixel_size()
    if (annotations := _placed(path, slide)) is None:
        return []
    if not annotations.shapes:
        raise DataError(f"{path} holds no annotations.")
    if (roles := _roles(annotations)) is None:
        return []
    layers = list(_layers(f"{path.stem}: tumour", [annotations.tumour(roles)], CALL_COLOURS["tumour"], slide))
    for group in annotations.groups:
        if roles[group] == "other":
            shapes = [shape.geometry for shape in annotations.shapes if shape.group == group]
            layers += _layers(f"{path.stem}: {group}", shapes, NODE_COLOUR, slide)
    return layers


def _placed(path: Path, slide: Slide) -> Annotations | None:
    """Read annotations onto a slide, and ask for their origin if it is unclear. None if the user cancels."""
    try:
        return annotations_on(slide, path)
    except UnclearOriginError as error:
        origin = dialogs.geojson_origin(QApplication.activeWindow(), error.question, list(error.choices))
        return None if origin is None else annotations_on(slide, path, origin)


def _roles(annotations: Annotations) -> dict[str, AnnotationRole] | None:
    """Find what each group marks, and ask about unknown names. None if the user cancels."""
    try:
        return annotations.roles()
    except UnknownGroupsError as error:
        answers = dialogs.roles_of_groups(QApplication.activeWindow(), annotations.path.name, error.groups)
        return None if answers is None else annotations.roles(answers)


def _layers(name: str, shapes_px: Sequence[shapely.Geometry], colour: RGB, slide: Slide) -> Iterator[LayerData]:
    """Yield a shapes layer for the outlines and a points layer for the dots, if there are any."""
    parts = shapely.get_parts(shapely.get_parts(shapes_px))
    lines = [*shapely.get_rings(parts), *(part for part in parts if isinstance(part, shapely.LineString))]
    dots = [part for part in parts if isinstance(part, shapely.Point)]

    def in_world(shape: object) -> np.ndarray:
        return (shapely.get_coordinates(shape) * slide.require_pixel_size().to_um(1, 1))[:, ::-1]

    ink = np.divide(colour, 255)
    metadata = {"annotates": slide.fingerprint, "mpp": slide.require_pixel_size().mpp}
    common = {"name": name, "units": ("um", "um"), "metadata": metadata}
    if lines:
        # As paths, outlines can have holes and are spared napari's triangulation, which takes minutes for large ones.
        style = {"shape_type": "path", "edge_color": ink, "edge_width": _LINE_UM, "opacity": 0.9}
        yield [in_world(line) for line in lines], common | style, "shapes"
    if dots:
        yield in_world(dots), common | {"face_color": ink, "size": _DOT_UM}, "points"
