"""A Shapely geometry as a field of something that pydantic stores."""

from typing import Annotated

import shapely
from pydantic import PlainSerializer, PlainValidator
from shapely.geometry.base import BaseGeometry

_MOST_COLLECTIONS = 8


def _parse_shape(value: BaseGeometry | str) -> BaseGeometry:
    if isinstance(value, str) and value.upper().count("COLLECTION") > _MOST_COLLECTIONS:  # GEOS would run out of stack
        raise ValueError("a shape is nested too deeply")
    shape = shapely.from_wkt(value, on_invalid="ignore") if isinstance(value, str) else value
    if not isinstance(shape, BaseGeometry):
        raise ValueError("not a shape")
    return shape


Shape = Annotated[
    BaseGeometry,
    PlainValidator(_parse_shape),
    PlainSerializer(lambda shape: shapely.to_wkt(shape, rounding_precision=-1), when_used="json"),
]
"""A geometry, which is WKT in JSON."""
