"""Plans where the second look looks. Every rule is local, so no node's result depends on another node."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.models.second_look import TUMOUR
from napari_histo_anomaly.scan.looks import Answers, Cell, Looks, read_looks, seen_cells
from napari_histo_anomaly.scan.looks.bridges import longest_bridge_cells
from napari_histo_anomaly.scan.second_look.neighbourhood import Neighbourhood
from napari_histo_anomaly.scan.second_look.spacing import covering, spread_out

_NEARLY_LISTED = 0.85
"""Places over this share of the threshold are judged like those over it."""
_FAINT_PEAKS_APART_UM = 200
_FIRST_LOOKS_APART_UM = 320
"""Halved with each round, so that a large deposit is confirmed before many looks are spent on it."""
_SQUARE_UM, _JUDGING_LOOKS, _OUTLINING_LOOKS = 1000, 180, 260
"""A square of this side and its eight neighbours get at most so many looks. The rest keeps the first pass's score."""
_OUTLINING_LOOKS_AFTER_SWEEP = 1000
"""A sweep sees each place once, so without further looks a fluke would be listed, as the square that one look saw."""
_FAINT_LOOKS = 7
"""Such a square gets a look at its best faint peak, and at others up to this number times their score."""
_MOST_ROUNDS = 80
_TILE_CELLS = 8
_BAND_SQUARES = 32

Round = dict[Cell, bool]
"""The cells to look at, each with whether a rough "no tumour" will do: never against the first pass, or to outline."""


def plan_looks(
    first_pass: np.ndarray, card: Card, answers: Answers, to_sweep: np.ndarray | None = None
) -> Iterator[Round]:
    """Yield rounds of cells to look at, the likeliest first. The caller adds each round's results to `answers`.

    The plan depends on nothing but the map and those results. So a scan that resumes ends the same, and the order
    within a round is free to follow the user's view. After the candidates, it sees all the cells that `to_sweep`
    marks and that may hold a miss, and outlines what it finds there.
    """
    plan = _Plan(first_pass, card, answers)
    yield from plan.rounds(_OUTLINING_LOOKS)
    sweep = [] if to_sweep is None else plan_sweep(first_pass, card, to_sweep, np.isfinite(first_pass), plan.taken)
    if sweep:
        yield dict.fromkeys(sweep, True)
    # An earlier sweep may have been stopped before it had outlined what it found.
    if others := sorted({*sweep, *answers} - plan.tried):
        plan.take_in(others)
        yield from plan.rounds(_OUTLINING_LOOKS_AFTER_SWEEP)


def plan_sweep(
    first_pass: np.ndarray, card: Card, to_sweep: np.ndarray, is_tissue: np.ndarray, taken: Answers
) -> list[Cell]:
    """Choose looks that see the marked cells, but for those that were seen, or are listed unless a look dismisses them.

    Inside a confirmed deposit, looks would find nothing new, and would take the colour off its stroma.
    """
    may_hold_a_miss = ~(first_pass > card.threshold)  # as does NaN, where nothing is scored yet
    return covering(to_sweep & may_hold_a_miss, is_tissue, taken, seen_cells(card))


class _Plan:
    """The candidates that are left to judge, and the deposits that are left to outline."""

    def __init__(self, first_pass: np.ndarray, card: Card, answers: Answers) -> None:
        self._first_pass, self._card, self._answers = first_pass, card, answers
        self._candidates, self._suspects = _Candidates(first_pass, card), _Suspects(first_pass, card)
        self._to_outline: list[Cell] = []
        self.taken = Looks()
        self.tried: set[Cell] = set()
        """One that has no answer could not be read. It stays as the first pass has it."""

    def rounds(self, outlining_looks: int) -> Iterator[Round]:
        """Judge and outline until nothing is left, with so many looks to outline each square's surroundings."""
        outlining = _Allowance(self._card, outlining_looks)
        for number in range(_MOST_ROUNDS):
            to_outline = list(filter(outlining.take, self._untried(self._to_outline)))
            to_judge = self._candidates.to_judge(round(_FIRST_LOOKS_APART_UM / self._card.cell_um / 2**number))
            if not (cells := self._untried([*to_judge, *to_outline])):
                return
            is_faint = {cell: bool(self._first_pass[cell] <= _NEARLY_LISTED * self._card.threshold) for cell in cells}
            yield is_faint | dict.fromkeys({*cells} & {*to_outline}, False)
            self.take_in(cells)

    def take_in(self, cells: list[Cell]) -> None:
        """Note the answers for these cells, and find what their neighbourhoods need next."""
        self.tried.update(cells)
        self.taken.add({cell: self._answers[cell] for cell in cells if cell in self._answers})
        self._candidates.record(cells)
        self._to_outline = []
        for box, is_own in self._suspects.around(cells, self.taken):
            first_pass = self._first_pass[box.slices]
            here = Neighbourhood(first_pass, read_looks(first_pass, box, self._card, self.taken), is_own, self._card)
            self._candidates.settle(box, is_own, here.is_settled())
            self._to_outline += [(row + box.y, col + box.x) for row, col in here.to_outline()]

    def _untried(self, cells: list[Cell]) -> list[Cell]:
        return spread_out([cell for cell in cells if cell not in self.tried], seen_cells(self._card))


