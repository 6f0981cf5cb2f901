import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.training.auroc import auroc, auroc_interval, roc_curve

some_scores = st.lists(st.integers(0, 5), min_size=1, max_size=12)


def test_a_tie_counts_as_half():
    assert auroc([0, 0, 1, 1], [0.1, 0.5, 0.5, 0.9]) == 3.5 / 4


@given(some_scores, some_scores)
def test_auroc_is_the_share_of_pairs_in_the_right_order_and_the_area_under_the_curve(negatives, positives):
    labels, scores = [0] * len(negatives) + [1] * len(positives), negatives + positives
    by_pairs = np.mean([(p > n) + (p == n) / 2 for n in negatives for p in positives])
    false_rate, true_rate = roc_curve(labels, scores)

    assert auroc(labels, scores) == pytest.approx(by_pairs)
    assert np.trapezoid(true_rate, false_rate) == pytest.approx(by_pairs)


def test_the_interval_is_seeded_and_as_wide_as_theory_says():
    labels = np.arange(400) % 2
    scores = np.random.default_rng(0).normal(size=400)
    low, high = auroc_interval(labels, scores)

    assert low < auroc(labels, scores) < high
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(401 / (12 * 200 * 200)), rel=0.1)
    assert auroc_interval(labels, scores) == (low, high) != auroc_interval(labels, scores, seed=1)


@pytest.mark.parametrize(("labels", "scores", "cause"), [([1, 1], [0, 1], "both"), ([0, 1], [0, np.nan], "NaN")])
def test_data_without_an_auroc_is_refused(labels, scores, cause):
    with pytest.raises(DataError, match=cause):
        auroc(labels, scores)
