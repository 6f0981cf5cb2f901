"""The extremes of the square around each pixel. Shifted bytes are many times faster than SciPy's filters."""

from collections.abc import Callable

import numpy as np


def contrast(plane: np.ndarray, radius: int = 1) -> np.ndarray:
    """Map the difference between the greatest and the least value in the square around each pixel."""
    return grow(plane, radius) - erode(plane, radius)


def grow(plane: np.ndarray, radius: int) -> np.ndarray:
    """Map the greatest value in the square around each pixel."""
    return _over_square(np.maximum, plane, radius)


def erode(plane: np.ndarray, radius: int) -> np.ndarray:
    """Map the least value in the square around each pixel."""
    return _over_square(np.minimum, plane, radius)


def _over_square(extreme: Callable[..., np.ndarray], plane: np.ndarray, radius: int) -> np.ndarray:
    for _ in range(radius):
        tall = plane.copy()
        extreme(tall[1:], plane[:-1], out=tall[1:])
        extreme(tall[:-1], plane[1:], out=tall[:-1])
        plane = tall.copy()
        extreme(plane[:, 1:], tall[:, :-1], out=plane[:, 1:])
        extreme(plane[:, :-1], tall[:, 1:], out=plane[:, :-1])
    return plane
