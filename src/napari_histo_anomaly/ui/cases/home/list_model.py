"""The list of cases as a Qt model, which makes text only for the rows that are on screen."""

from collections.abc import Callable
from typing import Any, NamedTuple

from qtpy.QtCore import QModelIndex, QObject, Qt

from napari_histo_anomaly.case.listing import CaseRow
from napari_histo_anomaly.ui.widgets.controls import BLUE, GREEN, GREY, RED, YELLOW, tip
from napari_histo_anomaly.ui.widgets.rows import RowsModel


class ListColumn(NamedTuple):
    """One column of the list of cases."""

    name: str
    """The field of a row by which it sorts."""
    title: str
    letters: int
    """Its width, or 0 if it takes what is left."""
    text: Callable[[CaseRow], str]


COLUMNS = (
    ListColumn("title", "Case", 20, lambda row: row.title),
    ListColumn("status", "Status", 19, lambda row: row.status),
    ListColumn("open_work", "Open work", 0, lambda row: row.open_work),
    ListColumn("result", "Result", 0, lambda row: row.result),
    ListColumn("", "Scan", 0, lambda row: row.scan),
    ListColumn("slides", "Slides", 8, lambda row: str(row.slides)),
    ListColumn("added", "Added", 12, lambda row: f"{row.added.astimezone():%Y-%m-%d}"),
)
STATUS, SCAN = 1, 4
_COLOURS = {
    **dict.fromkeys(("to read", "read", "being amended"), BLUE),
    **dict.fromkeys(("signed", "amended"), GREEN),
    **dict.fromkeys(("awaiting a stain", "second reading"), YELLOW),
    "signed, new work": RED,
}
_Role = Qt.ItemDataRole


class CaseListModel(RowsModel):
    """Gives Qt the text, the tooltip and the status dot of each case in the list."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, [each.title for each in COLUMNS])

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        row, column = self.rows[index.row()], COLUMNS[index.column()]
        if role == _Role.DisplayRole:
            return column.text(row)
        if role == _Role.ToolTipRole:
            return tip(column.text(row))
        if role == _Role.DecorationRole and index.column() == STATUS:
            return self._dot(_COLOURS.get(row.status, GREY))
        return None
