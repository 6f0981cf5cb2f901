"""The slide's stain and, for an immunostain, its antibody and its control."""

from magicgui.widgets import CheckBox
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.map_kinds import STAIN_TITLES, Stain
from napari_histo_anomaly.ui.state import Session, SlideState
from napari_histo_anomaly.ui.widgets.controls import column, row
from napari_histo_anomaly.ui.widgets.inputs import Dropdown, TextField, form, show_value
from napari_histo_anomaly.ui.workspace import Workspace


class StainPanel(QWidget):
    """The fields for the shown slide's stain, antibody and control. The last two show only for an immunostain."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.stain = Dropdown(workspace.handler(self._set_stain), label="Stain")
        self.antibody = TextField("Antibody, such as AE1/AE3")
        self.control = CheckBox(text="Its positive control has stained")
        self.control.changed.connect(workspace.handler(self._confirm_control), max_args=1)
        column(row(form(self.stain), self.antibody), self.control.native, on=self)
        workspace.shown.watch(self._show, "review")

    def _set_stain(self, stain: Stain) -> None:
        with self._workspace.shown.session.editing() as review:
            review.stain.set(stain)

    def _confirm_control(self, has_stained: bool) -> None:
        with self._workspace.shown.session.editing() as review:
            review.stain.confirm_control(has_stained)

    def _show(self, state: SlideState) -> None:
        staining = state.review.staining if state.review else None
        self.setEnabled(staining is not None)
        self.stain.offer([(title, stain) for stain, title in STAIN_TITLES.items()], staining and staining.stain)
        for widget in (self.antibody, self.control.native):
            widget.setVisible(staining is not None and staining.stain == "immunostain")
        store = self._workspace.handler(_name_antibody, state.session) if staining else None
        self.antibody.offer(staining.antibody if staining else "", store)
        show_value(self.control, bool(staining and staining.control))


def _name_antibody(session: Session, text: str) -> None:
    with session.editing() as review:
        review.stain.name_antibody(text)
