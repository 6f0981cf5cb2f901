"""The fields of view that the user has chosen for the report."""

import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager

import shapely
from numpy.typing import ArrayLike

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.state import ReviewState
from napari_histo_anomaly.review.store.record_store import Changes
from napari_histo_anomaly.review.store.records import ReportPicture

MAX_PICTURES = 50


class ReportPictures:
    """Adds and removes the fields of view that the report shows of one slide."""

    def __init__(
        self, editing: Callable[[], AbstractContextManager[ReviewState]], commit: Callable[[Changes], None]
    ) -> None:
        self._editing, self._commit = editing, commit

    def add(self, corners_um: ArrayLike, caption: str) -> None:
        """Add a field of view.

        Its four (x, y) corners go clockwise on screen from the top left, which gives its turn.
        """
        with self._editing() as state:
            if len(state.pictures) >= MAX_PICTURES:
                raise DataError(f"A report takes {MAX_PICTURES} pictures of a slide at most. Remove one first.")
            picture = ReportPicture(
                pixel_size=state.info.pixel_size, frame=shapely.Polygon(corners_um), caption=caption
            )
            self._commit({(ReportPicture, str(uuid.uuid4())): picture})

    def remove(self, key: str) -> None:
        with self._editing():
            self._commit({(ReportPicture, key): None})
