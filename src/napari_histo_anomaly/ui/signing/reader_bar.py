"""The line at the top of the dock that says who is reading, and whether the case is signed or read blind."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.review import last_reader
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import button, label, literal, row, tip
from napari_histo_anomaly.ui.workspace import Workspace

_NAME_PX = 170


class ReaderBar(QWidget):
    """The reader's name, which a click changes, and beside it whether the case is signed, amended or read blind."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._reader, self._messages, self._blind = workspace.reader, workspace.messages, workspace.blind
        self.name = button("", workspace.handler(self._ask), kind="link")
        self.name.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.status = label(kind="unseen", wrap=False)
        row(self.name, None, self.status, on=self)
        self._reader.wanted.connect(self._ask)
        self._reader.changed.connect(self._show_name)
        workspace.case.changed.connect(self._show_status)
        self._blind.changed.connect(lambda: self._show_status(workspace.case.summary))
        self._show_name()

    def _ask(self) -> None:
        with self._messages.reporting():
            offered = self._reader.name or last_reader()
            answer, name = dialogs.ask_text(self.window(), "Who is reading?", offered, "OK", replacing=True)
            if answer:
                self._reader.rename(name)

    def _show_name(self) -> None:
        name = self.name.fontMetrics().elidedText(self._reader.name, Qt.TextElideMode.ElideRight, _NAME_PX)
        self.name.setText(f"Reader: {literal(name) or 'not named yet'} ▾")
        self.name.setToolTip(tip(f"{self._reader.name}\nChange who is reading".strip()))

    def _show_status(self, summary: CaseSummary | None) -> None:
        signing = summary.signing if summary else None
        if reading := self._blind.reading:
            self.status.setText("Blind, without the models" if reading.hides_models else "Blind second reading")
        elif signing is None or signing.status is None:
            self.status.clear()
        elif signing.standing:
            self.status.setText(f"Signed, version {signing.standing.number}")
        else:
            self.status.setText(f"Amending to version {signing.next_number}")
