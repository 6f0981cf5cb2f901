"""Lays the banners out along the top and the bottom of the canvas."""

from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QEvent, QObject, QPoint, Qt
from qtpy.QtWidgets import QAbstractButton, QLabel, QWidget

from napari_histo_anomaly.ui.widgets.controls import STYLE

_GAP_PX = 6
_MINIMAP_PX = QPoint(184, 200)
_SCALE_BAR_PX = 240
_NARROWEST_PX, _WIDEST_PX = 290, 620
_LEAST_BESIDE_MINIMAP_PX = 200
_OUT_OF_SIGHT = QPoint(-10_000, 0)
_OPAQUE = """
QLabel[kind="notice"], QLabel[kind="warning"], QLabel[kind="error"] { color: white; padding: 5px; }
QLabel[kind="notice"] { background: #2d4a7c; }
QLabel[kind="warning"] { background: #6b5200; }
QLabel[kind="error"] { background: #8f2626; }
"""


class Banners(QObject):
    """Stacks widgets from the canvas's top edge downwards, and from its bottom edge upwards.

    Each shows and hides itself. Those with buttons belong first in their stack, where nothing can push them.
    """

    def __init__(self, canvas: QWidget, dock: QWidget, top: Sequence[QWidget], bottom: Sequence[QWidget]) -> None:
        super().__init__(dock)
        self._canvas, self._dock, self._top, self._bottom = canvas, dock, top, bottom
        self._are_warnings_away = False
        for banner in (*top, *bottom):
            self._adopt(banner)
        canvas.installEventFilter(self)
        dock.installEventFilter(self)

    def put_warnings_away(self, are_away: bool) -> None:
        """Move the warnings out of sight, to uncover the tissue beneath them, or bring them back."""
        self._are_warnings_away = are_away
        self.arrange()

    def remove(self) -> None:
        for watched in (self._canvas, self._dock):
            watched.removeEventFilter(self)
        for banner in (*self._top, *self._bottom):
            banner.hide()
            banner.setParent(self._dock)  # to be deleted with it

    def eventFilter(self, target: QObject, event: Any) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest, QEvent.Type.Show, QEvent.Type.Hide):
            self.arrange()
        return False

    def _adopt(self, banner: QWidget) -> None:
        """Move a banner onto the canvas. The mouse passes through one that is only read."""
        is_shown = not (banner.isHidden() and banner.testAttribute(Qt.WidgetAttribute.WA_WState_ExplicitShowHide))
        banner.setParent(self._canvas)
        banner.setStyleSheet(STYLE + _OPAQUE)
        banner.setVisible(is_shown)
        is_only_read = isinstance(banner, QLabel) and banner.focusPolicy() == Qt.FocusPolicy.NoFocus
        banner.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, is_only_read)
        banner.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        for button in banner.findChildren(QAbstractButton):
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def arrange(self) -> None:
        """Fit each banner to its text. Qt does not always ask for that when the text of a shown one changes."""
        width = self._canvas.width() - 2 * _GAP_PX
        fits_beside = width - _MINIMAP_PX.x() >= _LEAST_BESIDE_MINIMAP_PX
        x, y = (_MINIMAP_PX.x(), _GAP_PX) if fits_beside else (_GAP_PX, _MINIMAP_PX.y())
        for banner in self._top:
            height = _fit(banner, width + _GAP_PX - x)
            self._put(banner, QPoint(x, y))
            y += height
        y = self._canvas.height()
        for banner in self._bottom:
            y -= _fit(banner, min(width, max(width - _SCALE_BAR_PX, _NARROWEST_PX)))
            self._put(banner, QPoint(_GAP_PX, y))

    def _put(self, banner: QWidget, corner: QPoint) -> None:
        is_away = not self._dock.isVisible() or (self._are_warnings_away and banner.property("kind") == "warning")
        banner.move(_OUT_OF_SIGHT if is_away else corner)


def _fit(banner: QWidget, room_px: int) -> int:
    """Give a banner its size, and return the height that it takes in its stack."""
    if banner.isHidden() and not banner.sizePolicy().retainSizeWhenHidden():
        return 0
    wanted_px = banner.fontMetrics().horizontalAdvance(banner.text()) + 24 if isinstance(banner, QLabel) else room_px
    width = min(wanted_px, room_px, _WIDEST_PX)
    banner.resize(width, banner.heightForWidth(width) if banner.hasHeightForWidth() else banner.sizeHint().height())
    return banner.height() + _GAP_PX
