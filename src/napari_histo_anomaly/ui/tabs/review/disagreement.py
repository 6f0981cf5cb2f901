"""How far the anomaly scorer's flows disagree about a spot, in words and against healthy tissue."""

import math
from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models.scores import SPOT_VARIANCE
from napari_histo_anomaly.scan import SlideMap
from napari_histo_anomaly.ui.widgets.controls import column, label
from napari_histo_anomaly.ui.widgets.wording import share_text

_HEALTHY = QColor(110, 140, 190, 150)
_OUTSIDE = QColor(235, 120, 0)
_ENDS = (-5.0, 9.2)
"""The scale runs over the log-odds of the share, from 0.7% to 99.99%, so that the rare end has room."""
_USUAL = 0.9
_TEXT_PX, _DOT_PX = 13, 4
_EXPLANATION = (
    "The anomaly scorer is a panel of models, each of which has learnt healthy nodes by itself.\n"
    "They agree about tissue that they know, and disagree about tissue that none of them has seen.\n"
    "Blur, folds and ink make them disagree too."
)


class Disagreement(QWidget):
    """A line of words and a scale, which say how far the anomaly scorer's models disagree about a spot.

    It is hidden where nothing is scored, and for a scorer that does not measure disagreement.
    """

    def __init__(self) -> None:
        super().__init__()
        self.words, self.scale = label(), _Scale()
        self.words.setStyleSheet("font-size: 9pt")
        column(self.words, self.scale, on=self).setSpacing(0)

    def show_spot(self, slide_map: SlideMap | None, spot_um: tuple[float, float] | None) -> None:
        share = _share_at(slide_map, spot_um) if slide_map and spot_um else math.nan
        self.setVisible(not math.isnan(share))
        if slide_map and not math.isnan(share):
            is_unusual = share > slide_map.card.threshold
            verb = "disagree" if is_unusual else "waver" if share > _USUAL else "agree"
            self.words.setText(f"The scorer's models {verb}")
            self.setToolTip(f"{_EXPLANATION}\nHere they differ more than on {share_text(share)} of healthy tissue.")
            self.scale.show_share(share, is_unusual)


class _Scale(QWidget):
    """A hill for healthy tissue, and a pin for the spot, on a line from agreement to disagreement."""

    def __init__(self) -> None:
        super().__init__()
        self.share, self.is_unusual = 0.5, False
        self.setFixedHeight(34)

    def show_share(self, share: float, is_unusual: bool) -> None:
        self.share, self.is_unusual = share, is_unusual
        self.update()

    def paintEvent(self, event: Any) -> None:
        painter, ink, align = QPainter(self), self.palette().windowText().color(), Qt.AlignmentFlag
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        font = painter.font()
        font.setPixelSize(10)
        painter.setFont(font)
        ground = self.height() - _TEXT_PX

        # A share is uniform on healthy tissue, so over its log-odds that tissue has exactly this hill.
        odds = np.linspace(*_ENDS, 80)
        hill = [QPointF(self._x(each), ground - (ground - 3) / math.cosh(each / 2) ** 2) for each in odds]
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(_HEALTHY)
        painter.drawPolygon(QPolygonF([QPointF(self._x(_ENDS[0]), ground), *hill]))
        painter.setPen(ink)
        painter.drawLine(QPointF(0, ground), QPointF(self.width(), ground))
        captions = QRectF(0, ground, self.width(), _TEXT_PX)
        painter.drawText(captions, align.AlignLeft, "agree")
        painter.drawText(captions, align.AlignRight, "disagree")
        painter.drawText(captions.translated(self._x(0) - self.width() / 2, 0), align.AlignHCenter, "healthy")

        share = min(max(self.share, 1e-6), 1 - 1e-6)
        x, colour = self._x(math.log(share / (1 - share))), _OUTSIDE if self.is_unusual else ink
        painter.setPen(QPen(colour, 2))
        painter.setBrush(colour)
        painter.drawLine(QPointF(x, ground), QPointF(x, 2 * _DOT_PX))
        painter.drawEllipse(QPointF(x, 2 * _DOT_PX), _DOT_PX - 1, _DOT_PX - 1)
        width = painter.fontMetrics().horizontalAdvance("here")
        painter.drawText(QPointF(x + 8 if x + 8 + width < self.width() else x - 8 - width, 3 * _DOT_PX), "here")

    def _x(self, log_odds: float) -> float:
        return float(np.interp(log_odds, _ENDS, (_DOT_PX, self.width() - _DOT_PX)))


def _share_at(slide_map: SlideMap, spot_um: tuple[float, float]) -> float:
    """Read the share of healthy tissue about which the flows agree more than about this spot, or NaN."""
    if SPOT_VARIANCE not in slide_map.card.scores or (cell := slide_map.grid.cell_at(*spot_um)) is None:
        return math.nan
    return float(slide_map.score(SPOT_VARIANCE, Box(cell[1], cell[0], 1, 1)).item())
