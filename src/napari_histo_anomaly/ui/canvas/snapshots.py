"""A picture of the field of view for the clipboard, a file or the report. It is read from the slide's own pixels."""

import io
from functools import partial

import numpy as np
import shapely
from PIL import Image
from qtpy.QtCore import QObject
from qtpy.QtWidgets import QApplication, QWidget

from napari_histo_anomaly.exports import field_picture
from napari_histo_anomaly.review import size_text
from napari_histo_anomaly.storage import write_file
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.state import Worker
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import as_pixmap
from napari_histo_anomaly.ui.workspace import Workspace

_COPY, _SAVE, _REPORT = "&Copy", "&Save…", "Add to the &report"


class Snapshots(QObject):
    """Takes pictures of the field of view, and draws them in the background."""

    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self._workspace, self._tell = workspace, workspace.messages.tell
        self._painter = Worker(self, workspace.messages.report)

    def take(self) -> None:
        """Ask for a caption, and then copy the picture, save it or add it to the report."""
        session, view = self._workspace.shown.session, self._workspace.camera.view
        slide, frame, item = session.require_review().slide, shapely.Polygon(view.corners_um), session.state.selected
        assert slide is not None
        draw = partial(field_picture, slide, frame, remarks=session.require_review().state.remarks.values())
        about = f"Finding {item.label}, {size_text(item.size_mm)}, " if item and frame.intersects(item.outline) else ""
        use, caption = dialogs.ask_text(self.parent(), "Caption", about + view.power_text, _COPY, _SAVE, _REPORT)
        if use == _REPORT:
            self._workspace.reader.ask_if_unnamed()  # here, or the caption would have to be typed again
            with session.editing() as review:
                review.pictures.add(view.corners_um, caption)
            self._tell(f"The picture is in the report. {Action.UNDO.key} takes it out.")
        elif use == _COPY:
            self._painter.call(lambda: draw(caption), self._copy)
        elif use and (path := dialogs.file_to_save(self.parent(), "Picture", slide.path.stem, ".png")):

            def save() -> str:
                draw(caption).save(png := io.BytesIO(), "png")
                write_file(path, png.getvalue())
                return f"Saved {path}"

            self._painter.call(save, self._tell)

    def _copy(self, picture: Image.Image) -> None:
        QApplication.clipboard().setPixmap(as_pixmap(np.asarray(picture)))
        self._tell("The picture is on the clipboard.")
