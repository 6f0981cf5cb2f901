import pytest

from napari_histo_anomaly.review import (
    NoReaderError,
    SlideReview,
    reading_as,
)
from tests.review.bench import ITC, MACRO, MICRO, at, review_of, scanned, slide


def test_only_a_new_call_changes_a_verdicts_author():
    first = review_of(MACRO, ITC)
    first.verdicts.judge(at(first, ITC), "tumour")
    given, second = at(first, ITC).verdict, SlideReview(slide(), first.maps.values(), reviewer="Dr Bell")
    second.verdicts.accept_size(at(second, ITC))
    verdict = at(second, ITC).verdict
    assert (verdict.reviewer, verdict.at, verdict.accepted.reviewer) == ("Dr Ås", given.at, "Dr Bell")

    second.verdicts.set_size(at(second, ITC), 0.3)
    second.verdicts.merge([at(second, MACRO), at(second, ITC)], contiguous=True)
    verdict = at(second, ITC).verdict
    assert (verdict.reviewer, verdict.corrected.reviewer, verdict.accepted) == ("Dr Ås", "Dr Bell", None)


def test_without_a_reader_one_can_scan_and_look_but_not_decide():
    with reading_as(""):
        review = SlideReview(slide(), [scanned(slide(), MICRO)])
        review.save()
        with pytest.raises(NoReaderError):
            review.verdicts.judge(review.state.items[0], "tumour")
    assert [item.call for item in SlideReview(slide()).state.items] == [None]
