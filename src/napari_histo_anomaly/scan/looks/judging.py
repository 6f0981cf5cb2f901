"""Looks that give one probability for a whole patch. They raise or lower the first pass, which keeps the shapes."""

import math
from collections.abc import Sequence

import numpy as np

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.models.second_look import chain_probability
from napari_histo_anomaly.scan.looks.reading import Look, LookedCells

# The sigmas of a look's weight, in patches. A "no" counts only for what the network saw, so that it never hides a
# deposit nearby. A "yes" counts further, so that a large, faint deposit needs few looks.
_NEAR_SIGMA, _FAR_SIGMA = 1 / 3, 0.9
_FAR_WEIGHT = 0.4
_FULL_WEIGHT = 0.5
"""From this total weight on, a cell counts as judged."""
_SURER_BY = 0.25
"""A "no" fades for cells to which the first pass gave this much more than to the cell that was looked at."""


def reach_cells(card: Card) -> int:
    return math.ceil(2.5 * _FAR_SIGMA * card.look_cells)


def seen_cells(card: Card) -> int:
    return math.floor(_NEAR_SIGMA * card.look_cells / 2 + 0.5)


def read(first_pass: np.ndarray, card: Card, looks: Sequence[Look]) -> LookedCells:
    """Move the first pass towards each look's answer, the more the nearer a cell is to it."""
    assert card.second_look
    reach, (weights, totals) = reach_cells(card), np.zeros((2, *first_pass.shape), np.float32)
    steps = np.arange(-reach, reach + 1) / card.look_cells
    near, far = (np.exp(-np.add.outer(steps**2, steps**2) / (2 * sigma**2)) for sigma in (_NEAR_SIGMA, _FAR_SIGMA))
    far = _FAR_WEIGHT * np.maximum(far - far[0].max(), 0)
    for look in looks:
        if not all(0 <= index < length for index, length in zip(look.cell, first_pass.shape, strict=True)):
            continue
        square = Box(look.cell[1], look.cell[0], 1, 1).grown(reach)
        shared = square.clipped_to(Box(0, 0, *first_pass.shape[::-1]))
        cells, kernel = shared.slices, shared.relative_to(square).slices
        said, around, here = look.probabilities.item(), np.fmax(first_pass[cells], 0), float(first_pass[look.cell])
        if said > 0.5:
            weight = near[kernel] + far[kernel] * (2 * said - 1)
        else:
            weight = near[kernel] * np.exp(-np.maximum(around - here, 0) / _SURER_BY)
        weights[cells] += weight
        # Cells that the first pass found less like tumour get less of a "yes".
        totals[cells] += weight * np.maximum(said * np.minimum(around / max(here, 1e-6), 1), np.minimum(around, said))
    judged = np.minimum(weights / _FULL_WEIGHT, 1)
    chain = chain_probability(card.second_look, first_pass, totals / np.maximum(weights, 1e-20))
    return LookedCells(
        first_pass + judged * (chain - first_pass), judged > 0.7, judged == 1, np.zeros(first_pass.shape, bool)
    )
