"""The sizes that all parts of the drawing share."""

import numpy as np
from numpy.typing import NDArray

MPP = 0.486
TILE_PX = 512
PLAN_PX = 8
"""The side of one element of the plan, which is a little smaller than a lymphocyte."""
PLAN_UM = PLAN_PX * MPP
PLAN_MARGIN = 8
"""How many elements of the plan a tile needs on each side, for the cells that reach in from its neighbours."""
PLAN_WINDOW = TILE_PX // PLAN_PX + 2 * PLAN_MARGIN
FIBRE_DIRECTIONS = 6

Field = NDArray[np.float32]


def ramp(values: Field, start: float, end: float) -> Field:
    """Map values to 0 at `start` and 1 at `end`, along a straight line that is cut off beyond them."""
    return np.clip((values - start) * (1 / (end - start)), 0, 1)
