"""A compact copy of what a detector marked on a slide.

Maps can be cleared, and models and pixel sizes changed. This copy is kept with the verdicts, so that none of
these makes an open finding disappear.
"""

from __future__ import annotations

import zlib

import numpy as np
from pydantic import ConfigDict

from napari_histo_anomaly.geometry import Grid, PixelSize
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.review.records import Record
from napari_histo_anomaly.scan import SlideMap

_STEPS = 250
# Scores further under the threshold than this do not shape an outline, and flatten so that they compress.
_FLOOR_STEPS = -50


def run_key(slide_map: SlideMap) -> str:
    return f"{slide_map.model.identity} {slide_map.pixel_size.x_um:.9g} {slide_map.pixel_size.y_um:.9g}"


class Sightings(Record):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    kind = "sightings"

    card: Card
    pixel_size: PixelSize
    grid: Grid
    threshold: float
    steps: bytes
    """Each cell's distance above the threshold, as zlib-compressed int16."""

    @classmethod
    def of(cls, slide_map: SlideMap, values: np.ndarray, threshold: float, before: Sightings | None) -> Sightings:
        if before and before.grid == slide_map.grid:
            values = np.where(np.isnan(values), before.under(slide_map.pixel_size)[0], values)
        steps = np.fmax(np.ceil((values - np.float32(threshold)) * _STEPS), _FLOOR_STEPS).astype("<i2")
        return cls(
            card=slide_map.card,
            pixel_size=slide_map.pixel_size,
            grid=slide_map.grid,
            threshold=threshold,
            steps=zlib.compress(steps.tobytes(), 1),
        )

    def under(self, pixel_size: PixelSize) -> tuple[np.ndarray, Grid]:
        """The scores on the same pixels of the slide, under today's pixel size."""
        steps = np.frombuffer(zlib.decompress(self.steps), "<i2").reshape(self.grid.shape)
        values = np.clip(np.float32(self.threshold) + steps / np.float32(_STEPS), 0, 1) * (steps > _FLOOR_STEPS)
        factors = (pixel_size.y_um / self.pixel_size.y_um, pixel_size.x_um / self.pixel_size.x_um)
        for axis, factor in enumerate(factors):
            # Cells stay square by repeating some along the axis that has stretched more.
            stretch = factor / min(factors)
            values = values.take((np.arange(int(values.shape[axis] * stretch)) / stretch).astype(int), axis)
        return values, Grid(values.shape[0], values.shape[1], self.grid.cell_um * min(factors))


class Dismissal(Record):
    """The user has set aside what another model or pixel size had left open."""

    kind = "dismissal"

    model: str
    findings: int
