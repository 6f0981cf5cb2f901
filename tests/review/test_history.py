import pytest

from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.review import SlideReview, Verdict
from napari_histo_anomaly.review.store.record_store import RecordStore
from tests.review.bench import MACRO, MICRO, at, review_of


def test_redo_gives_a_verdict_again_and_appends_it():
    review = review_of(MACRO, MICRO)
    review.verdicts.judge(at(review, MACRO), "tumour")
    review.verdicts.judge(at(review, MACRO), "benign")
    assert not review.state.can_redo
    review.undo()
    review.undo()
    assert review.redo().call == "tumour"
    assert review.redo().call == "benign"
    assert (review.state.can_undo, review.state.can_redo) == (True, False)
    stored = RecordStore(review.info.fingerprint).history(Verdict)
    assert [each.call for each in stored] == ["tumour", "benign", "tumour", "tumour", "benign"]


def test_a_new_change_leaves_nothing_to_redo():
    review = review_of(MACRO, MICRO)
    review.verdicts.judge(at(review, MACRO), "tumour")
    review.undo()
    review.verdicts.judge(at(review, MICRO), "benign")
    assert not review.state.can_redo
    review.redo()
    assert at(review, MACRO).call is None


def judged_together():
    one, other = review_of(MACRO), review_of(MICRO, seed=1)
    one.verdicts.judge(at(one, MACRO), "tumour")
    other.verdicts.judge(at(other, MICRO), "tumour")
    one.extend_undo_step(other.take_undo_step())
    return one, other


def test_a_step_on_two_slides_is_undone_and_redone_on_both():
    one, other = judged_together()
    for travel, call in [(one.undo, None), (one.redo, "tumour")] * 2:
        travel()
        assert (at(one, MACRO).call, at(other, MICRO).call) == (call, call)


def test_a_step_on_two_slides_is_left_whole_if_one_has_changed_since():
    one, other = judged_together()
    elsewhere = SlideReview(one.slide)
    elsewhere.verdicts.judge(at(elsewhere, MACRO), "benign")
    with pytest.raises(StorageError, match="changed this since"):
        one.undo()
    assert (at(one, MACRO).call, at(other, MICRO).call) == ("benign", "tumour")


def test_each_step_says_what_it_takes_back():
    review = review_of(MACRO, MICRO)
    review.verdicts.judge_all(review.state.items, "benign")
    review.verdicts.judge(at(review, MACRO), "tumour")
    review.verdicts.set_note(at(review, MACRO), "Lobular")
    review.nodes.mark_examined(review.state.sections[0])
    review.nodes.rename(review.state.sections[0], "SN1")
    titles = []
    while title := review.to_undo:
        review.undo()
        assert review.to_redo == title
        titles.append(title)
    assert titles == [
        "the change to the nodes",
        "marking a node as examined",
        "the change to finding 1",
        "the verdict on finding 1",
        "the verdict on 2 findings",
    ]
