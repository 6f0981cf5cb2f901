"""The scanner's photographs of the glass, shown on request to check whose slide it is. No export can reach them."""

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QWidget

from napari_histo_anomaly.ui.canvas.minimap import BESIDE_MINIMAP_PX
from napari_histo_anomaly.ui.state import Worker
from napari_histo_anomaly.ui.widgets.controls import as_pixmap, column
from napari_histo_anomaly.ui.workspace import Workspace

_LARGEST_PX = 420, 230


class Photos(QWidget):
    """The panel on the canvas that shows those photographs. It goes away when another slide is shown."""

    def __init__(self, workspace: Workspace, canvas: QWidget, reader: Worker) -> None:
        super().__init__(canvas)
        self._shown, self._messages, self._reader = workspace.shown, workspace.messages, reader
        self.pictures = {name: QLabel() for name in ("label", "macro")}
        column(*self.pictures.values(), on=self)
        self.move(BESIDE_MINIMAP_PX, 44)
        workspace.shown.watch(lambda _: self._put_away(), "layer")

    def toggle(self) -> None:
        if self.isVisible():
            self._put_away()
        elif slide := self._shown.session.state.slide:
            self._reader.call(slide.photos, self._show)

    def _put_away(self) -> None:
        self._reader.cancel()
        self.hide()

    def _show(self, photos: dict[str, np.ndarray]) -> None:
        smoothly = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        for name, picture in self.pictures.items():
            picture.setVisible(name in photos)
            if name in photos:
                picture.setPixmap(as_pixmap(photos[name]).scaled(*_LARGEST_PX, *smoothly))
        self.adjustSize()
        self.setVisible(bool(photos))
        if not photos:
            self._messages.tell("This file holds no photograph of the label or of the glass.")
