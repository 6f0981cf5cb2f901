"""A compact copy of a tumour map: what it marked on a slide, and what it could not see.

Maps can be cleared, and models and pixel sizes changed. This copy is kept with the verdicts, so that none of
these makes an open finding or an unreadable area disappear.
"""

from __future__ import annotations

import zlib

import numpy as np

from napari_histo_anomaly.geometry import Grid, PixelSize
from napari_histo_anomaly.models import Card, ModelFile
from napari_histo_anomaly.review.store.records import Record
from napari_histo_anomaly.scan import CellState

_STEPS = 250


def scan_key(model: ModelFile, pixel_size: PixelSize, edition: str = "") -> str:
    return f"{model.identity} {pixel_size.x_um:.9g} {pixel_size.y_um:.9g} {edition}".rstrip()


def _floor_steps(threshold: float, card: Card) -> int:
    """Scores this far under the threshold shape no outline or size, and are flattened so that they compress."""
    below = 0.2 if card.outline_level is None else max(threshold - card.outline_level / 3, 0.2)
    return -round(below * _STEPS)


class ScanRecord(Record):
    kind = "sightings"

    card: Card
    pixel_size: PixelSize
    grid: Grid
    threshold: float
    steps: bytes
    """Each cell's distance above the threshold, as zlib-compressed int16."""
    states: bytes | None = None
    """Each cell's `CellState`, zlib-compressed. Release 0.1.0 did not store them."""
    out_of_domain: bool = False
    edition: str = ""
    awaits_second_look: bool = False
    disputes_pixel_size: bool = False
    """Whether it was made outside the review, at another pixel size than the review had."""

    @staticmethod
    def pack_scores(values: np.ndarray, threshold: float, card: Card) -> bytes:
        steps = np.fmax(np.ceil((values - np.float32(threshold)) * _STEPS), _floor_steps(threshold, card)).astype("<i2")
        return zlib.compress(steps.tobytes(), 1)

    def cell_states(self) -> np.ndarray | None:
        return np.frombuffer(zlib.decompress(self.states), np.uint8).reshape(self.grid.shape) if self.states else None

    def may_grow(self) -> bool:
        """Whether its scan was unfinished when it was recorded."""
        states = self.cell_states()
        return states is None or self.awaits_second_look or bool((states == CellState.WAITING.value).any())

    def scores(self, pixel_size: PixelSize) -> tuple[np.ndarray, Grid]:
        """The scores on the same pixels of the slide, under today's pixel size."""
        steps = np.frombuffer(zlib.decompress(self.steps), "<i2").reshape(self.grid.shape)
        values = np.clip(np.float32(self.threshold) + steps / np.float32(_STEPS), 0, 1)
        values *= steps > _floor_steps(self.threshold, self.card)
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
