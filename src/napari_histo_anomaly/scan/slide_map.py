"""A map: one model's output for every cell of one slide, in memory."""

import math
from collections.abc import Callable, Iterable
from enum import IntEnum

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter

from napari_histo_anomaly.geometry import Box, Grid, PixelSize
from napari_histo_anomaly.models import Card, ModelFile, derive_score, foreign_share
from napari_histo_anomaly.scan.looks import Answers, Looks, reach_cells, read_looks

_SMOOTHING_REACH_SIGMAS = 3
_SCORE_TILE_CELLS = 256
_WORKING_COPIES = 5
"""Planning the second look and outlining the findings each hold about this many scores of the whole map."""


class CellState(IntEnum):
    """How far the scan has come with one cell of a map."""

    SKIPPED = 0
    """Bare glass, by the tissue mask."""
    WAITING = 1
    SCORED = 2
    UNREADABLE = 3
    """Part of the cell's patch could not be read, or the model gave no number for it."""


class SlideMap:
    """One model's output for each cell of a slide.

    Get one from `Result.map` or `open_map`. One thread may fill it while others read it.

    Attributes
    ----------
    model : ModelFile
        The model that makes it.
    grid : Grid
        The number of rows and columns, and the side of a cell in micrometres.
    state : numpy.ndarray
        The `CellState` of each cell.

    Examples
    --------
    >>> tumour = histo.read_result(results / "demo").map("detector")
    >>> tumour.complete, tumour.score().shape == tumour.grid.shape
    (True, True)
    """

    def __init__(
        self, model: ModelFile, fingerprint: str, pixel_size: PixelSize, tissue: np.ndarray, edition: str = ""
    ) -> None:
        self.model = model
        self.fingerprint = fingerprint
        self.edition = edition
        """The `Slide.edition` that it covers."""
        self.pixel_size = pixel_size
        self.grid = Grid(tissue.shape[0], tissue.shape[1], model.card.cell_um)
        self.state = np.where(tissue, np.uint8(CellState.WAITING), np.uint8(CellState.SKIPPED))
        # Most of a slide is glass, so channels are kept for its tissue alone, row after row.
        self._row_starts = np.cumsum([0, *np.count_nonzero(tissue, axis=1)])
        self._channels = np.full((len(model.card.channels), self._row_starts[-1]), np.nan, np.float32)
        self.looks = Looks()
        """The second look's answers."""
        self.is_thorough = False
        """Whether the second look has seen all that is scored, but for what the first pass lists anyway."""
        self.to_sweep: shapely.Geometry = shapely.Polygon()
        """Where a thorough scan of a part of the slide was begun and has not ended, in micrometres."""
        self.is_float32 = True
        """False once any of it has been computed in fewer bits."""
        self.awaits_second_look = False
        """True from when a cell is scored until the second look has ended, for a model that has one."""
        self.revision = 0
        """Rises with every change."""
        self.read_companions: Callable[[], Iterable[SlideMap]] = tuple
        """Reads the maps of its result folder whose findings or faults are left out of its own list."""
        self._last_score: tuple[tuple[str, int], np.ndarray] | None = None

    @property
    def card(self) -> Card:
        return self.model.card

    @property
    def channels(self) -> np.ndarray:
        """A copy of the model's raw outputs, as channels x rows x columns, with NaN where nothing is scored."""
        return self.channels_in(self.grid.box)

    @property
    def working_bytes(self) -> int:
        """The memory that it takes to scan this map and to list its findings."""
        return self._channels.nbytes + _WORKING_COPIES * 4 * self.state.size

    @property
    def tissue_mm2(self) -> float:
        return int(np.count_nonzero(self.state)) * self.grid.cell_mm2

    @property
    def scored_mm2(self) -> float:
        return self._count(CellState.SCORED) * self.grid.cell_mm2

    @property
    def unreadable_mm2(self) -> float:
        return self._count(CellState.UNREADABLE) * self.grid.cell_mm2

    @property
    def complete(self) -> bool:
        """Whether all the tissue that was found is scored and judged. It is also true if no tissue was found."""
        return self._count(CellState.SCORED) == int(np.count_nonzero(self.state)) and not self.awaits_second_look

    @property
    def out_of_domain(self) -> bool:
        """Whether most of the scored tissue is unlike everything that the model was trained on."""
        return self.is_foreign_in(self.is_scored())

    def is_foreign_in(self, cells: np.ndarray) -> bool:
        """Whether most of the scored tissue among the marked cells is unlike the model's training tissue."""
        return "foreign" in self.card.channels and foreign_share(self.channel_at("foreign", cells)) > 0.5

    def is_scored(self, box: Box | None = None) -> np.ndarray:
        """Mark the scored cells of `box`, or of the whole map."""
        return self.state[(box or self.grid.box).slices] == CellState.SCORED.value

    def channel_at(self, name: str, is_marked: np.ndarray) -> np.ndarray:
        """Copy one raw output for the marked tissue cells of the whole map, with NaN where it is not scored."""
        return self._channels[self.card.channels.index(name)][is_marked[self.state.astype(bool)]]

    def channels_in(self, box: Box) -> np.ndarray:
        """Copy the raw outputs for a box, as channels x rows x columns, with NaN where nothing is scored."""
        is_scored = self.is_scored(box)
        values = np.full((len(self._channels), box.height, box.width), np.nan, np.float32)
        for plane, channel in zip(values, self.channels_at(is_scored, box), strict=True):
            plane[is_scored] = channel  # NumPy is slow to apply a mask to all planes at once.
        return values

    def channels_at(self, is_marked: np.ndarray, box: Box | None = None) -> np.ndarray:
        """Copy the raw outputs for some tissue cells of `box` or of the whole map, as channels x marked cells."""
        return self._channels.take(self._slots(is_marked, box or self.grid.box), axis=1)

    def score(self, name: str | None = None, box: Box | None = None) -> np.ndarray:
        """Give the score that users see: smoothed, and corrected by the second look.

        Parameters
        ----------
        name : str, optional
            One of the card's `scores`. The default is the first.
        box : Box, optional
            The cells to give. By default it gives the whole map, which is read-only.

        Returns
        -------
        numpy.ndarray
            Rows x columns of values from 0 to 1, with NaN where nothing is scored.

        Examples
        --------
        >>> probabilities = histo.read_result(results / "demo").map("detector").score()
        >>> bool((probabilities > 0.8).any())
        True
        """
        name = name or self.card.scores[0]
        if box is not None:
            return self._judged(name, box.clipped_to(self.grid.box))
        key, last = (name, self.revision), self._last_score
        if last is not None and last[0] == key:
            return last[1]
        values = self._whole(self._judged, name)
        values.flags.writeable = False
        self._last_score = key, values
        return values

    def first_pass(self) -> np.ndarray:
        """Give the smoothed default score of the whole slide, as it was before the second look."""
        return self._whole(self._smoothed, self.card.scores[0])

    def first_pass_for(self, model: ModelFile) -> "SlideMap":
        """Copy the map without its looks, for a model that has the same first pass."""
        copy = SlideMap(model, self.fingerprint, self.pixel_size, self.state.astype(bool), self.edition)
        for tile in self.grid.box.tiles(_SCORE_TILE_CELLS):
            copy.put(tile, self.channels_in(tile), self.state[tile.slices] > CellState.WAITING.value)
        copy.is_float32 = self.is_float32
        return copy

    def put(self, box: Box, channels: np.ndarray, where: np.ndarray | None = None) -> Box:
        """Store channels for the unscored cells of `box` that `where` marks. A cell with NaN becomes unreadable.

        Returns the cells whose smoothed score may have changed.
        """
        state = self.state[box.slices]
        open_cells = (state == CellState.WAITING.value) | (state == CellState.UNREADABLE.value)
        if where is not None:
            open_cells &= where
        scored = open_cells & np.isfinite(channels).all(axis=0)
        # The values go in before the state, so that a reader never finds a scored cell without them.
        self.awaits_second_look |= bool(self.card.second_look and scored.any())
        self.is_thorough &= not scored.any()
        slots = self._slots(scored, box)
        for kept, plane in zip(self._channels, channels, strict=True):
            kept[slots] = plane[scored]
        state[open_cells & ~scored] = CellState.UNREADABLE
        state[scored] = CellState.SCORED
        self.revision += 1
        reach = self._reach_cells + (reach_cells(self.card) if self.looks else 0)
        return box.grown(reach).clipped_to(self.grid.box)

    def put_looks(self, looks: Answers) -> list[Box]:
        """Record answers of the second look. Returns the cells whose score may have changed."""
        self.looks.add(looks)
        self.revision += 1
        return [Box(col, row, 1, 1).grown(reach_cells(self.card)).clipped_to(self.grid.box) for row, col in looks]

    def begin_thorough_scan(self, within: shapely.Geometry | None) -> None:
        """Count the second look as unfinished again, and keep the outline for whichever scan finishes it."""
        if within is not None:
            self.to_sweep = shapely.union(self.to_sweep, shapely.make_valid(within))
        self.awaits_second_look = True
        self.revision += 1

    def end_second_look(self, was_thorough: bool = False) -> None:
        self.awaits_second_look, self.to_sweep = False, shapely.Polygon()
        self.is_thorough |= was_thorough
        self.revision += 1

    @property
    def _reach_cells(self) -> int:
        return math.ceil(_SMOOTHING_REACH_SIGMAS * self.card.smoothing_um / self.grid.cell_um)

    def _count(self, state: CellState) -> int:
        return int(np.count_nonzero(self.state == state.value))

    def _slots(self, is_marked: np.ndarray, box: Box) -> np.ndarray:
        """Find where in `_channels` the marked tissue cells of a box are kept."""
        is_tissue = self.state[box.y : box.bottom].astype(bool)
        in_rows = np.zeros_like(is_tissue)
        in_rows[:, box.x : box.right] = is_marked
        return np.flatnonzero(in_rows[is_tissue]) + self._row_starts[box.y]

    def _whole(self, compute: Callable[[str, Box], np.ndarray], name: str) -> np.ndarray:
        values = np.empty(self.grid.shape, np.float32)
        for tile in self.grid.box.tiles(_SCORE_TILE_CELLS):
            values[tile.slices] = compute(name, tile)
        return values

    def _judged(self, name: str, box: Box) -> np.ndarray:
        looks = self.looks
        if not any(looks.within(box.grown(reach_cells(self.card)))):
            return self._smoothed(name, box)
        window = box.grown(reach_cells(self.card)).clipped_to(self.grid.box)
        return read_looks(self._smoothed(name, window), window, self.card, looks).answer[box.relative_to(window).slices]

    def _smoothed(self, name: str, box: Box) -> np.ndarray:
        if not self.is_scored(box).any():
            return np.full((box.height, box.width), np.nan, np.float32)
        reach = self._reach_cells
        window = box.grown(reach).clipped_to(self.grid.box)
        scored = self.is_scored(window)
        values = np.zeros(scored.shape, np.float32)
        values[scored] = derive_score(self.card, self.channels_at(scored, window), name)
        if reach:
            # Only scored cells are averaged: glass must not dilute a deposit at the edge of the tissue.
            sigma = self.card.smoothing_um / self.grid.cell_um
            total, weight = (
                gaussian_filter(layer, sigma, mode="constant", radius=reach, output=np.float32)
                for layer in (values, scored)
            )
            np.divide(total, weight, out=values, where=scored)
        values[~scored] = np.nan
        return values[box.relative_to(window).slices]
