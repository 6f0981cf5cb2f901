"""Turns a map's regions into findings, best first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from napari_histo_anomaly.findings.clusters import find_clusters
from napari_histo_anomaly.findings.deposits import Deposits, outline_deposits
from napari_histo_anomaly.findings.finding import Finding
from napari_histo_anomaly.findings.measure import Heatmap
from napari_histo_anomaly.findings.regions import Regions, regions_of
from napari_histo_anomaly.geometry import Grid
from napari_histo_anomaly.map_kinds import MapName
from napari_histo_anomaly.models import Card

_SURE = 0.95
"""Differences above this are noise, which would put a large deposit's point in any of its corners."""
_RIM_CELLS = 3
"""This much around a deposit is its own fading rim, and no faint finding."""


@dataclass(frozen=True)
class Criteria:
    """The threshold, least size and score that make a region a finding."""

    threshold: float
    min_size_mm: float = 0
    score: str | None = None
    """One of the card's scores, or None for its default."""
    limit: int | None = None
    """The most findings to list."""

    @classmethod
    def default(cls, card: Card) -> Criteria:
        return cls(card.threshold, limit=card.max_findings)


def find_in(values: np.ndarray, grid: Grid, card: Card, criteria: Criteria) -> list[Finding]:
    """List the findings in an array of scores. Do not change the array: outlines are traced from it later."""
    return Finder(values, grid, card).find(criteria)


class Finder:
    """Lists the findings of one map under any criteria. What no threshold changes is worked out only once."""

    def __init__(self, values: np.ndarray, grid: Grid, card: Card) -> None:
        self._values, self._grid, self._card = np.ascontiguousarray(values, np.float32), grid, card

    def find(self, criteria: Criteria) -> list[Finding]:
        threshold, level = float(np.float32(criteria.threshold)), self._card.outline_level
        if self._card.tumour_cell_um2:
            heatmap = Heatmap(self._values, threshold, self._grid.cell_um, self._card.outline_offset_um)
            clusters = find_clusters(heatmap, self._card)
            return [each for each in clusters if each.size_mm >= criteria.min_size_mm][: criteria.limit]
        if level is None:
            tables = [self._at_threshold(self._values, threshold)]
        elif threshold < level:
            tables = [self._deposit_table, self._faint_table(threshold)]
        else:
            tables = [self._deposit_table]
        findings: list[Finding] = []
        for table in tables:
            is_listed = (table.scores > threshold) & (table.regions.size_um >= 1000 * criteria.min_size_mm)
            room = None if criteria.limit is None else criteria.limit - len(findings)
            findings += table.findings(table.order[is_listed[table.order]][:room], self._card.source, len(findings) + 1)
        return findings

    @cached_property
    def _deposit_table(self) -> _Table:
        deposits = outline_deposits(self._values, self._card, self._grid.cell_um)
        return _Table.of(deposits, self._values, self._grid, saturated=_SURE)

    @cached_property
    def _outside_deposits(self) -> np.ndarray:
        heatmap = self._deposit_table.regions.heatmap
        return np.where(ndimage.maximum_filter(heatmap.values > heatmap.threshold, 2 * _RIM_CELLS + 1), 0, self._values)

    def _faint_table(self, threshold: float) -> _Table:
        """Tabulate the regions that never reach the outline level, but for those that only slope up to a deposit."""
        table = self._at_threshold(self._outside_deposits, threshold)
        rows, cols = (np.floor_divide(um, self._grid.cell_um).astype(np.intp) for um in (table.y_um, table.x_um))
        whole = replace(table.regions.heatmap, values=self._values)
        around = [whole.at(rows + down, cols + right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
        is_summit = table.scores >= np.max(around, axis=0)
        return replace(table, order=table.order[is_summit[table.order]])

    def _at_threshold(self, values: np.ndarray, threshold: float) -> _Table:
        regions = regions_of(Heatmap(values, threshold, self._grid.cell_um, self._card.outline_offset_um))
        size_um, accuracy_um = regions.size_um, self._card.size_accuracy_um
        return _Table.of(
            Deposits(regions, np.maximum(size_um - accuracy_um, 0), size_um + accuracy_um), values, self._grid
        )


@dataclass(frozen=True, eq=False)
class _Table:
    """Regions with their peaks and their ranking, one value for each region in every array."""

    deposits: Deposits
    scores: np.ndarray
    x_um: np.ndarray
    y_um: np.ndarray
    order: np.ndarray
    """The regions that may be listed, best first."""

    @classmethod
    def of(cls, deposits: Deposits, values: np.ndarray, grid: Grid, saturated: float = 1) -> _Table:
        regions = deposits.regions
        scores, peaks = values.take(regions.cells), regions.peaks(values)
        is_peak = scores >= np.minimum(peaks, saturated)[regions.labels]
        places = _peak_places(regions.cells, regions.labels, is_peak, grid)
        evidence = np.add.reduceat(_evidence(scores, regions.heatmap.threshold), regions.starts)
        return cls(deposits, peaks, places[0], places[1], np.argsort(-evidence, kind="stable"))

    @property
    def regions(self) -> Regions:
        return self.deposits.regions

    def findings(self, chosen: np.ndarray, source: MapName, first_rank: int) -> list[Finding]:
        regions, deposits = self.regions, self.deposits
        sizes = (
            regions.size_um / 1e3,
            regions.area_um2 / 1e6,
            deposits.least_size_um / 1e3,
            deposits.most_size_um / 1e3,
        )
        columns = (self.scores, self.x_um, self.y_um, *sizes, regions.starts, regions.ends)
        rows = zip(*(column[chosen].tolist() for column in columns), strict=True)
        return [
            Finding(source, rank, score, x, y, size, area, least, most, regions.cells[start:end], regions.heatmap)
            for rank, (score, x, y, size, area, least, most, start, end) in enumerate(rows, first_rank)
        ]


def cells_of(findings: Sequence[Finding]) -> tuple[np.ndarray, np.ndarray]:
    """Gather all cells of these findings, with the index of the finding that each belongs to."""
    cells = [finding.cells for finding in findings]
    owners = np.repeat(np.arange(len(cells)), np.fromiter(map(len, cells), np.intp, len(cells)))
    return np.concatenate([np.empty(0, np.intp), *cells]), owners


def _evidence(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Weigh each cell for its region's rank. The square lets a small, sure region beat a wide, faint one."""
    return np.fmax(scores.astype(np.float64) - threshold, 0) ** 2


def _peak_places(cells: np.ndarray, labels: np.ndarray, is_peak: np.ndarray, grid: Grid) -> tuple[np.ndarray, ...]:
    """Find each region's best cell. Where scores saturate, it is the one nearest the middle of the plateau."""
    rows, cols = np.divmod(cells[is_peak], grid.cols)
    labels = labels[is_peak]
    counts = np.bincount(labels)
    off_centre = sum((axis - (np.bincount(labels, axis) / counts)[labels]) ** 2 for axis in (rows, cols))
    chosen = np.lexsort((off_centre, labels))[np.cumsum(counts) - counts]
    return (cols[chosen] + 0.5) * grid.cell_um, (rows[chosen] + 0.5) * grid.cell_um
