"""Scans the open case's slides, and then those of the next cases, without being asked."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple
from weakref import WeakSet

from qtpy.QtCore import QObject, Signal
from superqt.utils import qdebounced, qthrottled

from napari_histo_anomaly.address import Url
from napari_histo_anomaly.case import Case
from napari_histo_anomaly.case.summary.unread import awaits_scan
from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.review import SlideReview, stored_info
from napari_histo_anomaly.review.store.blind_copy import current_copy, using_copy
from napari_histo_anomaly.scan import scan_blocks
from napari_histo_anomaly.ui.state.cases.case_list import CaseList
from napari_histo_anomaly.ui.state.cases.navigator import Navigator
from napari_histo_anomaly.ui.state.cases.tracker import CaseTracker
from napari_histo_anomaly.ui.state.loading import maps_to_scan, open_known, review_with_maps
from napari_histo_anomaly.ui.state.messages import Messages
from napari_histo_anomaly.ui.state.open_slides import OpenSlides
from napari_histo_anomaly.ui.state.session import Phase, Session
from napari_histo_anomaly.ui.state.shown_slide import ShownSlide
from napari_histo_anomaly.ui.state.workers import Worker

MAX_CASES_AHEAD = 30
"""A day's work. The maps of many more would push the next cases' own out of the store."""
_PROGRESS_MS = 1000


class ScanJob(NamedTuple):
    """A slide to scan in the background, and the key of its case."""

    key: str
    fingerprint: str


class Scans(QObject):
    """Runs one scan at a time, since two only make both late. The slide on screen goes first.

    An open slide scans itself, so that its colours appear as it goes. Any other is opened on a thread, scanned into
    the store and closed again, and gives way as soon as a more pressing one comes.
    """

    changed = Signal()

    def __init__(
        self,
        slides: OpenSlides,
        shown: ShownSlide,
        tracker: CaseTracker,
        navigator: Navigator,
        cases: CaseList,
        messages: Messages,
        parent: QObject,
    ) -> None:
        super().__init__(parent)
        self._slides, self._shown, self._tracker = slides, shown, tracker
        self._navigator, self._cases, self._messages = navigator, cases, messages
        self.job: ScanJob | None = None
        self.share_done: float | None = None
        """Of the job, once it has turned out to need a scan."""
        self.problems: dict[str, HistoError] = {}
        """Why slides could not be scanned in the background, by their fingerprints."""
        self.is_paused = False
        self._settled: set[str] = set()
        self._servers: set[str] = set()
        """Those that the user has opened a slide or a case from. No other is asked for anything."""
        self._started: WeakSet[Session] = WeakSet()
        """A scan that the user has stopped is not started again."""
        self._interrupted: WeakSet[Session] = WeakSet()
        """One that has made way for the slide on screen is."""
        self._stop = threading.Event()
        self._scanner = Worker(self, self._on_failure)
        self._advance_soon = qdebounced(lambda: self._advance(), 0, parent=self)
        self._announce = qthrottled(lambda: self.changed.emit(), _PROGRESS_MS, parent=self)
        for signal in (slides.changed, tracker.changed, cases.changed):
            signal.connect(lambda *_: self._advance_soon())
        cases.edited.connect(self._forget)

    def pause(self, is_paused: bool) -> None:
        """Pause or resume. While it is paused, a slide is scanned only when the user asks."""
        self.is_paused = is_paused
        self._advance()

    def follow_store(self) -> None:
        """Start afresh in another store, since a second reading keeps its own note of what has been scanned."""
        self._stop.set()
        self._forget()

    def _forget(self) -> None:
        self._settled, self.problems = set(), {}

    def _note_servers(self) -> None:
        """Allow background scans from the servers of the open slides and the open case."""
        paths = [each.path for each in self._slides.sessions]
        paths += [each.path for each in self._tracker.record.slides] if self._tracker.record else []
        if new := {each.origin for each in paths if isinstance(each, Url)} - self._servers:
            self._servers |= new
            self._settled = set()

    def _advance(self) -> None:
        """Start the most pressing scan, and stop one that is in its way."""
        self._note_servers()
        scanning = [each for each in self._slides.sessions if each.state.phase is Phase.SCANNING]
        self._started.update(scanning)
        due = None if self.is_paused else next(filter(self._is_due, self._slides.latest_first), None)
        if due is not None and due is self._shown.state.session:
            for session in scanning:
                self._interrupted.add(session)
                session.stop_scan()
        if due is not None and not scanning:
            self._started.add(due)
            self._interrupted.discard(due)
            with self._messages.reporting():
                due.scan()
        is_free = not (due or scanning or self.is_paused)
        wanted = next(self._jobs(), None) if is_free else None
        if self.job is not None and not (is_free and self._may_go_on(self.job, wanted)):
            self._stop.set()
        elif self.job is None and wanted is not None and not self._is_settling:
            self._start(wanted)

    @property
    def _is_settling(self) -> bool:
        """Whether a case is just opening, whose own slides may have to come first."""
        return self._shown.state.phase is Phase.OPENING or bool(self._tracker.record and not self._tracker.summary)

    def _is_due(self, session: Session) -> bool:
        """Whether an open slide of the case needs a scan, and the user has not stopped one."""
        record, state = self._tracker.record, session.state
        has_had_its_turn = session in self._started and session not in self._interrupted
        if not (record and record.accession) or has_had_its_turn or state.phase is not Phase.READY:
            return False
        place, can_scan = record.place_of(session.fingerprint), not all(each.complete for each in state.maps_to_scan)
        may_be_signed = not (summary := self._tracker.summary) or bool(summary.signing.standing)
        return place is not None and can_scan and awaits_scan(record, place.slide, state.review, may_be_signed)

    def _jobs(self) -> Iterator[ScanJob]:
        """Yield the slides that need a scan and are not open, the most pressing first."""
        passed_over = self._settled | {each.fingerprint for each in self._slides.sessions}
        jobs = [ScanJob(row.key, each) for row in self._navigator.upcoming[:MAX_CASES_AHEAD] for each in row.unscanned]
        if (summary := self._tracker.summary) and summary.accession:
            jobs = [*(ScanJob(summary.key, each.fingerprint) for each in summary.unscanned), *jobs]
        return (job for job in jobs if job.fingerprint not in passed_over)

    def _may_go_on(self, job: ScanJob, wanted: ScanJob | None) -> bool:
        """Whether a background scan may go on: its slide is not open, and the open case is not waiting for it."""
        record = self._tracker.record
        is_open = any(each.fingerprint == job.fingerprint for each in self._slides.sessions)
        return not is_open and not (record and wanted and wanted.key == record.key != job.key)

    def _start(self, job: ScanJob) -> None:
        self.job, self._stop = job, threading.Event()
        scan = _scan(job, list(self._slides.models.values()), self._servers, self._stop)
        is_of_open_case = self._tracker.record and self._tracker.record.key == job.key
        with using_copy(current_copy() if is_of_open_case else None):
            self._scanner.stream(scan, self._on_progress, partial(self._on_end, job))

    def _on_progress(self, share_done: float) -> None:
        self.share_done = share_done
        self._announce()

    def _on_failure(self, error: BaseException) -> None:
        """Keep a scan's failure for its slide's tray, since it may be about another patient than the shown one."""
        if not isinstance(error, HistoError):
            self._messages.report(error)
        elif self.job:
            self.problems[self.job.fingerprint] = error

    def _on_end(self, job: ScanJob) -> None:
        if not self._stop.is_set():
            self._settled.add(job.fingerprint)
        if self.share_done is not None or job.fingerprint in self.problems:
            self._tracker.stage_soon()
            self._cases.refresh()
        self.job = self.share_done = None
        self.changed.emit()
        self._advance()


def _scan(
    job: ScanJob, preferred: list[ModelFile], servers: set[str], stop: threading.Event
) -> Generator[float, None, None]:
    """Scan a slide into the store, if it still needs that, and yield the share that is done."""
    case = Case.with_key(job.key)
    record = case.record
    place, info = record.place_of(job.fingerprint), stored_info(job.fingerprint)
    state = SlideReview(info).state if info else None
    if not (place and record.accession and awaits_scan(record, place.slide, state, bool(case.signing.standing))):
        return
    if isinstance(path := place.slide.path, Url) and path.origin not in servers:
        return
    with open_known(place.slide) as slide:
        slide.require_pixel_size()
        review = review_with_maps(slide, None, preferred)
        with closing(scan_blocks(slide, maps_to_scan(review.state))) as scan:
            for progress in scan:
                if stop.is_set():
                    return
                yield progress.fraction
        review.refresh()
        review.save()
