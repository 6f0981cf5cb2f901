"""Compact copies of a slide's maps, which are kept with the verdicts.

A closed slide is staged from the store alone. Maps can be cleared, and models and pixel sizes changed, and none of
that may make an open finding, an unreadable area or doubtful tissue disappear.
"""

from __future__ import annotations

import zlib
from functools import cached_property

import numpy as np

from napari_histo_anomaly.findings import Doubts
from napari_histo_anomaly.findings.familiarity import Familiarity
from napari_histo_anomaly.geometry import Grid, PixelSize
from napari_histo_anomaly.map_kinds import QUALITY_CHECKS, Stain
from napari_histo_anomaly.models import Card, ModelFile
from napari_histo_anomaly.review.store.records.base import Record
from napari_histo_anomaly.scan import CellState, SlideMap

_STEPS = 250


def scan_key(model: ModelFile, pixel_size: PixelSize, edition: str = "") -> str:
    """Give the key of a `ScanRecord`, and of its `Dismissal`."""
    return f"{model.identity} {pixel_size.x_um:.9g} {pixel_size.y_um:.9g} {edition}".rstrip()


def _floor_steps(threshold: float, card: Card) -> int:
    """Give the distance from the threshold below which scores shape no outline or size.

    Such scores are flattened, so that they compress.
    """
    below = 0.2 if card.outline_level is None else max(threshold - card.outline_level / 3, 0.2)
    return -round(below * _STEPS)


class ScanRecord(Record):
    """A compact copy of a tumour map: what it marked on a slide, and what it could not see."""

    kind = "sightings"

    card: Card
    pixel_size: PixelSize
    grid: Grid
    threshold: float
    steps: bytes
    """Each cell's distance above the threshold, as zlib-compressed int16."""
    states: bytes | None = None
    """Each cell's `CellState`, zlib-compressed. None if they were not recorded."""
    out_of_domain: bool = False
    edition: str = ""
    awaits_second_look: bool = False
    awaits_sweep: bool = False
    disputes_pixel_size: bool = False
    """Whether it was made outside the review, at another pixel size than the review had."""

    @staticmethod
    def pack_scores(values: np.ndarray, threshold: float, card: Card) -> bytes:
        """Compress a map's scores into the form of `steps`."""
        steps = np.fmax(np.ceil((values - np.float32(threshold)) * _STEPS), _floor_steps(threshold, card)).astype("<i2")
        return zlib.compress(steps.tobytes(), 1)

    def cell_states(self) -> np.ndarray | None:
        """Unpack each cell's `CellState`, if those were stored."""
        return np.frombuffer(zlib.decompress(self.states), np.uint8).reshape(self.grid.shape) if self.states else None

    def may_grow(self) -> bool:
        """Whether its scan was unfinished when it was recorded."""
        states = self.cell_states()
        return states is None or self.awaits_second_look or bool((states == CellState.WAITING.value).any())

    def scores(self, pixel_size: PixelSize) -> tuple[np.ndarray, Grid]:
        """Unpack the scores and their grid, on the same pixels of the slide under another pixel size."""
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
    """The user's decision to set aside the findings that another model or pixel size had left open."""

    kind = "dismissal"

    model: str
    findings: int


def quality_key(pixel_size: PixelSize, edition: str, stain: Stain = "he") -> str:
    """Give the key of a `QualityRecord`."""
    return f"{pixel_size.x_um:.9g} {pixel_size.y_um:.9g} {edition}" + ("" if stain == "he" else f" {stain}")


def checked_stain(quality: SlideMap) -> Stain:
    """Give the stain that a quality map was made for."""
    return next((stain for stain, name in QUALITY_CHECKS.items() if name == quality.card.name), "he")


class QualityRecord(Record):
    """A compact copy of what the quality check found on a slide."""

    kind = "quality"

    cells: bytes
    """`Doubts.cells`, zlib-compressed."""
    grid: Grid
    is_complete: bool
    colours_are_swapped: bool
    likely_mpp: float | None

    @classmethod
    def of(cls, doubts: Doubts) -> QualityRecord:
        return cls.model_validate(vars(doubts) | {"cells": zlib.compress(doubts.cells.tobytes(), 1)})

    @cached_property
    def doubts(self) -> Doubts:
        cells = np.frombuffer(zlib.decompress(self.cells), np.uint8).reshape(self.grid.shape)
        return Doubts(cells, self.grid, self.is_complete, self.colours_are_swapped, self.likely_mpp)


def familiarity_key(pixel_size: PixelSize, edition: str) -> str:
    """Give the key of a `FamiliarityRecord`."""
    return f"{pixel_size.x_um:.9g} {pixel_size.y_um:.9g} {edition}".rstrip()


class FamiliarityRecord(Record):
    """A compact copy of which cells of a slide the anomaly scorer found unfamiliar."""

    kind = "familiarity"

    cells: bytes
    """`Familiarity.cells`, zlib-compressed."""
    grid: Grid

    @classmethod
    def of(cls, familiarity: Familiarity) -> FamiliarityRecord:
        return cls(cells=zlib.compress(familiarity.cells.tobytes(), 1), grid=familiarity.grid)

    @cached_property
    def familiarity(self) -> Familiarity:
        return Familiarity(np.frombuffer(zlib.decompress(self.cells), np.uint8).reshape(self.grid.shape), self.grid)
