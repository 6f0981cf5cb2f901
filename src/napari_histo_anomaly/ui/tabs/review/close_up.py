"""The tissue at a spot, one pixel of the slide to one pixel of the screen."""

from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPixmap
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_histo_anomaly.exports.pictures.drawing import tissue_picture
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide import Slide
from napari_histo_anomaly.ui.widgets.controls import as_pixmap

_SIDE_PX = 640
_BARS_UM = (1000, 500, 200, 100, 50, 20, 10, 5, 2)


def read_close_up(slide: Slide, spot_um: tuple[float, float]) -> np.ndarray:
    """Read a square of RGB pixels around a spot, at full resolution. It is white beyond the slide's edge."""
    mpp = slide.require_pixel_size().mpp
    return np.asarray(tissue_picture(slide, Box.around(*spot_um, _SIDE_PX, mpp), mpp))


class CloseUp(QWidget):
    """Draws the middle of a close-up, with a scale bar."""

    def __init__(self) -> None:
        super().__init__()
        self.picture: QPixmap | None = None
        self._mpp = 1.0
        self.setMinimumSize(140, 110)
        self.setMaximumHeight(_SIDE_PX // 2)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setToolTip("The tissue at full resolution")

    def show_pixels(self, rgb: np.ndarray | None, mpp: float = 1) -> None:
        self.picture, self._mpp = None if rgb is None else as_pixmap(rgb), mpp
        self.update()

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), QColor(128, 128, 128, 40))
        if self.picture is None:
            return
        ratio = self.devicePixelRatioF()
        self.picture.setDevicePixelRatio(ratio)
        half = round(_SIDE_PX / ratio / 2)
        painter.drawPixmap(QPointF(self.width() // 2 - half, self.height() // 2 - half), self.picture)

        um_per_px = self._mpp * ratio
        bar_um = next((each for each in _BARS_UM if each / um_per_px <= self.width() / 2.5), _BARS_UM[-1])
        font = painter.font()
        font.setPixelSize(10)
        painter.setFont(font)
        text = f"{bar_um} µm"
        plate = QRectF(
            0, self.height() - 20, max(bar_um / um_per_px, painter.fontMetrics().horizontalAdvance(text)), 20
        )
        painter.fillRect(plate.adjusted(0, 0, 8, 0), QColor(255, 255, 255, 200))
        painter.fillRect(QRectF(4, self.height() - 6, bar_um / um_per_px, 3), Qt.GlobalColor.black)
        painter.setPen(Qt.GlobalColor.black)
        painter.drawText(QPointF(4, self.height() - 9), text)
