"""Looks whose every token answers. Where they have been, they replace the first pass and so draw the outline."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.special import expit, logit

from napari_histo_anomaly.models import Card
from napari_histo_anomaly.models.second_look import chain_probability
from napari_histo_anomaly.scan.looks.bridges import beside_tumour, bridges, can_be_bridged, longest_bridge_cells
from napari_histo_anomaly.scan.looks.reading import Look, LookedCells

_HALO_LOGITS, _HALO_STEEPNESS, _SUREST_LOGIT = 2, 2, 4
"""An outline runs no lower than the first of these below the surest tumour nearby, which counts up to the last."""
_STROMA_ABOVE = 0.5
_LOOKS_AT_ONCE = 1024
_BELOW_THE_OUTLINE = 0.95
"""Stroma that joins nothing keeps up to this share of the level at which outlines run."""
_ABOVE_THE_OUTLINE = 0.1
"""Stroma inside a deposit scores this much more than the level at which outlines run."""


def reach_cells(card: Card) -> int:
    return seen_cells(card) + _halo_cells(card) + longest_bridge_cells(card) + 1


def seen_cells(card: Card) -> int:
    """Tell how far a look sees. Its outermost tokens are left out, since they have tissue on one side only."""
    return max(0, math.floor((0.9 * card.look_cells - 1) / 2))


def read(first_pass: np.ndarray, card: Card, looks: Sequence[Look]) -> LookedCells:
    """Replace the first pass by the mean of the looks that saw each cell, and join glands across their stroma."""
    assert card.second_look
    weights, totals = _summed(looks, first_pass.shape, card)
    is_seen = (weights > 0) & np.isfinite(first_pass)
    tumour, stroma = totals[:, is_seen] / weights[is_seen]
    answer, is_stroma = first_pass.copy(), np.zeros(first_pass.shape, bool)
    answer[is_seen] = chain_probability(card.second_look, first_pass[is_seen], _without_halos(tumour, is_seen, card))
    is_stroma[is_seen] = stroma > _STROMA_ABOVE
    if is_stroma.any() and card.outline_level:
        answer[is_stroma] = np.maximum(answer, _BELOW_THE_OUTLINE * card.outline_level * first_pass)[is_stroma]
        _join_across_stroma(answer, is_stroma, card, card.outline_level)
    return LookedCells(answer, is_seen, weights >= (seen_cells(card) + 1) ** 2, is_stroma)


def _summed(looks: Sequence[Look], shape: tuple[int, ...], card: Card) -> tuple[np.ndarray, np.ndarray]:
    """Add up each cell's weights, and its weighted tumour and stroma. A look weighs most in its middle."""
    weights, totals = np.zeros(shape, np.float32), np.zeros((2, *shape), np.float32)
    reach = seen_cells(card)
    steps = np.arange(-reach, reach + 1)
    ramp = (reach + 1 - np.abs(steps)).astype(np.float32)
    for start in range(0, len(looks), _LOOKS_AT_ONCE):
        centres, answers = map(np.array, zip(*looks[start : start + _LOOKS_AT_ONCE], strict=True))
        rows, cols = centres[:, 0, None, None] + steps[:, None], centres[:, 1, None, None] + steps
        is_inside = (rows >= 0) & (rows < shape[0]) & (cols >= 0) & (cols < shape[1])
        cells = (rows * shape[1] + cols)[is_inside]
        weight = np.broadcast_to(np.outer(ramp, ramp), is_inside.shape)[is_inside]
        np.add.at(weights.ravel(), cells, weight)
        for total, values in zip(totals, _on_cells(answers, card).swapaxes(0, 1), strict=True):
            np.add.at(total.ravel(), cells, weight * values[is_inside])
    return weights, totals


def _without_halos(tumour: np.ndarray, is_seen: np.ndarray, card: Card) -> np.ndarray:
    """Lower the probabilities of the seen cells where far surer tumour is near.

    Tokens attend to each other, so sure tumour raises the vessels and stroma around it. No single level would both
    leave those out and keep a faint deposit whole.
    """
    logits, surest = logit(tumour.clip(1e-4, 1 - 1e-4)), np.full(is_seen.shape, -np.inf, np.float32)
    surest[is_seen] = np.minimum(logits, _SUREST_LOGIT)
    own_level = ndimage.maximum_filter(surest, 2 * _halo_cells(card) + 1)[is_seen] - _HALO_LOGITS
    lowered = logit(card.outline_level or card.threshold) + _HALO_STEEPNESS * (logits - own_level)
    return expit(np.minimum(logits, np.maximum(lowered, logits - _HALO_LOGITS)))


def _halo_cells(card: Card) -> int:
    return math.ceil(card.look_cells)


def _join_across_stroma(answer: np.ndarray, is_stroma: np.ndarray, card: Card, level: float) -> None:
    """Raise the stroma between glands, since the AJCC measures tumour together with the fibrosis that it induced."""
    is_tumour, raised = can_be_bridged(answer, card), level + _ABOVE_THE_OUTLINE
    is_passable = is_stroma | (answer > level) | beside_tumour(is_tumour)
    found = bridges(np.argwhere(is_stroma & (answer < raised)), is_tumour, is_passable, longest_bridge_cells(card))
    answer[*found.origins.T] = raised


def _on_cells(probabilities: np.ndarray, card: Card) -> np.ndarray:
    """Turn looks' tokens into values for the cells that they saw: each the mean of its two likeliest quarters."""
    sampling = _sampling(probabilities.shape[-1], seen_cells(card), card.look_cells)
    quarters, side = sampling @ probabilities.astype(np.float32) @ sampling.T, len(sampling) // 2
    quarters = quarters.reshape(-1, 2, side, 2, side, 2).swapaxes(3, 4).reshape(-1, 2, side, side, 4)
    return np.sort(quarters)[..., 2:].mean(axis=-1)


@functools.lru_cache(4)
def _sampling(tokens: int, reach: int, look_cells: float) -> np.ndarray:
    """Make a matrix that interpolates a row of tokens at the middle of each half of a cell."""
    places = (np.arange(-2 * reach - 1, 2 * reach + 1) + 0.5) / 2 / look_cells * tokens + (tokens - 1) / 2
    return np.stack([np.interp(places, np.arange(tokens), row) for row in np.eye(tokens)], axis=1).astype(np.float32)
