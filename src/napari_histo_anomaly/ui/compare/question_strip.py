"""The one question about a stain or a level that the shown slide needs answered, on whichever tab."""

from collections.abc import Callable
from functools import partial

from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.case import Link
from napari_histo_anomaly.map_kinds import STAIN_TITLES
from napari_histo_anomaly.review import ReviewState, SlideReview
from napari_histo_anomaly.ui.compare.comparison import Comparison
from napari_histo_anomaly.ui.state import Phase
from napari_histo_anomaly.ui.widgets.controls import button, column, label, literal, row
from napari_histo_anomaly.ui.workspace import Workspace

_Answers = dict[str, Callable[[SlideReview], object]]


class QuestionStrip(QWidget):
    """A banner that asks for a slide's stain, for its control, or whether two sections are one node."""

    def __init__(self, workspace: Workspace, comparison: Comparison) -> None:
        super().__init__()
        self._workspace, self._comparison = workspace, comparison
        self._answers: _Answers = {}
        self.question = label(kind="notice")
        self.buttons = [button("", workspace.handler(self._answer, index)) for index in range(3)]
        column(self.question, row(*self.buttons), on=self)
        workspace.shown.watch(lambda _: self._show(), "review", "phase")
        workspace.case.changed.connect(self._show)

    def compare(self) -> None:
        """Lay the two sections of the proposal side by side."""
        if (slide := self._workspace.shown.state.review) and (link := self._proposal(slide)):
            here, there = sorted(
                (link.first, link.second), key=lambda end: end[0].info.fingerprint != slide.info.fingerprint
            )
            self._comparison.look_for_other(only=[there[0].info.fingerprint])
            self._comparison.show("split")
            self._comparison.frame_soon(here[1].outline.bounds)

    def _answer(self, index: int) -> None:
        with self._workspace.shown.session.editing() as review:
            list(self._answers.values())[index](review)
        self.setEnabled(False)  # until the case is staged again, so that a double click does not answer twice
        self._workspace.case.stage_soon()

    def _show(self) -> None:
        state = self._workspace.shown.state
        text, self._answers = self._asked(state.review, state.phase) if state.review else ("", {})
        self.question.setText(text)
        for index, widget in enumerate(self.buttons):
            widget.setVisible(index < len(self._answers))
        for widget, answer in zip(self.buttons, self._answers, strict=False):
            widget.setText(literal(answer))
        self.setEnabled(True)
        self.setVisible(bool(text))

    def _asked(self, slide: ReviewState, phase: Phase | None) -> tuple[str, _Answers]:
        """Give the most pressing question and its answers, or empty ones if there is none."""
        if not slide.staining.is_certain:
            return slide.staining.question, {
                title: partial(lambda stain, review: review.stain.set(stain), stain)
                for stain, title in STAIN_TITLES.items()
            }
        if slide.needs_control and phase is Phase.READY:
            question = "This immunostain is negative, and a failed one would look the same. Check its control."
            return question, {"The control has stained": lambda review: review.stain.confirm_control()}
        if (link := self._proposal(slide)) and (summary := self._workspace.case.summary):
            return f"{link.text_among(summary.title_of)} match. Are they levels of one node?", {
                "One node": partial(self._decide, link, True),
                "Different nodes": partial(self._decide, link, False),
                "Show both": lambda _: self.compare(),
            }
        return "", {}

    def _proposal(self, slide: ReviewState) -> Link | None:
        """Find the first unanswered match between a section of this slide and another."""
        proposals = summary.proposals if (summary := self._workspace.case.summary) else ()
        return next((each for each in proposals if slide.info.fingerprint in dict(each.ends)), None)

    def _decide(self, link: Link, is_same: bool, review: SlideReview) -> None:
        review.add_undo_step(self._workspace.case.matcher.decide(link, is_same))
