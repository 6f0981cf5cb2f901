"""Lesion-level scoring by the rules of CAMELYON16. They are a convention of that challenge, not the clinical sizes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import regionprops

from napari_histo_anomaly.geometry import Grid
from napari_histo_anomaly.scan import cells_centred_in
from napari_histo_anomaly.slide.tissue import fill_holes
from napari_histo_anomaly.training.auroc import BOOTSTRAP_ROUNDS, central_95

GRID_UM = 7.776
GROWTH_UM = 37.5
ISOLATED_BELOW_UM = 275
FALSE_POSITIVE_RATES = (0.25, 0.5, 1, 2, 4, 8)


@dataclass(frozen=True)
class LesionTally:
    """The hits and false positives among one slide's points."""

    lesions: int
    hits: tuple[float, ...]
    """The best score on each lesion that has a point."""
    false_positives: tuple[float, ...]
    isolated: int = 0
    """How many regions are left out as isolated tumour cells."""


def tally(
    points: Iterable[tuple[float, float, float]], tumour: shapely.Geometry, size_um: tuple[float, float]
) -> LesionTally:
    """Score points, each a score with its x and y, against the tumour on a slide. All are in micrometres."""
    grid = Grid.covering(*size_um, GRID_UM)
    regions = _regions(tumour, grid)
    is_lesion = {each.label: each.axis_major_length * GRID_UM >= ISOLATED_BELOW_UM for each in regionprops(regions)}
    best: dict[int, float] = {}
    false_positives = []
    for score, x_um, y_um in points:
        cell = grid.cell_at(x_um, y_um)
        region = int(regions[cell]) if cell else 0
        if not region:
            false_positives.append(score)
        elif is_lesion[region]:
            best[region] = max(score, best.get(region, score))
    lesions = int(sum(is_lesion.values()))
    return LesionTally(lesions, tuple(best.values()), tuple(false_positives), len(is_lesion) - lesions)


def _regions(tumour: shapely.Geometry, grid: Grid) -> NDArray[np.int32]:
    """Grow the annotated tumour, fill its holes, and number each connected region."""
    regions = np.zeros(grid.shape, np.int32)
    if tumour.is_empty:
        return regions
    reach = int(GROWTH_UM / GRID_UM)
    window = grid.cells_over(*tumour.bounds).grown(reach + 1).clipped_to(grid.box)
    disc = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) * GRID_UM < GROWTH_UM
    grown = ndimage.binary_dilation(_cells_in(tumour, grid)[window.slices], disc)
    regions[window.slices] = ndimage.label(fill_holes(grown, np.inf), np.ones((3, 3)))[0]
    return regions


def _cells_in(tumour: shapely.Geometry, grid: Grid) -> NDArray[np.bool_]:
    inside = cells_centred_in(tumour, grid)
    for deposit in shapely.get_parts(tumour):
        # A speck that falls between the cells' centres is still tumour, and a point on it is not false.
        is_missed = not inside[grid.cells_over(*deposit.bounds).slices].any()
        if is_missed and (cell := grid.cell_at(*deposit.representative_point().coords[0])):
            inside[cell] = True
    return inside


class Froc:
    """The curve of sensitivity against false positives per slide. At least one slide must have a lesion."""

    def __init__(self, tallies: Sequence[LesionTally]) -> None:
        self._lesions = np.array([each.lesions for each in tallies])
        if not self._lesions.any():
            raise ValueError("FROC needs at least one lesion")
        points = [
            (score, slide, is_hit)
            for slide, each in enumerate(tallies)
            for is_hit, scores in ((True, each.hits), (False, each.false_positives))
            for score in scores
        ]
        scores, slides, is_hit = np.array(sorted(points, reverse=True), float).reshape(-1, 3).T
        self._slides, self._is_hit = slides.astype(int), is_hit.astype(bool)
        self._last_of_each_score = np.flatnonzero(np.diff(scores, append=-np.inf))

    def curve(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Give the false positives a slide, and the sensitivity, as the threshold falls."""
        return self._curve(np.ones_like(self._lesions))

    @property
    def sensitivities(self) -> list[float]:
        """The sensitivity at each of `FALSE_POSITIVE_RATES`."""
        return np.interp(FALSE_POSITIVE_RATES, *self.curve()).tolist()

    @property
    def score(self) -> float:
        """The mean of the sensitivities, by which CAMELYON16 ranks."""
        return float(np.mean(self.sensitivities))

    def intervals(self, seed: int = 0) -> tuple[tuple[float, float], list[tuple[float, float]]]:
        """Estimate the 95% intervals of the score and of the sensitivities by bootstrap.

        Whole slides are resampled. Those with and without lesions are drawn separately, so every round has a lesion.
        """
        rng = np.random.default_rng(seed)
        kinds = np.flatnonzero(self._lesions), np.flatnonzero(self._lesions == 0)
        rounds = np.empty((BOOTSTRAP_ROUNDS, len(FALSE_POSITIVE_RATES)))
        for sensitivities in rounds:
            drawn = np.concatenate([rng.choice(slides, slides.size) for slides in kinds])
            sensitivities[:] = np.interp(FALSE_POSITIVE_RATES, *self._curve(np.bincount(drawn, minlength=drawn.size)))
        return central_95(rounds.mean(axis=1)), [central_95(column) for column in rounds.T]

    def _curve(self, copies: NDArray[np.intp]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Compute the curve with each slide counted as often as `copies` says."""
        weights = copies[self._slides]
        false, true = (np.cumsum(weights * kind)[self._last_of_each_score] for kind in (~self._is_hit, self._is_hit))
        return np.append(0, false) / copies.sum(), np.append(0, true) / (copies * self._lesions).sum()
