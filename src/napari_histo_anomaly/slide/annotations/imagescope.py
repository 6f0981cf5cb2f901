"""Aperio ImageScope's XML: layers of regions, in level-0 pixels."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np
import shapely

from napari_histo_anomaly.slide.annotations.groups import cut, known_role
from napari_histo_anomaly.slide.annotations.shapes import DrawnShape, ellipse, line, pointers_in, polygon, positions
from napari_histo_anomaly.slide.annotations.strokes import is_open, outlines
from napari_histo_anomaly.slide.annotations.xml import number, xml_tree

PEN, RECTANGLE, ELLIPSE, ARROW, RULER = "01234"
_UNNAMED = re.compile(r"(layer ?\d*)?", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{2}")


def parse_imagescope(content: bytes) -> list[DrawnShape]:
    layers = xml_tree(content).iterfind("Annotation")
    return [shape for index, layer in enumerate(layers, 1) for shape in _shapes(layer, index)]


def _shapes(layer: Element, index: int) -> Iterator[DrawnShape]:
    """Yield the shapes of one layer, with the negative pen's holes cut out of them.

    A hole that meets no other region of its layer stays a shape of its own.
    """
    drawn, holes = (list(_regions(layer, index, is_negative)) for is_negative in (False, True))
    tree, unused = shapely.STRtree([hole.geometry for hole in holes]), dict(enumerate(holes))
    for shape in drawn:
        touching = tree.query(shape.geometry, "intersects") if shape.geometry.area else []
        for each in touching:
            unused.pop(each, None)
        yield replace(shape, geometry=cut(shape.geometry, tree.geometries[touching]))
    for hole in unused.values():
        yield hole if known_role(hole.group) == "hole" else replace(hole, group=f"{hole.group} (negative pen)")


def _regions(layer: Element, index: int, is_negative: bool) -> Iterator[DrawnShape]:
    """Yield what the ordinary pen, or the negative one, drew in a layer. Open strokes are joined into outlines."""
    strokes = defaultdict(list)
    for region in layer.iterfind("Regions/Region"):
        if (region.get("NegativeROA") == "1") != is_negative:
            continue
        text, kind, group = region.get("Text", "").strip(), region.get("Type", PEN), _group(layer, index, region)
        if not kind.isdecimal():
            raise ValueError(f'it has a region of type "{kind}", so it is not from ImageScope')
        points = positions(
            [(number(each.attrib, "X"), number(each.attrib, "Y")) for each in region.iterfind("Vertices/*")]
        )
        if kind == PEN and is_open(points):
            strokes[group].append((points, text))
        else:
            yield DrawnShape(_geometry(points, kind), pointers_in(group) if kind in (ARROW, RULER) else group, text)
    for group, found in strokes.items():
        for first, outline in outlines([points for points, _ in found]):
            yield DrawnShape(outline, group, found[first][1])


def _group(layer: Element, index: int, region: Element) -> str:
    """Name a region's group after its layer, its stated attribute or both, or else after its text."""
    name = layer.get("Name", "").strip()
    values = (each.get("Value", "").strip() for each in region.iterfind("Attributes/Attribute"))
    stated = next(filter(_WORD.search, values), "")  # an analysis leaves its numbers there
    if _UNNAMED.fullmatch(name):
        return stated or region.get("Text", "").strip() or name or f"Layer {index}"
    if not stated or (known_role(name) and known_role(name) == known_role(stated)):
        return name
    return stated if known_role(stated) and not known_role(name) else f"{name}: {stated}"


def _geometry(points: np.ndarray, kind: str) -> shapely.Geometry:
    if kind == PEN or (kind == RECTANGLE and len(points) != 2):
        return polygon([points])
    if kind == RECTANGLE:
        return shapely.multipoints(points).envelope
    if kind == ELLIPSE and len(points):
        return ellipse(points)
    return line(points) if kind in (ARROW, RULER) else shapely.multipoints(points)
