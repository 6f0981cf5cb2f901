"""The choice of how the cases of the list are read: as usual, or blind for a study."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox

from napari_histo_anomaly.ui.state.cases.blind import Manner
from napari_histo_anomaly.ui.workspace import Workspace

_TITLES: dict[Manner, str] = {
    "own": "Read as usual",
    "blind": "Read blind, with the models",
    "without models": "Read blind, without the models",
}


class MannerChoice(QComboBox):
    """The dropdown for how cases are read. A blind reading first needs the reader's name."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.NoFocus)
        self._workspace = workspace
        self.addItems(_TITLES.values())
        self.setToolTip("A blind reading is your own, beside the case's. The list then shows no results.")
        self.activated.connect(workspace.handler(self._choose))
        workspace.blind.changed.connect(self._show)

    def _choose(self, index: int) -> None:
        manner = list(_TITLES)[index]
        if manner == "own" or self._workspace.reader.ask_if_unnamed():
            self._workspace.blind.choose(manner)
        self._show()

    def _show(self) -> None:
        self.setCurrentIndex(list(_TITLES).index(self._workspace.blind.manner))
