"""The slides and findings that an export covers, brought up to date and opened where their pixels are needed."""

from collections.abc import Iterator
from contextlib import contextmanager

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review import Item, ReviewState, SlideReview, open_review
from napari_histo_anomaly.review.queue.labels import label_order
from napari_histo_anomaly.review.store.records import DRAWN


def reviews_of(subject: SlideReview | Case) -> list[SlideReview]:
    """List the reviews to export, with all that any scan has found so far. A closed slide gets its stored maps."""
    if not (reviews := subject.reviews if isinstance(subject, Case) else [subject]):
        assert isinstance(subject, Case)
        raise DataError(f'No slide of the case "{subject.accession}" has been opened yet. Open it in the window first.')
    reviews = [each if each.maps else open_review(each.slide or each.info) for each in reviews]
    for review in reviews:
        review.refresh(read_stored_maps=True)
    Case.of(reviews[0], reviews).summary(align=False)  # this tells each review its scheme, and its nodes' other levels
    return reviews


@contextmanager
def with_pixels(review: SlideReview) -> Iterator[SlideReview]:
    """Give a review whose slide is open: the review itself, or a copy for which the slide is opened meanwhile."""
    if review.slide:
        yield review
    else:
        with review.info.open() as slide:
            yield SlideReview(slide, review.maps.values())


def exported_items(state: ReviewState) -> list[Item]:
    """List every item in the order of the labels, with the open findings that the sliders hide."""
    return sorted(
        state.items + state.hidden,
        key=lambda item: (not item.kind.finds_tumour, item.source == DRAWN, item.source, label_order(item)),
    )
