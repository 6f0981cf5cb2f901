"""The findings as thumbnails, best first. Only those on screen are read."""

from collections.abc import Generator
from typing import Any

import numpy as np
from qtpy.QtCore import QModelIndex, QSize, Qt
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QListView
from superqt.utils import qdebounced

from napari_histo_anomaly.exports import thumbnail
from napari_histo_anomaly.review import Item, size_text
from napari_histo_anomaly.ui.state import Worker
from napari_histo_anomaly.ui.widgets.controls import as_pixmap, tip, untinted_icon
from napari_histo_anomaly.ui.widgets.rows import RowsModel
from napari_histo_anomaly.ui.workspace import Workspace

_SIDE_PX = 100
_MOST_KEPT = 300
_CALL_SIGNS = {"tumour": " ✓", "benign": " ✗", "immunostain": " ?", None: ""}


class GalleryModel(RowsModel):
    """Gives Qt a thumbnail of each finding. It reads those that Qt asks for in the background, and keeps the latest."""

    def __init__(self, workspace: Workspace, parent: QListView) -> None:
        super().__init__(parent, ["Finding"])
        self._workspace = workspace
        self._pictures: dict[tuple, QIcon] = {}
        self._wanted: dict[tuple, Item] = {}
        blank = QPixmap(_SIDE_PX, _SIDE_PX)
        blank.fill(Qt.GlobalColor.gray)
        self._blank = QIcon(blank)
        self._worker = Worker(self, workspace.messages.report)
        self._read_soon = qdebounced(self._read, 30, parent=self)
        workspace.shown.watch(lambda _: self._forget(), "overlay_images")

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        item = self.rows[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return f"{item.label}{_CALL_SIGNS[item.call]}  {size_text(item.size_mm)}"
        if role == Qt.ItemDataRole.DecorationRole:
            look = item.key, item.call, item.area_mm2
            if look not in self._pictures:
                self._wanted[look] = item
                self._read_soon()
            return self._pictures.get(look, self._blank)
        return tip(item.status) if role == Qt.ItemDataRole.ToolTipRole else None

    def _read(self) -> None:
        wanted, self._wanted = self._wanted, {}
        if (slide := self._workspace.shown.state.slide) is None:
            return

        def pictures() -> Generator[tuple[tuple, np.ndarray], None, None]:
            for look, item in wanted.items():
                yield look, thumbnail(slide, item, 2 * _SIDE_PX)

        self._worker.cancel()
        self._worker.stream(pictures(), lambda pair: self._keep(*pair))

    def _keep(self, look: tuple, rgb: np.ndarray) -> None:
        if len(self._pictures) >= _MOST_KEPT:
            del self._pictures[next(iter(self._pictures))]
        self._pictures[look] = untinted_icon(as_pixmap(rgb))
        self.dataChanged.emit(self.index(0, 0), self.index(len(self.rows) - 1, 0))

    def _forget(self) -> None:
        self._worker.cancel()
        self._pictures, self._wanted = {}, {}


class FindingGallery(QListView):
    """The grid of the findings' thumbnails, of which several can be selected."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setModel(GalleryModel(workspace, self))
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setUniformItemSizes(True)
        self.setIconSize(QSize(_SIDE_PX, _SIDE_PX))
        self.setGridSize(QSize(_SIDE_PX + 12, _SIDE_PX + 24))
        self.setStyleSheet(
            "QListView { font-size: 9pt; } QListView::item:selected { background: #3d5cc4; color: white; }"
        )
