"""The parts that every panel of the dock works with."""

from collections.abc import Callable
from contextlib import ExitStack

from napari import Viewer
from qtpy.QtCore import QCoreApplication, QObject
from qtpy.QtWidgets import QPushButton

from napari_histo_anomaly.review import Section
from napari_histo_anomaly.ui.actions import Action, Dispatcher
from napari_histo_anomaly.ui.state import Messages, OpenSlides, Reader, ShownSlide
from napari_histo_anomaly.ui.state.cases import (
    Arrivals,
    BlindReading,
    CaseList,
    CaseTracker,
    Navigator,
    Scans,
    StageChanges,
)
from napari_histo_anomaly.ui.view.camera import Camera
from napari_histo_anomaly.ui.view.mouse import Mouse
from napari_histo_anomaly.ui.widgets.controls import button


class Workspace:
    """What every panel works with: the viewer, the open slides and cases, the camera, the mouse and the actions.

    It knows no panel. `owner` is the Qt parent of its parts.
    """

    def __init__(self, viewer: Viewer, owner: QObject) -> None:
        self.viewer = viewer
        self.connections = ExitStack()
        """Closing it undoes every connection to the viewer, which may outlive the dock."""
        QCoreApplication.instance().aboutToQuit.connect(_hurry_servers)
        self.reader = Reader(owner)
        self.messages = Messages(self.reader, owner)
        self.handler: Callable[..., Callable[..., None]] = self.messages.handler
        self.actions = Dispatcher()
        self.shown = ShownSlide(owner)
        self.slides = OpenSlides(viewer, self.shown, self.messages, owner)
        self.case = CaseTracker(self.slides, self.shown, self.messages, owner)
        self.messages.title_of = self.title_of
        self.stage_changes = StageChanges(self.slides, self.case, self.messages, owner)
        self.blind = BlindReading(self.slides, self.reader, owner)
        self.connections.callback(self.blind.let_go)
        self.cases = CaseList(self.case, self.blind, self.messages, owner)
        self.navigator = Navigator(self.slides, self.shown, self.case, self.cases, self.blind, self.messages, owner)
        self.scans = Scans(self.slides, self.shown, self.case, self.navigator, self.cases, self.messages, owner)
        self.blind.changed.connect(self.scans.follow_store)
        self.arrivals = Arrivals(self.cases, self.messages, owner)
        self.camera = Camera(viewer, self.shown, self.connections, owner)
        self.mouse = Mouse(viewer, self.camera, self.connections, owner)
        self.shown.watch(lambda _: self.mouse.take(None), "overlay_images")  # a tool belongs to one slide and its maps

    def title_of(self, section: Section) -> str:
        """Name a section of the shown slide as its case does."""
        return self.shown.state.title_of(section, self.case.summary)

    def pressing(self, action: Action) -> Callable[..., None]:
        """Make the function that a button or a menu entry calls to carry out an action, as its key would."""
        return self.handler(self.actions.run, action)

    def button(self, action: Action, text: str, kind: str = "") -> QPushButton:
        """Make a button that carries out an action, and shows its key after the text."""
        return button(action.caption(text), self.pressing(action), action.meaning, kind)


def _hurry_servers() -> None:
    """Stop waiting for servers. The program cannot end before its workers, and a server may hang."""
    from napari_histo_anomaly.web.session import hurry

    hurry()
