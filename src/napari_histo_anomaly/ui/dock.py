"""The plugin's one dock, which makes the window's parts and connects them."""

from functools import partial
from typing import Any

import napari
from qtpy.QtCore import QAbstractAnimation, QEvent, QSize, QTimer
from qtpy.QtWidgets import QApplication, QSizePolicy, QStackedWidget, QWidget

from napari_histo_anomaly.address import AddressLike
from napari_histo_anomaly.review import Item
from napari_histo_anomaly.ui import bindings, workarounds
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.banners.stack import Banners
from napari_histo_anomaly.ui.banners.status import StatusBanners
from napari_histo_anomaly.ui.canvas.focus_bar import FocusBar
from napari_histo_anomaly.ui.canvas.lighting import LightingBar
from napari_histo_anomaly.ui.canvas.microscope import Microscope
from napari_histo_anomaly.ui.canvas.overlays import Overlays
from napari_histo_anomaly.ui.canvas.photos import Photos
from napari_histo_anomaly.ui.canvas.remarks import RemarkTools
from napari_histo_anomaly.ui.canvas.snapshots import Snapshots
from napari_histo_anomaly.ui.cases.head import CaseHead
from napari_histo_anomaly.ui.cases.home.requests import RequestList
from napari_histo_anomaly.ui.cases.home.screen import HomeScreen
from napari_histo_anomaly.ui.cases.intake import Intake
from napari_histo_anomaly.ui.cases.opening import Opener
from napari_histo_anomaly.ui.cases.tray import Tray
from napari_histo_anomaly.ui.commands import Commands
from napari_histo_anomaly.ui.compare.bar import ComparisonBar
from napari_histo_anomaly.ui.compare.comparison import Comparison
from napari_histo_anomaly.ui.compare.demo_levels import DemoLevels
from napari_histo_anomaly.ui.compare.question_strip import QuestionStrip
from napari_histo_anomaly.ui.compare.waiting import WaitingFindings
from napari_histo_anomaly.ui.guide import Guide
from napari_histo_anomaly.ui.settings.dialog import SettingsDialog
from napari_histo_anomaly.ui.shortcuts import Shortcuts
from napari_histo_anomaly.ui.signing.colleagues import Colleagues
from napari_histo_anomaly.ui.signing.reader_bar import ReaderBar
from napari_histo_anomaly.ui.signing.sign_off import SignOff
from napari_histo_anomaly.ui.signing.stopwatch import Stopwatch
from napari_histo_anomaly.ui.state import Worker
from napari_histo_anomaly.ui.tabs.pages import TabPages
from napari_histo_anomaly.ui.tabs.readings import ReadingsTab
from napari_histo_anomaly.ui.tabs.report.tab import ReportTab
from napari_histo_anomaly.ui.tabs.report.whole_node import WholeNodeQuestion
from napari_histo_anomaly.ui.tabs.review.tab import ReviewTab
from napari_histo_anomaly.ui.tabs.scan.tab import ScanTab
from napari_histo_anomaly.ui.typing_guard import TypingGuard
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import (
    STYLE,
    add_action,
    button,
    column,
    keep_room,
    label,
    menu_button,
    row,
)
from napari_histo_anomaly.ui.widgets.wording import RESEARCH_ONLY
from napari_histo_anomaly.ui.workspace import Workspace

DOCK_WIDTH_PX = 380
_GUIDE_PX = 60  # four lines, however many it needs, so that the tabs above it keep their size


