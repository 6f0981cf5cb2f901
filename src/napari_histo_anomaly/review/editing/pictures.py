"""The fields of view that the user has chosen for the report."""

import shapely
from numpy.typing import ArrayLike

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.editing.editor import Editor
from napari_histo_anomaly.review.store.records import ReportPicture

MAX_PICTURES = 50


class ReportPictures(Editor):
    """Adds and removes the fields of view that the report shows of one slide."""

    def add(self, corners_um: ArrayLike, caption: str) -> None:
        """Add a field of view.

        Its four (x, y) corners go clockwise on screen from the top left, so they also say how the view is turned.
        """
        with self._editing() as state:
            if len(state.pictures) >= MAX_PICTURES:
                raise DataError(f"A report takes {MAX_PICTURES} pictures of a slide at most. Remove one first.")
            frame = shapely.Polygon(corners_um)
            self._add(ReportPicture(pixel_size=self._info.pixel_size, frame=frame, caption=caption))

    def remove(self, key: str) -> None:
        with self._editing():
            self._commit({(ReportPicture, key): None})
