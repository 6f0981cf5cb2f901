"""Hamamatsu NDP.view's NDPA, whose coordinates are nanometres from the centre of the glass."""

from xml.etree.ElementTree import Element

import numpy as np
import shapely

from napari_histo_anomaly.slide.annotations.shapes import (
    CLOSING_SHARE,
    NO_GROUP,
    DrawnShape,
    ellipse,
    line,
    pointers_in,
    polygon,
    positions,
)
from napari_histo_anomaly.slide.annotations.xml import number, xml_tree

POINTERS = ("pointer", "linearmeasure")


def parse_ndpa(content: bytes, from_glass_nm: tuple[float, ...]) -> list[DrawnShape]:
    """Read the shapes in level-0 pixels. `from_glass_nm` is the matrix that the `Slide` has under that name."""
    shapes = []
    for view in xml_tree(content).iterfind("ndpviewstate"):
        if (drawing := view.find("annotation")) is None:  # a bookmarked view
            continue
        if (unit := view.findtext("coordformat", "nanometers").strip()) != "nanometers":
            raise ValueError(f'its coordinates are in "{unit}", and only nanometers are read')
        title, kind = view.findtext("title", "").strip(), drawing.get("type", "freehand").lower()
        group = title or NO_GROUP
        points = np.reshape(_points_nm(drawing, kind), (-1, 2)) * from_glass_nm[0:4:3] + from_glass_nm[4:]
        shapes.append(
            DrawnShape(_geometry(drawing, kind, points), pointers_in(group) if kind in POINTERS else group, title)
        )
    return shapes


def _points_nm(drawing: Element, kind: str) -> list[float]:
    if kind == "freehand":
        return [value for point in drawing.iterfind("pointlist/point") for value in _values(point, "x", "y")]
    if kind == "circle":
        x, y, radius = _values(drawing, "x", "y", "radius")
        return [x - radius, y - radius, x + radius, y + radius]
    if kind == "pin":
        return _values(drawing, "x", "y")
    if kind in POINTERS:
        return _values(drawing, "x1", "y1", "x2", "y2")
    raise ValueError(f'it has an annotation of the unknown type "{kind}"')


def _geometry(drawing: Element, kind: str, points: np.ndarray) -> shapely.Geometry:
    if kind == "circle":
        return ellipse(points)
    if kind != "freehand" or len(points) < 3:
        return line(points)
    stroke = line(points)
    is_closed = drawing.findtext("closed", "1").strip() != "0"
    is_nearly_closed = np.hypot(*np.subtract(*positions(points)[[0, -1]])) <= CLOSING_SHARE * stroke.length
    return polygon([points]) if is_closed or is_nearly_closed else stroke


def _values(element: Element, *names: str) -> list[float]:
    texts = {child.tag: child.text or "" for child in element}
    return [number(texts, name) for name in names]