class _Allowance:
    """Limits how closely looks may crowd, so that tissue which is suspect all over cannot take for ever."""

    def __init__(self, card: Card, most: int) -> None:
        self._square_cells, self._most = round(_SQUARE_UM / card.cell_um), most
        self._taken = Counter[Cell]()

    def take(self, cell: Cell) -> bool:
        """Count a look at this cell, unless its surroundings have had enough."""
        row, col = (index // self._square_cells for index in cell)
        is_allowed = (
            sum(self._taken[row + down, col + right] for down, right in product((-1, 0, 1), repeat=2)) < self._most
        )
        self._taken[row, col] += is_allowed
        return is_allowed


class _Candidates:
    """The cells that are worth judging: all that the first pass would list, and its faint peaks."""

    def __init__(self, first_pass: np.ndarray, card: Card) -> None:
        assert card.second_look
        self._first_pass, self._reach = first_pass, seen_cells(card)
        self._square_cells = round(_SQUARE_UM / card.cell_um)
        self._is_wanted = first_pass > max(_NEARLY_LISTED * card.threshold, card.second_look.candidate_threshold)
        self._is_wanted[*self._faint_peaks(card.second_look.candidate_threshold, card.cell_um).T] = True
        self._is_open = self._is_wanted.copy()
        """The wanted cells that are not part of a confirmed deposit."""
        self._allowance = _Allowance(card, _JUDGING_LOOKS)

    def to_judge(self, apart: int) -> list[Cell]:
        """Choose the highest open cells that lie `apart` cells from any higher one."""
        cells = []
        for row, col in self._peaks(self._is_open, max(apart, self._reach)).tolist():
            if self._allowance.take((row, col)):
                cells.append((row, col))
            else:
                self._close(Box(col // self._square_cells, row // self._square_cells, 1, 1).scaled(self._square_cells))
        return cells or (self.to_judge(apart) if self._is_open.any() else [])

    def record(self, cells: list[Cell]) -> None:
        """Close what these looks have seen."""
        for row, col in cells:
            self._close(Box(col, row, 1, 1).grown(self._reach))

    def settle(self, box: Box, is_own: np.ndarray, is_settled: np.ndarray) -> None:
        """Take in a neighbourhood. What its looks have cut off from a confirmed deposit is open again."""
        np.copyto(self._is_open[box.slices], self._is_wanted[box.slices] & ~is_settled, where=is_own)

    def _faint_peaks(self, faintest: float, cell_um: float) -> np.ndarray:
        """Choose the highest peaks of each square that would not be listed. The higher they are, the more of them."""
        peaks = self._peaks(self._first_pass > faintest, round(_FAINT_PEAKS_APART_UM / cell_um / 2))
        peaks, taken, is_taken = peaks[~self._is_wanted[*peaks.T]], Counter[tuple[int, ...]](), []
        for square, score in zip(map(tuple, peaks // self._square_cells), self._first_pass[*peaks.T], strict=True):
            is_taken.append(taken[square] < _FAINT_LOOKS * score)
            taken[square] += 1
        return peaks[np.array(is_taken, bool)]

    def _close(self, box: Box) -> None:
        cells = box.clipped_to(Box(0, 0, *self._is_open.shape[::-1])).slices
        self._is_wanted[cells] = self._is_open[cells] = False

    def _peaks(self, is_marked: np.ndarray, apart: int) -> np.ndarray:
        """Find the marked cells that have no higher one within `apart` cells, highest first."""
        # Only the best cell of each small square can be a peak. They are picked band by band, to save memory.
        side, best_in_bands = apart // 2 + 1, []
        for top in range(0, len(is_marked), _BAND_SQUARES * side):
            cells = np.argwhere(is_marked[top : top + _BAND_SQUARES * side]) + np.array([top, 0])
            order = self._highest_first(cells)
            firsts = np.unique(cells[order] // side @ [is_marked.shape[1], 1], return_index=True)[1]
            best_in_bands.append(cells[np.sort(order[firsts])])
        best = np.concatenate(best_in_bands)
        best = best[self._highest_first(best)]
        lower = KDTree(best).query_pairs(apart, p=np.inf, output_type="ndarray").max(axis=1, initial=0)
        return np.delete(best, lower, axis=0)

    def _highest_first(self, cells: np.ndarray) -> np.ndarray:
        return np.argsort(-self._first_pass[*cells.T], kind="stable")


class _Suspects:
    """A coarse grid of the places where either network sees something.

    Places that a bridge could join form one neighbourhood.
    """

    def __init__(self, first_pass: np.ndarray, card: Card) -> None:
        self._whole, self._level = Box(0, 0, *first_pass.shape[::-1]), card.outline_level or card.threshold
        self._marked = np.zeros([-(-length // _TILE_CELLS) for length in first_pass.shape], bool)
        self._marked[*(np.argwhere(first_pass > self._level) // _TILE_CELLS).T] = True
        self._margin = -(-longest_bridge_cells(card) // (2 * _TILE_CELLS))

    def around(self, cells: list[Cell], answers: Looks) -> Iterator[tuple[Box, np.ndarray]]:
        """Yield the box of each neighbourhood that these looks fell in, and which of its cells belong to it."""
        tiles = np.array(cells) // _TILE_CELLS
        is_suspect = [cell in answers and answers[cell][TUMOUR].max() > self._level for cell in cells]
        self._marked[*tiles[is_suspect].T] = True
        labels = ndimage.label(ndimage.maximum_filter(self._marked, 2 * self._margin + 1))[0]
        bounds = ndimage.find_objects(labels)
        for label in sorted(set(labels[*tiles.T].tolist()) - {0}):
            rows, cols = bounds[label - 1]
            box = Box(cols.start, rows.start, cols.stop - cols.start, rows.stop - rows.start)
            box = box.scaled(_TILE_CELLS).clipped_to(self._whole)
            is_own = (labels[rows, cols] == label).repeat(_TILE_CELLS, 0).repeat(_TILE_CELLS, 1)
            yield box, is_own[: box.height, : box.width]
