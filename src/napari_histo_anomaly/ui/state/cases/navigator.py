"""Goes from case to case and from slide to slide, and keeps one patient's slides apart from another's."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import QObject, Signal
from superqt.utils import qdebounced

from napari_histo_anomaly.case import Case, CaseRecord, CaseSlide
from napari_histo_anomaly.case.listing import CaseRow
from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.readings import Reading, begin_reading, reading_due, using_copy
from napari_histo_anomaly.review import reading_as
from napari_histo_anomaly.review.steps import AnySlide
from napari_histo_anomaly.ui.state.cases.blind import BlindReading, Manner
from napari_histo_anomaly.ui.state.cases.case_list import CaseList, has_work, key_of, record_at
from napari_histo_anomaly.ui.state.cases.files import try_again
from napari_histo_anomaly.ui.state.cases.tracker import CaseTracker
from napari_histo_anomaly.ui.state.messages import Messages
from napari_histo_anomaly.ui.state.open_slides import OpenSlides
from napari_histo_anomaly.ui.state.session import Phase, Session
from napari_histo_anomaly.ui.state.shown_slide import ShownSlide
from napari_histo_anomaly.ui.state.workers import Worker

MAX_OPEN_SLIDES = 4


class Navigator(QObject):
    """Opens cases and their slides. While a case is on screen, only a few of its slides are open, and no others.

    Slides that are in no case may be open together, as layers are in napari.
    """

    opened = Signal()
    """A case has been opened, which may be the one that was open already."""

    def __init__(
        self,
        slides: OpenSlides,
        shown: ShownSlide,
        tracker: CaseTracker,
        cases: CaseList,
        blind: BlindReading,
        messages: Messages,
        parent: QObject,
    ) -> None:
        super().__init__(parent)
        self._slides, self._shown, self._tracker = slides, shown, tracker
        self._cases, self._blind, self._messages = cases, blind, messages
        self._order: list[str] = []
        """The list's keys as it stood when a case was chosen from it. Reading a case moves it in the list."""
        self._of_last_case: set[str] = set()
        self._reader = Worker(self, messages.report)
        tracker.changed.connect(self._close_others)
        slides.withholds = self._reopen_if_blind
        messages.reader.changed.connect(self._close_for_new_reader)

    @property
    def tray(self) -> list[CaseSlide | Session]:
        """What the keys step through: the case's slides or, outside a case, those that are open."""
        record = self._tracker.record
        return list(record.slides) if record and record.accession else list(self._slides.sessions)

    @property
    def upcoming(self) -> list[CaseRow]:
        """The other cases that have work to do, from the open one on."""
        rows, key = {row.key: row for row in self._cases.rows}, self._key
        keys = self._keys() if key else [row.key for row in self._cases.in_order]
        place = keys.index(key) if key in keys else -1
        following = dict.fromkeys([*keys[place + 1 :], *keys[: max(place, 0)]])
        return [rows[each] for each in following if each in rows and has_work(rows[each])]

    def open_from_list(self, key: str) -> None:
        """Open a case, and keep the list's present order for stepping to the next."""
        self._order = [row.key for row in self._cases.shown]
        self.open_case(key)

    def open_case(self, key: str, fingerprint: str = "") -> None:
        """Show a case at this slide, or at its first of a node. That changes nothing in it, unless it is read blind."""
        if self._blind.manner != "own" and any(row.key == key and row.status == "read" for row in self._cases.rows):
            raise HistoError("You have read this case in this way already.")
        self._reader.cancel()
        with using_copy(None):
            self._reader.call(
                partial(_with_open_readings, key), lambda found: self._choose_reading(*found, fingerprint)
            )

    def step_case(self, steps: int) -> None:
        """Open the case that is so many places on in the list."""
        keys = self._keys()
        place = keys.index(self._key) + steps if self._key in keys else 0
        if 0 <= place < len(keys):
            self.open_case(keys[place])
        else:
            self._messages.tell("That is the end of the list of cases.")

    def go_to(self, slide: AnySlide | Session, then: Callable[[], object] | None = None) -> None:
        """Show a slide, and call `then` once it is ready. A file that could not be read before is first tried again."""
        self._reader.cancel()
        if isinstance(slide, Session):
            self._slides.show(slide)
        elif isinstance(slide, CaseSlide) and slide.is_awaited and self._key:
            self._reader.call(partial(try_again, self._key, slide), lambda found: self.reopen(*found, then))
        else:
            self._slides.go_to(slide, then)

    def reopen(self, record: CaseRecord, slide: CaseSlide, then: Callable[[], object] | None = None) -> None:
        """Go to a slide that has just been given its file."""
        for session in self._slides.sessions:
            if session.state.phase is Phase.FAILED:
                self._slides.close(session)
        self._tracker.expect(record)
        self._slides.go_to(slide, then)

    def step_slide(self, steps: int) -> None:
        """Show the slide that is so many places on in the tray, going round at its ends."""
        session, tray = self._shown.session, self.tray
        if len(tray) < 2:
            self._messages.tell("No other slide is open or in this case.")
        else:
            place = next((index for index, each in enumerate(tray) if is_of(session, each)), 0)
            self.go_to(tray[(place + steps) % len(tray)])

    @property
    def _key(self) -> str:
        return key_of(self._tracker.record)

    def _keys(self) -> list[str]:
        """The cases in the order in which they are read. Those that a search hid, or that have come since, are last."""
        listed = {row.key for row in self._cases.rows if self._blind.manner == "own" or has_work(row)} | {self._key}
        keys = dict.fromkeys([*self._order, *(row.key for row in self._cases.in_order)])
        return [each for each in keys if each in listed]

    def _reopen_if_blind(self, fingerprint: str) -> bool:
        """Open a slide through its case instead, if that might have to be read blind. Returns whether it might."""
        case = Case.of_slide(fingerprint)
        if not (case and case.record.accession and (self._blind.manner != "own" or case.readings.open)):
            return False

        def reopen() -> None:
            self._slides.close_all()
            with self._messages.reporting():
                self.open_case(case.key, fingerprint)

        qdebounced(reopen, 0, parent=self)()
        return True

    def _close_for_new_reader(self) -> None:
        """Close a case with an open second reading, since the new reader may have to read it blind."""
        summary = self._tracker.summary
        if summary and not self._blind.reading and Case.with_key(summary.key).readings.open:
            self._slides.close_all()

    def _choose_reading(self, record: CaseRecord, has_open_readings: bool, fingerprint: str) -> None:
        """Show a case in its own reading or in a blind one, which can depend on who is reading."""
        reader, manner = self._messages.reader, self._blind.manner
        if manner == "own" and not has_open_readings:
            self._show_case(record, None, fingerprint)
        elif reader.ask_if_unnamed():
            with reading_as(reader.name), using_copy(None):
                begin = partial(_reading_of, record, manner)
                self._reader.call(begin, lambda found: self._show_case(*found, fingerprint))

    def _show_case(self, record: CaseRecord, reading: Reading | None, fingerprint: str) -> None:
        self._order = self._keys()
        self._blind.enter(reading) if reading else self._blind.leave()
        session = self._shown.state.session
        if not (session and session.state.review and record.place_of(session.fingerprint)):
            self._slides.close_all()
            self._tracker.expect(record)
            first = min(record.slides, key=lambda each: (each.role != "node", each.is_awaited))
            self.go_to(next((each for each in record.slides if each.fingerprint == fingerprint), first))
        self._cases.refresh()
        self.opened.emit()

    def _close_others(self) -> None:
        """Close the slides of other cases, and this case's beyond the few that were last on screen."""
        summary, session = self._tracker.summary, self._shown.state.session
        if summary is None or session is None:
            return
        others = [each for each in self._slides.latest_first if each is not session]
        of_case = {each.fingerprint for each in summary.record.slides} if summary.accession else set()
        before, self._of_last_case = self._of_last_case, of_case
        if of_case:
            kept = [each for each in others if each.fingerprint in of_case][: MAX_OPEN_SLIDES - 1]
        else:
            kept = [each for each in others if each.fingerprint not in before]
        for each in others:
            if each not in kept:
                self._slides.close(each)
        if before != of_case:
            self._slides.remove_annotations(except_of=of_case)


def _with_open_readings(key: str) -> tuple[CaseRecord, bool]:
    return (record := record_at(key)), bool(Case.with_key(record.key).readings.open)


def _reading_of(record: CaseRecord, manner: Manner) -> tuple[CaseRecord, Reading | None]:
    """Begin or take up the second reading that the reader is to see, if any, and give the case as that has it."""
    case = Case.with_key(record.key)
    due = reading_due(case) if manner == "own" else None
    if manner == "own" and due is None:
        return record, None
    reading = begin_reading(case, due.hides_models if due else manner == "without models")
    with using_copy(reading.store):
        return case.record, reading


def is_of(session: Session | None, slide: CaseSlide | Session) -> bool:
    """Whether an entry of the tray stands for this open slide."""
    return slide is session or bool(
        session and isinstance(slide, CaseSlide) and slide.fingerprint == session.fingerprint
    )
