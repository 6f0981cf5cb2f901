"""Asks the user to look at a node of which much is unfamiliar, and takes any other finding in a node."""

from collections.abc import Callable

from qtpy.QtCore import QPoint
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import OTHER_TITLES, OtherKind, Section, WholeNode
from napari_histo_anomaly.review.wording import UNLIKE_HEALTHY
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import (
    add_action,
    column,
    keep_room,
    label,
    literal,
    menu_button,
    row,
)
from napari_histo_anomaly.ui.workspace import Workspace


class WholeNodeQuestion(QWidget):
    """The banner for a chosen node that is unlike a healthy one, or that has an other finding."""

    def __init__(self, workspace: Workspace, show_node: Callable[[Section], None]) -> None:
        super().__init__()
        self._workspace, self._shown, self._show_node = workspace, workspace.shown, show_node
        self.text = label(kind="notice")
        self.looked = workspace.button(Action.LOOKED, "I have looked at it")
        keep_room(self.looked)  # it is hidden, since it would be illegible on the tissue if it were disabled
        self._other, self.findings = menu_button(
            Action.OTHER_FINDING.caption("Other finding"), Action.OTHER_FINDING.meaning
        )
        self.findings.aboutToShow.connect(self._fill_findings)
        column(self.text, row(self.looked, self._other), on=self)
        self._shown.watch(self._show, "review", "section_number")
        workspace.case.changed.connect(self._show)

    def answer(self) -> None:
        """Store that the user has looked at the chosen node.

        Unless that node is open, this only shows one that is, so that none is answered unseen.
        """
        if (node := self._chosen) and node.is_open:
            self._store(None)
        elif not self._show_open_node():
            raise HistoError("No node of this slide waits to be looked at for its unfamiliar tissue.")

    def ask_finding(self, at: QPoint) -> None:
        """Offer the other findings for the chosen node. Without one, a node that is open is shown first."""
        outside = self._shown.session.require_review().state.answers_outside_nodes
        if not (self._chosen or self._show_open_node() or outside):
            raise HistoError("Choose a node in the table first.")
        self.findings.popup(self._other.mapToGlobal(QPoint(0, 0)) if self.isVisible() else at)

    @property
    def _chosen(self) -> WholeNode | None:
        state = self._shown.state
        return state.review.whole_node(state.section) if state.review and state.section else None

    def _show_open_node(self) -> bool:
        """Go to the first node that waits for an answer. Return False if there is none."""
        nodes = self._shown.session.require_review().state.whole_nodes
        if node := next((each for each in nodes if each.is_open), None):
            self._show_node(node.section)
        return node is not None

    def _store(self, finding: OtherKind | None) -> None:
        """Store an other finding for the chosen node or, with None, only that the user has looked."""
        if (node := self._chosen) is None:
            raise HistoError("Choose a node in the table first.")
        session, title, text = self._shown.session, self._workspace.title_of(node.section), ""
        if finding == "other":
            session.require_editable()
            answer, text = dialogs.ask_text(self.window(), f"Other finding in {title}", "", "Add")
            if not answer:
                return
        with session.editing() as review:
            review.whole_nodes.answer(node.section, finding, text)
        if finding:
            self._workspace.messages.tell(f"The report has your finding in {title}. The stage does not count it.")

    def _withdraw(self, section: Section | None) -> None:
        with self._shown.session.editing() as review:
            review.whole_nodes.withdraw(section)

    def _fill_findings(self) -> None:
        node, review, act = self._chosen, self._shown.state.review, self._workspace.handler
        self.findings.clear()
        if node:
            self.findings.addAction(literal(self._workspace.title_of(node.section))).setEnabled(False)
            for number, (finding, title) in enumerate(OTHER_TITLES.items(), 1):
                add_action(self.findings, f"&{number}  {title}{'…' * (finding == 'other')}", act(self._store, finding))
        if node and node.answers:
            add_action(self.findings, "&0  Take back what was said of this node", act(self._withdraw, node.section))
        if review and review.answers_outside_nodes:
            add_action(self.findings, "Take back the other findings outside the nodes", act(self._withdraw, None))

    def _show(self, _: object) -> None:
        node = self._chosen
        self.text.setText(_words(node, self._workspace.title_of(node.section)) if node else "")
        self.looked.setVisible(bool(node and node.is_open))
        self.setVisible(bool(self.text.text()))


def _words(node: WholeNode, title: str) -> str:
    found = f"Other findings: {'; '.join(node.findings)}." if node.findings else ""
    if not node.is_unlike:
        return found and f"{title}. {found}"
    fact = f"{title}: {UNLIKE_HEALTHY}. {node.share_text} is unfamiliar."
    if node.is_open:
        return f"{fact} Look for lymphoma, granulomas, or tumour that the detector has missed. {found}".strip()
    return f"{fact} {found or 'You have looked at it.'}"
