"""A rectangle of pixels, with the places where the file could not give them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from napari_histo_anomaly.geometry import Box

WHITE = 255


@dataclass(frozen=True)
class Region:
    """Pixels read from a slide. Areas that were never scanned, or cannot be decoded, are white."""

    rgb: np.ndarray
    """uint8, rows x columns x 3."""
    unreadable: np.ndarray | None = None
    """True where the file is damaged; None if it is nowhere."""

    @classmethod
    def blank(cls, box: Box) -> Region:
        return cls(np.full((box.height, box.width, 3), WHITE, np.uint8))

    @classmethod
    def damaged(cls, box: Box) -> Region:
        return cls(cls.blank(box).rgb, np.ones((box.height, box.width), bool))

    def unreadable_at(self, mask: np.ndarray) -> Region:
        """Return the same pixels, with those in `mask` white and unreadable too."""
        if not mask.any():
            return self
        rgb = np.where(mask[..., None], np.uint8(WHITE), self.rgb)
        return Region(rgb, mask if self.unreadable is None else mask | self.unreadable)

    @property
    def has_unreadable(self) -> bool:
        return self.unreadable is not None and bool(self.unreadable.any())

    @property
    def nbytes(self) -> int:
        return self.rgb.nbytes

    def through(self, change: Callable[[Image.Image], Image.Image]) -> Region:
        """Apply a resize. An output pixel is unreadable if any pixel that it is computed from is."""
        rgb = np.asarray(change(Image.fromarray(self.rgb)))
        if self.unreadable is None:
            return Region(rgb)
        return Region(rgb, np.asarray(change(Image.fromarray(self.unreadable.astype(np.float32)))) != 0)
