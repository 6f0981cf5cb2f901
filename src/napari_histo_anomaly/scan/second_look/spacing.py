"""Spaces looks so that they see what is wanted, and little of it twice."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from napari_histo_anomaly.scan.looks import Cell

_STRIPE_CELLS = 48
"""A sweep goes down stripes of this width, so that the slide's tiles are still cached when they are needed again."""


def spread_out(cells: Iterable[Cell], reach: int) -> list[Cell]:
    """Drop the cells that a look at an earlier one will see."""
    kept, covered, steps = [], set[Cell](), range(-reach, reach + 1)
    for row, col in cells:
        if (row, col) not in covered:
            kept.append((row, col))
            covered.update((row + down, col + right) for down in steps for right in steps)
    return kept


def covering(wanted: np.ndarray, is_scored: np.ndarray, taken: Iterable[Cell], reach: int) -> list[Cell]:
    """Choose cells for looks that see all the wanted cells which earlier looks have not. Most lie edge to edge."""
    side = 2 * reach + 1
    unseen = wanted & is_scored & ~_seen_from(taken, wanted.shape, side)
    on_lattice = np.zeros_like(unseen)
    on_lattice[reach::side, reach::side] = True
    cells = _cells(on_lattice & is_scored & ndimage.maximum_filter(unseen, side, mode="constant"))
    at_edges = spread_out(_cells(unseen & ~_seen_from(cells, wanted.shape, side)), reach)
    return sorted([*cells, *at_edges], key=lambda cell: (cell[1] // _STRIPE_CELLS, cell))


def _seen_from(cells: Iterable[Cell], shape: tuple[int, ...], side: int) -> np.ndarray:
    marked = np.zeros(shape, bool)
    marked[*np.array([*cells], int).reshape(-1, 2).T] = True
    return ndimage.maximum_filter(marked, side, mode="constant")


def _cells(marked: np.ndarray) -> list[Cell]:
    return [(row, col) for row, col in np.argwhere(marked).tolist()]
