"""Chooses the unfamiliar regions to list: those that stand out in their node, and that no other map explains."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from napari_histo_anomaly.findings.finder import Criteria, cells_of, find_in
from napari_histo_anomaly.findings.finding import Finding
from napari_histo_anomaly.geometry import Box, Grid
from napari_histo_anomaly.models import Card

_RIM_UM = 60
"""A deposit or a fault raises the score this far beyond its edge, because each cell is scored from a wider patch."""
_SPECK_MM2 = 0.018  # a disc of 0.15 mm
_SURROUNDINGS_UM = 1000
# A region's core is its most unfamiliar quarter. It is compared with the most unfamiliar tenth of its surroundings.
_CORE, _SURROUNDINGS = 0.75, 0.9
# Sinuses and the rims of follicles are thin, and never fill this much of a square of this size.
_MASS_UM, _MASS_SHARE = 500, 0.5


class Explained(NamedTuple):
    """The cells that another map accounts for."""

    cells: np.ndarray
    """Flat indices into that map."""
    grid: Grid

    @classmethod
    def by_findings(cls, findings: Sequence[Finding], grid: Grid) -> Self:
        return cls(cells_of(findings)[0], grid)

    @classmethod
    def by_scores(cls, values: np.ndarray, grid: Grid, threshold: float) -> Self:
        return cls(np.flatnonzero(values > threshold), grid)

    def on(self, grid: Grid) -> np.ndarray:
        """Mark the cells of another grid that these cells cover, with their rim."""
        centres = ((index + 0.5) * self.grid.cell_um // grid.cell_um for index in np.divmod(self.cells, self.grid.cols))
        covered = np.zeros(grid.shape, bool)
        covered.flat[np.ravel_multi_index([each.astype(np.intp) for each in centres], grid.shape, mode="clip")] = True
        reach = round((_RIM_UM + self.grid.cell_um / 2) / grid.cell_um)
        return ndimage.maximum_filter(covered, 2 * reach + 1)


def find_unfamiliar(
    values: np.ndarray, grid: Grid, card: Card, criteria: Criteria, explanations: Iterable[Explained] = ()
) -> list[Finding]:
    """List the regions of an anomaly scorer's map that are worth a look, best first."""
    is_explained = np.zeros(grid.shape, bool)
    for explained in explanations:
        if explained.cells.size:
            is_explained |= explained.on(grid)
    values = np.where(is_explained, np.nan, values)

    def is_worth_a_look(finding: Finding) -> bool:
        if card.min_contrast and finding.area_mm2 < _SPECK_MM2:
            return False
        window, inside = _surroundings(finding, grid)
        rim = ndimage.maximum_filter(inside, 3)
        is_fringe = (rim & is_explained[window.slices]).any()
        if not is_fringe and _stands_out(values[window.slices], inside, rim, card.min_contrast):
            return True
        # A mass is listed whatever lies around it, so that a node full of tumour cannot pass for its own normal.
        return _is_a_mass(inside, grid)

    regions = find_in(values, grid, card, replace(criteria, limit=None))
    listed = islice(filter(is_worth_a_look, regions), criteria.limit)
    return [replace(finding, rank=rank) for rank, finding in enumerate(listed, 1)]


def _surroundings(finding: Finding, grid: Grid) -> tuple[Box, np.ndarray]:
    """Give a box around the region, and mark the region's cells in it."""
    rows, cols = np.divmod(finding.cells, grid.cols)
    bounds = Box(cols.min(), rows.min(), np.ptp(cols) + 1, np.ptp(rows) + 1)
    window = bounds.grown(math.ceil(_SURROUNDINGS_UM / grid.cell_um)).clipped_to(grid.box)
    inside = np.zeros((window.height, window.width), bool)
    inside[rows - window.y, cols - window.x] = True
    return window, inside


def _stands_out(values: np.ndarray, inside: np.ndarray, rim: np.ndarray, min_contrast: float | None) -> bool:
    """Whether the region's core is at least `min_contrast` times as rare in healthy tissue as its surroundings."""
    rest = values[~rim & ~np.isnan(values)]
    if not min_contrast or not rest.size:
        return True
    return bool(1 - np.quantile(rest, _SURROUNDINGS) >= min_contrast * (1 - np.quantile(values[inside], _CORE)))


def _is_a_mass(inside: np.ndarray, grid: Grid) -> bool:
    side = max(1, round(_MASS_UM / grid.cell_um))
    if np.count_nonzero(inside) < _MASS_SHARE * side**2:
        return False
    return bool(ndimage.uniform_filter(inside, side, np.float32, "constant").max() >= _MASS_SHARE)
