"""The status of one slide of the tray, in a word or two."""

from typing import NamedTuple

from napari_histo_anomaly.case import CaseSlide, CaseSummary
from napari_histo_anomaly.errors import HistoError, PixelSizeError
from napari_histo_anomaly.ui.state import Phase, Session
from napari_histo_anomaly.ui.widgets.controls import BLUE, GREEN, GREY, RED, YELLOW
from napari_histo_anomaly.ui.workspace import Workspace


class SlideStatus(NamedTuple):
    """The words under a slide in the tray, the colour of its dot, and the reason that its tooltip gives."""

    text: str
    colour: tuple[int, int, int] = GREY
    reason: str = ""


def status_of(workspace: Workspace, slide: CaseSlide | Session) -> SlideStatus:
    """Tell a slide's status. What is happening to it now outranks what its case knows of it."""
    session = slide if isinstance(slide, Session) else workspace.slides.session_of(slide)
    scans = workspace.scans
    if slide.fingerprint in workspace.case.lost and not (session and session.state.slide):
        return SlideStatus("file not found", RED, "Go to the slide, and say where its file is now.")
    if session and (now := _of_open_slide(session)):
        return now
    if isinstance(slide, Session):
        return SlideStatus("in no case")
    if session is None and (problem := scans.problems.get(slide.fingerprint)):
        return _of_problem(problem)
    if scans.job and scans.job.fingerprint == slide.fingerprint and scans.share_done is not None:
        return _scanning(scans.share_done)
    return _in_case(summary, slide) if (summary := workspace.case.summary) else SlideStatus("…")


def _of_open_slide(session: Session) -> SlideStatus | None:
    """Tell an open slide's status, if it has a problem or is being scanned."""
    state = session.state
    if state.phase is Phase.FAILED:
        return SlideStatus("cannot be opened", RED, state.problem)
    if state.phase is Phase.NEEDS_PIXEL_SIZE:
        return SlideStatus("no pixel size", RED, state.problem)
    if state.progress:
        return _scanning(state.progress.fraction)
    return None


def _scanning(share_done: float) -> SlideStatus:
    """Tell how far a scan is. Its second look comes after the last block, and may take as long as all of them."""
    return SlideStatus(f"scanning {int(100 * share_done)}%" if share_done < 1 else "still scanning")


def _of_problem(problem: HistoError) -> SlideStatus:
    return SlideStatus(
        "no pixel size" if isinstance(problem, PixelSizeError) else "cannot be opened", RED, str(problem)
    )


def _in_case(summary: CaseSummary, slide: CaseSlide) -> SlideStatus:
    """Tell a slide's status from the work that its case has open on it."""
    steps = summary.steps_on(slide)
    tasks = {step.task for step in steps}
    if "missing" in tasks:
        return SlideStatus("cannot be opened", RED, f"{slide.name} could not be read. Go to it to try again.")
    if slide.role != "node" and not steps:
        return SlideStatus(slide.role)
    if any(each.fingerprint == slide.fingerprint for each in summary.unscanned):
        return SlideStatus("to scan")
    if steps and all(step.is_waiting for step in steps):
        return SlideStatus("awaits a stain" if "immunostain" in tasks else "awaits a rescan", YELLOW)
    if steps:
        return SlideStatus("to read" if "open" in tasks else f"{len(steps)} open", BLUE)
    has_tumour = any(each.deposits for each in summary.slides if each.info.fingerprint == slide.fingerprint)
    return SlideStatus("read: tumour" if has_tumour else "read", GREEN)
