"""The blocks that a scan has left to do, and their order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.scan.cells import cells_centred_in
from napari_histo_anomaly.scan.slide_map import CellState, SlideMap

BLOCK_PX = 768
_SLOW_BLOCK_PX = 96  # a slow model must still report progress, and stop, within about a second
_MAX_BLOCK_UM = 1100  # limits the memory that a coarse model's block takes when it is read from a fine level


class Focus:
    """The part of a slide that the user is looking at. Any thread may move it, and the scan follows."""

    def __init__(self) -> None:
        self.view_um: tuple[float, float, float, float] | None = None

    def look_at(self, left_um: float, top_um: float, right_um: float, bottom_um: float) -> None:
        self.view_um = (left_um, top_um, right_um, bottom_um)

    def shows(self, x_um: float, y_um: float) -> bool:
        if (view_um := self.view_um) is None:
            return False
        (left, right), (top, bottom) = sorted(view_um[::2]), sorted(view_um[1::2])
        return left <= x_um <= right and top <= y_um <= bottom


@dataclass(frozen=True)
class BlockPart:
    """The cells of a block that one model has to score."""

    slide_map: SlideMap
    cells: Box
    wanted: np.ndarray
    """Which of the cells are to be scored."""
    full_side_px: int
    """The side of `pixels` for a block that is full of tissue."""

    @property
    def pixels(self) -> Box:
        card = self.slide_map.card
        return self.cells.scaled(card.stride_px).grown(card.halo_px)


@dataclass(frozen=True)
class ScanBlock:
    """A rectangle of pixels that is read once, for all the models that work at its resolution."""

    parts: tuple[BlockPart, ...]

    @property
    def mpp(self) -> float:
        return self.parts[0].slide_map.card.mpp

    @property
    def pixels(self) -> Box:
        boxes = [part.pixels for part in self.parts]
        x, y = min(box.x for box in boxes), min(box.y for box in boxes)
        return Box(x, y, max(box.right for box in boxes) - x, max(box.bottom for box in boxes) - y)

    def window(self, part: BlockPart) -> tuple[slice, slice]:
        """Give the slices of the block's pixels that one part needs."""
        return part.pixels.relative_to(self.pixels).slices


class BlockQueue:
    """Hands out the unfinished blocks. Those in view go first; without a view, neighbours go together."""

    def __init__(
        self, maps: Sequence[SlideMap], within: shapely.Geometry | None = None, block_px: int = BLOCK_PX
    ) -> None:
        sharing: dict[tuple[float, int], list[_Tiling]] = defaultdict(list)
        for slide_map in maps:
            tiling = _Tiling(slide_map, within, block_px)
            sharing[slide_map.card.mpp, tiling.side_cells * slide_map.card.stride_px].append(tiling)
        self._groups = list(sharing.values())
        places = [np.empty((0, 3), int)]
        for group, tilings in enumerate(self._groups):
            unfinished = np.unique(np.concatenate([tiling.unfinished for tiling in tilings]), axis=0)
            places.append(np.insert(unfinished[np.argsort(_z_order(unfinished))], 0, group, axis=1))
        self._places = np.concatenate(places)
        self._side_um = np.array([mpp * side_px for mpp, side_px in sharing])[self._places[:, 0]]
        self.total = len(self._places)
        wanted = (np.unique(np.concatenate([each.with_tissue for each in group]), axis=0) for group in self._groups)
        self.done_before = sum(map(len, wanted)) - self.total
        self._left = np.arange(self.total)
        self._announced: set[int] = set()
        self._view_um: tuple[float, float, float, float] | None = None

    def take(self, count: int, focus: Focus | None = None) -> list[ScanBlock]:
        """Remove and return the next blocks."""
        view_um = focus.view_um if focus else None
        if view_um is not None and view_um != self._view_um:
            self._sort_around(view_um)
        taken, self._left = self._left[:count], self._left[count:]
        return [self._block(*self._places[index].tolist()) for index in taken]

    def upcoming(self, count: int) -> list[ScanBlock]:
        """Give those of the next `count` blocks that it has not announced before. They stay in the queue."""
        new = [index for index in self._left[:count].tolist() if index not in self._announced]
        self._announced.update(new)
        return [self._block(*self._places[index].tolist()) for index in new]

    def _sort_around(self, view_um: tuple[float, float, float, float]) -> None:
        self._view_um = view_um
        left, top, right, bottom = view_um
        _, rows, cols = self._places[self._left].T
        side_um = self._side_um[self._left]
        dx, dy = abs((cols + 0.5) * side_um - (left + right) / 2), abs((rows + 0.5) * side_um - (top + bottom) / 2)
        hidden = (2 * dx >= abs(right - left) + side_um) | (2 * dy >= abs(bottom - top) + side_um)
        self._left = self._left[np.lexsort((np.hypot(dx, dy), hidden))]

    def _block(self, group: int, row: int, col: int) -> ScanBlock:
        parts = (tiling.part(row, col) for tiling in self._groups[group])
        return ScanBlock(tuple(part for part in parts if part is not None))


