"""Takes slides into cases through the table, and edits a case in it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.batch import Worklist
from napari_histo_anomaly.case import Case, CaseRecord, place_slides
from napari_histo_anomaly.case.intake import Proposal, propose, watch
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.review import open_review
from napari_histo_anomaly.slide import open_slide
from napari_histo_anomaly.ui.cases.archive import ArchiveDialog
from napari_histo_anomaly.ui.cases.table.dialog import CaseDialog, Proposer
from napari_histo_anomaly.ui.cases.table.draft import SlideRow, TableDraft
from napari_histo_anomaly.ui.state import Worker
from napari_histo_anomaly.ui.state.cases.case_list import record_at
from napari_histo_anomaly.ui.workspace import Workspace


class Intake(QObject):
    """Proposes cases in the background, shows the table, and goes on to the cases once they are confirmed."""

    list_wanted = Signal(str)
    """The list of cases should come to the front, with the case of this key chosen."""
    _said = Signal(str)

    def __init__(self, workspace: Workspace, dock: QWidget) -> None:
        super().__init__(dock)
        self._workspace, self._dock, self._tell = workspace, dock, workspace.messages.tell
        self.dialog: CaseDialog | None = None
        self._worker = Worker(self, workspace.messages.report_instead)
        self._said.connect(self._tell)
        workspace.slides.dropped_together.connect(self.propose)

    def propose(self, sources: Sequence[Address], mpp: float | None = None) -> None:
        """Propose cases for folders, slides and the laboratory's tables, and show them to be confirmed.

        `mpp` is the pixel size of all their slides.
        """

        def say(done: int, total: int) -> None:
            self._said.emit(f"Reading slide {done} of {total}…")

        self._tell("Looking for slides…")
        self._workspace.cases.narrow_to(None)
        self._worker.call(partial(propose, sources, None, say), partial(self._offer, partial(propose, sources), mpp))

    def search_archive(self) -> None:
        """Let the user search a DICOMweb archive, and propose cases for the slides that are found."""
        dialog = ArchiveDialog(self._dock, self._workspace.messages)
        dialog.found.connect(self.propose)
        dialog.open()

    def open_cohort(self, table: Path) -> None:
        """Narrow the list to a cohort, once its slides are in cases."""

        def work() -> tuple[Worklist, Proposal]:
            return (worklist := Worklist.read(table)), worklist.propose()

        def show(found: tuple[Worklist, Proposal]) -> None:
            worklist, proposal = found
            self._workspace.cases.narrow_to(worklist)
            self.list_wanted.emit("")
            self._offer(worklist.propose, None, proposal)

        self._tell(f"Reading {table.name}…")
        self._worker.call(work, show)

    def confirm_arrivals(self) -> None:
        """Show the slides that have appeared in the watched folders, to be confirmed."""
        if proposal := self._workspace.arrivals.waiting:
            self._workspace.cases.narrow_to(None)
            self._offer(None, None, proposal)

    def edit(self, key: str) -> None:
        """Edit a stored case. A slide that is in no case is proposed for one."""
        self._worker.call(partial(record_at, key), self._edit)

    def edit_open_case(self) -> None:
        """Edit the shown slide's case. If it is in none, propose cases for all the open slides."""
        session, record = self._workspace.shown.session, self._workspace.case.record
        if record and record.accession:
            self.edit(record.key)
        else:
            self.propose(list(dict.fromkeys([session.path, *(each.path for each in self._workspace.slides.sessions)])))

    def _edit(self, record: CaseRecord) -> None:
        if not record.accession:
            self.propose([each.path for each in record.slides])
            return
        dialog = self._new_dialog(f"Edit the case {record.accession}", partial(_store_edits, record))
        dialog.show_rows([SlideRow(each) for each in record.placements()])
        dialog.stored.connect(lambda _: self._workspace.cases.note_edit())
        dialog.present()

    def _offer(self, proposer: Proposer | None, mpp: float | None, proposal: Proposal) -> None:
        """Show a proposal in the table, unless it changes nothing. `proposer` makes another from a pattern of names."""
        self._tell("")
        if not proposal.changes:
            self._worker.call(partial(_store_unchanged, proposal, mpp), self._go_on)
            self._tell(" ".join(proposal.notes[:2]))
            return
        dialog = self._new_dialog("Confirm the cases", partial(_store_proposal, proposal, mpp))
        dialog.show_proposal(proposal)
        if proposer:
            dialog.offer_pattern(proposer)
        dialog.stored.connect(self._go_on)
        dialog.present()

    def _new_dialog(self, title: str, store: Callable[[TableDraft], Sequence[str]]) -> CaseDialog:
        if self.dialog is not None:
            self.dialog.reject()  # which stores nothing
        self.dialog = CaseDialog(self._dock, title, self._workspace.messages, store)
        self.dialog.finished.connect(lambda: setattr(self, "dialog", None))
        return self.dialog

    def _go_on(self, keys: Sequence[str]) -> None:
        """Open the case that was just confirmed. If there are several, show the first in the list."""
        workspace = self._workspace
        if len(keys) == 1 and not workspace.cases.worklist:
            workspace.cases.note_edit()
            workspace.navigator.open_case(keys[0])
        else:
            workspace.cases.note_edit(lambda: self.list_wanted.emit(next(iter(keys), "")))


def _store_proposal(proposal: Proposal, mpp: float | None, draft: TableDraft) -> Sequence[str]:
    """Store the confirmed rows, and watch their folders. Return the keys of their cases."""
    placed = place_slides(draft.included, may_move=True)
    watch(proposal)
    _set_pixel_size([each.path for each in draft.included], mpp)
    return placed.keys


def _store_unchanged(proposal: Proposal, mpp: float | None) -> Sequence[str]:
    """Watch the folders of slides that are all in their cases already. Return the keys of those cases."""
    watch(proposal)
    _set_pixel_size([each.placement.path for each in proposal.slides], mpp)
    return [Case.named(name).key for name in dict.fromkeys(each.placement.case for each in proposal.slides)]


def _set_pixel_size(paths: Sequence[Address], mpp: float | None) -> None:
    for path in paths if mpp else ():
        with suppress(SlideError), open_slide(path, mpp) as slide:  # the tray tells of a slide that cannot be opened
            open_review(slide).save()


def _store_edits(record: CaseRecord, draft: TableDraft) -> Sequence[str]:
    """Store the edited rows of one case, and take out the unticked ones. Return the keys of the cases."""
    taken_out = [each.placement.fingerprint for each in draft.rows if not each.is_included]
    placed = place_slides(draft.included, may_move=True, remove=taken_out, seen=[record])
    # To `place_slides`, an empty cell says nothing. Here it withdraws what was stated.
    case, stated = Case.with_key(record.key), {each.part for each in draft.included if each.sentinel is not None}
    for part in case.record.parts:
        if part.sentinel is not None and part.name in {each.part for each in draft.included} - stated:
            case.change_part(part.name, sentinel=None)
    return placed.keys
