from dataclasses import replace

import pytest

from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.slide import array_slide
from tests.review.bench import MPP, model, pixels, scanned

# In the detector's order, brown and pink findings alternate.
PLACES = [(500 + 700 * index, 500, 400 - 30 * index) for index in range(8)]


def mean_colour(patches):
    return patches.mean(axis=(1, 2))[:, :, None, None] / 255


@pytest.fixture
def unlearnt(monkeypatch):
    monkeypatch.setattr("napari_histo_anomaly.models.graphs.load_features", lambda _: mean_colour)
    rgb = pixels()
    for index, (x_um, _, _) in enumerate(PLACES):
        rgb[30:95, int(x_um / MPP) - 30 : int(x_um / MPP) + 30] = (220, 120, 180) if index % 2 else (90, 60, 30)
    its_slide = array_slide(rgb, MPP)
    return SlideReview(its_slide, [scanned(its_slide, *PLACES, by=model())])


@pytest.fixture
def review(unlearnt):
    unlearnt.queue.learn_lookalikes()
    return unlearnt


def order(review):
    return [int(item.label) for item in review.state.items]


def test_lookalikes_of_a_benign_finding_move_down_and_undo_moves_them_back(review):
    assert order(review) == [1, 2, 3, 4, 5, 6, 7, 8]
    assert review.verdicts.judge(review.queue.step(), "benign").rank == 2
    assert order(review) == [1, 2, 4, 6, 8, 3, 5, 7]
    assert len(review.state.open_items) == 7
    review.undo()
    assert order(review) == [1, 2, 3, 4, 5, 6, 7, 8]


def test_lookalikes_of_a_tumour_move_up_and_judged_rows_stay_where_they_were(review):
    assert review.verdicts.judge(review.queue.step(), "tumour").rank == 3
    assert review.verdicts.judge(review.state.selected, "tumour").rank == 5
    assert order(review) == [1, 3, 5, 7, 2, 4, 6, 8]


@pytest.mark.parametrize("answers", [[True, True], [False, True]])
def test_learning_that_gives_way_is_finished_by_the_next_call(unlearnt, answers):
    unlearnt.verdicts.judge(unlearnt.queue.step(), "benign")
    unlearnt.queue.learn_lookalikes(give_way=iter(answers).__next__)
    assert order(unlearnt) == [1, 2, 3, 4, 5, 6, 7, 8]
    unlearnt.queue.learn_lookalikes()
    assert order(unlearnt) == [1, 2, 4, 6, 8, 3, 5, 7]


def test_the_order_outlasts_a_slider(review):
    review.verdicts.judge(review.queue.step(), "tumour")
    review.set_criteria("detector", replace(review.state.criteria["detector"], threshold=0.55))
    assert review.state.selected.rank == 3
    assert [int(item.label) for item in review.state.items if item.call is None] == [3, 5, 7, 2, 4, 6, 8]
