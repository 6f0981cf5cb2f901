"""The area under the ROC curve, and its bootstrap interval."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_histo_anomaly.errors import DataError

BOOTSTRAP_ROUNDS = 1000


def auroc(labels: ArrayLike, scores: ArrayLike) -> float:
    """Compute the area under the ROC curve: the chance that a positive outscores a negative. A tie counts as half."""
    return _area(*_counts_by_score(labels, scores))


def auroc_interval(labels: ArrayLike, scores: ArrayLike, seed: int = 0) -> tuple[float, float]:
    """Estimate the AUROC's 95% interval by bootstrap.

    Each class is resampled separately, so that every round has both.
    """
    counts = _counts_by_score(labels, scores)
    rng = np.random.default_rng(seed)
    ranks = [np.repeat(np.arange(count.size), count) for count in counts]
    return central_95(
        [
            _area(*(np.bincount(rng.choice(rank, rank.size), minlength=counts[0].size) for rank in ranks))
            for _ in range(BOOTSTRAP_ROUNDS)
        ]
    )


def roc_curve(labels: ArrayLike, scores: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Compute the false and true positive rates as the threshold falls, from (0, 0) to (1, 1)."""
    negatives, positives = (np.cumsum([0, *count[::-1]]) / count.sum() for count in _counts_by_score(labels, scores))
    return negatives, positives


def central_95(samples: ArrayLike) -> tuple[float, float]:
    """Find the range that holds the central 95% of the samples."""
    low, high = np.percentile(np.asarray(samples, float), [2.5, 97.5])
    return float(low), float(high)


def _counts_by_score(labels: ArrayLike, scores: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Count the negatives and the positives that have each distinct score, lowest score first."""
    positive = np.asarray(labels, bool).ravel()
    values = np.asarray(scores, float).ravel()
    if positive.all() or not positive.any():
        raise DataError("AUROC needs both normal and tumour examples, and the data lacks one of them.")
    if np.isnan(values).any():
        raise DataError("AUROC needs a score for every example, and some are NaN.")
    distinct, rank = np.unique(values, return_inverse=True)
    return np.bincount(rank[~positive], minlength=distinct.size), np.bincount(rank[positive], minlength=distinct.size)


def _area(negatives: NDArray[np.intp], positives: NDArray[np.intp]) -> float:
    beaten = np.cumsum(negatives) - negatives / 2
    return float((positives * beaten).sum() / (positives.sum() * negatives.sum()))