class _Tiling:
    """One map cut into blocks. A block's extent does not depend on progress, so resuming gives the same map."""

    def __init__(self, slide_map: SlideMap, within: shapely.Geometry | None, block_px: int) -> None:
        self._map = slide_map
        self.side_cells = _side_cells(slide_map.card, block_px)
        self._wanted = wanted_cells(slide_map, within)
        self.with_tissue = self._blocks_with(self._wanted)
        self.unfinished = self._blocks_with(self._wanted & (slide_map.state != CellState.SCORED.value))

    def _blocks_with(self, cells: np.ndarray) -> np.ndarray:
        """List the row and column of each block that holds any of the marked cells."""
        for axis in (1, 0):
            cells = np.logical_or.reduceat(cells, np.arange(0, cells.shape[axis], self.side_cells), axis)
        return np.argwhere(cells)

    def part(self, row: int, col: int) -> BlockPart | None:
        """Give this map's part of a block, cropped to its tissue, or None if nothing is left to score there."""
        box = Box(col, row, 1, 1).scaled(self.side_cells)
        wanted = self._wanted[box.slices]
        if not (wanted & (self._map.state[box.slices] != CellState.SCORED.value)).any():
            return None
        ys, xs = (np.flatnonzero(wanted.any(axis=axis)).tolist() for axis in (1, 0))
        cells = Box(box.x + xs[0], box.y + ys[0], xs[-1] + 1 - xs[0], ys[-1] + 1 - ys[0])
        card = self._map.card
        return BlockPart(
            self._map, cells, self._wanted[cells.slices], self.side_cells * card.stride_px + 2 * card.halo_px
        )


def wanted_cells(slide_map: SlideMap, within: shapely.Geometry | None = None) -> np.ndarray:
    """Mark a map's tissue, or the part of it that an outline touches."""
    wanted = slide_map.state != CellState.SKIPPED.value
    if within is not None:
        # Growing the region by half a cell's diagonal selects every cell that it touches, however thin it is.
        grown = shapely.make_valid(within).buffer(slide_map.grid.cell_um / np.sqrt(2))
        wanted &= cells_centred_in(grown, slide_map.grid)
    return wanted


def _side_cells(card: Card, block_px: int) -> int:
    side_px = min(block_px if card.whole_slide else min(block_px, _SLOW_BLOCK_PX), int(_MAX_BLOCK_UM / card.mpp))
    return max(1, side_px // card.stride_px)


def _z_order(places: np.ndarray) -> np.ndarray:
    """Give each place a rank that keeps neighbours together, so that the tiles they share are still cached."""
    rows, cols = places.T
    bits = np.arange(24)[:, None]
    return ((rows >> bits & 1) << (2 * bits + 1) | (cols >> bits & 1) << (2 * bits)).sum(axis=0)
