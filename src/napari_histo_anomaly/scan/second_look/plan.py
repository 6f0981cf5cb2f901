"""Where the second look looks. It has three jobs, and a limited number of looks for each."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from scipy import ndimage

from napari_histo_anomaly.models import Card
from napari_histo_anomaly.scan.opinions import Cell, Opinions

# The most looks for each job: a fixed number, and more for each mm2 of tissue or, when outlining, of tumour.
_JUDGING_LOOKS, _JUDGING_LOOKS_PER_MM2 = 300, 5
_RESCUING_LOOKS, _RESCUING_LOOKS_PER_MM2 = 60, 0.5
_OUTLINING_LOOKS, _OUTLINING_LOOKS_PER_MM2, _MOST_OUTLINING_LOOKS = 36, 12, 300

_SPARE_ROUNDS = 3
_SURE = 0.85
_NEARLY_LISTED = 0.85
"""Places over this share of the threshold are judged like those over it."""
_LEAST_DOUBT = 0.3
_TOUCHING = np.ones((3, 3), bool)


def plan_looks(first_pass: np.ndarray, card: Card, answers: Mapping[Cell, float]) -> Iterator[list[Cell]]:
    """Yield rounds of cells to look at, the likeliest first. The caller adds each round's results to `answers`.

    The plan depends on nothing but the map and those results. So a scan that resumes ends the same, and the order
    within a round is free to follow the user's view.
    """
    sites = _Sites(first_pass, card)
    tissue_mm2 = np.count_nonzero(np.isfinite(first_pass)) * (card.cell_um / 1000) ** 2
    judging = round(_JUDGING_LOOKS + _JUDGING_LOOKS_PER_MM2 * tissue_mm2)
    rescuing = _RESCUING_LOOKS + _RESCUING_LOOKS_PER_MM2 * tissue_mm2

    def look_at(chosen: np.ndarray) -> Iterator[list[Cell]]:
        if len(chosen):
            yield sites.cells(chosen)
            sites.record(chosen, answers)

    for spare_round in range(_SPARE_ROUNDS + 1):
        while len(chosen := sites.to_judge()[:judging]):
            judging -= len(chosen)
            yield from look_at(chosen)
        if spare_round < _SPARE_ROUNDS:
            outlining = min(_OUTLINING_LOOKS + _OUTLINING_LOOKS_PER_MM2 * sites.tumour_mm2, _MOST_OUTLINING_LOOKS)
            yield from look_at(sites.to_outline()[: round(outlining / _SPARE_ROUNDS)])
            yield from look_at(sites.to_rescue()[: round(rescuing / _SPARE_ROUNDS)])


class _Sites:
    """The places that may be looked at: in each square of half a patch, the cell that the first pass rates highest.

    Its arrays have one value for each square, and sites are given by their flat index.
    """

    def __init__(self, first_pass: np.ndarray, card: Card) -> None:
        assert card.second_look
        self._threshold, self._level = card.threshold, min(card.outline_level or 1, _NEARLY_LISTED * card.threshold)
        side = math.ceil(card.patch_px / card.stride_px / 2)
        self._site_mm2 = (side * card.cell_um / 1000) ** 2
        self._cells = _best_cells(first_pass, side)
        self._first_pass = np.nan_to_num(first_pass[self._cells])
        self._open = self._first_pass > card.second_look.candidate_threshold
        self._said = np.full(self._open.shape, np.nan)
        self._opinions = Opinions(first_pass, card)
        self._update()

    @property
    def tumour_mm2(self) -> float:
        return np.count_nonzero(self._confirmed) * self._site_mm2

    def cells(self, sites: np.ndarray) -> list[Cell]:
        rows, cols = (axis.flat[sites].tolist() for axis in self._cells)
        return list(zip(rows, cols, strict=True))

    def record(self, sites: np.ndarray, answers: Mapping[Cell, float]) -> None:
        """Take in the answers. A site without one could not be read, and stays as the first pass has it."""
        self._open.flat[sites] = False
        for site, cell in zip(sites, self.cells(sites), strict=True):
            if cell in answers:
                self._said.flat[site] = answers[cell]
                self._opinions.add(cell, answers[cell])
        self._update()

    def to_judge(self) -> np.ndarray:
        """The peaks of what would be listed and is not confirmed yet. A region's looks double with each round."""
        is_wanted = self._open & ~self._confirmed & (self._answer > _NEARLY_LISTED * self._threshold)
        sites = _peaks(self._answer * is_wanted)
        regions = self._regions.flat[sites]
        by_region = np.argsort(regions, kind="stable")
        place = np.empty(len(sites), int)
        place[by_region] = np.arange(len(sites)) - np.searchsorted(regions[by_region], regions[by_region])
        allowed = place < np.maximum(2, self._count_in_regions(np.isfinite(self._said)))[regions]
        # Every region gets its first look before any gets a second.
        return sites[allowed][np.argsort(place[allowed], kind="stable")]

    def to_outline(self) -> np.ndarray:
        """Wide stretches of doubt in and beside confirmed tumour. A sharp rim needs no look."""
        doubt = ndimage.uniform_filter(4 * self._answer * (1 - self._answer), 3) * (1 - self._judged)
        is_wanted = self._open & ndimage.maximum_filter(self._confirmed, 5) & (doubt > _LEAST_DOUBT)
        return _peaks(doubt * is_wanted)

    def to_rescue(self) -> np.ndarray:
        """The likeliest places that are too faint to be listed."""
        is_faint = (self._answer <= self._threshold) & ~ndimage.maximum_filter(self._confirmed, 3)
        return _peaks(self._first_pass * (self._open & is_faint & (self._judged < 0.7)))

    def _update(self) -> None:
        self._answer = np.fmax(self._opinions.answer(self._cells), 0)
        self._judged = self._opinions.judged(self._cells)
        self._regions, _ = ndimage.label(self._answer > self._level, _TOUCHING)
        area_mm2 = self._count_in_regions(self._regions > 0) * self._site_mm2
        is_confirmed = self._count_in_regions(self._said > _SURE) >= np.floor(2 + 2 * np.sqrt(area_mm2))
        self._confirmed = is_confirmed[self._regions] & (self._regions > 0)

    def _count_in_regions(self, marked: np.ndarray) -> np.ndarray:
        return np.bincount(self._regions[marked], minlength=self._regions.max() + 1)


def _best_cells(values: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of the highest cell in each square of `side` cells."""
    padded = np.pad(np.fmax(values, 0), [(0, -length % side) for length in values.shape], constant_values=-1)
    rows, cols = (length // side for length in padded.shape)
    best = padded.reshape(rows, side, cols, side).swapaxes(1, 2).reshape(rows, cols, -1).argmax(axis=2)
    return side * np.arange(rows)[:, None] + best // side, side * np.arange(cols) + best % side


def _peaks(priority: np.ndarray) -> np.ndarray:
    """The sites whose priority is above zero and above their neighbours', highest first."""
    sites = np.flatnonzero(priority)
    # Shuffling breaks ties, so that the looks at a saturated deposit spread over all of it.
    sites = np.random.default_rng(0).permutation(sites)
    sites = sites[np.argsort(-priority.flat[sites], kind="stable")]
    rank = np.full(priority.shape, len(sites), np.int32)
    rank.flat[sites] = np.arange(len(sites))
    return sites[ndimage.minimum_filter(rank, 3).flat[sites] == rank.flat[sites]]
