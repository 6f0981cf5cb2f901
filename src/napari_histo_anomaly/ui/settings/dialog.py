"""The one dialog for models, learning, fitting and stored maps."""

from qtpy.QtWidgets import QDialog, QDialogButtonBox, QPushButton, QWidget

from napari_histo_anomaly.ui.settings.learning import Learning
from napari_histo_anomaly.ui.settings.model_choice import ModelChoice
from napari_histo_anomaly.ui.settings.own_tissue import OwnTissue
from napari_histo_anomaly.ui.settings.stored_maps import StoredMapsPanel
from napari_histo_anomaly.ui.widgets.controls import column, label, show_text
from napari_histo_anomaly.ui.workspace import Workspace

_WIDTH_PX = 440


class SettingsDialog(QDialog):
    """The settings, in a window that leaves the slide free to be moved and outlined.

    Its work goes on after it is closed.
    """

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent, windowTitle="Settings", minimumWidth=_WIDTH_PX)
        self.models = ModelChoice(workspace)
        self.learning = Learning(workspace)
        self.own_tissue = OwnTissue(workspace)
        self.stored_maps = StoredMapsPanel(workspace)
        self.error = label(kind="error")
        """The dialog may cover the message on the canvas."""
        close = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        close.rejected.connect(self.reject)
        layout = column(on=self)
        layout.setContentsMargins(12, 12, 12, 12)
        for title, panel in (
            ("Models", self.models),
            ("Learn from your verdicts", self.learning),
            ("Fit to your own healthy tissue", self.own_tissue),
            ("Stored maps", self.stored_maps),
        ):
            layout.addLayout(column(label(title, "heading"), panel))
            layout.addSpacing(12)
        layout.addLayout(column(None, self.error, close))
        for button in self.findChildren(QPushButton):
            button.setAutoDefault(False)  # or Enter after a model's name would press the first one
        workspace.messages.said.connect(self._show_error)
        self.error.hide()

    def present(self) -> None:
        """Open it, or bring it to the front."""
        self.show()
        self.raise_()
        self.activateWindow()

    def _show_error(self, text: str, is_error: bool) -> None:
        if is_error or not text:
            show_text(self.error, text)
