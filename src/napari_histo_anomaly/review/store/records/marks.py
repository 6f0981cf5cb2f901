"""What else a reader marks on a slide: remarks, pictures for the report, and answers on tissue that was hard to see."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

import numpy as np
import shapely

from napari_histo_anomaly.review.store.records.base import ShapeRecord
from napari_histo_anomaly.shape_field import Shape

ClearingCall = Literal["cleared", "rescan"]


class Remark(ShapeRecord):
    """An arrow, a line of text, or an arrow with text. It is no finding: no stage or training reads it."""

    kind = "remark"

    place: Shape
    """An arrow's line from its tail to its tip, or the point at which text stands."""
    text: str = ""
    reviewer: str
    at: datetime

    @property
    def is_arrow(self) -> bool:
        return isinstance(self.place, shapely.LineString)

    @property
    def text_at_um(self) -> tuple[float, float]:
        """Where its text stands. That is at an arrow's tail, so that it covers nothing at the tip."""
        x_um, y_um = self.place.coords[0]
        return x_um, y_um


def arrow(line: shapely.LineString, barb_length: float) -> shapely.MultiLineString:
    """Make the strokes that draw a line as an arrow: its shaft, and the two barbs at its end."""
    tail, tip = shapely.get_coordinates(line)[[0, -1]]
    back = (tail - tip) / max(line.length, 1e-9) * barb_length
    across = np.array([-back[1], back[0]]) * 0.45
    return shapely.MultiLineString([[tail, tip], [tip + back + across, tip, tip + back - across]])


class ReportPicture(ShapeRecord):
    """A field of view for the report. Its pixels are read from the slide each time, so it can hold nothing else."""

    kind = "picture"

    frame: Shape
    caption: str


class ExaminedElsewhere(ShapeRecord):
    """The user's statement that this unreadable tissue was examined on the glass or on another scan."""

    kind = "elsewhere"

    outline: Shape
    reviewer: str
    at: datetime


class ClearingAnswer(ShapeRecord):
    """The user's answer on doubtful tissue: it is cleared, or has to be scanned again."""

    kind = "doubt"

    answer: ClearingCall
    cause: str
    outline: Shape
    reviewer: str
    at: datetime
