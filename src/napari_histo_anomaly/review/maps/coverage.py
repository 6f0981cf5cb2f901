"""Which of a slide's tissue the detector has seen, and which it has not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.geometry import Grid
from napari_histo_anomaly.scan import CellState, outline_of

_MOSTLY_GLASS = 0.3


@dataclass(frozen=True, eq=False)
class Coverage:
    """The state of each cell of one scan: scored, waiting, unreadable or skipped as glass."""

    states: np.ndarray
    """Each cell's `CellState`."""
    grid: Grid
    awaits_second_look: bool = False
    """Whether the second look has yet to end, so that a faint deposit may be missing from the findings."""
    awaits_sweep: bool = False
    """Whether a thorough scan of a node was asked for, and has not ended."""

    @cached_property
    def _cell_counts(self) -> dict[CellState, int]:
        return {state: int(np.count_nonzero(self.states == state.value)) for state in CellState}

    @property
    def has_tissue(self) -> bool:
        return self._cell_counts[CellState.SKIPPED] < self.states.size

    @property
    def has_begun(self) -> bool:
        """Whether the scan has begun. It has not while all the tissue is waiting."""
        counts = self._cell_counts
        return not counts[CellState.WAITING] or bool(counts[CellState.SCORED] or counts[CellState.UNREADABLE])

    @property
    def has_ended(self) -> bool:
        """Whether the scan has nothing left to do, although some tissue may have been unreadable."""
        return not (self._cell_counts[CellState.WAITING] or self.awaits_second_look)

    @property
    def unseen_mm2(self) -> float:
        """The area of the tissue that is waiting or unreadable."""
        return self.area_mm2(CellState.WAITING) + self.area_mm2(CellState.UNREADABLE)

    def area_mm2(self, state: CellState, within: BaseGeometry | None = None) -> float:
        """Measure the cells in one state, on the whole slide or within an outline."""
        cells, grid = self._cell_counts[state], self.grid
        if cells and within is not None:
            box = grid.cells_over(*within.bounds)
            rows, cols = np.nonzero(self.states[box.slices] == state.value)
            x_um, y_um = (cols + box.x + 0.5) * grid.cell_um, (rows + box.y + 0.5) * grid.cell_um
            cells = int(np.count_nonzero(shapely.contains_xy(within, x_um, y_um)))
        return cells * grid.cell_mm2

    def glass_mm2(self, node: BaseGeometry) -> float:
        """Measure how much of a node was skipped as glass. It is 0 if a loose outline explains that much."""
        area_mm2 = self.area_mm2(CellState.SKIPPED, node)
        return area_mm2 if area_mm2 > _MOSTLY_GLASS * node.area / 1e6 else 0

    @cached_property
    def unreadable(self) -> BaseGeometry:
        return self.outline(CellState.UNREADABLE)

    def outline(self, state: CellState) -> BaseGeometry:
        """Outline the cells in one state, in micrometres."""
        return outline_of(self.states == state.value, self.grid)