class HistoAnomalyDock(QWidget):
    """The panel beside the slide. It owns all that the plugin adds to the window, and takes it away when it goes."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        workarounds.keep_triton_out()
        workarounds.claim_scanner_files()
        workspace = self.workspace = Workspace(workarounds.unwrapped(napari_viewer), self)
        self.overlays = Overlays(workspace, self)
        self.commands = Commands(workspace, self)
        self.microscope, self.snapshots = Microscope(workspace, self), Snapshots(workspace, self)
        canvas = workarounds.canvas_widget(workspace.viewer)
        self.photos = Photos(workspace, canvas, Worker(self, workspace.messages.report))
        self.lighting = LightingBar(workspace, self.overlays.layers.backdrop)
        self.remarks = RemarkTools(workspace, self.overlays, self)
        self.settings = SettingsDialog(workspace, self)
        self.comparison = Comparison(workspace, self.overlays, self)
        self.comparison_bar = ComparisonBar(workspace, self.comparison)
        self.waiting = WaitingFindings(workspace, self.comparison)
        self._compare = DemoLevels(workspace, self.comparison, self).toggle
        self.microscope.is_covered = lambda: self.comparison.mode == "flick"
        self.typing = TypingGuard(self, workspace.messages)
        self._shortcuts = Shortcuts(workspace, self, self.typing)

        self.tray, self.home, self.requests = Tray(workspace, self), HomeScreen(workspace, self), RequestList(workspace)
        self.intake = Intake(workspace, self)
        self.colleagues, self.stopwatch = Colleagues(workspace, self), Stopwatch(workspace, self)
        self.opener = Opener(workspace, self.intake, self.colleagues, self.home, self)
        self.sign_off, self.reader_bar = SignOff(workspace, self), ReaderBar(workspace)
        self.head = CaseHead(workspace, self.opener, self.sign_off, self.colleagues)
        self.status = StatusBanners(workspace, canvas, self)
        self.focus_bar = FocusBar(workspace)
        self.question = QuestionStrip(workspace, self.comparison)
        self.scan_tab = ScanTab(workspace, self.overlays)
        self.review_tab = ReviewTab(workspace, self.commands, self.waiting.judge)
        self.report_tab = ReportTab(workspace, self.commands, self.overlays, self.sign_off.writer)
        self.readings_tab = ReadingsTab(workspace, self.colleagues)
        self.pages = TabPages(
            workspace, self.typing, self.scan_tab, self.review_tab, self.report_tab, self.readings_tab
        )
        self.whole_node = WholeNodeQuestion(workspace, lambda section: self.pages.to_report().nodes.select(section))
        self.guide = Guide(workspace, self.pages, self.question, self.waiting, self.sign_off)
        self.guide.setFixedHeight(_GUIDE_PX)
        keep_room(self.guide)
        self._bind_keys()

        self.hide_button = workspace.button(Action.HIDE, "Hide")
        self.hide_button.setCheckable(True)
        keys_button, keys_menu = menu_button("Keys")
        keys_menu.setStyleSheet("QMenu { menu-scrollable: 1; }")
        for action in Action:
            add_action(keys_menu, action.menu_text, workspace.pressing(action))
        settings_button = button("Settings", workspace.pressing(Action.SETTINGS), Action.SETTINGS.meaning)
        footer = row(label(RESEARCH_ONLY, "heading", wrap=False), None, self.hide_button, settings_button, keys_button)
        column(self.focus_bar, self.pages, self.guide, on=(reading := QWidget()))
        self._stack = QStackedWidget()
        for page in (reading, self.requests):
            self._stack.addWidget(page)
        column(self.head, self.reader_bar, self._stack, footer, on=self).setContentsMargins(4, 2, 4, 2)
        status = self.status
        passing = status.scanning, self.lighting, status.drawing, status.error, self.sign_off.offer, status.notice
        lasting = self.guide.question, self.whole_node, self.question, self.scan_tab.problem, status.caveats
        self.banners = Banners(canvas, self, top=passing, bottom=lasting)
        self.setStyleSheet(STYLE)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.typing.guard_fields()

        self._connect()
        self._shut_down = partial(_shut_down, workspace, self.findChildren(Worker))
        self.destroyed.connect(self._shut_down)
        QApplication.instance().aboutToQuit.connect(self._on_quit)
        workspace.slides.start(workspace.connections)
        workspace.arrivals.look()

    @property
    def is_idle(self) -> bool:
        """Whether everything on screen is up to date, which is what a script has to wait for."""
        return not (
            any(worker.busy for worker in self.findChildren(Worker))
            or any(timer.isActive() for timer in self.findChildren(QTimer))
            or any(each.state() == QAbstractAnimation.State.Running for each in self.findChildren(QAbstractAnimation))
        )

    def open(self, *paths: AddressLike, mpp: float | None = None) -> None:
        """Open slides, folders, tables, result folders or annotations, as a drop on the dock does."""
        self.opener.open(paths, mpp)

    def sizeHint(self) -> QSize:
        return QSize(DOCK_WIDTH_PX, 620)

    def minimumSizeHint(self) -> QSize:
        return QSize(DOCK_WIDTH_PX - 8, 300)

    def focusNextPrevChild(self, forward: bool) -> bool:
        if not self.isVisible():  # the focus has to leave a dock that is going
            return super().focusNextPrevChild(forward)
        self.typing.tab(forward)
        return True

    def event(self, event: Any) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide):
            self._shortcuts.refresh()
        elif event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self._on_removed()
        return super().event(event)

    def _connect(self) -> None:
        """Connect the parts that know nothing of each other."""
        workspace = self.workspace
        workspace.mouse.clicked.connect(workspace.handler(self._on_click))
        workspace.messages.said.connect(lambda *_: self.banners.arrange())
        workspace.case.left.connect(lambda: self.comparison.show("off"))
        self.home.changed.connect(self._follow_home)
        self.home.arrivals_wanted.connect(workspace.handler(self.intake.confirm_arrivals))
        self.home.archive_wanted.connect(workspace.handler(self.intake.search_archive))
        self.home.folder_wanted.connect(workspace.handler(self.opener.ask_for_folder))
        self.home.study_wanted.connect(workspace.handler(self.colleagues.save_study))
        self.colleagues.comparison_wanted.connect(self.pages.to_readings_when_open)
        self.readings_tab.step_chosen.connect(self.guide.go_to)
        self.intake.list_wanted.connect(self.home.present)
        self.commands.findings_done.connect(self.guide.go_on_here)
        # A node's name is about to be typed, even if its slide has to open before the cell can take it.
        self.report_tab.nodes.table.cellDoubleClicked.connect(
            lambda _, place: self.typing.begin() if place == 0 else None
        )
        self.report_tab.nodes.step_chosen.connect(self.guide.go_to)
        self.overlays.changed.connect(lambda: self.hide_button.setChecked(self.overlays.hidden))
        self.overlays.changed.connect(lambda: self.microscope.minimap.set_put_away(self.overlays.hidden))
        self.overlays.changed.connect(lambda: self.banners.put_warnings_away(self.overlays.hidden))
        self.overlays.point_selected.connect(workspace.handler(self._on_point))

    def _bind_keys(self) -> None:
        bind = self.workspace.actions.bind
        bind(bindings.for_cases(self.workspace, self.home, self.intake, self.sign_off, self.colleagues))
        bind(bindings.for_findings(self.pages, self.commands, self.guide))
        bind(bindings.for_nodes(self.pages, self.whole_node))
        bind(bindings.for_microscope(self.workspace, self.microscope, self.focus_bar))
        bind(bindings.for_canvas(self.overlays, self.comparison, self.snapshots, self.photos))
        bind(
            {
                Action.ARROW: self.remarks.draw_arrow,
                Action.TEXT: self.remarks.write_text,
                Action.LIGHTING: self.lighting.toggle,
                Action.SETTINGS: self.settings.present,
                Action.SPLIT: partial(self._compare, "split"),
                Action.FLICK: partial(self._compare, "flick"),
            }
        )

    def _follow_home(self) -> None:
        """Swap the keys and the dock's page, when the list of cases comes or goes.

        Beside that list, the dock shows what is asked of the laboratory.
        """
        is_home = self.home.is_in_front
        self.typing.end()
        if is_home:
            self.workspace.blind.leave()
        self.workspace.mouse.take(None)
        on_the_list = bindings.on_the_list(self.home, self.intake, self.settings, self.sign_off)
        self.workspace.actions.overriding = on_the_list if is_home else None
        self._stack.setCurrentIndex(int(is_home))
        self.hide_button.setEnabled(not is_home)
        self._shortcuts.refresh()

    def _on_click(self, x_um: float, y_um: float) -> None:
        """Offer a click on the slide to the second pane, then to the remarks, and then to the inspector."""
        if not self.isVisible() or self.comparison.take_click(x_um, y_um) or self.remarks.take_click(x_um, y_um):
            return
        if self.commands.inspect(x_um, y_um):
            self.pages.to_review()

    def _on_point(self, item: Item) -> None:
        self.pages.to_review().commands.go_to(item, fly=False)

    def _on_removed(self) -> None:
        """Take all that the plugin added out of the window, but for the slides."""
        self.typing.remove()
        if self.sign_off.dialog:
            self.sign_off.dialog.reject()
        for part in (self.banners, self.opener, self.tray, self.home):
            part.remove()
        self._shortcuts.remove()
        self.microscope.minimap.deleteLater()
        self.photos.deleteLater()
        self.comparison.remove()
        self.workspace.mouse.take(None)
        self._on_quit()
        self.overlays.layers.remove()
        self.deleteLater()

    def _on_quit(self) -> None:
        self.workspace.handler(self._shut_down)()


def _shut_down(workspace: Workspace, workers: list[Worker], *_: object) -> None:
    """Stop all work. The slides stay in the viewer. This is no method, since the dock may be gone already."""
    workspace.connections.close()
    for worker in workers:
        worker.close()
    if failures := workspace.slides.let_go():
        dialogs.warn("\n\n".join(failures))
