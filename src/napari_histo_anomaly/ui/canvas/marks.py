"""Outlines and labels, painted for the current view.

A Shapes layer triangulates every polygon on the window's thread, which takes seconds for a large deposit.
Painting takes milliseconds on any thread, and keeps lines equally thin at every zoom.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter, QPainterPath, QPen, QPolygonF, QTransform
from superqt.utils import qimage_to_array

from napari_histo_anomaly.map_kinds import RGB
from napari_histo_anomaly.ui.view.camera import View

WHITE: RGB = (255, 255, 255)
_MARGIN_PX = 48  # a short pan shows painted outlines at once
_LABEL_OFFSET_PX = 9
_MOST_LABELS = 16
_SHORTEST_HOLE_PX = 100
_FILL_ALPHA = 110


@dataclass(frozen=True)
class Mark:
    """A shape to outline on the slide, with its label and style."""

    shape: shapely.Geometry
    """In micrometres. A point gets its label and nothing else."""
    colour: RGB
    label: str = ""
    label_at_um: tuple[float, float] = (0, 0)
    width_px: float = 1.5
    dashed: bool = False
    keeps_labels_off: bool = False
    needs_label: bool = False
    """Its label is drawn even where others crowd it."""
    label_side: tuple[int, int] = (1, -1)
    """Where on screen the label lies from its place: to the right (1) or left, and below (1) or above."""
    filled: bool = False


@dataclass(frozen=True)
class Painting:
    """Painted marks as transparent pixels, with their place on the slide."""

    rgba: np.ndarray
    left_um: float = 0
    top_um: float = 0
    um_per_px: float = 1


BLANK = Painting(np.zeros((2, 2, 4), np.uint8))


def paint(marks: Iterable[Mark], view: View, slide_size_um: tuple[float, float]) -> Painting:
    """Paint marks for a view of a slide. Earlier marks lie on top, and win the room for their labels."""
    left, top, right, bottom = painted_bounds(view, slide_size_um)
    width, height = math.floor((right - left) / view.um_per_px), math.floor((bottom - top) / view.um_per_px)
    if min(width, height) < 2 or not (marks := list(marks)):
        return BLANK

    image = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(0)
    painter = QPainter(image)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)

    def to_px(points_um: np.ndarray) -> np.ndarray:
        return (points_um - (left, top)) / view.um_per_px

    try:
        for mark in reversed(marks):
            _stroke(painter, shapely.transform(mark.shape, to_px), mark, (-8, -8, width + 8, height + 8))
        taken: list[QRectF] = []
        # The picture turns with the slide, so the labels are turned back to read upright on the screen.
        to_screen = QTransform(*view.turn.T.flat, 0, 0)
        painter.setTransform(to_screen.inverted()[0])
        picture = to_screen.mapRect(QRectF(image.rect()))
        for mark in marks:
            if mark.keeps_labels_off:
                points = to_px(shapely.get_coordinates(mark.shape)) @ view.turn.T
                taken.append(QRectF(QPointF(*points.min(axis=0)), QPointF(*points.max(axis=0))))
        for mark in marks:
            if mark.label and (mark.needs_label or len(taken) < _MOST_LABELS):
                _label(painter, to_screen.map(QPointF(*to_px(np.array(mark.label_at_um)))), mark, picture, taken)
    finally:
        painter.end()
    return Painting(qimage_to_array(image), left, top, view.um_per_px)


def painted_bounds(view: View, slide_size_um: tuple[float, float]) -> np.ndarray:
    """The left, top, right and bottom of what is painted for a view: all of it, and a margin."""
    wanted = np.add(view.bounds_um, np.multiply((-1, -1, 1, 1), _MARGIN_PX * view.um_per_px))
    # Staying on the slide keeps napari's "reset view" from counting the margin as content.
    return np.clip(wanted, 0, slide_size_um * 2)


def label_box(text: str, side: tuple[int, int], at: QPointF, picture: QRectF) -> QRectF:
    """The plate of a label in screen pixels: beside the place that it names, and within the painted picture."""
    width, height = QFontMetrics(_label_font()).horizontalAdvance(text) + 8, 17
    left = at.x() + (_LABEL_OFFSET_PX if side[0] > 0 else -_LABEL_OFFSET_PX - width)
    top = at.y() + (_LABEL_OFFSET_PX / 2 if side[1] > 0 else -_LABEL_OFFSET_PX / 2 - height)
    left, top = min(left, picture.right() - width), min(top, picture.bottom() - height)
    return QRectF(max(left, picture.left()), max(top, picture.top()), width, height)


def ink_on(colour: RGB) -> QColor:
    """Black or white, whichever stands out against a colour."""
    return QColor("black" if np.dot(colour, (0.3, 0.59, 0.11)) > 140 else "white")


def _stroke(painter: QPainter, shape_px: shapely.Geometry, mark: Mark, clip: tuple[int, int, int, int]) -> None:
    """Draw the part of a mark's outline that lies within `clip`."""
    edges = [edge for part in shapely.get_parts(shape_px) for edge in _edges(part)]
    visible = shapely.get_parts(shapely.clip_by_rect(edges, *clip))
    lines = [QPolygonF([QPointF(x, y) for x, y in line.simplify(0.5).coords]) for line in visible if line.length]
    if mark.filled:
        area = QPainterPath()
        for ring in shapely.get_rings(shapely.get_parts(shapely.clip_by_rect(shape_px, *clip))):
            area.addPolygon(QPolygonF([QPointF(x, y) for x, y in ring.coords]))
        painter.fillPath(area, QColor(*mark.colour, _FILL_ALPHA))
    # A casing of the opposite lightness keeps a line visible on any tissue and to any eye.
    casing, pen = (
        QPen(ink_on(mark.colour), mark.width_px + min(2, mark.width_px)),
        QPen(QColor(*mark.colour), mark.width_px),
    )
    if mark.dashed:
        pen.setStyle(Qt.PenStyle.DashLine)
    for each in (casing, pen):
        painter.setPen(each)
        for line in lines:
            painter.drawPolyline(line)


def _edges(part_px: shapely.Geometry) -> list[shapely.Geometry]:
    """List the lines to draw of a shape. Holes count once the zoom makes them large, or they would bury a deposit."""
    if not isinstance(part_px, shapely.Polygon):
        return [part_px]
    return [part_px.exterior, *(hole for hole in part_px.interiors if hole.length > _SHORTEST_HOLE_PX)]


def _label_font() -> QFont:
    font = QFont()
    font.setPixelSize(12)
    font.setBold(True)
    return font


def _label(painter: QPainter, at: QPointF, mark: Mark, picture: QRectF, taken: list[QRectF]) -> None:
    """Draw a mark's label unless it is crowded out, and add its plate to `taken`."""
    if not picture.contains(at):
        return
    painter.setFont(_label_font())
    box = label_box(mark.label, mark.label_side, at, picture)
    if not mark.needs_label and any(box.intersects(other) for other in taken):
        return
    taken.append(box)
    painter.setPen(ink_on(mark.colour))
    painter.setBrush(QColor(*mark.colour))
    painter.drawRoundedRect(box, 3, 3)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, mark.label)
