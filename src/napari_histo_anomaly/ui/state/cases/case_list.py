"""All the cases on this computer, as the user has searched and sorted them."""

import time
from collections.abc import Callable, Generator
from functools import partial

from qtpy.QtCore import QObject, Signal

from napari_histo_anomaly.batch import Worklist
from napari_histo_anomaly.case import Case, CaseRecord
from napari_histo_anomaly.case.listing import CaseRow, checked_rows, list_cases
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.store.blind_copy import using_copy
from napari_histo_anomaly.ui.state.cases.blind import BlindReading
from napari_histo_anomaly.ui.state.cases.tracker import CaseTracker
from napari_histo_anomaly.ui.state.messages import Messages
from napari_histo_anomaly.ui.state.workers import Worker

_SHOW_EVERY_S = 1.0
_URGENCY = {"awaiting a stain": 1, "second reading": 1, "read": 2, "signed": 3, "amended": 3}
"""Cases of any other status have work to do, and come first."""


class CaseList(QObject):
    """Reads the list of cases in the background. Rows whose standing is out of date are corrected as they come."""

    changed = Signal()
    """`rows` or `shown` has changed."""
    edited = Signal()
    """Slides have been placed, moved or taken out."""

    def __init__(self, tracker: CaseTracker, blind: BlindReading, messages: Messages, parent: QObject) -> None:
        super().__init__(parent)
        self._tracker, self._blind, self._reader = tracker, blind, messages.reader
        self._unmasked: list[CaseRow] = []
        self.rows: list[CaseRow] = []
        self.in_order: list[CaseRow] = []
        """The same, as the user has sorted them."""
        self.shown: list[CaseRow] = []
        """Those of them that match the search."""
        self.worklist: Worklist | None = None
        """The cohort to which the list is narrowed, if any."""
        self.is_loaded = False
        self._search, self._column, self._is_descending = "", "", False
        self._waiting: list[Callable[[], object]] = []
        self._lister = Worker(self, messages.report)
        blind.changed.connect(lambda: self._show(self._unmasked))

    def refresh(self, then: Callable[[], object] = lambda: None) -> None:
        """Read the list again. `then` is called once it has all its rows, of which some may still be "checking"."""
        self._waiting.append(then)
        self._lister.cancel()
        with using_copy(None):
            self._lister.call(partial(_listed, self.worklist), self._on_listed)

    def refresh_if_idle(self) -> None:
        if not self._lister.busy:
            self.refresh()

    def note_edit(self, then: Callable[[], object] = lambda: None) -> None:
        """Tell the whole window that slides have been placed, moved or taken out."""
        self.refresh(then)
        self._tracker.stage_soon()
        self.edited.emit()

    def narrow_to(self, worklist: Worklist | None) -> None:
        """List only a cohort's slides, or all cases for None."""
        if worklist is not self.worklist:
            self.worklist = worklist
            self.refresh()

    def search(self, text: str) -> None:
        self._search = text
        self.shown = [row for row in self.in_order if row.matches(text)] if text.strip() else self.in_order
        self.changed.emit()

    def sort_by(self, column: str, is_descending: bool) -> None:
        """Sort the rows. With no column, the cases with work to do come first, and a cohort keeps its own order."""
        self._column, self._is_descending = column, is_descending
        self._show(self._unmasked)

    def _on_listed(self, rows: list[CaseRow]) -> None:
        self.is_loaded = True
        self._show(rows)
        with using_copy(None):
            self._lister.stream(_corrected(rows), self._show)
        waiting, self._waiting = self._waiting, []
        for request in waiting:
            request()

    def _show(self, rows: list[CaseRow]) -> None:
        """Publish rows, sorted and searched, and less what a blind reader must not see."""
        self._unmasked, manner = rows, self._blind.manner
        if manner != "own":
            cases = (row for row in rows if row.key not in row.fingerprints)
            rows = [row.for_blind_reader(self._reader.name, manner == "without models") for row in cases]
        self.rows = self.in_order = rows
        if self._column:
            self.in_order = sorted(rows, key=lambda row: row.sort_key(self._column), reverse=self._is_descending)
        elif self.worklist is None:
            self.in_order = sorted(rows, key=lambda row: _URGENCY.get(row.status, 0))
        self.search(self._search)


def key_of(record: CaseRecord | None) -> str:
    """The key of a case's row."""
    return "" if record is None else record.key if record.accession else record.slides[0].fingerprint


def record_at(key: str) -> CaseRecord:
    """The case of a row, as it is stored now."""
    if not (record := (Case.of_slide(key) or Case.with_key(key)).record).slides:
        raise DataError("This case has no slides any more.")
    return record


def has_work(row: CaseRow) -> bool:
    """Whether the user can do something about a case now, or once it is scanned. A lone slide is no case."""
    return row.status not in _URGENCY and row.key not in row.fingerprints


def _listed(worklist: Worklist | None) -> list[CaseRow]:
    rows = list_cases()
    return worklist.rows(rows) if worklist else rows


def _corrected(rows: list[CaseRow]) -> Generator[list[CaseRow], None, None]:
    """Yield the whole list again, now and then, while its outdated rows are staged."""
    by_key, due, is_pending = {row.key: row for row in rows}, time.monotonic() + _SHOW_EVERY_S, False
    for row in checked_rows(rows):
        by_key[row.key], is_pending = row, True
        if time.monotonic() > due:
            yield list(by_key.values())
            due, is_pending = time.monotonic() + _SHOW_EVERY_S, False
    if is_pending:
        yield list(by_key.values())
