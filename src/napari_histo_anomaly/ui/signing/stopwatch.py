"""Counts the time that a reader spends on each slide."""

from qtpy.QtCore import QObject
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.ui.state import Phase
from napari_histo_anomaly.ui.workspace import Workspace

PAUSES_AFTER_S = 60
_PAUSES_IN_A_SCAN_AFTER_S = 3
"""Waiting for the models is not reading."""


class Stopwatch(QObject):
    """Adds each second of reading to the shown slide.

    It runs while a slide of an unsigned case is in front, until a minute after the reader last did anything.
    """

    def __init__(self, workspace: Workspace, dock: QWidget) -> None:
        super().__init__(dock)
        self._workspace, self._dock = workspace, dock
        self._idle_s, self._pointer = 0, QCursor.pos()
        self._unnamed_s = 0
        """The time on the shown slide before the reader gave their name."""
        workspace.messages.acting.connect(self._wake)
        workspace.camera.moved.connect(self._wake)
        workspace.shown.watch(self._on_slide)
        self.startTimer(1000)

    def timerEvent(self, event: object) -> None:
        workspace, before = self._workspace, self._pointer
        self._pointer = QCursor.pos()
        self._idle_s = self._idle_s + 1 if self._pointer == before else 0
        session, summary = workspace.shown.state.session, workspace.case.summary
        is_in_front = self._dock.isActiveWindow() and workspace.actions.overriding is None
        is_signed = summary and summary.signing.standing
        patience_s = _PAUSES_IN_A_SCAN_AFTER_S if workspace.shown.state.phase is Phase.SCANNING else PAUSES_AFTER_S
        if session and session.review and is_in_front and not is_signed and self._idle_s <= patience_s:
            self._unnamed_s += 1
            if workspace.reader.name:
                session.review.viewed.add_time(self._unnamed_s, workspace.reader.name)
                self._unnamed_s = 0

    def _wake(self) -> None:
        self._idle_s = 0

    def _on_slide(self, _: object) -> None:
        self._idle_s = self._unnamed_s = 0
