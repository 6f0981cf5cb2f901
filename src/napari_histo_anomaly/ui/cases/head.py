"""The top of the dock, which always says whose slide is on screen."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy, QWidget
from superqt import QElidingLabel

from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.cases.opening import Opener
from napari_histo_anomaly.ui.signing.colleagues import Colleagues
from napari_histo_anomaly.ui.signing.sign_off import SignOff
from napari_histo_anomaly.ui.widgets.controls import add_action, button, menu_button, row, tip
from napari_histo_anomaly.ui.workspace import Workspace


class CaseHead(QWidget):
    """The dock's top row: the open case's accession, the button for the list, and the Case and Open menus."""

    def __init__(self, workspace: Workspace, opener: Opener, sign_off: SignOff, colleagues: Colleagues) -> None:
        super().__init__()
        self._workspace = workspace
        self.title = QElidingLabel()
        self.title.setTextFormat(Qt.TextFormat.PlainText)
        self.title.setProperty("kind", "accession")
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.cases = button("List", workspace.pressing(Action.CASES), Action.CASES.caption(Action.CASES.meaning))
        self._more, self.case_menu = menu_button("Case")
        for action in (Action.EDIT_CASE, Action.NEXT_CASE, Action.PREVIOUS_CASE, Action.SIGN, Action.AMEND):
            add_action(self.case_menu, action.menu_text, workspace.pressing(action))
        add_action(self.case_menu, "Abandon the amendment", workspace.handler(sign_off.abandon))
        self.case_menu.addSeparator()
        colleagues.fill(self.case_menu)
        open_button, self.menu = menu_button("Open")
        opener.fill(self.menu)
        row(self.title, self.cases, self._more, open_button, on=self).setStretch(0, 1)
        workspace.case.changed.connect(self._show)
        workspace.shown.watch(self._show)

    def _show(self, *_: object) -> None:
        session, record = self._workspace.shown.state.session, self._workspace.case.record
        self.title.setText((record and record.accession) or (session.path.name if session else "No case is open"))
        self.title.setToolTip(tip(f"{self.title.text()}\n{session.path}") if session else "")
