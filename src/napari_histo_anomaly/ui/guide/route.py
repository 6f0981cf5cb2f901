"""Where the user stands among a case's open steps, and which comes next."""

from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.review import Step
from napari_histo_anomaly.ui.state import Phase, SlideState
from napari_histo_anomaly.ui.workspace import Workspace


class Route:
    """Remembers the step that the user was last taken to, and tells from the screen whether they are still at it."""

    def __init__(self, workspace: Workspace, findings: QWidget) -> None:
        self._workspace, self._shown, self._findings = workspace, workspace.shown, findings
        self._last: Step | None = None
        self._spot_um: tuple[float, float] | None = None
        self.has_shown_result = False
        """Whether the user has been shown the stage of the finished case."""

    def note(self, step: Step | None, spot_um: tuple[float, float] | None = None) -> None:
        """Remember that the user is taken to this step, with the inspector at this spot."""
        self._last, self._spot_um = step, spot_um

    def here(self, summary: CaseSummary) -> list[Step]:
        """List the open steps of the shown slide."""
        session = self._shown.state.session
        return [step for step in summary.steps if session and step.slide.fingerprint == session.fingerprint]

    def on_screen(self, summary: CaseSummary) -> Step | None:
        """Find the open step that the user is looking at: the last that they were taken to, or the chosen node's."""
        state, here, last = self._shown.state, self.here(summary), self._last
        candidates = summary.to_do if last and last.is_about_statement else here
        if step := next((each for each in candidates if last and each.key == last.key), None):
            if step.item and any(item.key == step.item.key for item in state.items):
                if self.shows_finding_of(step):
                    return step
            elif step.section is None or step.section.number == state.section_number:
                return step
        return next((each for each in here if each.section and each.section.number == state.section_number), None)

    def shows_finding_of(self, step: Step) -> bool:
        """Say whether a step's finding is the chosen one, however the user came to it."""
        chosen = self._shown.state.selected
        return bool(step.item and chosen and chosen.key == step.item.key and self._findings.isVisible())

    def asked(self, summary: CaseSummary) -> Step | None:
        """Find the step whose question should show: the one on screen, unless the user has turned to another spot."""
        step = self.on_screen(summary)
        if step is None or step.section or (spot_um := self._shown.state.spot_um) == self._spot_um:
            return step
        difference = summary.difference_at(step)  # undoing its settlement goes back to its finding
        return step if difference and (spot_um is None or difference.lies_at(*spot_um)) else None

    def following(self, summary: CaseSummary) -> Step:
        """Find the step after the one on screen, or else the first. The case must have one."""
        if (current := self.on_screen(summary)) is not None:
            keys = [step.key for step in summary.to_do]
            return summary.to_do[(keys.index(current.key) + 1) % len(keys)]
        turn = min(step.turn for step in summary.to_do)
        return next((step for step in self.here(summary) if step.turn == turn), summary.to_do[0])

    def has_seen_all_waiting(self, summary: CaseSummary) -> bool:
        """Say whether only the laboratory can help now, and the user is at the last step that waits for it."""
        current = self.on_screen(summary)
        is_last = current is not None and current.key == summary.to_do[-1].key
        return is_last and bool(summary.accession) and all(step.is_waiting for step in summary.to_do)

    def is_scanning(self, summary: CaseSummary) -> bool:
        """Say whether a slide of the case is being scanned, in the window or in the background."""
        sessions = filter(None, map(self._workspace.slides.session_of, summary.record.slides))
        job = self._workspace.scans.job
        return bool(job and job.key == summary.key) or any(each.state.phase is Phase.SCANNING for each in sessions)


def needs_scan(state: SlideState) -> bool:
    """Say whether a slide can be scanned, and neither a scan nor the user has been over it."""
    review = state.review if state.phase is Phase.READY and state.maps and not state.problem else None
    return review is not None and not review.was_scanned and not any(each.examined for each in review.sections)
