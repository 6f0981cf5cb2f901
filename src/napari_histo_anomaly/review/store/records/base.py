"""What all records are made of: the base classes, and the stamp of a reader and a time."""

from __future__ import annotations

from datetime import datetime
from typing import Any, ClassVar, Self

import shapely
from pydantic import BaseModel, ConfigDict
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.geometry import PixelSize


class Record(BaseModel):
    """The immutable body of an entry, which is stored as JSON."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")
    kind: ClassVar[str]
    """Its name in the store."""

    def with_changes(self, **changes: Any) -> Self:
        """Copy the record with some fields changed, and validate the copy."""
        return self.model_validate({**dict(self), **changes})


class ShapeRecord(Record):
    """A record with shapes in micrometres, and the slide's pixel size under which those were stored."""

    pixel_size: PixelSize

    def at_pixel_size(self, pixel_size: PixelSize) -> Self:
        """Copy the record with its shapes on the same pixels, after the slide's pixel size was corrected."""
        if pixel_size == self.pixel_size:
            return self
        factors = pixel_size.to_um(*self.pixel_size.to_px(1, 1))
        shapes = {name: value for name, value in self if isinstance(value, BaseGeometry)}
        moved = {name: shapely.transform(shape, lambda xy: xy * factors) for name, shape in shapes.items()}
        return self.with_changes(pixel_size=pixel_size, **moved)


class Stamp(Record):
    """Who did something, and when."""

    reviewer: str
    at: datetime
