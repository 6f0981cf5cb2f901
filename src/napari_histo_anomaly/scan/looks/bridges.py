"""Bridges: straight lines that run from tumour to tumour, through tissue of a given kind."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_histo_anomaly.models import Card

_LONGEST_UM = 500
_DIRECTIONS = 12
_BATCH = 2048


class Bridges(NamedTuple):
    """A set of bridges, with a row for each in every array. A cell is given by its row and column."""

    origins: np.ndarray
    """The cell through which it was drawn."""
    ends: np.ndarray
    """The two tumour cells that it joins."""
    lengths: np.ndarray


def longest_bridge_cells(card: Card) -> int:
    return round(_LONGEST_UM / card.cell_um)


def can_be_bridged(answer: np.ndarray, card: Card) -> np.ndarray:
    """Mark the tumour that is sure enough to end a bridge. A borderline speck must not lengthen a deposit."""
    return answer > (1 + card.threshold) / 2


def beside_tumour(is_tumour: np.ndarray) -> np.ndarray:
    """Mark tumour and the cells that touch it. A bridge may cross those, as glands often shrink from their stroma."""
    return ndimage.maximum_filter(is_tumour, 3)


def bridges(origins: np.ndarray, is_tumour: np.ndarray, is_passable: np.ndarray, longest: int) -> Bridges:
    """Find every bridge through one of the `origins` that is at most `longest` cells long."""
    kinds = np.pad(np.where(is_tumour, np.int8(2), is_passable.astype(np.int8)), longest)
    angles = np.pi * np.arange(2 * _DIRECTIONS) / _DIRECTIONS
    rays = np.rint(np.stack([np.sin(angles), np.cos(angles)], 1)[:, None] * np.arange(1, longest + 1)[:, None])
    rays = rays.astype(np.intp)
    found = []
    for batch in np.split(origins, range(_BATCH, len(origins), _BATCH)):
        flat = [kinds.shape[1], 1]
        passed = kinds.take(((batch + longest) @ flat)[:, None, None] + rays @ flat)
        stop = (passed != 1).argmax(axis=2)
        steps = np.where(np.take_along_axis(passed, stop[..., None], 2)[..., 0] == 2, stop + 1, longest + 1)
        lengths = steps[:, :_DIRECTIONS] + steps[:, _DIRECTIONS:]
        origin, way = np.nonzero(lengths <= longest)
        ends = [batch[origin] + rays[each, stop[origin, each]] for each in (way, way + _DIRECTIONS)]
        found.append((batch[origin], np.stack(ends, axis=1), lengths[origin, way]))
    return Bridges(*map(np.concatenate, zip(*found, strict=True)))
