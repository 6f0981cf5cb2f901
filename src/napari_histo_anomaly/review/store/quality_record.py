"""What the quality check found on a slide, and what the user did about it.

A closed slide is staged from the store alone, and maps can be cleared, so the doubts are kept with the verdicts.
"""

from __future__ import annotations

import zlib
from datetime import datetime
from functools import cached_property
from typing import Literal

import numpy as np

from napari_histo_anomaly.findings import Doubts
from napari_histo_anomaly.geometry import Grid, PixelSize
from napari_histo_anomaly.map_kinds import QUALITY_CHECKS, Stain
from napari_histo_anomaly.review.store.records import Record, Shape, ShapeRecord
from napari_histo_anomaly.scan import SlideMap

ClearingCall = Literal["cleared", "rescan"]


def quality_key(pixel_size: PixelSize, edition: str, stain: Stain = "he") -> str:
    return f"{pixel_size.x_um:.9g} {pixel_size.y_um:.9g} {edition}" + ("" if stain == "he" else f" {stain}")


def checked_stain(quality: SlideMap) -> Stain:
    """The stain that a quality map was made for."""
    return next((stain for stain, name in QUALITY_CHECKS.items() if name == quality.card.name), "he")


class QualityRecord(Record):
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


class ClearingAnswer(ShapeRecord):
    """The user has looked at doubtful tissue and cleared it, or has asked for it to be scanned again."""

    kind = "doubt"

    answer: ClearingCall
    cause: str
    outline: Shape
    reviewer: str
    at: datetime
