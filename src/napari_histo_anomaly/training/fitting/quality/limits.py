"""Each fault's limit: the severity, as the quality network reads it, at which the detector begins to lose tumour."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.models.faults import FAULTS
from napari_histo_anomaly.models.network import Network
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.quality.faults import SIMULATED, as_bytes
from napari_histo_anomaly.training.inference import patch_channels
from napari_histo_anomaly.training.progress import Task

_LIMIT_RANGE = (0.05, 0.8)


class TriedDetector(NamedTuple):
    """The detector whose recall is measured."""

    score_patches: Callable[[Patches], Task[dict[str, np.ndarray]]]
    threshold: float

    def scores(self, tumour: np.ndarray) -> Task[np.ndarray]:
        """Compute the detector's probability of tumour for each of some tumour patches."""
        return (yield from self.score_patches(Patches(tumour, np.ones(len(tumour), np.int64))))["tumor"]


def spoilt_trials(
    judge: TriedDetector, valid: Patches, count: int, seed: int
) -> Task[dict[str, tuple[np.ndarray, np.ndarray]]]:
    """Spoil tumour patches. Return, for each fault, the spoilt patches and which of them the detector still finds."""
    rng = np.random.default_rng(seed)
    tumour = valid.pixels[np.sort(rng.permutation(np.flatnonzero(valid.labels))[:count])]
    # A patch that is barely found is lost to any change at all, which says nothing about a fault.
    tumour = tumour[(yield from judge.scores(tumour)) > (1 + judge.threshold) / 2]
    if not len(tumour):
        raise DataError("The detector finds none of the validation split's tumour, so no limit can be measured.")
    trials = {}
    for fault in FAULTS:
        # Slight faults get most of the trials, because that is where a limit lies.
        severities = rng.random(len(tumour)) ** 1.5
        pairs = zip(tumour.astype(np.float32), severities.tolist(), strict=True)
        spoilt = np.stack([as_bytes(SIMULATED[fault](rgb, severity, rng)) for rgb, severity in pairs])
        trials[fault] = spoilt, (yield from judge.scores(spoilt)) > judge.threshold
    return trials


def measure_limits(
    network: Network, patch_px: int, trials: dict[str, tuple[np.ndarray, np.ndarray]], recall_kept: float
) -> Task[dict[str, float]]:
    """Find each fault's limit, from how the quality network rates the trials and which ones the detector found."""
    limits = {}
    for index, fault in enumerate(FAULTS):
        spoilt, found = trials[fault]
        severities_read = yield from patch_channels(network, spoilt, patch_px, "Measuring the limits")
        limits[fault] = round(severity_at_recall(severities_read[index], found, recall_kept), 3)
    return limits


def severity_at_recall(severities_read: np.ndarray, found: np.ndarray, recall: float) -> float:
    """Fit a falling logistic curve to the trials, and find where it is down to `recall` times its start."""

    def misfit(curve: np.ndarray) -> float:
        return -log_expit(np.where(found, 1, -1) * (curve[0] - curve[1] * severities_read)).sum()

    at_zero, fall = minimize(misfit, (2, 2), bounds=((-20, 20), (1e-3, 100))).x
    return float(np.clip((at_zero - logit(recall * expit(at_zero))) / fall, *_LIMIT_RANGE))
