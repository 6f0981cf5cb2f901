"""Corrects the first pass's map around the places that the second look has seen."""

from collections.abc import Iterator
from types import ModuleType

import numpy as np

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.scan.looks import judging, outlining
from napari_histo_anomaly.scan.looks.reading import Answers, Cell, Look, LookedCells, Looks


def reach_cells(card: Card) -> int:
    """Tell how far from its own cell a look can change the map."""
    return _way(card).reach_cells(card)


def seen_cells(card: Card) -> int:
    """Tell how far from its own cell a look settles what the tissue is."""
    return _way(card).seen_cells(card)


def read_looks(first_pass: np.ndarray, box: Box, card: Card, looks: Looks) -> LookedCells:
    """Work the looks into `first_pass`, which is the part `box` of a map. Its rim lacks what lies beyond."""
    return _way(card).read(first_pass, card, [*looks_near(box, card, looks)])


def looks_near(box: Box, card: Card, looks: Looks) -> Iterator[Look]:
    """Yield the looks that bear on `box`, with their cells counted from its corner."""
    # Sorted, because a sum of floats depends on its order, and the order of looks follows the user's view.
    for row, col in sorted(looks.within(box.grown(reach_cells(card)))):
        yield Look((row - box.y, col - box.x), looks[row, col])


def _way(card: Card) -> ModuleType:
    """Give the module that reads this model's kind of look. Both modules have the same three functions."""
    return outlining if card.second_look and card.second_look.outlines else judging
