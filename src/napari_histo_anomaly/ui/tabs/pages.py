"""The tabs, and which of them is in front."""

from collections.abc import Callable

import shapely
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QScrollArea, QTabWidget, QWidget

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.review import ClearingCall
from napari_histo_anomaly.ui.state import Phase, SlideState
from napari_histo_anomaly.ui.tabs.readings import ReadingsTab
from napari_histo_anomaly.ui.tabs.report.tab import ReportTab
from napari_histo_anomaly.ui.tabs.review.tab import ReviewTab
from napari_histo_anomaly.ui.tabs.scan.tab import ScanTab
from napari_histo_anomaly.ui.typing_guard import TypingGuard
from napari_histo_anomaly.ui.widgets.controls import column
from napari_histo_anomaly.ui.workspace import Workspace


class TabPages(QTabWidget):
    """Holds the tabs, and turns to the one that a key or the slide's progress calls for."""

    def __init__(
        self,
        workspace: Workspace,
        typing: TypingGuard,
        scan: ScanTab,
        review: ReviewTab,
        report: ReportTab,
        readings: ReadingsTab,
    ) -> None:
        super().__init__()
        self._workspace, self._typing, self._state = workspace, typing, SlideState()
        self.scan, self.review, self.report, self.readings = scan, review, report, readings
        self.all: list[QWidget] = [scan, review, report, readings]
        self._wants_readings = False
        self.addTab(_scrolling(scan), "1  Scan")
        self.addTab(_scrolling(review, review.buttons), "2  Review")
        self.addTab(_scrolling(report, report.files), "3  Report")
        self.addTab(_scrolling(readings), "Readings")
        workspace.case.changed.connect(self._offer_readings)
        workspace.blind.changed.connect(self._follow_blind_reading)
        self._offer_readings(None)
        workspace.shown.watch(self._follow_phase, "phase")

    @property
    def page(self) -> QWidget:
        return self.all[self.currentIndex()]

    def show_page(self, page: QWidget) -> None:
        if self.currentWidget().isAncestorOf(QApplication.focusWidget()) and page is not self.page:
            self.setFocus()  # Qt would hand the focus to the new page's first control
        self.setCurrentIndex(self.all.index(page))

    def to_review(self) -> ReviewTab:
        """Turn to the Review tab, and return it."""
        self.show_page(self.review)
        return self.review

    def to_report(self) -> ReportTab:
        """Turn to the Report tab, and return it."""
        self.show_page(self.report)
        return self.report

    def to_readings_when_open(self) -> None:
        """Turn to the readings once the case that is being opened is on screen."""
        self._wants_readings = True

    def start_scan(self) -> None:
        """Scan the shown slide. If it has no pixel size, turn to the field for that."""
        if self._workspace.shown.state.phase is Phase.NEEDS_PIXEL_SIZE:
            self.show_page(self.scan)
        self.scan.start()

    def start_note(self) -> None:
        """Turn to the Review tab, ready to type a note on the selected finding."""
        self._typing.begin()  # the note is on its way, even if there is no finding to take it
        self.to_review().start_note()

    def once_seen(self, act: Callable[..., object], *args: object) -> None:
        """Call `act` if the selected finding is on screen. Otherwise only show it, so that none is judged unseen."""
        state, view = self._workspace.shown.state, shapely.Polygon(self._workspace.camera.goal.corners_um)
        if self.page is not self.review:
            self.to_review().commands.go_to(state.selected)
        elif state.selected and not state.chosen and not state.selected.outline.intersects(view):
            self.review.commands.go_to(state.selected)
            self._workspace.messages.tell(f"Finding {state.selected.label} was off screen. Press the key again.")
        else:
            act(*args)

    def answer_region(self, answer: ClearingCall) -> None:
        """Answer the chosen doubtful region if it is on screen.

        Otherwise only show it, so that none is cleared unseen.
        """
        regions = self.to_review().doubtful
        if regions.is_in_view:
            regions.answer(answer)
        else:
            regions.go_to()

    def retrace(self, step: Callable[[], object]) -> None:
        """Undo or redo. If the view goes to a finding, so does the panel, or the next key would mark a node unseen."""
        if step():
            self.to_review()

    def _follow_blind_reading(self) -> None:
        if (reading := self._workspace.blind.reading) and reading.question:
            self.to_readings_when_open()

    def _offer_readings(self, summary: CaseSummary | None) -> None:
        """Show the Readings tab only for a case that has readings or differences."""
        if summary or not self._workspace.case.record:
            self.setTabVisible(self.all.index(self.readings), self.readings.has_content)
        if summary and self._wants_readings and self.readings.has_content:
            self._wants_readings = False
            self.show_page(self.readings)

    def _follow_phase(self, state: SlideState) -> None:
        """Turn to the tab of the next step, unless the user is typing."""
        before, self._state = self._state, state
        if before.session is not state.session:
            self._typing.store_text()  # for the slide that it was typed on, which may be about to close
            self._typing.leave_field()
        elif self._typing.is_typing:
            return
        elif before.phase is Phase.OPENING and not before.criteria:  # the first time, and not for another model
            is_to_read = state.review and (state.review.was_scanned or state.review.hides_models)
            self.show_page(self.review if is_to_read else self.scan)
        elif (before.phase, state.phase, self.page) == (Phase.SCANNING, Phase.READY, self.scan):
            is_complete = all(each.complete for each in state.maps.values())
            self.show_page(self.review if state.items or is_complete else self.scan)


def _scrolling(page: QWidget, *footer: QWidget) -> QWidget:
    """Wrap a page so that it scrolls on a small screen, with a footer that stays in place.

    It would otherwise push the window off the screen.
    """
    page.layout().setContentsMargins(0, 5, 0, 0)
    area = QScrollArea(widgetResizable=True, focusPolicy=Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(page)
    column(area, *footer, on=(whole := QWidget()))
    return whole
