"""What the user draws becomes a valid shape, or a message."""

from typing import TypeAlias

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.deposits import foci

Drawn: TypeAlias = BaseGeometry | ArrayLike
"""A shape, or its (x, y) vertices, in micrometres."""

# A cut leaves a gap, because parts that touched would count as one deposit again.
_CUT_UM = 1.0


def as_area(drawn: Drawn, slide_size_um: tuple[float, float]) -> BaseGeometry:
    """Return the part of a drawn outline that lies on the slide. The outline may cross itself."""
    if not isinstance(drawn, BaseGeometry):
        vertices = np.asarray(drawn, float)
        drawn = shapely.Polygon(vertices if len(vertices) >= 3 else None)
    valid = shapely.make_valid(drawn, method="structure", keep_collapsed=False)
    parts = [part for part in shapely.get_parts(valid.intersection(shapely.box(0, 0, *slide_size_um))) if part.area]
    if not parts:
        raise DataError("That outline encloses nothing on the slide. Draw it again, with at least three corners.")
    return shapely.union_all(parts)


def cut(outline: BaseGeometry, line: Drawn) -> list[BaseGeometry]:
    """Cut an outline along a line, and return the pieces, the largest first."""
    if not isinstance(line, BaseGeometry):
        vertices = np.asarray(line, float)
        line = shapely.LineString(vertices if len(vertices) >= 2 else None)
    pieces = [piece for piece in shapely.get_parts(outline.difference(line.buffer(_CUT_UM))) if piece.area]
    if len(pieces) < 2:
        raise DataError("That line does not cut the outline in two. Start and end it outside the outline.")
    return sorted(pieces, key=lambda piece: -piece.area)


def separate_foci(area: BaseGeometry) -> list[BaseGeometry]:
    """Split an area into the parts that gaps separate, the largest first."""
    parts = shapely.get_parts(area)
    return sorted((shapely.union_all(parts[group]) for group in foci(parts)), key=lambda focus: -focus.area)
