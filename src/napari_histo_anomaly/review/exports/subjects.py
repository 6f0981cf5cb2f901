"""What an export covers, as it stands now and, where need be, with its pixels."""

from collections.abc import Iterator
from contextlib import contextmanager

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.case import Case
from napari_histo_anomaly.review.deposits import Deposit
from napari_histo_anomaly.review.items import Item
from napari_histo_anomaly.review.slide_review import SlideReview
from napari_histo_anomaly.review.stored import open_review
from napari_histo_anomaly.slide import Slide


def reviews_of(subject: SlideReview | Case) -> list[SlideReview]:
    if isinstance(subject, SlideReview):
        return [snapshot(subject)]
    subject.refresh()
    if not subject.reviews:
        raise DataError(f'The case "{subject.name}" has no slides. Add one to it in the widget.')
    return [snapshot(review) for review in subject.reviews]


def snapshot(review: SlideReview, slide: Slide | None = None) -> SlideReview:
    """A copy that holds still while the user works on. A closed slide's copy has its stored maps."""
    subject = slide or review.slide or review.info
    if not review.maps:
        return open_review(subject)
    copy = SlideReview(subject, review.maps.values())
    for source in copy.maps:
        if copy.criteria(source) != review.criteria(source):
            copy.set_criteria(source, review.criteria(source), save=False)
    return copy


@contextmanager
def with_pixels(review: SlideReview) -> Iterator[SlideReview]:
    """The review itself, or the same one with its slide opened."""
    if review.slide:
        yield review
    else:
        with review.info.open() as slide:
            yield snapshot(review, slide)


def deposits_by_key(review: SlideReview) -> dict[str, Deposit]:
    """The contiguous deposit that each confirmed item is part of."""
    return {verdict.id: deposit for deposit in review.deposits for verdict in deposit.verdicts}


def exported_items(review: SlideReview) -> list[Item]:
    """Every item in numbered order, with the open findings that the sliders hide."""
    sources = ("detector", "drawn", "anomaly")
    return sorted((*review.items, *review.hidden), key=lambda item: (sources.index(item.source), item.number))
