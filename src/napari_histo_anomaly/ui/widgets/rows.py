"""The base of the models that show a list of objects, one in each row."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt

from napari_histo_anomaly.ui.widgets.controls import dot


class RowsModel(QAbstractTableModel):
    """Tells Qt how many rows there are, and what the columns are headed. A subclass gives the cells, in `data`."""

    def __init__(self, parent: QObject, headings: Sequence[str]) -> None:
        super().__init__(parent)
        self.rows: Sequence[Any] = ()
        self._headings, self._dot = headings, cache(dot)

    def set_rows(self, rows: Sequence[Any]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._headings)

    def headerData(self, place: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_heading = (orientation, role) == (Qt.Orientation.Horizontal, Qt.ItemDataRole.DisplayRole)
        return self._headings[place] if is_heading else None
