"""Step 4, for a case that has one: its second readings, and where they differ from this one."""

from collections.abc import Iterator
from functools import partial

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QWidget

from napari_histo_anomaly.case import Case, CaseSummary
from napari_histo_anomaly.readings import Reading, keep_own_result
from napari_histo_anomaly.review import Step, count
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.signing.colleagues import Colleagues
from napari_histo_anomaly.ui.state import Worker
from napari_histo_anomaly.ui.widgets.controls import GREEN, RED, button, column, dot, label, text_area
from napari_histo_anomaly.ui.workspace import Workspace


class ReadingsTab(QWidget):
    """Lists the differences, open and settled. A click goes to one, and its two answers appear under the slide."""

    step_chosen = Signal(Step)

    def __init__(self, workspace: Workspace, colleagues: Colleagues) -> None:
        super().__init__()
        self._workspace = workspace
        self._steps: list[Step] = []
        self._listed: object = None
        self._writer = Worker(self, workspace.messages.report)
        self.readings, self.heading = label(), label(kind="heading")
        self.differences = QListWidget(focusPolicy=Qt.FocusPolicy.NoFocus, wordWrap=True, spacing=2)
        self.differences.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.differences.itemClicked.connect(workspace.handler(self._on_click))
        self.finish = workspace.button(Action.SIGN, "End the reading…", kind="main")
        self.answer = button("Save the answer for its sender…", workspace.handler(colleagues.send_answer), kind="main")
        layout = column(text_area(self.readings), self.heading, self.differences, self.finish, self.answer, on=self)
        layout.setStretch(0, 1)
        layout.setStretchFactor(self.differences, 2)
        workspace.case.changed.connect(self._show)

    @property
    def has_content(self) -> bool:
        summary = self._workspace.case.summary
        return bool(self._workspace.blind.reading or (summary and (summary.readings.all or summary.differences)))

    def select(self, step: Step) -> None:
        self.differences.setCurrentRow(next((i for i, each in enumerate(self._steps) if each.key == step.key), -1))

    def _on_click(self, item: QListWidgetItem) -> None:
        if (place := self.differences.row(item)) < len(self._steps):
            self.step_chosen.emit(self._steps[place])

    def _show(self, summary: CaseSummary | None) -> None:
        blind, readings = self._workspace.blind.reading, summary.readings.all if summary else ()
        self.finish.setVisible(blind is not None)
        self.answer.setVisible(any(each.is_asked_from_afar and each.opinion for each in readings))
        self.differences.setVisible(blind is None)
        self.heading.setText("" if blind or not summary else _heading(summary))
        self.readings.setText(_briefing(blind) if blind else "\n\n".join(_reading_texts(summary)) if summary else "")
        self._steps = [step for step in summary.steps if step.difference] if summary else []
        if (rows := list(_rows(summary, self._steps)) if summary else []) != self._listed:
            self._listed = rows
            self.differences.clear()
            for text, colour in rows:
                QListWidgetItem(dot(colour), text, self.differences)
        if summary and summary.readings.ended and summary.is_read and not (summary.readings.own or self._writer.busy):
            self._writer.call(partial(keep_own_result, Case.with_key(summary.key)))


def _briefing(reading: Reading) -> str:
    """Word what a second reader is told: the question, and that they read blind."""
    asked = f"{reading.asked_by} asks: {reading.question}\n\n" if reading.question else ""
    draw = Action.DRAW.caption("draw")
    drawing = f" The models' marks are hidden: {draw} any tumour that you find." if reading.hides_models else ""
    return f"{asked}You are reading blind: no other reader's verdict is shown until you end your reading.{drawing}"


def _reading_texts(summary: CaseSummary) -> Iterator[str]:
    """Word each second reading. Its result is kept from a first reader who has not finished."""
    for each in summary.readings.all:
        asked = f"{each.asked_by} asked: {each.question}\n" if each.question else ""
        if not each.opinion:
            yield asked + (f"{each.reader} is reading the case." if each.reader else "Nobody has begun this reading.")
        elif summary.is_read or summary.readings.own:
            yield f"{asked}{each.reader} ({each.manner}): {each.opinion.result}. {each.words}"
        else:
            yield f"{asked}{each.reader} has read the case. You see their result when yours is done."


def _heading(summary: CaseSummary) -> str:
    if summary.differences:
        return f"{count(len(summary.differences), 'difference')} to settle"
    if not (summary.readings.ended and summary.is_read):
        return ""
    return "All differences are settled" if summary.readings.settlements else "The readings do not differ"


def _rows(summary: CaseSummary, steps: list[Step]) -> Iterator[tuple[str, tuple[int, int, int]]]:
    """Give the text and the colour of each difference, the open ones first."""
    for step in steps:
        difference = summary.difference_at(step)
        of_slide = f" of {step.slide.name}" if difference and difference.outline and len(summary.slides) > 1 else ""
        yield f"{step.topic}{of_slide}\n{step.why}", RED
    for each in summary.readings.settlements.values():
        yield f"{each.about}\n{each.text}", GREEN
