"""A slide's maps as arrays for napari, which the scanning thread keeps up to date block by block."""

import math
import threading
from enum import IntEnum
from functools import lru_cache

import numpy as np

from napari_histo_anomaly.findings import Doubts
from napari_histo_anomaly.geometry import Box, Grid
from napari_histo_anomaly.map_kinds import SOURCES
from napari_histo_anomaly.review import ReviewState
from napari_histo_anomaly.scan import CellState, SlideMap

_COARSEST_CELLS = 512


class MaxPyramid:
    """A map at several zooms. Each coarser cell has the highest of four, so that the smallest focus always shows."""

    def __init__(self, grid: Grid, blank: np.generic) -> None:
        self.grid = grid
        self.revision = 0
        halvings = max(1, math.ceil(math.log2(max(grid.shape) / _COARSEST_CELLS)))
        # napari takes a level's scale from its shape, so every level has to halve exactly.
        rows, cols = (max(2, math.ceil(side / 2**halvings)) for side in grid.shape)
        self.levels = [np.full((rows << step, cols << step), blank) for step in range(halvings, -1, -1)]

    def put(self, box: Box, values: np.ndarray) -> None:
        """Write values into a box of the finest level, and update the coarser ones."""
        self.levels[0][box.slices] = values
        for finer, coarser in zip(self.levels, self.levels[1:], strict=False):
            x, y = box.x // 2, box.y // 2
            box = Box(x, y, (box.right + 1) // 2 - x, (box.bottom + 1) // 2 - y)
            cells = finer[box.scaled(2).slices]
            pairs = np.fmax(cells[::2], cells[1::2])
            coarser[box.slices] = np.fmax(pairs[:, ::2], pairs[:, 1::2])
        self.revision += 1


class Heat(MaxPyramid):
    """One score of one map, as a pyramid. Any thread may update it."""

    def __init__(self, slide_map: SlideMap, score: str | None) -> None:
        super().__init__(slide_map.grid, np.float32("nan"))
        self._map = slide_map
        self._score = score
        self._lock = threading.Lock()
        self.put(self.grid.box, slide_map.score(score))

    def use_score(self, score: str | None) -> None:
        """Show another of the map's scores."""
        with self._lock:
            if score != self._score:
                self._score = score
                self.put(self.grid.box, self._map.score(score))

    def update(self, box: Box) -> None:
        """Take in the map's new values in a box."""
        with self._lock:
            self.put(box, self._map.score(self._score, box))


class Cover(IntEnum):
    """What has happened to a cell, with the most pressing last."""

    SCORED = 0
    SKIPPED = 1
    PARTLY_SCORED = 2
    """By the first model, but not by all the others."""
    WAITING = 3
    UNREADABLE = 4


_COVER_OF_STATE = np.array([Cover[state.name] for state in sorted(CellState)], np.uint8)


class ScoredCells(MaxPyramid):
    """The `Cover` of each cell by all the models together, on the first one's grid."""

    def __init__(self, first: SlideMap, *others: SlideMap) -> None:
        super().__init__(first.grid, np.uint8(Cover.SCORED))
        self._first, self._others = first, others
        self.update(first.grid, first.grid.box)

    def update(self, grid: Grid, changed: Box) -> None:
        """Take in a changed box of any of the maps, whose grid is `grid`."""
        edges_um = np.multiply((changed.x, changed.y, changed.right, changed.bottom), grid.cell_um)
        box = self.grid.cells_over(*edges_um)
        cover = _COVER_OF_STATE[self._first.state[box.slices]]
        for other in self._others:
            centres = ((np.arange(span.start, span.stop) + 0.5) * self.grid.cell_um for span in box.slices)
            rows, cols = ((each / other.grid.cell_um).astype(int) for each in centres)
            state = other.state.take(rows, 0, mode="clip").take(cols, 1, mode="clip")
            cover[(cover == Cover.SCORED.value) & (state == CellState.WAITING.value)] = Cover.PARTLY_SCORED
            cover[state == CellState.UNREADABLE.value] = Cover.UNREADABLE
        self.put(box, cover)


@lru_cache(1)
def doubtful_image(doubts: Doubts) -> MaxPyramid:
    """Make the pyramid that is 1 where the tissue is doubtful. The last one is cached."""
    pyramid = MaxPyramid(doubts.grid, np.uint8(0))
    pyramid.put(doubts.grid.box, doubts.causes > 0)
    return pyramid


class OverlayImages:
    """The pyramids of one slide: each map's heat, and which cells are scored."""

    def __init__(self, review: ReviewState) -> None:
        maps = {source: review.maps[source].map for source in SOURCES if source in review.maps}
        self.heat = {source: Heat(each, review.criteria[source].score) for source, each in maps.items()}
        self.coverage = ScoredCells(*maps.values()) if maps else None

    def update(self, slide_map: SlideMap, box: Box) -> None:
        """Take in a box that a scan has just changed."""
        if heat := self.heat.get(slide_map.card.source):
            heat.update(box)
        if self.coverage:
            self.coverage.update(slide_map.grid, box)
