"""Decides where deposits end. That is done apart from listing them, so that a threshold changes no size."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_histo_anomaly.findings.measure import Heatmap
from napari_histo_anomaly.findings.regions import Regions, regions_of
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.slide.tissue import fill_holes

_GAP_UM = 30
"""Sure parts that are no further apart on the map are one deposit."""
_LARGEST_FILLED_HOLE_MM2 = 0.1
# A deposit's size is also read strictly, as its largest piece at a higher level, and loosely, at a lower level and
# across wider gaps. The two readings lie close together where its rim is sharp, and far apart where it is not.
_STRICTER, _LOOSER = 0.15, 0.15
_LOOSE_GAP_UM = 120
_TILE_CELLS = 128


@dataclass(frozen=True, eq=False)
class Deposits:
    """The outlined regions of a tumour map, with the likely range of each one's size."""

    regions: Regions
    least_size_um: np.ndarray
    most_size_um: np.ndarray
    """For each region, the range in which its true size is likely to lie."""


def outline_deposits(values: np.ndarray, card: Card, cell_um: float) -> Deposits:
    """Outline every region of a tumour map above the card's outline level, whatever its peak."""
    assert card.outline_level
    heatmap = Heatmap(np.fmax(values, 0), float(np.float32(card.outline_level)), cell_um, card.outline_offset_um)
    strict = regions_of(replace(heatmap, threshold=heatmap.threshold + _STRICTER))
    strict_um = strict.size_um  # Measured now, since the map is changed in place: on a large slide a copy is large.
    _close_gaps(heatmap, card.threshold, _GAP_UM)
    _fill_small_holes(heatmap)
    regions = regions_of(heatmap)
    least_um = np.zeros(len(regions))
    np.maximum.at(least_um, regions.labels_at(strict.first_cells), strict_um)

    # The map runs past the edge of a solid deposit but not of a thin one, so this reading is not corrected for that.
    level = max(heatmap.threshold - _LOOSER, heatmap.threshold / 2)
    lower = Heatmap(heatmap.values.copy(), level, cell_um, min(heatmap.offset_um, 0))
    _close_gaps(lower, heatmap.threshold, _LOOSE_GAP_UM)
    loose = regions_of(lower)
    most_um = loose.size_um[loose.labels_at(regions.first_cells)]
    return Deposits(regions, np.maximum(least_um - card.size_accuracy_um, 0), most_um + card.size_accuracy_um)


def _close_gaps(heatmap: Heatmap, core_level: float, gap_um: float) -> None:
    """Close the narrow gaps between the regions that rise above `core_level` somewhere."""
    regions, values = regions_of(heatmap), heatmap.values
    is_sure = np.zeros(values.shape, bool)
    is_sure.flat[regions.cells[(regions.peaks(values) > core_level)[regions.labels]]] = True
    side, whole = 2 * round(gap_um / heatmap.cell_um / 2) + 1, Box(0, 0, *values.shape[::-1])
    # What one tile raises changes nothing for the next, because closing twice is the same as closing once.
    for tile in whole.tiles(_TILE_CELLS):
        window = tile.grown(side).clipped_to(whole)
        if is_sure[window.slices].any():
            # The margin keeps the closing from joining a region to the edge of the map.
            closed = ndimage.grey_closing(np.pad(values[window.slices] * is_sure[window.slices], side), side)
            closed = closed[tile.relative_to(window.grown(side)).slices]
            np.maximum(values[tile.slices], closed, out=values[tile.slices], where=closed > heatmap.threshold)


def _fill_small_holes(heatmap: Heatmap) -> None:
    """Fill the small holes in regions, since stroma and lumina are part of a deposit."""
    inside = heatmap.values > heatmap.threshold
    is_hole = fill_holes(inside, _LARGEST_FILLED_HOLE_MM2 / (heatmap.cell_um / 1000) ** 2) & ~inside
    heatmap.values[is_hole] = np.nextafter(np.float32(heatmap.threshold), np.float32(1))
