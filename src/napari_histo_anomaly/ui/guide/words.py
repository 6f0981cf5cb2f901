"""What the line under the tabs says."""

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.review import Step, count
from napari_histo_anomaly.ui.actions import ANSWERS, Action
from napari_histo_anomaly.ui.guide.route import Route, needs_scan
from napari_histo_anomaly.ui.state import Phase
from napari_histo_anomaly.ui.workspace import Workspace

_KEYS = {
    "examine": [Action.EXAMINED],
    "unfamiliar": [Action.LOOKED, Action.OTHER_FINDING],
    "unreadable": [Action.EXAMINED],
    "size": [Action.ACCEPT_SIZE, Action.SET_SIZE],
    "count": [Action.ACCEPT_SIZE],
    "same node": list(ANSWERS),
    "control": [Action.ACCEPT_SIZE],
    "clear": [Action.CLEAR, Action.RESCAN],
    "differ": list(ANSWERS),
    "two calls": list(ANSWERS),
    "await rescan": [Action.CLEAR],
}


def guidance(workspace: Workspace, route: Route, is_signing: bool) -> str:
    """Word the line under the tabs: how the case stands, what comes next, and which key does it."""
    state, summary = workspace.shown.state, workspace.case.summary
    if state.phase is Phase.NEEDS_PIXEL_SIZE:
        return "Next: give the pixel size."
    if state.phase is Phase.FAILED:
        return "This slide cannot be opened. Find its file, or take it out of the case."
    if state.review is None or summary is None:
        return ""
    if needs_scan(state) and not summary.accession:
        return "Next: scan."
    if is_signing and not summary.signing.standing:
        return f"The report is being signed.{_onward(workspace) if summary.accession else ''}"
    if workspace.blind.reading and summary.is_read and (summary.steps or not summary.unstated):
        return f"Your reading is done: {summary.stage.category}. {Action.SIGN.caption('End it')}."
    if summary.differences and all(each.is_with(workspace.reader.name) for each in summary.differences):
        return f"Your reading differs in {count(len(summary.differences), 'point')}, which whoever signs will settle."
    if summary.news and not summary.differences:
        news = "there is new work" if summary.steps else summary.news[0]
        return f"Signed, but {news}. {Action.AMEND.caption('Amend')}."
    here = route.here(summary)
    if not here and route.is_scanning(summary):
        return "Nothing is open on this slide so far. The case is not fully scanned yet."
    if not (summary.steps or summary.signing.standing):
        return _before_signing(route, summary, "Your reading" if workspace.blind.reading else "The report")
    if not summary.steps:
        onward = _onward(workspace) if summary.accession and route.has_shown_result else ""
        save = Action.REPORT.caption("Save the report")
        return f"The case is done and signed: {summary.stage.category}. {save}.{onward}"
    if route.has_seen_all_waiting(summary):
        return f"{summary.steps[-1].text}.{_onward(workspace)}"
    if not here:
        is_node = any(each.info.fingerprint == state.review.info.fingerprint for each in summary.slides)
        standing = "done" if is_node else "not counted"
        return f"This slide is {standing}. {len(summary.steps)} open on the case's other slides."
    return _work_here(route, summary, here)


def _before_signing(route: Route, summary: CaseSummary, whole: str) -> str:
    """Word what a case without open steps still needs. `whole` is "The report" or "Your reading"."""
    if not summary.unstated:
        return f"Ready to sign: {summary.stage.category}. {Action.GO_ON.key} shows the report."
    step = route.on_screen(summary)
    now = f"State the {_in_lower_case(step)}" if step else f"Next, state the {_in_lower_case(summary.unstated[0])}"
    return f"{now}. {whole} still needs {count(len(summary.unstated), 'answer')}."


def _in_lower_case(step: Step) -> str:
    return step.topic[0].lower() + step.topic[1:]


def _work_here(route: Route, summary: CaseSummary, here: list[Step]) -> str:
    """Word the step on screen, or else the next one, and how many are left."""
    in_case = len(summary.steps)
    left = f"{len(here)} open here" + (f", {in_case} in the case." if in_case > len(here) else ".")
    if step := route.on_screen(summary):
        keys = " or ".join(action.key for action in _KEYS.get(step.task, ())[: len(summary.answers(step)) or None])
        is_offered = keys and (route.asked(summary) or not step.difference)
        return f"{_briefly(step).text}{f' ({keys})' if is_offered else ''}. {left}"
    if step := next((each for each in here if each.task == "judge" and route.shows_finding_of(each)), None):
        return f"{step.text}. {left}"  # A verdict or a click has brought it up.
    step = route.following(summary)
    where = "Next" if step in here else f"On {step.slide.name}, next"
    return f"{where} is {_in_a_sentence(_briefly(step))}. {left}"


def _briefly(step: Step) -> Step:
    """Drop the reason of a difference or a conflict, since its two sides stand in the question under the slide."""
    return step._replace(why="") if step.difference or step.task == "conflict" else step


def _onward(workspace: Workspace) -> str:
    """Word where Space leads once the case is done."""
    return f" {Action.GO_ON.caption('Next case' if workspace.navigator.upcoming else 'Back to the list')}."


def _in_a_sentence(step: Step) -> str:
    """Put a step's text in lower case, unless it starts with a name such as "SN1" or "A1, node 2"."""
    is_named = step.topic or (step.section and step.section.name and step.text.startswith(step.section.name))
    return step.text if is_named else step.text[0].lower() + step.text[1:]
