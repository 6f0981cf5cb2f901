"""The whole slide in a corner of the canvas: the view's frame, the findings, and what has been seen."""

from typing import Any

import numpy as np
import shapely
from qtpy.QtCore import QPointF, QRectF, QSize, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPixmap, QPolygonF, QTransform
from qtpy.QtWidgets import QApplication, QWidget

from napari_histo_anomaly.review import ReviewState, colour_of
from napari_histo_anomaly.ui.canvas.outlines import subject_of
from napari_histo_anomaly.ui.state import ShownSlide, SlideState
from napari_histo_anomaly.ui.view.camera import Camera, View
from napari_histo_anomaly.ui.widgets.controls import as_pixmap

_MARGIN_PX, _SIDE_PX, _CAPTION_PX = 6, 170, 20
BESIDE_MINIMAP_PX = 184
"""Where other widgets on the canvas may start, from its left edge."""
_CLEARANCE_PX = 12
_MOST_DOTS = 300
_SEEN_RGB = (0, 150, 255)
_SEEN_ALPHAS = {2: 30, 5: 75, 10: 130}
"""By the magnification from which they apply."""


class Minimap(QWidget):
    """The small map. While it would cover the finding that is shown, it folds up and leaves only its caption."""

    def __init__(self, canvas: QWidget, shown: ShownSlide, camera: Camera) -> None:
        super().__init__(canvas)
        self._camera, self._state = camera, SlideState()
        self._is_put_away = self._is_folded = False
        self._tissue, self._seen = QPixmap(), QPixmap()
        self._map_drawn_for: object = None
        self._map = QPixmap()
        """All but the view's frame, which is the only part that a pan changes."""
        self.setGeometry(_MARGIN_PX, _MARGIN_PX, _SIDE_PX, _SIDE_PX + _CAPTION_PX)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("Click to go there. Blue has been on screen: the deeper, the higher the power.")
        camera.moved.connect(self._give_way)
        shown.watch(self._show, "layer", "review", "spot_um")

    @property
    def caption(self) -> str:
        """The magnification, and how the view is turned or mirrored."""
        view = self._camera.view
        angle = round(np.degrees(np.arctan2(-view.turn[0, 1], view.turn[1, 1]))) % 360
        turns = [f"turned {angle}°"] * bool(angle) + ["mirrored"] * bool(np.linalg.det(view.turn) < 0)
        return ", ".join([view.power_text, *turns])

    def place_of(self, x_um: float, y_um: float) -> QPointF:
        """Give the point of this widget that shows a place on the slide."""
        return self._transform().map(QPointF(x_um, y_um))

    def set_put_away(self, is_put_away: bool) -> None:
        self._is_put_away = is_put_away
        self._show(self._state)

    def show_seen(self) -> None:
        """Update the blue tint of what has been on screen."""
        if (session := self._state.session) and session.review:
            powers = session.review.viewed.powers
            rgba = np.full((*powers.shape, 4), (*_SEEN_RGB, 0), np.uint8)
            for power, alpha in _SEEN_ALPHAS.items():
                rgba[powers >= power, 3] = alpha
            self._seen, self._map_drawn_for = as_pixmap(rgba), None
        self.update()

    def mousePressEvent(self, event: Any) -> None:
        if self._is_folded:
            return
        place = self._transform().inverted()[0].map(QPointF(event.pos()))
        self._camera.look_at(np.array([place.x(), place.y()]), self._camera.view.um_per_px)

    mouseMoveEvent = mouseDoubleClickEvent = mousePressEvent

    def mouseReleaseEvent(self, event: Any) -> None:
        """Keep the event from the canvas below."""

    def paintEvent(self, event: Any) -> None:
        if (review := self._state.review) is None:
            return
        painter, transform = QPainter(self), self._transform()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillRect(self.rect(), QColor(30, 30, 36))
        painter.setPen(Qt.GlobalColor.white)
        caption = QRectF(0, self.height() - _CAPTION_PX, _SIDE_PX, _CAPTION_PX)
        painter.drawText(caption, Qt.AlignmentFlag.AlignCenter, self.caption)
        if self._is_folded:
            return
        if (wanted := (transform, self.devicePixelRatioF())) != self._map_drawn_for:
            self._map, self._map_drawn_for = self._draw_map(review, transform), wanted
        painter.drawPixmap(0, 0, self._map)
        painter.setClipRect(0, 0, _SIDE_PX, _SIDE_PX)
        frame = transform.map(QPolygonF([QPointF(*corner) for corner in self._camera.view.corners_um]))
        for pen in (QPen(Qt.GlobalColor.white, 3.5), QPen(Qt.GlobalColor.black, 1.5)):
            painter.setPen(pen)
            painter.drawPolygon(frame)

    def _draw_map(self, review: ReviewState, transform: QTransform) -> QPixmap:
        """Draw the tissue, the tint of what has been seen, and a dot for each finding."""
        pixmap = QPixmap(QSize(_SIDE_PX, _SIDE_PX) * self.devicePixelRatioF())
        pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        pixmap.fill(Qt.GlobalColor.transparent)
        items = [each for each in review.shown_items if each.kind.finds_tumour or each.call]
        with QPainter(pixmap) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            painter.setTransform(transform)
            for picture in (self._tissue, self._seen):
                painter.drawPixmap(QRectF(0, 0, *review.info.size_um), picture, QRectF(picture.rect()))
            painter.resetTransform()
            painter.setPen(QPen(Qt.GlobalColor.black, 0.5))
            for item in reversed(items[:_MOST_DOTS]):
                painter.setBrush(QColor(*colour_of(item.call, item.source)))
                painter.drawEllipse(transform.map(QPointF(item.x_um, item.y_um)), 2, 2)
        return pixmap

    def _transform(self) -> QTransform:
        """Give the transform from the slide's micrometres to this widget. The map is turned like the view."""
        turn, size_um = self._camera.view.turn, self._state.review.info.size_um if self._state.review else (1, 1)
        matrix = turn * (_SIDE_PX - 6) / (np.abs(turn) @ size_um).max()
        return QTransform(*matrix.T.flat, *(_SIDE_PX / 2 - matrix @ size_um / 2))

    def _show(self, state: SlideState) -> None:
        before, self._state, self._map_drawn_for = self._state, state, None
        self.setVisible(state.review is not None and not self._is_put_away)
        if state.review is not None and before.overlay_images is not state.overlay_images:
            smoothly = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
            self._tissue = as_pixmap(state.coarsest_level).scaled(2 * _SIDE_PX, 2 * _SIDE_PX, *smoothly)
            self.show_seen()
        self._give_way()

    def _give_way(self) -> None:
        """Fold up or unfold for the present view, unless the user is dragging on the map."""
        is_in_use = self.underMouse() and QApplication.mouseButtons() != Qt.MouseButton.NoButton
        if not is_in_use:
            subject = subject_of(self._state)
            self._is_folded = subject is not None and _would_cover(subject, self._camera.view)
            self.resize(_SIDE_PX, _CAPTION_PX + (0 if self._is_folded else _SIDE_PX))
        self.update()


def _would_cover(outline_um: shapely.Geometry, view: View) -> bool:
    """Whether the unfolded map would hide part of an outline.

    A deposit that is larger than the view does not count: the user is moving about in it, and needs the map.
    """
    points_px = view.to_screen(shapely.get_coordinates(outline_um))
    is_under_map = points_px < np.add((_SIDE_PX, _SIDE_PX + _CAPTION_PX), _MARGIN_PX + _CLEARANCE_PX)
    fits = (np.ptp(points_px, axis=0) <= view.size_px).all()
    return bool(fits and (is_under_map & (points_px > 0)).all(axis=1).any())
