"""Measures how much of some tissue is unfamiliar. A disease that changes a whole node shows there, not in a list."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings.doubts import NO_TISSUE, Doubts
from napari_histo_anomaly.geometry import Grid
from napari_histo_anomaly.scan import CellState, SlideMap, cells_centred_in

LEFT_OUT, WAITING, FAMILIAR, UNFAMILIAR = range(4)
"""Stored records rely on these values."""
MUCH = 0.2
"""From this unfamiliar share on, much of a node is unlike a healthy node. Benign nodes reach about half of it."""
LEAST_MM2 = 0.1
"""Less unfamiliar tissue than this is a speck, however small its node."""


class Areas(NamedTuple):
    """How much of some tissue waits for the anomaly scorer, is scored, and is unfamiliar."""

    waiting_mm2: float
    scored_mm2: float
    unfamiliar_mm2: float

    @property
    def share(self) -> float | None:
        """The unfamiliar share of what is scored, or None if nothing is."""
        return self.unfamiliar_mm2 / self.scored_mm2 if self.scored_mm2 else None

    def is_much(self, area_mm2: float) -> bool:
        """Whether an area is much of this tissue. What a scan has yet to reach counts too, so no yes is premature."""
        return area_mm2 >= max(LEAST_MM2, MUCH * (self.scored_mm2 + self.waiting_mm2))


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Which cells of a slide are over an anomaly scorer's own threshold, by its default score."""

    cells: np.ndarray
    """For each cell: `LEFT_OUT` (glass, or unreadable), `WAITING`, `FAMILIAR` or `UNFAMILIAR`."""
    grid: Grid

    @classmethod
    def of(cls, slide_map: SlideMap) -> Familiarity:
        states = slide_map.state.copy()  # first, so that a cell which a scan fills meanwhile is still waiting
        return cls.of_scores(slide_map.score(), states, slide_map.grid, slide_map.card.threshold)

    @classmethod
    def of_scores(cls, values: np.ndarray, states: np.ndarray, grid: Grid, threshold: float) -> Familiarity:
        is_scored = states == CellState.SCORED.value
        cells = np.where(is_scored, np.uint8(FAMILIAR), np.uint8(LEFT_OUT))
        cells[is_scored & (values > threshold)] = UNFAMILIAR
        cells[states == CellState.WAITING.value] = WAITING
        return cls(cells, grid)

    def of_solid_tissue(self, doubts: Doubts | None) -> Familiarity:
        """Leave out what the quality check takes for fat or glass, which would water down every share."""
        if doubts is None:
            return self
        rows, cols = (
            np.minimum(((np.arange(ours) + 0.5) * self.grid.cell_um / doubts.grid.cell_um).astype(np.intp), theirs - 1)
            for ours, theirs in zip(self.grid.shape, doubts.grid.shape, strict=True)
        )
        return replace(self, cells=np.where(doubts.cells[rows][:, cols] == NO_TISSUE, np.uint8(LEFT_OUT), self.cells))

    @cached_property
    def whole(self) -> Areas:
        return self._areas(self.cells)

    def areas_in(self, outline: BaseGeometry) -> Areas:
        return self._areas(self.cells.take(cells_in(outline, self.grid)))

    def unfamiliar_in(self, outline: BaseGeometry) -> np.ndarray:
        """Give the flat indices of the unfamiliar cells in an outline."""
        cells = cells_in(outline, self.grid)
        return cells[self.cells.take(cells) == UNFAMILIAR]

    def _areas(self, cells: np.ndarray) -> Areas:
        waiting, familiar, unfamiliar = (
            int(np.count_nonzero(cells == each)) * self.grid.cell_mm2 for each in (WAITING, FAMILIAR, UNFAMILIAR)
        )
        return Areas(waiting, familiar + unfamiliar, unfamiliar)


@lru_cache(1024)
def cells_in(outline: BaseGeometry, grid: Grid, rim_um: float = 0) -> np.ndarray:
    """Give the flat indices of the cells centred in an outline or its rim. It is cached, since each verdict asks."""
    cells = np.flatnonzero(cells_centred_in(outline.buffer(rim_um, quad_segs=2) if rim_um else outline, grid))
    return cells.astype(np.int32)
