"""The stains and rescans that are asked of the laboratory, which the dock shows beside the list of cases."""

from itertools import groupby
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QTreeWidget, QTreeWidgetItem, QWidget

from napari_histo_anomaly.case.listing.requests import Request, requests, write_requests
from napari_histo_anomaly.review import count
from napari_histo_anomaly.ui.state import Worker
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import button, column, label, row, tip
from napari_histo_anomaly.ui.workspace import Workspace


class RequestList(QWidget):
    """The list of what is asked of the laboratory, by case and block, which can be copied or saved."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.requests: list[Request] = []
        self._has_read = False
        self._rows: object = None
        self._lister, self._writer = Worker(self, workspace.messages.report), Worker(self, workspace.messages.report)
        self.tree = QTreeWidget(headerHidden=True, rootIsDecorated=False, itemsExpandable=False, indentation=12)
        self.tree.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tree.itemDoubleClicked.connect(workspace.handler(self._open_case))
        self.caption = label(kind="hint")
        self.copy = button("Copy", workspace.handler(self._copy))
        self.save = button("Save as a table…", workspace.handler(self._save))
        heading = label("Stains and rescans asked for", "heading")
        column(heading, self.tree, self.caption, row(self.copy, self.save), on=self)
        workspace.cases.changed.connect(self._read)
        self._fill()

    def showEvent(self, event: Any) -> None:
        self._read()

    def _read(self) -> None:
        """Read the requests in the background, once all cases are staged, and not at every letter of a search."""
        rows = self._workspace.cases.rows
        if self._workspace.blind.manner != "own":  # a request tells where the first reader had doubts
            self._lister.cancel()
            self._show([])
            self.caption.setText("They are hidden while you read blind.")
            self._has_read = False
        elif self.isVisible() and rows is not self._rows and all(each.status != "checking" for each in rows):
            self._rows = rows
            self._lister.call_latest(requests, self._show)

    def _show(self, asked: list[Request]) -> None:
        if asked != self.requests or not self._has_read:
            self.requests, self._has_read = asked, True
            self._fill()

    def _fill(self) -> None:
        self.tree.clear()
        for (key, case, block), some in groupby(self.requests, lambda each: (each.key, each.case, each.block)):
            heading = QTreeWidgetItem(self.tree, [f"{case}, block {block}" if block else case])
            heading.setData(0, Qt.ItemDataRole.UserRole, key)
            for each in some:
                line = QTreeWidgetItem(heading, [f"{each.kind.capitalize()}: {each.about}"])
                line.setToolTip(0, tip(each.text))
        self.tree.expandAll()
        without_any = "Nothing is asked for." if self._has_read else "Checking the cases…"
        self.caption.setText("A double click opens the case." if self.requests else without_any)
        for widget in (self.copy, self.save):
            widget.setEnabled(bool(self.requests))

    def _open_case(self, item: QTreeWidgetItem, _column: int) -> None:
        self._workspace.navigator.open_from_list((item.parent() or item).data(0, Qt.ItemDataRole.UserRole))

    def _copy(self) -> None:
        QApplication.clipboard().setText("\n".join(each.text for each in self.requests))
        self._workspace.messages.tell(f"The clipboard has {count(len(self.requests), 'request')}.")

    def _save(self) -> None:
        asked, tell = self.requests, self._workspace.messages.tell
        if path := dialogs.file_to_save(self, "Requests", "requests", ".csv"):
            self._writer.call(lambda: write_requests(asked, path), lambda _: tell(f"Saved {path}"))
