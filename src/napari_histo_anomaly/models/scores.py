"""Derives from a model's channels a score from 0 to 1, where higher is more suspicious."""

from collections.abc import Callable, Sequence

import numpy as np

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.models.card import Card, HealthyScale
from napari_histo_anomaly.models.faults import doubt_score

SPOT_VARIANCE = "spot_variance"
"""A channel and a score. Flows agree where they have seen data, so here a high variance is anomalous."""
VARIANCE_AND_LOG_P = "variance_and_log_p"
"""The logarithm of that variance, less a share of the mean log-likelihood."""
_LOG_P_WEIGHT = 1 / 3
"""With it, the two parts spread about equally over healthy tissue."""

SCORE_TITLES = {
    "tumor": "Tumour probability",
    "log_p": "Log-likelihood",
    "mean_log_p": "Mean log-likelihood",
    SPOT_VARIANCE: "Variance across flows",
    VARIANCE_AND_LOG_P: "Variance and likelihood",
    "variance": "The paper's variance",
    "waic": "WAIC",
    "typicality": "Typicality",
}
COMPARISON_SCORES = frozenset({"variance"})
"""Scores that are hardly better than chance. They are kept to compare with the paper, but not offered in the window."""

# Each takes the flows' log-likelihoods and the training patches' mean. As in Pawlowski and Glocker's paper,
# a low likelihood, a low variance and a large distance from the typical likelihood are anomalous.
RAW_SCORES: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "log_p": lambda log_p, _: -log_p[-1],
    "mean_log_p": lambda log_p, _: -log_p.mean(axis=0),
    "variance": lambda log_p, _: -np.log(log_p.var(axis=0) + 1e-12),
    "waic": lambda log_p, _: log_p.var(axis=0) - log_p.mean(axis=0),
    "typicality": lambda log_p, typical: np.abs(log_p.mean(axis=0) - typical),
}

_SHARES = (0.001, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995)


def derive_score(card: Card, channels: np.ndarray, score: str | None = None) -> np.ndarray:
    """Turn channels x cells into a tumour probability, or the share of healthy tissue that is more familiar."""
    score = score or card.scores[0]
    if score not in card.scores:
        raise ModelError(f'The model "{card.name}" has no score "{score}". Choose from: {", ".join(card.scores)}.')
    if card.fault_limits:
        return doubt_score(card.fault_limits, channels)
    if card.healthy is None:
        return np.asarray(channels[0], np.float32)
    raw = _raw_score(score, channels, card.channels, card.healthy.typical_log_p)
    return _share_below(raw, card.healthy.quantiles[score], card.healthy.shares)


def foreign_share(distances: np.ndarray) -> float:
    """Measure from a detector's "foreign" channel how much of the stained tissue is unlike all its training tissue.

    Fat and glass look alike on every slide, so they are not counted.
    """
    return int(np.count_nonzero(distances > 1)) / max(1, int(np.count_nonzero(distances >= 0)))


def anomaly_scores(channel_names: Sequence[str]) -> list[str]:
    """Name the scores that can be derived from these channels."""
    return [*RAW_SCORES, SPOT_VARIANCE, VARIANCE_AND_LOG_P] if SPOT_VARIANCE in channel_names else [*RAW_SCORES]


def measure_healthy_scale(training: np.ndarray, held_out: np.ndarray, channel_names: Sequence[str]) -> HealthyScale:
    """Measure how each score spreads on healthy tissue. Both arrays are channels x healthy patches."""
    typical = float(_log_likelihoods(training, channel_names).mean())
    return HealthyScale(
        log_p_range=np.percentile(_log_likelihoods(held_out, channel_names), (1, 50, 99), axis=1).T.round(3).tolist(),
        typical_log_p=typical,
        shares=_SHARES,
        quantiles={
            score: np.quantile(_raw_score(score, held_out, channel_names, typical), _SHARES).tolist()
            for score in anomaly_scores(channel_names)
        },
    )


def lowered(scale: HealthyScale, by: float) -> HealthyScale:
    """Shift a scale for flows whose log-likelihoods are all lower by this much."""
    shifts = {"log_p": by, "mean_log_p": by, "waic": by, VARIANCE_AND_LOG_P: by * _LOG_P_WEIGHT}
    return HealthyScale(
        log_p_range=np.subtract(scale.log_p_range, by).round(3).tolist(),
        typical_log_p=scale.typical_log_p - by,
        shares=scale.shares,
        quantiles={score: np.add(each, shifts.get(score, 0)).tolist() for score, each in scale.quantiles.items()},
    )


def _log_likelihoods(channels: np.ndarray, channel_names: Sequence[str]) -> np.ndarray:
    return channels[:-1] if channel_names[-1] == SPOT_VARIANCE else channels


def _raw_score(score: str, channels: np.ndarray, channel_names: Sequence[str], typical: float) -> np.ndarray:
    if score == SPOT_VARIANCE:
        return np.log(channels[-1] + 1e-12)
    if score == VARIANCE_AND_LOG_P:
        return np.log(channels[-1] + 1e-12) - _LOG_P_WEIGHT * channels[:-1].mean(axis=0)
    return RAW_SCORES[score](_log_likelihoods(channels, channel_names), typical)


def _share_below(raw: np.ndarray, quantiles: tuple[float, ...], shares: tuple[float, ...]) -> np.ndarray:
    # Beyond the measured range the share nears 0 or 1 only slowly, so that extreme cells keep their order in float32.
    spread = max(float(quantiles[-1] - np.interp(0.95, shares, quantiles)), 1e-6)
    above = 1 + np.maximum(raw - quantiles[-1], 0) / spread
    below = 1 + np.maximum(quantiles[0] - raw, 0) / spread
    share = np.interp(raw, quantiles, shares) / below
    return np.asarray(1 - (1 - share) / above**2, np.float32)
