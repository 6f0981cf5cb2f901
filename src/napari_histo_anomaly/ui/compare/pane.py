"""A plain widget that draws a slide. A second napari canvas would need every layer and workaround twice."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from qtpy.QtCore import QPoint, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPen, QPixmap, QTransform
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.ui.view.camera import View
from napari_histo_anomaly.ui.widgets.controls import as_pixmap

_CLICK_SLACK_PX = 4
_ZOOM_PER_NOTCH = 1.2
_ARM_PX = 12

PlacedPixels = tuple[np.ndarray, tuple[float, float, float, float]]
"""Pixels, with their left, top, width and height on the slide in micrometres."""


class Crosshair(QWidget):
    """The other section's pointer. Its middle is open, so that it hides no cell."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.resize(2 * _ARM_PX + 1, 2 * _ARM_PX + 1)
        self.hide()

    def point_at(self, place_px: np.ndarray | None) -> None:
        """Move to a place on the parent widget, or hide for None."""
        if place_px is not None:
            self.move(*(place_px.clip(-1e4, 1e4) - _ARM_PX).round().astype(int).tolist())
        self.setVisible(place_px is not None)

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        painter.translate(_ARM_PX, _ARM_PX)
        for pen in (QPen(Qt.GlobalColor.black, 3), QPen(Qt.GlobalColor.white, 1)):
            painter.setPen(pen)
            for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                painter.drawLine(4 * x, 4 * y, _ARM_PX * x, _ARM_PX * y)


class Pane(QWidget):
    """The second section's picture. It reports drags, zooms and clicks, and leaves it to its owner to move the view."""

    view_wanted = Signal(View)
    """The user has dragged or zoomed."""
    hovered = Signal(object)
    """A point in micrometres, or None."""
    clicked = Signal(object)
    resized = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.view: View | None = None
        self.crosshair = Crosshair(self)
        self._pictures: dict[int, tuple[QPixmap, QRectF]] = {}
        self._pressed_at = self._dragged_to = QPoint()
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    @property
    def size_px(self) -> np.ndarray:
        return np.array([self.width(), self.height()])

    def show_view(self, view: View | None) -> None:
        self.view = view and replace(view, size_px=self.size_px)
        self.update()

    def show_picture(self, depth: int, picture: PlacedPixels | None) -> None:
        """Replace the picture at a depth, or remove it. A greater depth lies on top."""
        self._pictures.pop(depth, None)
        if picture is not None:
            self._pictures[depth] = as_pixmap(picture[0]), QRectF(*picture[1])
        self.update()

    def clear(self) -> None:
        self._pictures.clear()
        self.show_view(None)

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), QColor("black"))
        if (view := self.view) is not None:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.setTransform(QTransform(*(view.turn / view.um_per_px).T.flat, *view.to_screen(np.zeros(2))))
            for _, (pixmap, place) in sorted(self._pictures.items(), key=lambda each: each[0]):
                painter.drawPixmap(place, pixmap, QRectF(pixmap.rect()))

    def resizeEvent(self, event: Any) -> None:
        self.resized.emit()

    def mousePressEvent(self, event: Any) -> None:
        self._pressed_at = self._dragged_to = event.pos()

    def mouseMoveEvent(self, event: Any) -> None:
        if (view := self.view) is None:
            return
        if event.buttons() & Qt.MouseButton.LeftButton:
            moved_um = view.to_slide(event.pos()) - view.to_slide(self._dragged_to)
            self._dragged_to = event.pos()
            self.view_wanted.emit(replace(view, centre_um=view.centre_um - moved_um))
        self.hovered.emit((self.view or view).to_slide(event.pos()))

    def mouseReleaseEvent(self, event: Any) -> None:
        if self.view and (event.pos() - self._pressed_at).manhattanLength() <= _CLICK_SLACK_PX:
            self.clicked.emit(self.view.to_slide(event.pos()))

    def wheelEvent(self, event: Any) -> None:
        if (view := self.view) is not None:
            factor = math.pow(_ZOOM_PER_NOTCH, -event.angleDelta().y() / 120)
            fixed_um = view.to_slide(event.position().toPoint())
            centre_um = fixed_um + (view.centre_um - fixed_um) * factor
            self.view_wanted.emit(replace(view, centre_um=centre_um, um_per_px=view.um_per_px * factor))

    def leaveEvent(self, event: Any) -> None:
        self.hovered.emit(None)
