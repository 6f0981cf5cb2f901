"""What an export covers, brought up to date and, where need be, with its pixels."""

from collections.abc import Iterator
from contextlib import contextmanager

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.case import Case
from napari_histo_anomaly.review.items import Item
from napari_histo_anomaly.review.slide_review import SlideReview
from napari_histo_anomaly.review.stored import open_review


def reviews_of(subject: SlideReview | Case) -> list[SlideReview]:
    subject.refresh()
    if isinstance(subject, SlideReview):
        return [subject]
    if not subject.reviews:
        raise DataError(f'The case "{subject.name}" has no slides. Add one to it in the widget.')
    return subject.reviews


@contextmanager
def with_pixels(review: SlideReview) -> Iterator[SlideReview]:
    """The review itself, or the same one with its slide opened."""
    if review.slide:
        yield review
    else:
        with review.info.open() as slide:
            yield SlideReview(slide, review.maps.values()) if review.maps else open_review(slide)


def exported_items(review: SlideReview) -> list[Item]:
    """Every item in numbered order, with the open findings that the sliders hide."""
    sources = ("detector", "drawn", "anomaly")
    return sorted((*review.items, *review.hidden), key=lambda item: (sources.index(item.source), item.number))
