"""What the quality network reads from each cell, and how the readings become one score."""

from collections.abc import Mapping

import numpy as np

FAULTS = {
    "blur": "out of focus",
    "ink": "pen ink",
    "fold": "folded",
    "air": "bubble or dried mountant",
    "pale": "stain too pale",
    "dark": "dark stain or black ink",
    "compression": "heavily compressed",
}
"""Each fault's channel, which holds its severity from 0 to 1, and the fault in words."""

CHANNELS = (*FAULTS, "solid", "opaque", "swapped", "cell_size")
"""After the faults: how likely the cell is to show solid tissue rather than fat or glass, to let nothing show, and
to have its colour channels swapped. The last is the base-2 logarithm of how much too large the cells look."""


def shares_of_limits(limits: Mapping[str, float], channels: np.ndarray) -> np.ndarray:
    """Give each fault's severity, in units of the severity at which the detector's recall falls."""
    return np.stack([channels[index] / np.float32(limits[fault]) for index, fault in enumerate(FAULTS)])


def doubt_score(limits: Mapping[str, float], channels: np.ndarray) -> np.ndarray:
    """Combine the faults into a score from 0 to 1. It is 0.5 where one is at its limit, and lesser ones add up."""
    return np.minimum(np.cbrt((shares_of_limits(limits, channels) ** 3).sum(axis=0)) / 2, 1)
