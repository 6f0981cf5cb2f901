"""A question about the case that one answer settles, such as how many nodes a block holds."""

from functools import partial

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QPushButton, QWidget

from napari_histo_anomaly.case import Choice
from napari_histo_anomaly.review import Step, require_reader
from napari_histo_anomaly.review.store.record_store import Undo
from napari_histo_anomaly.ui.actions import ANSWERS
from napari_histo_anomaly.ui.state import Worker
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import button, column, label, literal, row
from napari_histo_anomaly.ui.workspace import Workspace

_MOST_ANSWERS = 3
_LEAVE_IT, _I_SIGN = "Leave it to them", "I will sign this case"


class CaseQuestion(QWidget):
    """The question of the guide's step, with a button for each answer. It lies at the foot of the canvas."""

    item_stated = Signal()

    def __init__(self, workspace: Workspace, owner: QWidget) -> None:
        super().__init__()
        self._workspace = workspace
        self._choices: tuple[Choice, ...] = ()
        self._taken_over: set[str] = set()
        self._writer = Worker(owner, self._on_failure)  # this widget will belong to the canvas
        self.question = label(kind="notice")
        self.buttons: list[QPushButton] = [
            button("", workspace.handler(self._answer, index)) for index in range(_MOST_ANSWERS)
        ]
        column(self.question, row(*self.buttons), on=self)
        self.ask(None)

    def ask(self, step: Step | None) -> None:
        """Show a step's question and answers, or hide if it has none."""
        summary = self._workspace.case.summary
        self._choices = summary.answers(step)[:_MOST_ANSWERS] if summary and step else ()
        self.question.setText(f"{step.text}." if step else "")
        for index, widget in enumerate(self.buttons):
            widget.setVisible(index < len(self._choices))
        for index, choice in enumerate(self._choices):
            title = literal(choice.title)
            self.buttons[index].setText(ANSWERS[index].caption(title) if index < len(ANSWERS) else title)
        self.setEnabled(not self._writer.busy)
        self.setVisible(bool(self._choices or (step and step.task == "conflict")))

    def _on_failure(self, error: BaseException) -> None:
        self.setEnabled(True)
        self._workspace.messages.report(error)

    def _may_settle(self, choice: Choice) -> bool:
        """Say whether the reader may give this answer, asking them if need be.

        A second reader settles the differences from their own reading only if they are the one who will sign.
        """
        summary, reader = self._workspace.case.summary, self._workspace.reader.name
        difference = summary.difference_at(choice) if summary and choice.difference else None
        if difference and difference.is_with(reader) and difference.reading not in self._taken_over:
            asked = "This second reading is your own. Whoever signs the report settles where it differs from the first."
            if dialogs.choose(self.window(), asked, _LEAVE_IT, _I_SIGN) != _I_SIGN:
                return False
            self._taken_over.add(difference.reading)
        return True

    def _answer(self, index: int) -> None:
        require_reader()  # here, where the user can be asked
        workspace, session = self._workspace, self._workspace.shown.session
        case, review, choice = workspace.case.of_shown_slide(), session.review, self._choices[index]
        if not self._may_settle(choice):
            return

        def on_stored(undo: Undo) -> None:
            if review:
                review.add_undo_step(undo)
            workspace.cases.note_edit()
            if choice.action == "state":
                self.item_stated.emit()

        self.setEnabled(False)  # until the case is staged again, so that a double click does not answer twice
        self._writer.call(partial(case.answer, choice), on_stored)
