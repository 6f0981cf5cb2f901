"""Which tissue of a slide has been on screen, at what magnification, and for how long the slide has."""

import math
import zlib
from collections import Counter

import numpy as np
import shapely
from pydantic import Field
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.review.store.entries import open_entries
from napari_histo_anomaly.review.store.record_store import RecordStore
from napari_histo_anomaly.review.store.records import Record, Section, SlideInfo

REPORTED_POWERS = (2, 5, 10)
_MOST_CELLS_ACROSS = 512
_OVERLAP = 0.1


class ViewedRecord(Record):
    """What is stored of how a slide was looked at."""

    kind = "viewed"

    cell_px: int
    cols: int
    powers: bytes
    """Each cell's highest magnification, zlib-compressed."""
    seconds: dict[str, float] = Field(default_factory=dict)
    """How long each reader has been at work on the slide."""


class Viewed:
    """Records which tissue has been on screen, cell by cell, and how long each reader has worked on the slide.

    The cells are squares of the slide's pixels, so that they stay in place if its pixel size is corrected.
    """

    def __init__(self, info: SlideInfo, store: RecordStore) -> None:
        self._info, self._store = info, store
        stored = store.get(ViewedRecord)
        self.cell_px = stored.cell_px if stored else math.ceil(max(info.width_px, info.height_px) / _MOST_CELLS_ACROSS)
        self.powers = np.zeros([math.ceil(side / self.cell_px) for side in (info.height_px, info.width_px)], np.uint8)
        """The highest magnification at which each cell was on screen, or 0."""
        self._is_saved = True
        self._unsaved_seconds: Counter[str] = Counter()
        self._take_in_stored()

    def add(self, field_um: BaseGeometry, magnification: float) -> None:
        """Record a field of view that the user has rested on. It is stored with the review's next save."""
        cells = self._cells_in(field_um)[0]
        power = min(_as_power(magnification), 255)
        if (self.powers[cells] < power).any():
            self.powers[cells] = np.maximum(self.powers[cells], power)
            self._is_saved = False

    def add_time(self, seconds: int, reader: str) -> None:
        """Count time that a reader has spent on the slide. It is stored with the review's next save."""
        with self._store.lock:
            self._unsaved_seconds[reader] += seconds
            self._is_saved = False

    def shares(self, section: Section) -> dict[int, float]:
        """Return the share of a node that was seen at each reported magnification or a higher one."""
        powers = self.powers[self._cells_in(section.outline)[0]]
        return {power: round(np.count_nonzero(powers >= power) / max(powers.size, 1), 3) for power in REPORTED_POWERS}

    def next_field(
        self, section: Section, field_size_um: tuple[float, float], magnification: float
    ) -> tuple[float, float] | None:
        """Find the centre of the next field of a node that holds anything not seen at this magnification.

        The fields overlap a little, and run back and forth from the top, as on a microscope's stage.
        """
        cells, centres_um = self._cells_in(section.outline)
        unseen_um = centres_um[self.powers[cells] < _as_power(magnification)]
        if not len(unseen_um):
            return None
        corner_um, step_um = section.outline.bounds[:2], np.multiply(field_size_um, 1 - _OVERLAP)
        cols, rows = ((unseen_um - corner_um) // step_um).T
        row = rows.min()
        col = cols[rows == row].max() if row % 2 else cols[rows == row].min()
        x_um, y_um = corner_um + (np.array([col, row]) + 0.5) * step_um
        return float(x_um), float(y_um)

    def save(self) -> None:
        """Store what is new, together with what another window has stored meanwhile."""
        if not self._is_saved:
            self._take_in_stored()
            powers, stored = zlib.compress(self.powers.tobytes()), self._store.get(ViewedRecord)
            seconds = Counter(stored.seconds if stored else {}) + self._unsaved_seconds
            record = ViewedRecord(cell_px=self.cell_px, cols=self.powers.shape[1], powers=powers, seconds=dict(seconds))
            self._store.overwrite({(ViewedRecord, ""): record})
            self._is_saved, self._unsaved_seconds = True, Counter()

    def _take_in_stored(self) -> None:
        if stored := self._store.get(ViewedRecord):
            powers = np.frombuffer(zlib.decompress(stored.powers), np.uint8).reshape(-1, stored.cols)
            shared = tuple(slice(min(sides)) for sides in zip(powers.shape, self.powers.shape, strict=True))
            np.maximum(self.powers[shared], powers[shared], out=self.powers[shared])

    def _cells_in(self, shape_um: BaseGeometry) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        """Return the rows and columns of the cells whose centres lie in a shape, and those centres."""
        cell_um = np.array(self._info.pixel_size.to_um(self.cell_px, self.cell_px))
        corners = np.clip(np.reshape(shape_um.bounds, (2, 2)) // cell_um + [[0], [1]], 0, self.powers.shape[::-1])
        (left, top), (right, bottom) = corners.astype(int)
        rows, cols = np.mgrid[top:bottom, left:right].reshape(2, -1)
        centres_um = (np.stack([cols, rows], axis=1) + 0.5) * cell_um
        inside = shapely.contains_xy(shape_um, centres_um)
        return (rows[inside], cols[inside]), centres_um[inside]


def seconds_on(fingerprint: str) -> dict[str, float]:
    """Return how long each reader has been at work on a slide."""
    with open_entries() as entries:
        record = entries.get(fingerprint, ViewedRecord)
    return record.seconds if record else {}


def seen_text(shares: dict[int, float]) -> str:
    """Put shares into words, such as "On screen: 100% at 2x or more, 64% at 5x, 12% at 10x".

    They are rounded down, so that nearly all of a node never reads as all of it.
    """
    parts = [f"{math.floor(100 * share + 1e-6)}% at {power}x" for power, share in shares.items()]
    return f"On screen: {', '.join([f'{parts[0]} or more', *parts[1:]])}" if parts else ""


def _as_power(magnification: float) -> int:
    return int(magnification * 1.02)  # a zoom that aims at 5x may land on 4.99
