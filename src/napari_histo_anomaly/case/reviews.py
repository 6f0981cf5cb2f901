"""Finds the review of each slide of a case, whether the slide is open or closed."""

from collections.abc import Iterable

from napari_histo_anomaly.address import Address, is_on_disk
from napari_histo_anomaly.case.layout import CaseRecord, CaseSlide
from napari_histo_anomaly.review import SlideReview, stored_info
from napari_histo_anomaly.review.store.record_store import Undo


class CaseReviews:
    """The reviews of a case's slides. The open ones are given, and the others are made from the store and kept."""

    def __init__(self, open_reviews: Iterable[SlideReview]) -> None:
        self._open = {review.info.fingerprint: review for review in open_reviews}
        self._closed: dict[str, SlideReview] = {}

    def of(self, record: CaseRecord, slides: Iterable[CaseSlide] | None = None) -> dict[str, SlideReview]:
        """Return the reviews of a case's slides, or of some of them, by fingerprint. Each is told the case's scheme.

        A slide that has never been opened has no review.
        """
        reviews = {}
        for slide in record.slides if slides is None else slides:
            if review := self._open.get(slide.fingerprint) or self._closed_review(slide):
                review.follow_scheme(record.procedure.rules)
                reviews[slide.fingerprint] = review
        return reviews

    def reuse(self, earlier: "CaseReviews") -> None:
        """Take over the reviews that `earlier` has made of slides that are still closed."""
        self._closed = earlier._closed.copy()
        for fingerprint in self._open:
            self._closed.pop(fingerprint, None)

    def open_in(self, record: CaseRecord) -> list[SlideReview]:
        """List the open reviews whose slides are in a case."""
        return [self._open[slide.fingerprint] for slide in record.slides if slide.fingerprint in self._open]

    def showing(self, undo: Undo) -> Undo:
        """Let the open reviews take in a change to the case, such as a stated stain, and again when it is undone."""
        for review in self._open.values():
            review.refresh()
        return lambda: self.showing(undo())

    def _closed_review(self, slide: CaseSlide) -> SlideReview | None:
        if review := self._closed.get(slide.fingerprint):
            review.refresh()
            # Another program may have changed its pixel size.
            if not (review.state.is_shared or _has_moved(review.info.path, slide.path)):
                return review
        if not (info := stored_info(slide.fingerprint)):
            return None
        if _has_moved(info.path, slide.path):
            info = info.model_copy(update={"path": slide.path})
        review = self._closed[slide.fingerprint] = SlideReview(info)
        return review


def _has_moved(old: Address, new: Address) -> bool:
    return old != new and not is_on_disk(old) and new.exists()
