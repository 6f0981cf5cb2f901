"""The ranked list of findings, with a heading for each group."""

from collections.abc import Collection, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from qtpy.QtCore import QModelIndex, Qt, Signal
from qtpy.QtGui import QColor, QFont
from qtpy.QtWidgets import QTableView

from napari_histo_anomaly.review import Item, ListGroup, colour_of, count, size_text
from napari_histo_anomaly.schemes import DEFAULT_SCHEME
from napari_histo_anomaly.ui.widgets.controls import plain_rows, tip
from napari_histo_anomaly.ui.widgets.rows import RowsModel
from napari_histo_anomaly.ui.widgets.wording import has_doubtful_class, score_text

_HEADINGS = ("No.", "Size", "Score", "Verdict")
_WIDEST = ("A000", "≈ 00.00 mm", "999 cells")
_PLACES = {"extension": "extension", "nodule": "nodule", "vessel": "in a vessel"}
_HEADING_INK, _REMARK_INK = QColor(100, 135, 210), QColor(134, 142, 150)  # legible on both of napari's themes
_Role = Qt.ItemDataRole


class ListHeading(NamedTuple):
    """A row across the list of findings: the title of a group, or a remark."""

    text: str
    folds: ListGroup | None = None
    """The part of the list that a click on it folds or unfolds."""
    is_folded: bool = False
    is_remark: bool = False


class FindingModel(RowsModel):
    """Gives Qt the rows of the list of findings. It makes text only for those that are on screen."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent, _HEADINGS)
        self.scheme = DEFAULT_SCHEME

    def set_items(self, items: Sequence[Item], folded: Collection[ListGroup] = (), preface: str = "") -> None:
        """List items under their headings, after the lines of `preface`.

        Of a folded group, only the heading and the rows with a verdict or a note are shown.
        """
        rows: list[Item | ListHeading] = [ListHeading(line, is_remark=True) for line in preface.splitlines()]
        for title, members in groupby(items, attrgetter("heading")):
            some = list(members)
            heading = ListHeading(f"{title} ({len(some)})")
            if any(item.can_be_folded for item in some):
                is_folded = some[0].group in folded
                heading = ListHeading(f"{'▸' if is_folded else '▾'} {heading.text}", some[0].group, is_folded)
            rows += [heading, *(item for item in some if not (heading.is_folded and item.can_be_folded))]
        self.set_rows(rows)

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        is_item = index.isValid() and isinstance(self.rows[index.row()], Item)
        return Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable if is_item else Qt.ItemFlag.NoItemFlags

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        item, column = self.rows[index.row()], index.column()
        if isinstance(item, ListHeading):
            if role == _Role.FontRole:
                font = QFont()
                font.setBold(not item.is_remark)
                return font
            if role == _Role.ForegroundRole:
                return _REMARK_INK if item.is_remark else _HEADING_INK
            if role == _Role.ToolTipRole and item.folds:
                return f"These need no verdict. Click to {'show' if item.is_folded else 'fold'} them."
            return item.text if role == _Role.DisplayRole and column == 0 else None
        if role == _Role.DisplayRole:
            size = ("≈ " if has_doubtful_class(item, self.scheme) else "") + size_text(item.size_mm)
            return (
                item.label,
                size,
                count(item.cell_count, "cell") if item.cell_count else score_text(item),
                _verdict_text(item),
            )[column]
        if role == _Role.DecorationRole and column == 0:
            return self._dot(colour_of(item.call, item.source))
        return tip(item.note) if role == _Role.ToolTipRole else None


class FindingTable(QTableView):
    """The table of findings. A click on the heading of an optional group folds or unfolds it."""

    fold_wanted = Signal(str, bool)
    """A part of the list, and whether it is to be folded."""

    def __init__(self) -> None:
        super().__init__()
        self.setModel(FindingModel(self))
        plain_rows(self)
        self.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for column, text in enumerate(_WIDEST):
            self.setColumnWidth(column, self.fontMetrics().horizontalAdvance(text) + (34 if column == 0 else 14))
        self.model().modelReset.connect(self._span_headings)

    def mousePressEvent(self, event: Any) -> None:
        index = self.indexAt(event.pos())
        if index.isValid() and isinstance(heading := self.model().rows[index.row()], ListHeading) and heading.folds:
            self.fold_wanted.emit(heading.folds, not heading.is_folded)
        else:
            super().mousePressEvent(event)

    def _span_headings(self) -> None:
        self.clearSpans()
        for index, row in enumerate(self.model().rows):
            if isinstance(row, ListHeading):
                self.setSpan(index, 0, 1, len(_HEADINGS))


def _verdict_text(item: Item) -> str:
    if item.needs_placing:
        return "Tumour: where?"
    if item.deposit and (place := _PLACES.get(item.deposit.place)):
        return f"Tumour: {place}" + (" ✎" if item.note else "")
    if item.call is None and not item.returned:
        return "✎" if item.note else ""
    return item.status + (f": {item.reason.lower()}" if item.reason else "") + (" ✎" if item.note else "")
