"""Reads from the quality map where the detector's "no" cannot be trusted, and why."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.geometry import Grid
from napari_histo_anomaly.models.faults import FAULTS, shares_of_limits
from napari_histo_anomaly.scan import CellState, SlideMap, outline_of
from napari_histo_anomaly.slide.nodes import SMALLEST_NODE_MM2
from napari_histo_anomaly.slide.tissue import TissueMask

CAUSES = {**FAULTS, "swapped": "swapped colours", "cell_size": "pixel size in doubt"}
"""Each cause in words. The last two spoil a whole slide. Stored records rely on this order, so add only at the end."""
NO_TISSUE, UNCHECKED, TRUSTED, FIRST_CAUSE = range(4)
MICROMETASTASIS_MM2 = 0.03
"""The area of a round deposit of 0.2 mm."""

_HIDING_WIDTH_UM = 150  # A narrower strip, such as most folds, leaves the edges of a micrometastasis in view.
_SAME_REGION_UM = 500
_REACH_UNDER_INK_UM = 1000
_SPECK_MM2 = 0.015
_LEAST_EVIDENCE_MM2 = 0.1
_WRONG_SIZE_OCTAVES = 0.6


@dataclass(frozen=True)
class DoubtfulRegion:
    """Doubtful tissue that could hide a micrometastasis. Pieces that lie close together are one region."""

    cause: str
    """The key in `CAUSES` of its commonest cause."""
    outline: BaseGeometry
    """In micrometres."""

    @property
    def area_mm2(self) -> float:
        return self.outline.area / 1e6

    @property
    def cause_text(self) -> str:
        return CAUSES[self.cause]

    @property
    def is_whole_slide(self) -> bool:
        return self.cause not in FAULTS


@dataclass(frozen=True, eq=False)
class Doubts:
    """The quality check's result for a whole slide: which cells are doubtful, and for what cause.

    Its `regions` are the doubtful areas that are large enough to hide a micrometastasis.

    Attributes
    ----------
    regions : tuple of DoubtfulRegion
        Each has a `cause` and an `outline` in micrometres.
    area_mm2 : float
        The area of all doubtful tissue, in regions or not.
    is_complete : bool
        Whether all the tissue that could be read has been checked.

    Examples
    --------
    >>> from napari_histo_anomaly.findings import Doubts
    >>> doubts = Doubts.of(histo.read_result(results / "demo").map("quality"))
    >>> doubts.is_complete, [region.cause for region in doubts.regions]
    (True, [])
    """

    cells: np.ndarray
    """For each cell: `NO_TISSUE` (fat or glass), `UNCHECKED`, `TRUSTED`, or `FIRST_CAUSE` plus its fault's index."""
    grid: Grid
    is_complete: bool
    """Whether all the tissue that could be read has been checked."""
    colours_are_swapped: bool = False
    likely_mpp: float | None = None
    """The pixel size that the size of the cells suggests, if that is not the one in use."""

    @classmethod
    def of(cls, quality: SlideMap) -> Doubts:
        """Work out the doubtful cells from a quality map."""
        # The states are read first, so that a cell which a scan fills meanwhile does not count as checked.
        state, card = quality.state.copy(), quality.card
        is_checked, is_complete = state == CellState.SCORED.value, not (state == CellState.WAITING.value).any()
        solid, opaque = (quality.channel_at(name, is_checked) for name in ("solid", "opaque"))
        is_solid, is_opaque = np.zeros_like(is_checked), np.zeros_like(is_checked)
        is_solid[is_checked], is_opaque[is_checked] = solid > 0.5, (solid <= 0.5) & (solid + opaque > 0.5)
        is_faulty = is_checked & (quality.score() > card.threshold)
        is_doubtful = is_faulty & (is_solid | _over_tissue(is_opaque & is_faulty, is_solid, quality.grid))
        is_doubtful = _without_specks(is_doubtful, quality.grid)

        cells = np.where(is_solid, np.uint8(TRUSTED), np.uint8(NO_TISSUE))
        cells[~is_checked & (state != CellState.SKIPPED.value)] = UNCHECKED
        shares = shares_of_limits(card.fault_limits, quality.channels_at(is_doubtful))
        cells[is_doubtful] = FIRST_CAUSE + shares.argmax(axis=0)
        if not is_complete or np.count_nonzero(is_solid) * quality.grid.cell_mm2 < _LEAST_EVIDENCE_MM2:
            return cls(cells, quality.grid, is_complete)

        are_swapped = bool(np.median(quality.channel_at("swapped", is_solid)) > 0.5)
        octaves = float(np.median(quality.channel_at("cell_size", is_solid)))
        # A wrong pixel size comes from a wrong level or objective, so it is off by a power of two.
        doublings = math.copysign(math.ceil(abs(octaves) - _WRONG_SIZE_OCTAVES), octaves)
        likely_mpp = quality.pixel_size.mpp / 2**doublings if doublings else None
        return cls(cells, quality.grid, is_complete, are_swapped, likely_mpp)

    @cached_property
    def causes(self) -> np.ndarray:
        """For each cell, 1 plus the index of its cause in `CAUSES`, or 0 if it is not doubtful."""
        causes = np.maximum(self.cells, TRUSTED) - np.uint8(TRUSTED)
        for cause in self._causes_of_slide:
            causes[self.cells >= TRUSTED] = 1 + list(CAUSES).index(cause)
        return causes

    @property
    def area_mm2(self) -> float:
        return int(np.count_nonzero(self.causes)) * self.grid.cell_mm2

    @cached_property
    def unchecked_mm2(self) -> float:
        return int(np.count_nonzero(self.cells == UNCHECKED)) * self.grid.cell_mm2

    @cached_property
    def has_begun(self) -> bool:
        return self.is_complete or bool((self.cells >= TRUSTED).any())

    @cached_property
    def regions(self) -> tuple[DoubtfulRegion, ...]:
        """The doubtful regions: any that cover the whole slide, and then the others from the largest down."""
        of_slide = (
            DoubtfulRegion(each, outline_of(self.cells >= TRUSTED, self.grid)) for each in self._causes_of_slide
        )
        return *of_slide, *sorted(self._local_regions(), key=lambda region: -region.area_mm2)

    def cause_at(self, x_um: float, y_um: float) -> str:
        """Say in words why a place is doubtful. Empty where it is not."""
        cell = self.grid.cell_at(x_um, y_um)
        return ("", *CAUSES.values())[self.causes[cell]] if cell else ""

    @property
    def may_be_tissue(self) -> TissueMask:
        """A mask of everything but fat, glass, labels and marks on the glass."""
        return TissueMask(self.grid, _without_specks(self.cells != NO_TISSUE, self.grid))

    def warning(self, of_slide: DoubtfulRegion) -> str:
        """Say what is wrong with the slide as a whole, and what to do about it."""
        if of_slide.cause == "swapped":
            return "The colour channels seem to be swapped, most likely red and blue. Export the slide again as RGB."
        return (
            "The pixel size is probably wrong, so findings and sizes cannot be trusted. "
            f"By the size of the lymphocytes and other cells, it is about {self.likely_mpp:.4g} µm/px."
        )

    @property
    def _causes_of_slide(self) -> list[str]:
        return ["swapped"] * self.colours_are_swapped + ["cell_size"] * bool(self.likely_mpp)

    def _local_regions(self) -> list[DoubtfulRegion]:
        is_doubtful, cell_um = self.cells >= FIRST_CAUSE, self.grid.cell_um
        if not is_doubtful.any():
            return []
        # Gaps of a cell or two, as over a vessel or a fat cell, do not make a fault any narrower.
        closed = ndimage.minimum_filter(ndimage.maximum_filter(is_doubtful, 3), 3)
        cores = ndimage.binary_erosion(closed, _disc(_HIDING_WIDTH_UM / cell_um))
        pieces, _ = ndimage.label(closed)
        is_wide = np.isin(pieces, np.unique(pieces[cores]))
        groups, _ = ndimage.label(ndimage.maximum_filter(is_wide, round(_SAME_REGION_UM / cell_um) | 1))
        regions = []
        for number, (rows, cols) in enumerate(ndimage.find_objects(groups), 1):
            inside = (groups[rows, cols] == number) & is_wide[rows, cols]
            faults = self.cells[rows, cols][inside & is_doubtful[rows, cols]] - FIRST_CAUSE
            if len(faults) * self.grid.cell_mm2 >= MICROMETASTASIS_MM2:
                outline = translate(outline_of(inside, self.grid), cols.start * cell_um, rows.start * cell_um)
                regions.append(DoubtfulRegion(list(FAULTS)[np.bincount(faults).argmax()], outline))
        return regions


