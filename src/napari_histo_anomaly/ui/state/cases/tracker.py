"""The shown slide's case, and how it stands."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import QObject, Signal
from superqt.utils import qthrottled

from napari_histo_anomaly.case import Case, CaseRecord, CaseSummary, SectionMatcher
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.ui.state.messages import Messages
from napari_histo_anomaly.ui.state.open_slides import OpenSlides
from napari_histo_anomaly.ui.state.session import Phase, Session, SlideState
from napari_histo_anomaly.ui.state.shown_slide import ShownSlide
from napari_histo_anomaly.ui.state.workers import Worker

_STAGE_EVERY_MS = 80
_LOOK_AGAIN_MS = 4000


class CaseTracker(QObject):
    """Follows the shown slide's case, and stages it in the background, since most of its slides are not open."""

    changed = Signal(object)
    """The new `summary`, which is None until the shown slide's case has been staged."""
    left = Signal()
    """Another patient's slides, or none, have come on screen."""

    def __init__(self, slides: OpenSlides, shown: ShownSlide, messages: Messages, parent: QObject) -> None:
        super().__init__(parent)
        self._slides, self._shown, self._messages = slides, shown, messages
        self.summary: CaseSummary | None = None
        self.record: CaseRecord | None = None
        """What is stated about the case. It stays while the case is being staged again."""
        self.lost: set[str] = set()
        """The fingerprints of the case's slides whose files are not where they were."""
        self._case: Case | None = None
        """Kept from one staging to the next, since it holds the closed slides' reviews."""
        self._reviews: list[SlideReview] | None = None
        """The open reviews that `_case` was made with, or None if it has to be made again."""
        self._session: Session | None = None
        self._requests: list[Callable[[CaseSummary], object]] = []
        self._stager = Worker(self, self._on_failure)
        self.matcher = SectionMatcher()
        self._aligner = Worker(self, messages.report)
        self.stage_soon = qthrottled(lambda: self._stage(), _STAGE_EVERY_MS, leading=False, parent=self)
        shown.watch(self._on_slide, "overlay_images")
        slides.changed.connect(self.stage_soon)
        # A scan or a review in another program may change the case at any time.
        self.startTimer(_LOOK_AGAIN_MS)

    def timerEvent(self, event: object) -> None:
        if not self._stager.busy:
            self._stage()

    def of_shown_slide(self) -> Case:
        """Read the shown slide's case, with the reviews that are open in the window."""
        return self._case_of(self._shown.session)

    def expect(self, record: CaseRecord) -> None:
        """Name the case whose slide is about to be shown, so that it is on screen before it is staged."""
        self.record = record

    def set_procedure(self, field: str, value: object, session: Session | None = None) -> None:
        """Store a statement about a slide's case, by default the shown one's."""
        self.stage_soon()
        self._case_of(session or self._shown.session).set_procedure(**{field: value})

    def when_staged(self, request: Callable[[CaseSummary], object]) -> None:
        """Hand over a summary that takes in all that has happened so far, unless another slide is shown by then."""
        self._stage(request)

    def _case_of(self, session: Session) -> Case:
        """Read a slide's case. One that cannot be reviewed yet may still have its place in a case."""
        reviews = self._slides.reviews
        if session.state.review is None and (case := Case.of_slide(session.fingerprint, reviews)):
            return case
        return Case.of(session.require_review(), reviews)

    def _on_slide(self, state: SlideState) -> None:
        """Stage a newly shown slide's case.

        Another slide of the same case keeps the summary on screen meanwhile, and the same slide with other maps does
        not.
        """
        before, self._session = self._session, state.session
        self._stager.cancel()
        self._reviews, self._requests = None, []
        if state.session is not before and not self._holds(state.session):
            self.record = self._case = None
            self.left.emit()
        is_kept = self.record and self.summary and self.summary.record.key == self.record.key
        self._show(self.summary if is_kept and (state.session is not before or state.review) else None)
        self.stage_soon()

    def _holds(self, session: Session | None) -> bool:
        """Whether a slide is one of the present case's."""
        slides = self.record.slides if self.record and session else []
        return any(
            session and (each.fingerprint == session.fingerprint or each.path == session.path) for each in slides
        )

    def _stage(self, request: Callable[[CaseSummary], object] | None = None) -> None:
        state = self._shown.state
        if state.session is None or state.phase is Phase.OPENING:
            return
        if state.review is None and not Case.of_slide(state.session.fingerprint):
            return
        if self._case is None or self._reviews != self._slides.reviews:
            earlier, self._case, self._reviews = self._case, self.of_shown_slide(), self._slides.reviews
            if earlier is not None:
                self._case.reuse_reviews(earlier)
        case = self._case
        at_rest = [each.require_review() for each in self._slides.sessions if each.state.phase is Phase.READY]

        def work() -> tuple[CaseSummary, set[str]]:
            for review in at_rest:
                review.refresh()
            return case.summary(), {each.fingerprint for each in case.placements if not each.path.exists()}

        self._requests += [request] if request else []
        self._stager.call_latest(work, partial(self._on_staged, len(self._requests)))

    def _on_staged(self, requests_by_then: int, staged: tuple[CaseSummary, set[str]]) -> None:
        """Show a new summary, align its slides, and answer the requests unless more have come since it was begun."""
        summary, self.lost = staged
        self._show(summary)
        is_scanning = any(each.state.phase is Phase.SCANNING for each in self._slides.sessions)
        is_begun = len(summary.slides) > 1 or any(each.was_scanned for each in summary.slides)
        if (case := self._case) and is_begun and not (is_scanning or self._aligner.busy):
            self._aligner.call(case.align, lambda did: did and self.stage_soon())
        for session in self._slides.sessions:
            session.publish_review()  # staging takes in what other programs have scanned
        if requests_by_then == len(self._requests):
            requests, self._requests = self._requests, []
            for request in requests:
                with self._messages.reporting():
                    request(summary)

    def _on_failure(self, error: BaseException) -> None:
        self._show(None)  # an earlier stage may no longer hold
        self._messages.report(error)

    def _show(self, summary: CaseSummary | None) -> None:
        self.summary, self.record = summary, summary.record if summary else self.record
        self.changed.emit(summary)
