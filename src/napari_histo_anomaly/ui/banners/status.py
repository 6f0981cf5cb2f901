"""The banners that show whichever tab is open: the scan's progress, the tool in hand, warnings and messages."""

from qtpy.QtCore import QObject, Qt
from qtpy.QtWidgets import QProgressBar, QWidget

from napari_histo_anomaly.review import ReviewState
from napari_histo_anomaly.review.maps.coverage import Coverage
from napari_histo_anomaly.review.wording import duration_text
from napari_histo_anomaly.scan import CellState
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.state import Phase, SlideState
from napari_histo_anomaly.ui.widgets.controls import button, keep_room, label, row, show_message, show_text
from napari_histo_anomaly.ui.workspace import Workspace


def _scans_for_tumour(review: ReviewState) -> list[Coverage]:
    """List how far each scan for tumour has come, if it has begun."""
    coverages = (each.coverage for each in review.maps.values() if each.map.card.kind.finds_tumour)
    return [each for each in coverages if each.has_begun]


class StatusBanners(QObject):
    """Makes the banners for progress, tool, warnings and messages, and keeps them up to date.

    `Banners` lays them on the canvas.
    """

    def __init__(self, workspace: Workspace, canvas: QWidget, parent: QObject) -> None:
        super().__init__(parent)
        self._mouse = workspace.mouse
        self.bar = QProgressBar()
        self.bar.setStyleSheet("QProgressBar::chunk { background: rgba(70, 130, 230, 150); }")
        self.stop = button("Stop", lambda: workspace.shown.session.stop_scan(), "What is scored stays")
        self.instruction = label(kind="notice")
        self.scanning, self.drawing = QWidget(canvas), QWidget(canvas)
        row(self.bar, self.stop, on=self.scanning).setContentsMargins(4, 2, 2, 2)
        row(self.instruction, button("Done", lambda: self._mouse.take(None), "Esc"), on=self.drawing).setStretch(0, 1)
        keep_room(self.scanning)
        self.caveats, self.notice, self.error = label(kind="warning"), label(kind="notice"), label(kind="error")
        self.error.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

        workspace.shown.watch(self._show_caveats, "phase", "review")
        workspace.shown.watch(self._show_progress, "progress")
        workspace.mouse.tool_changed.connect(self._show_tool)
        workspace.messages.said.connect(self._show_message)
        self._show_tool()
        self._show_message("", False)

    def _show_tool(self) -> None:
        self.drawing.setVisible(self._mouse.tool is not None)
        self.instruction.setText(self._mouse.tool.instruction if self._mouse.tool else "")

    def _show_caveats(self, state: SlideState) -> None:
        review = state.review if state.phase is Phase.READY else None
        warnings = review.caveats + review.doubt_warnings if review and review.was_scanned else []
        warnings = [each for each in warnings if review and each != review.staining.caveat]  # its question has that
        begun = _scans_for_tumour(review) if review else []
        if state.phase is Phase.SCANNING or any(each.area_mm2(CellState.WAITING) for each in begun):
            warnings.append("Until the scan ends, findings may still come, go or change size.")
        if not all(each.has_ended for each in begun):
            warnings.append(f"{Action.SCAN.key} resumes the scan.")
        show_text(self.caveats, "\n".join(warnings))

    def _show_progress(self, state: SlideState) -> None:
        self.scanning.setVisible(state.progress is not None)
        if (progress := state.progress) is not None:
            # A new value would otherwise repaint at once, and the slide with it.
            self.bar.setUpdatesEnabled(False)
            self.bar.setValue(100 if progress.second_look else int(100 * progress.fraction))
            left = "" if progress.seconds_left is None else f", {duration_text(progress.seconds_left)} left"
            scanning = f"Scanning: %p%{left}" if progress.done else "Starting…"
            self.bar.setFormat(f"Taking a second look{left or '…'}" if progress.second_look else scanning)
            self.bar.setUpdatesEnabled(True)

    def _show_message(self, text: str, is_error: bool) -> None:
        show_message(self.notice, self.error, text, is_error)
