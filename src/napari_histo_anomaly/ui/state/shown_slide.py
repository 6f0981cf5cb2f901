"""The slide that is on screen."""

from collections.abc import Callable

from qtpy.QtCore import QObject, Signal

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.ui.state.session import Session, SlideState


class ShownSlide(QObject):
    """The state of whichever slide is on screen, so that no panel has to follow the sessions itself."""

    changed = Signal(set)
    """The names of the fields of `state` that have changed."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.state = SlideState()

    @property
    def session(self) -> Session:
        """The shown slide's session. Without one, the user is told to open a slide."""
        if self.state.session is None:
            raise HistoError("Open a slide first.")
        return self.state.session

    def watch(self, show: Callable[[SlideState], object], *fields: str) -> None:
        """Call `show` now, whenever another slide comes on screen, and whenever one of these fields changes."""
        watched = {"session", *fields}
        if not watched <= vars(self.state).keys():
            raise ValueError(f"a slide's state has no such fields: {fields}")
        self.changed.connect(lambda changed: show(self.state) if changed & watched else None)
        show(self.state)

    def show(self, state: SlideState) -> None:
        """Take on a new state, and announce which fields differ."""
        before, self.state = vars(self.state), state
        self.changed.emit({name for name, value in vars(state).items() if value is not before[name]})
