"""The guide, which carries out Space: go to whatever the case needs next."""

import math
from collections.abc import Callable

import shapely
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.case.opinions.differences import Difference
from napari_histo_anomaly.review import Step
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.compare.question_strip import QuestionStrip
from napari_histo_anomaly.ui.compare.waiting import WaitingFindings
from napari_histo_anomaly.ui.guide.question import CaseQuestion
from napari_histo_anomaly.ui.guide.route import Route, needs_scan
from napari_histo_anomaly.ui.guide.words import guidance
from napari_histo_anomaly.ui.signing.sign_off import SignOff
from napari_histo_anomaly.ui.state import Phase, Session, SlideState
from napari_histo_anomaly.ui.tabs.pages import TabPages
from napari_histo_anomaly.ui.widgets.controls import label, row
from napari_histo_anomaly.ui.workspace import Workspace

_ASKED_IN_THE_STRIP = "same node", "control"
_STUCK = Phase.FAILED, Phase.NEEDS_PIXEL_SIZE


class Guide(QWidget):
    """The line under the tabs. It leads through a case's open work to its signature, and then on to the next case."""

    def __init__(
        self, workspace: Workspace, pages: TabPages, strip: QuestionStrip, waiting: WaitingFindings, sign_off: SignOff
    ) -> None:
        super().__init__()
        self._workspace, self._shown, self._pages = workspace, workspace.shown, pages
        self._strip, self._waiting, self._sign_off = strip, waiting, sign_off
        self._route = Route(workspace, pages.review)
        self._asked_for_size: Session | None = None
        self.question = CaseQuestion(workspace, self)
        self.text = label(kind="hint")
        self.button = workspace.button(Action.GO_ON, "Go on")
        row(self.text, self.button, on=self).setStretch(0, 1)
        self._workspace.case.changed.connect(self._show)
        self.question.item_stated.connect(lambda: workspace.case.when_staged(self._ask_next_item))
        self._workspace.case.left.connect(self._forget)
        self._workspace.cases.changed.connect(self._show)
        self._shown.watch(self._show, "phase", "section_number", "spot_um")

    def go_on(self) -> None:
        """Go to what the case needs next: a scan, an open step, the signature, or the next case.

        If the last step is still on screen, it is passed over.
        """
        session, case = self._shown.session, self._workspace.case
        is_of_case = bool(case.record and case.record.accession)
        if session.state.phase is Phase.NEEDS_PIXEL_SIZE and not (is_of_case and self._asked_for_size is session):
            self._asked_for_size = session
            self._pages.start_scan()
        elif needs_scan(session.state) and not is_of_case:
            self._pages.start_scan()
        elif session.state.phase is Phase.OPENING:
            session.when_ready(lambda: case.when_staged(self._go_to_next))
        else:
            case.when_staged(self._go_to_next)

    def go_on_here(self) -> None:
        """Go to the shown slide's first doubtful region or node that is open. They come after its findings."""
        review = self._shown.state.review
        steps = review.steps if review else ()
        if step := next((each for each in steps if each.task in ("clear", "unfamiliar", "examine")), None):
            self.go_to(step)

    def go_to(self, step: Step) -> None:
        """Take the user to a step, on whichever slide it is."""
        session = self._shown.state.session
        is_stuck_here = session and session.fingerprint == step.slide.fingerprint and session.state.phase in _STUCK
        self._route.note(step)  # so that it can be passed over even if its slide does not open
        if step.is_about_statement or is_stuck_here:
            self._show_step(step)
        else:
            self._workspace.navigator.go_to(step.slide, lambda: self._show_step(step))

    def answer(self, index: int, otherwise: Callable[[], object]) -> None:
        """Give an answer to the question that the user was taken to. If there is none, call `otherwise`."""
        step, review = self._asked, self._shown.state.review
        # The strip asks about an uncertain stain first, and that has no likeliest answer.
        is_in_strip = step and step.task in _ASKED_IN_THE_STRIP and review and review.staining.is_certain
        asking = self._strip if is_in_strip else self.question
        if step is None or not asking.isVisible():
            otherwise()
        elif asking.buttons[index].isVisible():
            asking.buttons[index].click()

    @property
    def _asked(self) -> Step | None:
        """The step whose question is on screen."""
        return self._route.asked(summary) if (summary := self._workspace.case.summary) else None

    def _forget(self) -> None:
        self._route, self._asked_for_size = Route(self._workspace, self._pages.review), None

    def _go_to_next(self, summary: CaseSummary) -> None:
        """Go to the next step or, with none left, to the signature, the result, the next case or the list."""
        route = self._route
        is_at_rest = not (summary.steps or route.is_scanning(summary))
        is_to_sign = is_at_rest and not (summary.signing.standing or self._sign_off.is_signing)
        if (summary.steps or (is_at_rest and summary.to_do)) and not route.has_seen_all_waiting(summary):
            self.go_to(route.following(summary))
        elif is_to_sign or (self._workspace.blind.reading and not route.is_scanning(summary)):
            route.has_shown_result = True
            self._pages.to_report()
            self._workspace.actions.run(Action.SIGN)
        elif not summary.accession or route.is_scanning(summary) or not (summary.steps or route.has_shown_result):
            route.has_shown_result = not route.is_scanning(summary)
            self._pages.to_report()
            self._show()
        elif upcoming := self._workspace.navigator.upcoming:
            self._workspace.navigator.open_case(upcoming[0].key)
        else:
            self._workspace.actions.run(Action.CASES)

    def _ask_next_item(self, summary: CaseSummary) -> None:
        """Bring up the report's next question after an answer, or after the last one the report to sign."""
        if not summary.to_do:
            self._go_to_next(summary)
        elif (step := summary.to_do[0]).is_about_statement and summary.answers(step):
            self.go_to(step)

    def _show_step(self, step: Step) -> None:
        """Turn to the tab, the place and the question of a step whose slide is on screen."""
        pages, state, summary = self._pages, self._shown.state, self._workspace.case.summary
        self._route.note(step := _as_listed(step, state), state.spot_um)
        if summary and (difference := summary.difference_at(step)):
            self._show_difference(step, difference)
        elif summary and summary.answers(step):
            pages.to_report().nodes.select(step.section)
        elif step.is_about_statement:
            pages.to_report().statements.ask(step.topic)
        elif step.task == "siblings":
            self._workspace.actions.run(Action.EDIT_CASE)
        elif state.review is None:
            self._workspace.messages.tell(f"{Action.GO_ON.key} passes this slide over. The case stays open.")
        elif step.task == "open" or (step.task == "scan" and state.review.was_scanned):
            self._workspace.case.when_staged(self._go_on_with_slide)
        elif not step.item and needs_scan(state):
            self._route.note(None)
            pages.start_scan()
        elif not step.item and state.phase is Phase.SCANNING:
            self._workspace.messages.tell("This slide is still being scanned. Its findings come first.")
        elif step.item:
            pages.to_review().commands.go_to(step.item)
            if step.task == "place":
                pages.review.ask_place()
            elif step.task == "immunostain":
                self._waiting.open_stain()
        elif step.to_clear:
            pages.to_review().doubtful.go_to(step.to_clear)
        elif step.task == "same node":
            pages.to_report().nodes.select(step.section)
            self._strip.compare()
        elif step.task in ("pixel size", "stain", "control"):
            pages.show_page(pages.scan)
        else:
            pages.to_report().nodes.select(step.section)
        self._show()

    def _show_difference(self, step: Step, difference: Difference) -> None:
        """Show where two readings differ, with what both readers marked in view."""
        self._pages.show_page(self._pages.readings)
        self._pages.readings.select(step)
        if difference.outline:
            with self._shown.session.editing() as review:
                review.queue.select(difference.item)
            outlines = [difference.outline, *(each.outline for each in difference.own_verdicts)]
            self._workspace.camera.fly_to(tuple(shapely.total_bounds(outlines)))
        self._route.note(step, self._shown.state.spot_um)

    def _go_on_with_slide(self, summary: CaseSummary) -> None:
        """Go to the first step of a slide that has just been opened, which only now knows its work."""
        if (
            self._shown.state.phase is Phase.READY
            and (here := self._route.here(summary))
            and here[0].task not in ("open", "scan")
        ):
            self._show_step(here[0])

    def _show(self, *_: object) -> None:
        self.setVisible(self._shown.state.session is not None)
        summary = self._workspace.case.summary
        self._route.has_shown_result &= summary is not None and not summary.steps
        self.text.setText(guidance(self._workspace, self._route, self._sign_off.is_signing))
        self.question.ask(self._asked)


def _as_listed(step: Step, state: SlideState) -> Step:
    """Point a step at the nearest finding that the open slide lists.

    A closed slide lists its findings from the store, under other keys than it does once open.
    """
    if (item := step.item) is None or item.verdict or step.task != "judge":
        return step
    same = (each for each in state.items if each.kind is item.kind and each.needs_verdict)
    nearest = min(same, key=lambda each: math.dist((each.x_um, each.y_um), (item.x_um, item.y_um)), default=item)
    return step._replace(item=nearest)
