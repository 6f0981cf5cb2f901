"""What the second look said of a few cells corrects the first pass's map around them."""

import math
from typing import Any

import numpy as np

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.models.second_look import chain_probability

Cell = tuple[int, int]
"""A row and a column."""

# The sigmas of a look's weight, in patches. A "no" counts only for what the network saw, so that it never hides a
# deposit nearby. A "yes" counts further, so that a large, faint deposit needs few looks.
_NEAR_SIGMA, _FAR_SIGMA = 1 / 3, 0.9
_FAR_WEIGHT = 0.4
_FULL_WEIGHT = 0.5
"""From this total weight on, a cell counts as judged."""
_SURER_BY = 0.25
"""A "no" fades for cells to which the first pass gave this much more than to the cell that was looked at."""


def reach_cells(card: Card) -> int:
    """How far from its own cell a look can change the map."""
    return math.ceil(2.5 * _FAR_SIGMA * card.patch_px / card.stride_px)


class Opinions:
    """Looks, gathered over a smoothed map of the first pass."""

    def __init__(self, first_pass: np.ndarray, card: Card) -> None:
        assert card.second_look
        self._first_pass, self._card, self._reach = first_pass, card.second_look, reach_cells(card)
        self._weights, self._totals = (np.zeros(first_pass.shape, np.float32) for _ in range(2))
        steps = np.arange(-self._reach, self._reach + 1) * card.stride_px / card.patch_px
        squares = np.add.outer(steps**2, steps**2)
        self._near, far = (np.exp(-squares / (2 * sigma**2)) for sigma in (_NEAR_SIGMA, _FAR_SIGMA))
        self._far = _FAR_WEIGHT * np.maximum(far - far[0].max(), 0)

    def add(self, cell: Cell, probability: float) -> None:
        """Count what the second look said of the patch around `cell`."""
        rows, cols = self._first_pass.shape
        around = Box(cell[1], cell[0], 1, 1).grown(self._reach)
        box = around.clipped_to(Box(0, 0, cols, rows))
        kernel = box.relative_to(around).slices
        first_pass, here = np.fmax(self._first_pass[box.slices], 0), float(self._first_pass[cell])
        # The first pass knows the shape better: cells that it found less like tumour get less of a "yes".
        opinion = np.maximum(
            probability * np.minimum(first_pass / max(here, 1e-6), 1), np.minimum(first_pass, probability)
        )
        if probability > 0.5:
            weight = self._near[kernel] + self._far[kernel] * (2 * probability - 1)
        else:
            weight = self._near[kernel] * np.exp(-np.maximum(first_pass - here, 0) / _SURER_BY)
        self._weights[box.slices] += weight
        self._totals[box.slices] += weight * opinion

    def judged(self, cells: Any = ...) -> np.ndarray:
        """How far the looks decide each of `cells`, which is any NumPy index: from 0 to 1."""
        return np.minimum(self._weights[cells] / _FULL_WEIGHT, 1)

    def answer(self, cells: Any = ...) -> np.ndarray:
        """The probability of the whole chain. Far from every look it is the first pass's."""
        first_pass = self._first_pass[cells]
        second_look = self._totals[cells] / np.maximum(self._weights[cells], 1e-20)
        return first_pass + self.judged(cells) * (chain_probability(self._card, first_pass, second_look) - first_pass)
