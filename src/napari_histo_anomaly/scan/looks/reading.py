"""A look, and part of a map as it stands after some looks."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from napari_histo_anomaly.geometry import Box

Cell = tuple[int, int]
"""A row and a column."""
Answers = Mapping[Cell, np.ndarray]
"""For the patch around each of some cells, the second look's probabilities: outputs x rows x columns of tokens."""
_SQUARE_CELLS = 64


class Looks(dict[Cell, np.ndarray]):
    """A map's answers from the second look, indexed by place. One thread may `add` while others call `within`."""

    def __init__(self) -> None:
        self._by_square: dict[Cell, tuple[Cell, ...]] = {}

    def add(self, answers: Answers) -> None:
        for cell, answer in answers.items():
            is_new, self[cell] = cell not in self, answer
            square = cell[0] // _SQUARE_CELLS, cell[1] // _SQUARE_CELLS
            self._by_square[square] = self._by_square.get(square, ()) + (cell,) * is_new

    def within(self, box: Box) -> Iterator[Cell]:
        rows, cols = range(box.y, box.bottom), range(box.x, box.right)
        spans = (range(each.start // _SQUARE_CELLS, each.stop // _SQUARE_CELLS + 1) for each in (rows, cols))
        for row, col in product(*spans):
            yield from (cell for cell in self._by_square.get((row, col), ()) if cell[0] in rows and cell[1] in cols)


class Look(NamedTuple):
    """The second look's answer for the patch around one cell."""

    cell: Cell
    probabilities: np.ndarray


class LookedCells(NamedTuple):
    """Part of a map with the looks worked in. Each array has a value for each cell."""

    answer: np.ndarray
    """The probability of the whole chain. Far from every look it is the first pass's."""
    is_seen: np.ndarray
    """Whether the looks have settled it."""
    is_well_seen: np.ndarray
    """Whether it lay in the middle of a look, or in several. Looks at one cell differ, and their mean is steadier."""
    is_stroma: np.ndarray
    """Whether they saw the kind of fibrous tissue that tumour induces."""