def is_out_of_domain(slide_map: SlideMap, doubts: Doubts | None) -> bool:
    """Tell whether a slide is unlike the training tissue. A label or pen marks cannot outvote a familiar node."""
    if not slide_map.out_of_domain:
        return False
    if doubts is None or np.count_nonzero(doubts.cells == TRUSTED) * doubts.grid.cell_mm2 < SMALLEST_NODE_MM2:
        return True
    return slide_map.is_foreign_in(doubts.may_be_tissue.on(slide_map.grid))


def _without_specks(marked: np.ndarray, grid: Grid) -> np.ndarray:
    pieces, _ = ndimage.label(marked, np.ones((3, 3)))
    marked[marked] = np.bincount(pieces[marked])[pieces[marked]] * grid.cell_mm2 >= _SPECK_MM2
    return marked


def _over_tissue(is_opaque: np.ndarray, is_solid: np.ndarray, grid: Grid) -> np.ndarray:
    """Keep the opaque ink that touches tissue, and so may hide some. The rest is a mark on bare glass."""
    if not is_opaque.any():
        return is_opaque
    tissue = ndimage.binary_opening(is_solid, _disc(_HIDING_WIDTH_UM / grid.cell_um))
    touched = ndimage.maximum_filter(tissue, 5)  # Cells on the ink's edge read as neither.
    steps = round(_REACH_UNDER_INK_UM / grid.cell_um)
    return is_opaque & ndimage.binary_fill_holes(ndimage.binary_dilation(touched, iterations=steps, mask=is_opaque))


def _disc(diameter_cells: float) -> np.ndarray:
    reach = int(diameter_cells / 2)
    return np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= diameter_cells / 2
