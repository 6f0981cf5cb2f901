"""Small widgets in the dock's one style. Text is always plain, so a file's name or a note is never taken for markup."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor, QIcon, QImage, QPainter, QPixmap
from qtpy.QtWidgets import (
    QAbstractItemView,
    QBoxLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QTableView,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

_TEXT_AREA_PX = 90
GREY, BLUE, YELLOW, GREEN, RED = (134, 142, 150), (70, 130, 230), (240, 180, 0), (60, 170, 110), (230, 50, 50)
"""Of a case or a slide that is not ready, is to read, waits, is read, or has a problem."""
STYLE = """
QLabel[kind="heading"] { font-weight: bold; }
QLabel[kind="stage"] { font-size: 17pt; font-weight: bold; }
QLabel[kind="accession"] { font-size: 13pt; font-weight: bold; }
QLabel[kind="unseen"] { font-size: 9pt; font-weight: bold; }
QTableView::indicator:unchecked { border: 1px solid #a0a6ad; }
QMenu::item:disabled { color: #a0a6ad; }
QLabel[kind="hint"] { font-size: 8.5pt; }
QLabel[kind="notice"], QLabel[kind="warning"], QLabel[kind="error"] { padding: 4px; font-size: 9pt; }
QLabel[kind="notice"] { background: rgba(70, 130, 230, 70); }
QLabel[kind="warning"] { background: rgba(240, 180, 0, 80); }
QLabel[kind="error"] { background: rgba(230, 50, 50, 90); }
QPushButton[kind="main"] { background: #3d5cc4; color: white; font-weight: bold; padding: 7px; }
QPushButton[kind="main"]:hover { background: #5270d6; }
QPushButton[kind="main"]:disabled { background: rgba(128, 128, 128, 60); color: #868e96; }
QPushButton[kind="fold"], QPushButton[kind="fold"]:checked { background: none; font-weight: bold; text-align: left; }
QPushButton[kind="link"] { background: none; padding: 0; font-size: 9pt; text-align: left; }
QPushButton::menu-indicator { width: 0; }
QTabWidget::pane { border: none; }
QTabBar::tab { padding: 5px 14px; }
"""


def label(text: str = "", kind: str = "", wrap: bool = True) -> QLabel:
    """Make a label of plain text. `kind` picks its look from `STYLE`."""
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setProperty("kind", kind)
    widget.setWordWrap(wrap)
    if wrap:
        widget.setMinimumWidth(1)  # or one long path would widen the dock
    return widget


def show_text(widget: QLabel, text: str) -> None:
    """Set a label's text, and hide the label if that is empty."""
    widget.setText(text)
    widget.setVisible(bool(text))


def show_message(notice: QLabel, error: QLabel, text: str, is_error: bool) -> None:
    """Put a message into one of two labels. Empty text clears both, and a failure outlasts any notice after it."""
    show_text(notice, "" if is_error else text)
    if is_error or not text:
        show_text(error, text)


def keep_room(widget: QWidget) -> None:
    """Let a widget keep its room while it is hidden, so that its neighbours stay where they are."""
    policy = widget.sizePolicy()
    policy.setRetainSizeWhenHidden(True)
    widget.setSizePolicy(policy)


def text_area(*labels: QWidget) -> QWidget:
    """Stack labels in an area that scrolls, so that no change in their text moves a control."""
    column(*labels, None, on=(texts := QWidget()))
    area = QScrollArea(widgetResizable=True, focusPolicy=Qt.FocusPolicy.NoFocus, minimumHeight=_TEXT_AREA_PX)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
    area.setWidget(texts)
    return area


def tip(text: str) -> str:
    """Escape users' text for a tooltip, where Qt would guess whether it is markup."""
    return f"<p style='white-space: pre-wrap'>{escape(text)}</p>" if text else ""


def literal(text: str) -> str:
    """Escape users' text for a button or a menu, where Qt would take an & for the mark of a shortcut."""
    return text.replace("&", "&&")


def button(text: str, on_click: Callable[[], object], tooltip: str = "", kind: str = "") -> QPushButton:
    """Make a button. `on_click` gets no arguments, and `kind` picks its look from `STYLE`."""
    widget = QPushButton(text)
    widget.setProperty("kind", kind)
    widget.setToolTip(tooltip)
    widget.clicked.connect(lambda: on_click())
    return widget


def menu_button(text: str, tooltip: str = "") -> tuple[QPushButton, QMenu]:
    """Make a button that opens a menu, and return both."""
    widget = QPushButton(f"{text} ▾".strip())
    widget.setToolTip(tooltip)
    menu = QMenu(widget)
    widget.setMenu(menu)
    return widget, menu


def add_action(menu: QMenu, text: str, on_trigger: Callable[[], object]) -> Any:
    """Add an entry to a menu, and return it. `on_trigger` gets no arguments."""
    action = menu.addAction(text)
    action.triggered.connect(lambda: on_trigger())
    return action


def fold(title: str, content: QWidget) -> QCollapsible:
    """Put rarely used controls under a heading that opens on a click."""
    folded = QCollapsible(f"▸ {title}")
    folded.toggleButton().setIconSize(QSize(0, 0))  # its own arrows are black, on napari's dark theme too
    folded.toggled.connect(lambda is_open: folded.setText(f"{'▾' if is_open else '▸'} {title}"))
    folded.toggleButton().setProperty("kind", "fold")
    folded.layout().setContentsMargins(0, 0, 0, 0)
    folded.addWidget(content)
    return folded


def plain_rows(table: QTableView) -> None:
    """Make a table look and behave like a list: no grid, and one whole row selected at a time."""
    table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
    table.setShowGrid(False)
    table.setWordWrap(False)
    table.setTabKeyNavigation(False)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + 6)
    table.horizontalHeader().setHighlightSections(False)
    table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    table.horizontalHeader().setStretchLastSection(True)


def as_pixmap(pixels: np.ndarray) -> QPixmap:
    """Convert an array of RGB or RGBA bytes to a Qt picture."""
    (height, width, channels), data = pixels.shape, pixels.tobytes()
    layout = QImage.Format.Format_RGB888 if channels == 3 else QImage.Format.Format_RGBA8888
    return QPixmap.fromImage(QImage(data, width, height, channels * width, layout).copy())


def dot(colour: Sequence[int]) -> QIcon:
    """Draw an icon of a coloured dot."""
    picture = QPixmap(24, 24)
    picture.fill(Qt.GlobalColor.transparent)
    painter = QPainter(picture)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QColor(150, 150, 150))
    painter.setBrush(QColor(*colour))
    painter.drawEllipse(4, 4, 16, 16)
    painter.end()
    return untinted_icon(picture)


def untinted_icon(picture: QPixmap) -> QIcon:
    """Make an icon that keeps its colours in a selected row, where Qt would tint it."""
    icon = QIcon(picture)
    icon.addPixmap(picture, QIcon.Mode.Selected)
    return icon


def row(*parts: QWidget | QLayout | None, on: QWidget | None = None) -> QBoxLayout:
    """Lay parts out side by side, as the layout of `on` if that is given. None stands for room that stretches."""
    return _filled(QHBoxLayout(on), parts)


def column(*parts: QWidget | QLayout | None, on: QWidget | None = None) -> QBoxLayout:
    """Lay parts out from top to bottom, as the layout of `on` if that is given. None stands for room that stretches."""
    return _filled(QVBoxLayout(on), parts)


def _filled(layout: QBoxLayout, parts: Sequence[QWidget | QLayout | None]) -> QBoxLayout:
    """Put parts into a layout, with no margins and little room between them."""
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout
