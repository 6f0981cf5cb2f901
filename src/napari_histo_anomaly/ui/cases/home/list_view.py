"""The list of cases with its search field."""

from collections import Counter
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import QApplication, QHeaderView, QLineEdit, QTableView, QWidget

from napari_histo_anomaly.case.listing import STATUSES, CaseRow
from napari_histo_anomaly.review import count
from napari_histo_anomaly.ui.cases.home.list_model import COLUMNS, SCAN, CaseListModel
from napari_histo_anomaly.ui.state.cases import CaseList
from napari_histo_anomaly.ui.widgets.controls import button, column, label, plain_rows, row

_OPENING_KEYS = Qt.Key.Key_Return, Qt.Key.Key_Enter
_MOVING_KEYS = Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown
_NARROWEST_LETTERS = 8
_NO_CASES = "There are no cases yet. Drop a folder of slides here, or a table from the laboratory system."


class CaseListView(QWidget):
    """The list of cases, with its search field and its tally.

    Typing searches, the arrows choose a case, and Enter or a double click opens it.
    """

    chosen = Signal()
    left = Signal()
    """Esc was pressed with nothing searched for."""

    def __init__(self, cases: CaseList) -> None:
        super().__init__()
        self._cases = cases
        self.search = QLineEdit(placeholderText="Type to search: accession, status or result", clearButtonEnabled=True)
        self.search.textChanged.connect(cases.search)
        self.all_cases = button("Show all cases", lambda: cases.narrow_to(None), "The list shows one cohort")
        self.tally = label(kind="hint")
        self.view, self.model = QTableView(), CaseListModel(self)
        self.view.setModel(self.model)
        plain_rows(self.view)
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 12)
        self._set_up(self.view.horizontalHeader())
        self.view.doubleClicked.connect(lambda: self.chosen.emit())
        column(row(self.search, self.all_cases), self.view, self.tally, on=self)
        self.setFocusProxy(self.view)
        for widget in (self.search, self.view):
            widget.installEventFilter(self)
        cases.changed.connect(self._show)
        self._show()

    @property
    def current(self) -> CaseRow | None:
        place = self.view.currentIndex().row()
        return self.model.rows[place] if place >= 0 else None

    def select(self, key: str) -> None:
        """Choose the case with this key or, if that is not listed, the first."""
        self.view.selectRow(next((place for place, each in enumerate(self.model.rows) if each.key == key), 0))

    def eventFilter(self, widget: QObject, event: Any) -> bool:
        if event.type() != QEvent.Type.KeyPress:
            return False
        if event.key() in _OPENING_KEYS:
            self.chosen.emit()
        elif event.key() == Qt.Key.Key_Escape:
            self.view.setFocus()
            self.search.clear() if self.search.text() else self.left.emit()
        elif widget is self.search and event.key() in _MOVING_KEYS:
            QApplication.sendEvent(self.view, event)
        elif widget is self.view and event.text().strip() and event.text().isprintable():
            self.search.setFocus(Qt.FocusReason.MouseFocusReason)
            self.search.setText(event.text())
        else:
            return False
        return True

    def _set_up(self, header: QHeaderView) -> None:
        letter_px = self.fontMetrics().horizontalAdvance("0")
        header.setStretchLastSection(False)
        header.setMinimumSectionSize(_NARROWEST_LETTERS * letter_px)
        for place, each in enumerate(COLUMNS):
            if each.letters:
                header.resizeSection(place, each.letters * letter_px)
            else:
                header.setSectionResizeMode(place, QHeaderView.ResizeMode.Stretch)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(True)
        header.setSortIndicatorClearable(True)
        header.sortIndicatorChanged.connect(self._sort)

    def _sort(self, place: int, order: Qt.SortOrder) -> None:
        self._cases.sort_by(COLUMNS[place].name if place >= 0 else "", order == Qt.SortOrder.DescendingOrder)

    def _show(self) -> None:
        """Show the list as it is now. The chosen case and the scroll bar stay, whatever has changed around them."""
        cases, current, bar = self._cases, self.current, self.view.verticalScrollBar()
        scrolled = bar.value()
        self.model.set_rows(cases.shown)
        self.select(current.key if current else "")
        bar.setValue(scrolled)
        self.view.setColumnHidden(SCAN, cases.worklist is None)
        self.all_cases.setVisible(cases.worklist is not None)
        self.tally.setText(_tally(cases) if cases.is_loaded else "Reading the list of cases…")


def _tally(cases: CaseList) -> str:
    if not cases.shown:
        return "No case matches the search." if cases.rows else _NO_CASES
    numbers = Counter(each.status for each in cases.shown)
    statuses = ", ".join(f"{numbers[each]} {each}" for each in dict.fromkeys([*STATUSES, *numbers]) if numbers[each])
    return f"{count(len(cases.shown), 'case')}: {statuses}"
