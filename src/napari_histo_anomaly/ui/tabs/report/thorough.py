"""The button that lets the second look see all of one node."""

from functools import partial

from qtpy.QtWidgets import QPushButton

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import Section
from napari_histo_anomaly.review.wording import duration_text
from napari_histo_anomaly.scan import thorough_seconds
from napari_histo_anomaly.ui.state import Phase, Session, Worker
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.workspace import Workspace

_CAPSULE_UM = 200
"""A node's outline may stop short of its capsule and the vessels in it."""


class ThoroughButton(QPushButton):
    """Starts a thorough scan of the chosen node, once the user has been told how long it takes and agrees."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Thorough…", toolTip="Let the second look see all of the chosen node")
        self._workspace = workspace
        self._estimator = Worker(self, workspace.messages.report)
        self.clicked.connect(lambda: workspace.handler(self._estimate)())
        workspace.shown.watch(lambda _: self._estimator.cancel())

    def _estimate(self) -> None:
        state, session = self._workspace.shown.state, self._workspace.shown.session
        sections = session.require_review().state.sections
        chosen = [each for each in sections if each.number == state.section_number or len(sections) == 1]
        slide_map = next((each for each in state.maps_to_scan if each.card.second_look), None)
        if not chosen:
            raise HistoError("Choose a node in the table first.")
        if slide_map is None or state.slide is None:
            raise HistoError("Only the tumour detector has a second look, and it does not read this slide.")
        if state.phase is Phase.SCANNING:
            raise HistoError("This slide is being scanned. Wait for that to end, or stop it.")
        estimate = partial(thorough_seconds, state.slide, slide_map, within=chosen[0].outline.buffer(_CAPSULE_UM))
        self._estimator.call_latest(estimate, self._workspace.handler(self._ask, session, chosen[0]))

    def _ask(self, session: Session, section: Section, seconds: float) -> None:
        title = self._workspace.title_of(section)
        question = (
            f"The second look will see all of {title}, which takes about {duration_text(seconds)}. It may find a small "
            "deposit that the scan passed over, list more benign specks, and redraw or split findings that have no "
            "verdict yet. You can read on, or stop it."
        )
        if not seconds:
            self._workspace.messages.tell(f"The second look has seen all of {title}.")
        elif dialogs.choose(self, question, "Look at all of it"):
            session.when_ready(partial(session.scan, section.outline.buffer(_CAPSULE_UM)))
