"""The draft as a Qt table: its columns, how its cells look, and how they are edited."""

from collections.abc import Collection
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QComboBox, QStyledItemDelegate, QTableView, QWidget

from napari_histo_anomaly.case.gross import read_gross
from napari_histo_anomaly.case.intake.cells import cell_text, read_cell
from napari_histo_anomaly.case.intake.schemes import StoredSchemes
from napari_histo_anomaly.case.layout import ROLES, SIDES, accession_key
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.schemes import SCHEMES
from napari_histo_anomaly.ui.cases.table.draft import SlideRow, TableDraft
from napari_histo_anomaly.ui.widgets.controls import GREY, YELLOW, tip


class TableColumn(NamedTuple):
    """One column of the table of cases. If it has `options`, its cells are edited with a dropdown."""

    field: str
    """Of a `Placement`, or empty for a column that is only read."""
    title: str
    help: str
    options: tuple[str, ...] = ()


COLUMNS = (
    TableColumn("", "Slide", "Untick a slide to leave it out"),
    TableColumn("case", "Case", "The accession"),
    TableColumn("part", "Part", "The specimen, such as A"),
    TableColumn("block", "Block", "Slides of one block are compared, and their nodes counted once"),
    TableColumn("level", "Level", "Its place among the block's sections"),
    TableColumn("stain", "Stain", "Such as H&E or AE1/AE3. If it is empty, the colours tell"),
    TableColumn("role", "Role", "Only slides of nodes are scanned and counted", ROLES),
    TableColumn("gross", "Gross description", 'Of the block, such as "one node, bisected" or "three nodes"'),
    TableColumn("site", "Site", "Of the part, such as axilla"),
    TableColumn("side", "Side", "Of the part", SIDES),
    TableColumn("sentinel", "Sentinel", "Whether the part's nodes are sentinel nodes", ("", "yes", "no")),
    TableColumn("scheme", "Scheme", "By which the case will be staged", tuple(SCHEMES)),
    TableColumn("", "Remarks", "What to check, and what would change in a stored case"),
)
SLIDE, REMARKS = 0, len(COLUMNS) - 1
_DOUBTFUL, _STRIPE, _GREY = QColor(*YELLOW, 70), QColor(*GREY, 45), QColor(*GREY)
_Role, _Flag = Qt.ItemDataRole, Qt.ItemFlag


class DraftCells(QAbstractTableModel):
    """Gives Qt the cells of a `TableDraft`, and passes the user's edits on to it."""

    refused = Signal(str)
    """Why a typed value was not taken."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.draft = TableDraft()
        self._stripes: list[bool] = []
        self._stored: StoredSchemes | None = None
        self._schemes: dict[str, str] = {}

    def propose(self, rows: list[SlideRow], stored: StoredSchemes | None = None) -> None:
        """Show other rows for the same slides. What the user has typed is kept.

        With `stored`, a row that states no scheme shows the one that its case will have.
        """
        self.beginResetModel()
        self.draft.propose(rows)
        self._stored = stored
        self._follow_draft()
        self.endResetModel()

    def type_into(self, places: Collection[int], column: int, text: str) -> None:
        """Put typed text into one column of these rows, or emit `refused`."""
        try:
            self._set(places, COLUMNS[column].field, read_cell(COLUMNS[column].field, text))
        except DataError as error:
            self.refused.emit(str(error))

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.draft.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(COLUMNS)

    def headerData(self, place: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        column = COLUMNS[place]
        return {_Role.DisplayRole: column.title, _Role.ToolTipRole: tip(column.help)}.get(role)

    def flags(self, index: QModelIndex) -> Any:
        own = _Flag.ItemIsEditable if COLUMNS[index.column()].field else _Flag.NoItemFlags
        return super().flags(index) | (_Flag.ItemIsUserCheckable if index.column() == SLIDE else own)

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        row, column = self.draft.rows[index.row()], index.column()
        if role in (_Role.DisplayRole, _Role.EditRole):
            if COLUMNS[column].field == "scheme":
                return self._schemes.get(accession_key(row.placement.case)) or _text(row, column)
            return _text(row, column)
        if role == _Role.ToolTipRole:
            return tip(str(row.placement.path) if column == SLIDE else _text(row, column))
        if role == _Role.CheckStateRole and column == SLIDE:
            return Qt.CheckState.Checked if row.is_included else Qt.CheckState.Unchecked
        if role == _Role.ForegroundRole and not row.is_included:
            return _GREY
        if role == _Role.BackgroundRole:
            return _DOUBTFUL if row.is_doubtful and row.is_included else _STRIPE if self._stripes[index.row()] else None
        return None

    def setData(self, index: QModelIndex, value: Any, role: int = _Role.EditRole) -> bool:
        """Tick or untick a slide. Typed text does not come this way: `CellEditor` stores it."""
        self._set([index.row()], "is_included", not self.draft.rows[index.row()].is_included)
        return True

    def _set(self, places: Collection[int], field: str, value: Any) -> None:
        self.draft.set(places, field, value)
        self._follow_draft()
        self.dataChanged.emit(self.index(0, 0), self.index(self.rowCount() - 1, REMARKS))

    def _follow_draft(self) -> None:
        """Work out each case's scheme, and which rows to shade: those of every other case."""
        self._schemes = self._stored.of_rows(self.draft.included) if self._stored else {}
        borders = (a.placement.case != b.placement.case for a, b in pairwise(self.draft.rows))
        self._stripes = list(accumulate(borders, bool.__xor__, initial=False))


class CellEditor(QStyledItemDelegate):
    """Edits a cell with a field or a dropdown, and gives the value to every selected row."""

    def __init__(self, view: QTableView) -> None:
        super().__init__(view)
        self._view = view

    def createEditor(self, parent: QWidget, option: Any, index: QModelIndex) -> QWidget:
        if not (options := COLUMNS[index.column()].options):
            return super().createEditor(parent, option, index)
        editor = QComboBox(parent)
        editor.addItems(options)
        editor.activated.connect(lambda: self.commitData.emit(editor))
        return editor

    def updateEditorGeometry(self, editor: QWidget, option: Any, index: QModelIndex) -> None:
        editor.setGeometry(option.rect.adjusted(0, 0, max(0, editor.sizeHint().width() - option.rect.width()), 0))

    def setModelData(self, editor: QWidget, model: DraftCells, index: QModelIndex) -> None:
        places = {index.row(), *(each.row() for each in self._view.selectedIndexes())}
        model.type_into(
            places, index.column(), editor.currentText() if isinstance(editor, QComboBox) else editor.text()
        )


def _text(row: SlideRow, column: int) -> str:
    placement = row.placement
    if column == SLIDE:
        return placement.path.name
    if column != REMARKS:
        return cell_text(getattr(placement, COLUMNS[column].field))
    if not placement.gross:
        return row.remark
    stated = read_gross(placement.gross, placement.block)
    return f"{row.remark} Gross: {stated.text if stated else 'not understood, so it is not used'}.".lstrip()
