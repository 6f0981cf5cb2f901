"""How two slides correspond, node by node."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from napari_histo_anomaly.alignment.warp import Warp
from napari_histo_anomaly.errors import DataError

Ring = tuple[tuple[float, float], ...]
"""The corners of an outline, in micrometres."""


class Alignment(BaseModel):
    """The mapping from one slide's sections to the same tissue on another slide, node by node. `align` makes one.

    It is false if nothing matches. `model_dump_json` stores it, and `model_validate_json` brings it back.

    Attributes
    ----------
    warps : tuple of Warp
        One for each pair of matched sections. Where a section has several matches, the first is used.
    unmatched : tuple
        For each of the two slides, the outlines of the nodes that have no counterpart.
    inverse : Alignment
        The alignment from the second slide to the first.

    Examples
    --------
    >>> import numpy as np
    >>> from napari_histo_anomaly.alignment import Alignment, Warp
    >>> places = np.array([(0, 0), (1000, 0), (0, 1000)])
    >>> alignment = Alignment(warps=[Warp.through(places, places + 500, mirrored=False)])
    >>> stored = Alignment.model_validate_json(alignment.model_dump_json())
    >>> stored.inverse.map_um([(700, 800)]).round().tolist()
    [[200.0, 300.0]]
    """

    model_config = ConfigDict(frozen=True)

    warps: tuple[Warp, ...] = ()
    unmatched: tuple[tuple[Ring, ...], tuple[Ring, ...]] = ((), ())

    def __bool__(self) -> bool:
        return bool(self.warps)

    @cached_property
    def inverse(self) -> Alignment:
        """The alignment from the second slide to the first."""
        return Alignment(warps=tuple(each.inverse for each in self.warps), unmatched=self.unmatched[::-1])

    def map_um(self, points: ArrayLike) -> np.ndarray:
        """Map points on the first slide to the same places on the second.

        Parameters
        ----------
        points : array-like
            N rows of x and y, in micrometres.

        Returns
        -------
        numpy.ndarray
            N rows of x and y, in micrometres. They are NaN for a point on a node that has no match.

        Examples
        --------
        >>> import numpy as np
        >>> from napari_histo_anomaly.alignment import Alignment, Warp
        >>> places = np.array([(0, 0), (1000, 0), (0, 1000)])
        >>> alignment = Alignment(warps=[Warp.through(places, places + 500, mirrored=False)])
        >>> alignment.map_um([(200, 300)]).round().tolist()
        [[700.0, 800.0]]
        """
        points = as_points(points)
        mapped, owners = np.full(points.shape, np.nan), self._owners(points)
        for index in np.unique(owners[owners >= 0]):
            mapped[owners == index] = self.warps[index](points[owners == index])
        return mapped

    def warps_at(self, x_um: float, y_um: float) -> list[Warp]:
        """List all the matches of the section at a place, where `map_um` uses only the best.

        Parameters
        ----------
        x_um, y_um : float
            A place on the first slide.

        Returns
        -------
        list of Warp
            The best first. Call one with an N x 2 array of points to map them. There are none on an unmatched node.

        Examples
        --------
        >>> import numpy as np
        >>> from napari_histo_anomaly.alignment import Alignment, Warp
        >>> places = np.array([(0, 0), (1000, 0), (0, 1000)])
        >>> alignment = Alignment(warps=[Warp.through(places, places + 500, mirrored=False)])
        >>> [warp.mirrored for warp in alignment.warps_at(200, 300)]
        [False]
        """
        (index,) = self._owners(np.array([[x_um, y_um]]))
        return [self.warps[each] for each in np.flatnonzero(self._first_of_section == index)]

    def _owners(self, points: np.ndarray) -> np.ndarray:
        """Return for each point the index of the warp that was fitted nearest to it, or -1 if it has no match."""
        owners = np.full(len(points), -1)
        is_finite = np.isfinite(points).all(axis=1)
        if not self.warps or not is_finite.any():
            return owners
        points = points[is_finite]
        distances = np.array([each.distance_um(points) for each in self.warps])
        nearest = self._first_of_section[distances.argmin(axis=0)]
        if self.unmatched[0]:
            alone = shapely.GeometryCollection([shapely.Polygon(ring) for ring in self.unmatched[0]])
            nearest[shapely.distance(alone, shapely.points(points)) < distances.min(axis=0)] = -1
        owners[is_finite] = nearest
        return owners

    @cached_property
    def _first_of_section(self) -> np.ndarray:
        """For each warp, the first one that starts from the same section."""
        hulls = [shapely.multipoints(each.source).convex_hull for each in self.warps]
        return np.array(
            [next(i for i, other in enumerate(hulls) if other is hull or share(hull, other) > 0.7) for hull in hulls]
        )


def share(a: shapely.Geometry, b: shapely.Geometry) -> float:
    """Return how much of the smaller of two shapes lies in the other."""
    return (a & b).area / max(min(a.area, b.area), 1e-9)


def as_points(points: ArrayLike) -> np.ndarray:
    """Convert points to an N x 2 array, or raise a DataError that says what is wrong with them."""
    advice = "Give the points as N rows of x and y, in micrometres."
    try:
        array = np.asarray(points, float)
    except (TypeError, ValueError) as error:
        raise DataError(f"These points are not a table of numbers. {advice}") from error
    if array.size and (array.ndim != 2 or array.shape[1] != 2):
        raise DataError(f"These points have the shape {array.shape}. {advice}")
    return array.reshape(-1, 2)
