"""One drawn shape, and the repairs that an outline drawn by hand needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

NO_GROUP = "Unclassified"
MAX_NESTING = 32
CLOSING_SHARE = 0.1
"""A stroke that ends this near its start, for its length, was meant to enclose something."""
_MAX_COORDINATE_PX = 1e8
_ELLIPSE_POINTS = 96
_MAX_TANGLE = 200  # length over width; repairing a ring takes time in the square of this


@dataclass(frozen=True)
class DrawnShape:
    """One thing that was drawn in an annotation file, with its group and its name."""

    geometry: shapely.Geometry
    """Valid and not empty, in level-0 pixels: polygons, lines or points."""
    group: str
    """ASAP's group, QuPath's class, ImageScope's layer or NDP.view's title."""
    name: str


def positions(coordinates: ArrayLike) -> NDArray[np.float64]:
    """Make an N x 2 array of x and y. Raise ValueError if a coordinate cannot be on a slide."""
    points = np.array(coordinates, float, ndmin=2)[:, :2]
    if not points.size:
        return np.empty((0, 2))
    if points.shape[1:] != (2,) or not (np.abs(points) < _MAX_COORDINATE_PX).all():
        raise ValueError("a coordinate is not a place on a slide")
    return points


def line(coordinates: ArrayLike) -> shapely.Geometry:
    """Join points into a line. If they are all the same, the result is that point."""
    points = positions(coordinates)
    return shapely.LineString(points) if len(np.unique(points, axis=0)) > 1 else shapely.multipoints(points[:1])


def ellipse(corners: ArrayLike) -> shapely.Geometry:
    """Draw the ellipse that fills the rectangle around some points."""
    low, high = (extreme(positions(corners), axis=0) for extreme in (np.min, np.max))
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)
    return polygon([(low + high) / 2 + (high - low) / 2 * np.c_[np.cos(angles), np.sin(angles)]])


def pointers_in(group: str) -> str:
    """Name the group of a group's arrows and rulers. They are kept apart, since they lie beside what they mark."""
    return f"{group} (arrows and rulers)"


def polygon(rings: Sequence[ArrayLike]) -> shapely.Geometry:
    """Make the area that the first ring encloses, less the others. One that encloses nothing stays a line or point."""
    if not rings:
        return shapely.Polygon()
    shell, *holes = map(_enclosed, rings)
    if shell.is_empty:
        return shapely.multipoints(positions(rings[0])).convex_hull
    return shell.difference(shapely.union_all(holes)) if holes else shell


def _enclosed(ring: ArrayLike) -> shapely.Geometry:
    """Make the valid area that a ring encloses, even if it crosses itself."""
    points = positions(ring)
    if len(points) < 3:
        return shapely.Polygon()
    outline = shapely.Polygon(points)
    if outline.length > _MAX_TANGLE * np.hypot(*np.ptp(points, axis=0)) and not outline.is_valid:
        raise ValueError(f"an outline crosses itself and is over {_MAX_TANGLE} times as long as it is wide")
    # "structure" keeps both lobes of a figure of eight, and what a pen has circled twice.
    return outline if outline.is_valid else shapely.make_valid(outline, method="structure", keep_collapsed=False)
