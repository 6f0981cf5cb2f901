"""A change to the second look's last layer that follows a laboratory's verdicts, and the checks that it must pass."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.models.second_look import TUMOUR, Head, SecondLook, chain_probability
from napari_histo_anomaly.models.second_look.weights import Examples

_FOLDS = 5
_CAUTIONS = (0.3, 1, 3, 10)
"""The prices that are tried, boldest first, for changing what the second look says of its bundled examples."""
_RIDGE = 0.005
_MOST_TUMOUR_PATCHES_LOST = 0.03
_MOST_ORDINARY_LOST = 0.0075


@dataclass(frozen=True)
class Described:
    """The patches of verdicts, as the second look describes them. Each array has one row for each patch."""

    tokens: np.ndarray
    is_tumour: np.ndarray
    verdicts: np.ndarray
    slides: np.ndarray
    """Each patch's verdict and slide, numbered from 0."""


@dataclass(frozen=True)
class VerdictTally:
    """What one version of the second look makes of the verdicts, and of ordinary tissue."""

    benign_listed: int
    tumour_listed: np.ndarray
    """For each tumour verdict, whether any of its patches is over the threshold."""
    tumour_patch_share: float
    ordinary_tumour: float
    ordinary_normal: float
    """The mean probability of the right answer, on bundled examples that the fit has not seen."""


@dataclass(frozen=True)
class Adaptation:
    """An adapted last layer, and how the second look does before and after the change."""

    head: Head
    before: VerdictTally
    after: VerdictTally
    """The tally in which each verdict is judged by a fit that left it out."""


def adapt(card: Card, second_look: SecondLook, patches: Described) -> Adaptation:
    """Find the boldest change that is safe and helps on verdicts that were left out.

    Raise DataError if there is none.
    """
    # Starting from the unadapted head keeps one adaptation after another from drifting ever further.
    base, examples = replace(second_look.head, adaptation=None), second_look.examples
    axes = _priced_axes(base, Examples(examples.tokens[::2], examples.labels[::2]))

    def tally(head: Head, probabilities: np.ndarray | None = None) -> VerdictTally:
        said = _probabilities(head, patches.tokens) if probabilities is None else probabilities
        return _tally(card, patches, said, _probabilities(head, examples.tokens[1::2]), examples.labels[1::2])

    before, unadapted = tally(second_look.head), tally(base)
    by_slide = len(np.unique(patches.slides)) >= _FOLDS
    folds = (patches.slides if by_slide else patches.verdicts) % _FOLDS
    reasons = []
    for caution in _CAUTIONS:
        left_out = np.empty(len(folds))
        for fold in np.unique(folds):
            fitted = _fitted(base, patches, folds != fold, axes, caution)
            left_out[folds == fold] = _probabilities(fitted, patches.tokens[folds == fold])
        final = _fitted(base, patches, np.ones(len(folds), bool), axes, caution)
        after = tally(final, left_out)
        harms = (_harm(old, new) for old in (unadapted, before) for new in (after, tally(final)))
        if not (reason := next(filter(None, harms), "") or _lack_of_gain(before, after)):
            return Adaptation(final, before, after)
        reasons.append(reason)
    raise DataError(f"No model was saved: {reasons[0]}. Check the verdicts, or review more slides and try again.")


def _probabilities(head: Head, tokens: np.ndarray) -> np.ndarray:
    return expit(head.logits(tokens)[TUMOUR])


def _priced_axes(base: Head, examples: Examples) -> np.ndarray:
    """Find changes to the head, as columns, that each move the logits of the examples equally far.

    Tumour counts most, and tumour that is only just recognised most of all.
    """
    probabilities, inputs = _probabilities(base, examples.tokens), _with_ones(examples.tokens)
    weights = np.where(examples.labels, 1 + 20 * probabilities * (1 - probabilities), 0.2)
    prices, axes = np.linalg.eigh((inputs * weights[:, None]).T @ inputs / weights.sum())
    return axes / np.sqrt(prices + _RIDGE * examples.tokens.var(axis=0).mean())


def _with_ones(features: np.ndarray) -> np.ndarray:
    return np.column_stack([features, np.ones(len(features))])


def _fitted(base: Head, patches: Described, rows: np.ndarray, axes: np.ndarray, caution: float) -> Head:
    """Adapt the head to `rows` by logistic regression, which pays `caution` for each squared step along the `axes`."""
    inputs = base.adaptability(patches.tokens[rows])[:, None] * _with_ones(patches.tokens[rows]) @ axes
    logits, targets = base.logits(patches.tokens[rows])[TUMOUR], patches.is_tumour[rows]
    weights = _verdict_weights(patches.verdicts[rows])

    def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
        moved = logits + inputs @ step
        value = weights @ (np.logaddexp(0, moved) - targets * moved) + caution * step @ step
        return value, inputs.T @ (weights * (expit(moved) - targets)) + 2 * caution * step

    step = minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x
    return replace(base, adaptation=axes @ step)


def _verdict_weights(verdicts: np.ndarray) -> np.ndarray:
    """Weigh the patches so that every verdict counts alike. The weights add up to 1."""
    weights = 1 / np.bincount(verdicts)[verdicts]
    return weights / weights.sum()


def _tally(card: Card, patches: Described, said: np.ndarray, ordinary: np.ndarray, labels: np.ndarray) -> VerdictTally:
    """Count what would be listed, from the probabilities `said` of the verdicts' patches and `ordinary` of examples."""
    assert card.second_look
    chain = chain_probability(card.second_look, np.full_like(said, card.threshold), said)
    is_over = chain > card.threshold
    is_listed, is_tumour = (np.bincount(patches.verdicts, each) > 0 for each in (is_over, patches.is_tumour))
    return VerdictTally(
        benign_listed=int(np.count_nonzero(is_listed & ~is_tumour)),
        tumour_listed=is_listed[is_tumour],
        tumour_patch_share=float(is_over[patches.is_tumour].mean()) if patches.is_tumour.any() else 0,
        ordinary_tumour=float(ordinary[labels == 1].mean()),
        ordinary_normal=float(1 - ordinary[labels == 0].mean()),
    )


def _harm(before: VerdictTally, after: VerdictTally) -> str:
    """Say what harm a change would do. Empty if it does none."""
    is_lost = (before.tumour_listed & ~after.tumour_listed).any()
    if is_lost or after.tumour_patch_share < before.tumour_patch_share - _MOST_TUMOUR_PATCHES_LOST:
        return "it would lose tumour that you have confirmed"
    if after.ordinary_tumour < before.ordinary_tumour - _MOST_ORDINARY_LOST:
        return "it would forget ordinary tumour"
    if after.ordinary_normal < before.ordinary_normal - 2 * _MOST_ORDINARY_LOST:
        return "it would take ordinary healthy tissue for tumour"
    return ""


def _lack_of_gain(before: VerdictTally, after: VerdictTally) -> str:
    """Say that a change would gain nothing. Empty if it does gain."""
    gained = before.benign_listed - after.benign_listed + after.tumour_listed.sum() - before.tumour_listed.sum()
    return "" if gained > 0 else "it would do no better on verdicts that it had not seen"
