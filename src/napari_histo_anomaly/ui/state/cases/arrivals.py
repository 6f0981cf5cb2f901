"""Slides that appear in a folder after its cases were confirmed."""

from dataclasses import replace

from qtpy.QtCore import QObject, Signal

from napari_histo_anomaly.case import place_slides
from napari_histo_anomaly.case.intake import Proposal, arrivals, watch
from napari_histo_anomaly.review.store.blind_copy import using_copy
from napari_histo_anomaly.ui.state.cases.case_list import CaseList
from napari_histo_anomaly.ui.state.messages import Messages
from napari_histo_anomaly.ui.state.workers import Worker

_LOOK_EVERY_MS = 20_000


class Arrivals(QObject):
    """Looks into those folders now and then. A slide that plainly belongs to a stored case joins it. Others wait."""

    changed = Signal()

    def __init__(self, cases: CaseList, messages: Messages, parent: QObject) -> None:
        super().__init__(parent)
        self._cases = cases
        self.waiting: Proposal | None = None
        """The slides that the user has yet to confirm, if there are any."""
        self._looker = Worker(self, messages.report)
        cases.edited.connect(self.look)
        self.startTimer(_LOOK_EVERY_MS)

    def timerEvent(self, event: object) -> None:
        if not self._looker.busy:
            self.look()

    def look(self) -> None:
        """Look into the folders now, in the background."""
        with using_copy(None):
            self._looker.call_latest(_take_in, self._on_looked)

    def _on_looked(self, found: tuple[bool, Proposal]) -> None:
        have_joined, proposal = found
        self.waiting = proposal if proposal.changes else None
        self.changed.emit()
        if have_joined:
            self._cases.note_edit()


def _take_in() -> tuple[bool, Proposal]:
    """Place the new slides that belong to stored cases. Returns whether there were any, and the others."""
    proposal = arrivals()
    if not (late := [each for each in proposal.slides if each.is_late]):
        return False, proposal
    place_slides([each.placement for each in late])
    watch(Proposal(files=tuple(each.placement.path for each in late)))
    return True, replace(proposal, slides=tuple(each for each in proposal.slides if not each.is_late))
