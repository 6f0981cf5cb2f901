"""Adding, changing and deleting a slide's arrows and text."""

import uuid

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.editing.editor import Editor
from napari_histo_anomaly.review.state import ReviewState
from napari_histo_anomaly.review.store.database import now
from napari_histo_anomaly.review.store.records import Remark

MAX_REMARKS = 500
MAX_LETTERS = 500


class Remarks(Editor):
    """Edits the arrows and text of one slide. Each change is one step to undo, and `state.remarks` has the result."""

    def add(self, place_um: BaseGeometry, text: str = "") -> None:
        """Put text at a point, or an arrow along a line from its tail to its tip."""
        with self._editing() as state:
            if len(state.remarks) >= MAX_REMARKS:
                raise DataError(f"A slide takes {MAX_REMARKS} arrows and texts at most. Delete one first.")
            self._put(state, str(uuid.uuid4()), place_um, text)

    def change(self, key: str, place_um: BaseGeometry, text: str) -> None:
        with self._editing() as state:
            self._put(state, key, place_um, text)

    def remove(self, key: str) -> None:
        with self._editing():
            self._commit({(Remark, key): None})

    def _put(self, state: ReviewState, key: str, place_um: BaseGeometry, text: str) -> None:
        text = " ".join(text.split())
        if len(text) > MAX_LETTERS:
            raise DataError(f"Text on a slide may have {MAX_LETTERS} letters at most. Put more in the case's comment.")
        place_um = _on_slide(place_um, state.info.size_um)
        reviewer = self._store.reviewer
        remark = Remark(pixel_size=state.info.pixel_size, place=place_um, text=text, reviewer=reviewer, at=now())
        if not (remark.is_arrow or text):
            raise DataError("Type some text, or draw an arrow.")
        self._commit({(Remark, key): remark})


def _on_slide(place_um: BaseGeometry, size_um: tuple[float, float]) -> BaseGeometry:
    """Return the point, or the arrow with its tail cut off at the slide's edge. Refuse one that is off the slide."""
    points, slide = shapely.get_coordinates(place_um), shapely.box(0, 0, *size_um)
    if not (len(points) and np.isfinite(points).all() and shapely.contains_xy(slide, *points[-1])):
        raise DataError("That place is not on the slide.")
    if (points[0] == points[-1]).all():
        return shapely.Point(points[0])
    # A micrometre's margin keeps the text at a tail that was cut on the slide.
    inside = shapely.LineString(points[[0, -1]]) & slide.buffer(-1)
    return shapely.LineString([inside.coords[0] if inside.length else points[0], points[-1]])
