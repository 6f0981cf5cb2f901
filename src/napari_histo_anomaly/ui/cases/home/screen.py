"""The home screen, which lies over the canvas while no case is being read."""

from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import QCheckBox, QFrame, QWidget
from superqt.utils import qdebounced

from napari_histo_anomaly.case.listing import CaseRow
from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import count
from napari_histo_anomaly.ui import workarounds
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.cases.home.list_view import CaseListView
from napari_histo_anomaly.ui.cases.home.manner import MannerChoice
from napari_histo_anomaly.ui.state import SlideState
from napari_histo_anomaly.ui.state.cases.case_list import key_of
from napari_histo_anomaly.ui.widgets.controls import STYLE, button, column, label, row, show_message
from napari_histo_anomaly.ui.workspace import Workspace

_LOOK_AGAIN_MS = 15_000


class HomeScreen(QFrame):
    """Shows the list of cases when the user asks for it, and whenever the viewer is empty.

    It belongs to the dock: it is hidden while that is, and goes with it.
    """

    changed = Signal()
    """`is_in_front` has changed."""
    arrivals_wanted, archive_wanted, folder_wanted, study_wanted = Signal(), Signal(), Signal(), Signal()

    def __init__(self, workspace: Workspace, dock: QWidget) -> None:
        super().__init__(workarounds.central_widget(workspace.viewer))
        self._workspace, self._dock, self._layers = workspace, dock, workspace.viewer.layers
        self.is_in_front = False
        self.table = CaseListView(workspace.cases)
        self.arrivals = button("", self.arrivals_wanted.emit, kind="main")
        self.message = label(kind="notice")
        self.error = label(kind="error")
        self.archive = button("Search an archive…", self.archive_wanted.emit)
        self.folder = button("Open a folder…", self.folder_wanted.emit)
        self.back = button("Back (Esc)", self.put_away)
        self.scanning = QCheckBox("Scan cases in the background", checked=True)
        self.scanning.toggled.connect(lambda is_on: workspace.scans.pause(not is_on))
        self.progress = label(kind="hint", wrap=False)
        self.read = button("Read the case (Enter)", workspace.pressing(Action.GO_ON), kind="main")
        self.edit = workspace.button(Action.EDIT_CASE, "Edit")
        self.manner = MannerChoice(workspace)
        self.study = button("Readings…", self.study_wanted.emit, "Save a table of every reader's results and times")
        head = row(label("Cases", "stage", wrap=False), None, self.arrivals, self.archive, self.folder, self.back)
        foot = row(self.scanning, self.progress, None, self.manner, self.study, self.edit, self.read)
        column(head, self.table, self.message, self.error, foot, on=self).setContentsMargins(12, 6, 12, 8)
        self.layout().setStretchFactor(self.table, 1)
        for control in (self.arrivals, self.archive, self.folder, self.scanning, self.study, self.edit, self.read):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # after a click, the keys still go to the list
        self.setStyleSheet(STYLE)
        self.hide()

        self.table.chosen.connect(workspace.handler(self.open_current))
        self.table.left.connect(self.put_away)
        self._fill_empty_viewer_soon = qdebounced(lambda: self._fill_empty_viewer(), 0, parent=dock)
        workarounds.listen(workspace.connections, self._layers.events.removed, self._on_layers)
        workarounds.listen(workspace.connections, self._layers.events.inserted, self._on_layers)
        for signal in (workspace.cases.changed, workspace.arrivals.changed, workspace.scans.changed):
            signal.connect(self._show)
        workspace.messages.said.connect(self._show_message)
        workspace.navigator.opened.connect(self.put_away)
        workspace.reader.changed.connect(self._take_keys)
        workspace.shown.watch(self._on_slide)
        for watched in (self.parent(), dock):
            watched.installEventFilter(self)
        self._show_message("", False)
        self.startTimer(_LOOK_AGAIN_MS)

    @property
    def current(self) -> CaseRow:
        """The chosen case. In an empty list, this raises a `HistoError` that says so."""
        if (current := self.table.current) is None:
            raise HistoError("There is no case in the list. Open a folder of slides first.")
        return current

    def present(self, key: str = "") -> None:
        """Come to the front with this case chosen, or else the open one."""
        if key or not self.is_in_front:  # an old search would hide cases that have work
            self.table.search.clear()
        key = key or key_of(self._workspace.case.record)
        self._set_in_front(True)
        self.table.select(key)
        self._workspace.cases.refresh()

    def put_away(self) -> None:
        """Uncover the canvas, unless there is nothing on it."""
        if self._workspace.shown.state.session or self._layers:
            self._set_in_front(False)

    def open_current(self) -> None:
        self._workspace.navigator.open_from_list(self.current.key)

    def remove(self) -> None:
        for watched in (self.parent(), self._dock):
            watched.removeEventFilter(self)
        self.hide()
        self.setParent(self._dock)  # to be deleted with it

    def timerEvent(self, event: Any) -> None:
        if self.isVisible():  # another window, or a scan from the command line, may have changed a case
            self._workspace.cases.refresh_if_idle()

    def eventFilter(self, target: QObject, event: Any) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Show, QEvent.Type.Hide):
            self._arrange()
        return False

    def _set_in_front(self, is_in_front: bool) -> None:
        if is_in_front != self.is_in_front:
            self.is_in_front = is_in_front
            self._show()
            self.changed.emit()
            if not is_in_front and self.isAncestorOf(self.window().focusWidget()):
                workarounds.canvas_widget(self._workspace.viewer).setFocus()
        self._arrange()
        self._take_keys()

    def _take_keys(self) -> None:
        if self.is_in_front:
            self.table.setFocus()

    def _arrange(self) -> None:
        self.setGeometry(self.parent().rect())
        self.setVisible(self.is_in_front and self._dock.isVisible())
        self.raise_()

    def _on_slide(self, state: SlideState) -> None:
        if state.session is not None:
            self._set_in_front(False)
        self._fill_empty_viewer_soon()

    def _on_layers(self, event: Any) -> None:
        if event.type == "inserted" and self._workspace.shown.state.session is None:
            self._set_in_front(False)  # the user has opened something else in napari
        self._fill_empty_viewer_soon()

    def _fill_empty_viewer(self) -> None:
        if not (self.is_in_front or self._workspace.shown.state.session or self._layers):
            self.present()
        self._show()

    def _show(self) -> None:
        workspace, job = self._workspace, self._workspace.scans.job
        self.back.setVisible(bool(workspace.shown.state.session or self._layers))
        for widget in (self.read, self.edit):
            widget.setEnabled(bool(workspace.cases.shown))
        waiting = workspace.arrivals.waiting
        self.arrivals.setVisible(waiting is not None)
        self.arrivals.setText(f"Confirm {count(len(waiting.changes), 'new slide')}…" if waiting else "")
        share = workspace.scans.share_done
        title = next((each.title for each in workspace.cases.rows if job and each.key == job.key), "") if job else ""
        self.progress.setText(f"A slide of {title}: {share:.0%}" if title and share is not None else "")

    def _show_message(self, text: str, is_error: bool) -> None:
        """Repeat a message here, since the canvas's own banners are covered."""
        show_message(self.message, self.error, text, is_error)
