"""The tray above the canvas: the open case's slides by block, each with how it stands."""

from functools import partial
from typing import Any, NamedTuple

from qtpy.QtCore import QEvent, QObject, QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QAbstractItemView, QListView, QListWidget, QListWidgetItem, QWidget

from napari_histo_anomaly.address import Url, address_of
from napari_histo_anomaly.case import CaseRecord, CaseSlide
from napari_histo_anomaly.ui import workarounds
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.cases.slide_status import SlideStatus, status_of
from napari_histo_anomaly.ui.state import Phase, Session, Worker
from napari_histo_anomaly.ui.state.cases.files import point_to_file
from napari_histo_anomaly.ui.state.cases.navigator import is_of
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import STYLE, button, dot, row, tip
from napari_histo_anomaly.ui.workspace import Workspace

_STYLE = """
QListWidget { background: transparent; border: none; font-size: 9pt; }
QListWidget::item { padding: 1px 6px; border-radius: 3px; }
QListWidget::item:selected { background: #3d5cc4; color: white; }
QScrollBar:horizontal { height: 8px; }
"""
_LONGEST_NAME = 22
_SCROLL_BAR_PX = 8


class TrayEntry(NamedTuple):
    """One entry of the tray: a slide or, with none, the heading of a block. `about` is its tooltip."""

    title: str
    about: str
    slide: CaseSlide | Session | None = None
    status: SlideStatus | None = None


class Tray(QWidget):
    """The row of the open case's slides, above the canvas.

    A click goes to a slide. If the shown one has moved or has no pixel size, a button puts that right.
    """

    def __init__(self, workspace: Workspace, dock: QWidget) -> None:
        super().__init__()
        self._workspace, self._dock = workspace, dock
        self.entries: list[TrayEntry] = []
        self._finder = Worker(dock, workspace.messages.report)
        self.slides = QListWidget(focusPolicy=Qt.FocusPolicy.NoFocus, iconSize=QSize(14, 14), minimumWidth=1)
        self.slides.setFlow(QListView.Flow.LeftToRight)
        self.slides.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.slides.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.slides.itemClicked.connect(workspace.handler(self._on_click))
        self.locate = button("Find its file…", workspace.handler(self._locate))
        self.give_size = button("Give its pixel size", workspace.pressing(Action.SCAN))
        row(self.slides, self.locate, self.give_size, on=self).setContentsMargins(2, 2, 2, 0)
        self.setStyleSheet(STYLE + _STYLE)
        self.setFixedHeight(2 * self.fontMetrics().height() + _SCROLL_BAR_PX + 4)
        workarounds.put_above_canvas(workspace.viewer, self)
        for signal in (workspace.slides.changed, workspace.case.changed, workspace.scans.changed):
            signal.connect(self._show)
        workspace.shown.watch(self._show, "phase", "progress")
        dock.installEventFilter(self)

    def remove(self) -> None:
        self._dock.removeEventFilter(self)
        self.hide()
        self.setParent(self._dock)  # to be deleted with it

    def eventFilter(self, dock: QObject, event: Any) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self._show()
        return False

    def _on_click(self, item: QListWidgetItem) -> None:
        if slide := self.entries[self.slides.row(item)].slide:
            self._workspace.navigator.go_to(slide)

    def _locate(self) -> None:
        """Ask where the shown slide's file is now, and store that in its case."""
        session, record = self._workspace.shown.session, self._workspace.case.record
        question = f"Where is {session.path.name}?"
        if isinstance(session.path, Url):
            answer, text = dialogs.ask_text(self, question, str(session.path), "Open", replacing=True)
            path = address_of(text) if answer and text else None
        else:
            path = dialogs.file_to_open(self, question)
        if record and path:
            self._finder.call(partial(point_to_file, record.key, session.fingerprint, path), self._on_found)

    def _on_found(self, found: tuple[CaseRecord, CaseSlide]) -> None:
        self._workspace.cases.note_edit()
        if (record := self._workspace.case.record) and record.key == found[0].key:
            self._workspace.navigator.reopen(*found)

    def _show(self, *_: object) -> None:
        state, record = self._workspace.shown.state, self._workspace.case.record
        is_of_case = bool(record and record.accession)
        if (entries := self._entries()) != self.entries:
            self.entries = entries
            self._fill()
        current = (place for place, each in enumerate(entries) if each.slide and is_of(state.session, each.slide))
        self.slides.setCurrentRow(next(current, -1))
        self.locate.setVisible(is_of_case and state.phase is Phase.FAILED)
        self.give_size.setVisible(state.phase is Phase.NEEDS_PIXEL_SIZE)
        self.setVisible(self._dock.isVisible() and (is_of_case or len(entries) > 1))

    def _entries(self) -> list[TrayEntry]:
        """List the open case's blocks and slides or, with no case, the open slides."""
        workspace, record = self._workspace, self._workspace.case.record
        if not (record and record.accession):
            sessions = workspace.slides.sessions
            return [
                TrayEntry(_short(each.path.name), str(each.path), each, status_of(workspace, each)) for each in sessions
            ]
        entries = []
        for part in record.parts:
            sentinel = "sentinel" if part.sentinel else ""
            for block in part.blocks:
                about = ", ".join(
                    filter(None, (part.name and f"Part {part.name}", part.side, part.site, sentinel, block.gross))
                )
                entries += [TrayEntry(title, about)] if (title := record.title_of(part, block)) else []
                entries += [
                    TrayEntry(_title(each), str(each.path), each, status_of(workspace, each)) for each in block.slides
                ]
        return entries

    def _fill(self) -> None:
        """Show the entries. Qt's items are reused, so that the tray keeps its place while a scan counts up."""
        while self.slides.count() > len(self.entries):
            self.slides.takeItem(self.slides.count() - 1)
        for place, entry in enumerate(self.entries):
            item, status = self.slides.item(place) or QListWidgetItem(self.slides), entry.status
            item.setText(f"{entry.title}\n{status.text}" if status else entry.title)
            item.setToolTip(tip(f"{entry.about}\n{status.reason if status else ''}".strip()))
            item.setIcon(dot(status.colour) if status else QIcon())
            item.setFlags(
                Qt.ItemFlag.ItemIsEnabled | (Qt.ItemFlag.ItemIsSelectable if status else Qt.ItemFlag.NoItemFlags)
            )
            font = self.slides.font()
            font.setBold(status is None)
            item.setFont(font)


def _title(slide: CaseSlide) -> str:
    level = f"L{slide.level}" if slide.level.isdigit() else slide.level
    return _short(f"{level} {slide.stain}".strip() or slide.path.stem)


def _short(name: str) -> str:
    """Shorten a name at its start, since a case's names differ at their ends."""
    return name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}"
