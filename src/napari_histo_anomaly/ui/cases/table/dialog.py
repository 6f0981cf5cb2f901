"""The window in which the user checks where slides belong, and confirms it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import QAbstractItemView, QCheckBox, QDialog, QLineEdit, QTableView, QWidget
from superqt.utils import qdebounced

from napari_histo_anomaly.case.intake import PATTERN_HELP, NamePattern, Proposal, keep_pattern, kept_pattern
from napari_histo_anomaly.case.intake.schemes import StoredSchemes
from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import count
from napari_histo_anomaly.storage import folded
from napari_histo_anomaly.ui.cases.table.cells import COLUMNS, CellEditor, DraftCells
from napari_histo_anomaly.ui.cases.table.draft import SlideRow, TableDraft
from napari_histo_anomaly.ui.state import Messages, Worker
from napari_histo_anomaly.ui.widgets.controls import STYLE, button, column, label, row, show_text, tip

Proposer = Callable[[NamePattern], Proposal]
_AFTER_TYPING_MS = 400
_WIDEST_COLUMN_PX = 280
_MOST_NOTES = 4
_HOW = "Click a cell and type. To change several rows, select their cells first. Nothing is stored until you confirm."


class CaseDialog(QDialog):
    """The table of cases, with one row for each slide. Enter confirms them all, and Esc stores nothing.

    `store` runs on another thread, and returns the keys of the cases. If it refuses, the table stays as it was typed.
    """

    stored = Signal(tuple)

    def __init__(
        self, parent: QWidget, title: str, messages: Messages, store: Callable[[TableDraft], Sequence[str]]
    ) -> None:
        super().__init__(parent, windowTitle=title)
        self._messages, self._store = messages, store
        self._proposer: Proposer | None = None
        self._is_outdated = self._is_storing = False
        self._worker = Worker(self, self._on_failure)
        self._propose_soon = qdebounced(lambda: self._propose(), _AFTER_TYPING_MS, parent=self)

        self.heading, self.notes, self.error = label(kind="heading"), label(kind="warning"), label(kind="error")
        self.pattern = QLineEdit(
            placeholderText="None: names are read by their look. Or type one, such as {case}_{block}_L{level}"
        )
        self.pattern.setToolTip(tip(PATTERN_HELP))
        self.keep = QCheckBox("Keep it for next time", checked=True)
        self._naming = QWidget()
        row(label("Pattern of the names", wrap=False), self.pattern, self.keep, on=self._naming)
        self.view, self.cells = QTableView(), DraftCells(self)
        self._set_up(self.view)
        self.confirm = button("Confirm (Enter)", self._confirm, kind="main")
        self.cancel = button("Cancel", self.reject)
        self.cancel.setAutoDefault(False)
        self.confirm.setDefault(True)
        foot = row(label(_HOW, "hint"), self.cancel, self.confirm)
        foot.setStretch(0, 1)
        column(self.heading, self._naming, self.view, self.notes, self.error, foot, on=self).setContentsMargins(
            10, 8, 10, 8
        )
        for widget in (self._naming, self.notes, self.error):
            widget.hide()
        self.setStyleSheet(STYLE)
        self.cells.refused.connect(partial(show_text, self.error))
        self.cells.dataChanged.connect(lambda: self._on_edit())
        self.finished.connect(self._on_finished)

    def show_rows(self, rows: list[SlideRow], notes: Sequence[str] = (), stored: StoredSchemes | None = None) -> None:
        """Fill the table, and show the first few notes under it."""
        self.cells.propose(rows, stored)
        self._is_outdated = False
        more = [f"And {len(notes) - _MOST_NOTES} more."] * (len(notes) > _MOST_NOTES)
        show_text(self.notes, "\n".join([*notes[:_MOST_NOTES], *more]))
        self.notes.setToolTip(tip("\n".join(notes[:50])))
        self._on_edit()

    def show_proposal(self, proposal: Proposal) -> None:
        """Fill the table from a proposal, less the stored cases in which nothing would change."""
        changing = {each.case for each in proposal.changes}
        slides = (each for each in proposal.slides if each.placement.case in changing)
        rows = [SlideRow(each.placement, each.remark, bool(each.warning)) for each in slides]
        self.show_rows(rows, proposal.notes, proposal.schemes)

    def offer_pattern(self, proposer: Proposer) -> None:
        """Let the user say how the names are built. The table follows as they type."""
        self._proposer = proposer
        self.pattern.setText(kept_pattern().text)
        self.pattern.textEdited.connect(self._on_pattern)
        self._naming.show()

    def present(self) -> None:
        """Open the dialog, nearly as large as the window, ready for typing in the first row."""
        window = self.parentWidget().window()
        self.resize(max(int(0.94 * window.width()), 800), int(0.8 * window.height()))
        self.open()
        self.view.setCurrentIndex(self.cells.index(0, 1))
        self.view.setFocus()

    def keyPressEvent(self, event: Any) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.pattern.hasFocus():
            self.view.setFocus()  # the user has yet to see what the pattern does
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace) and self.view.hasFocus():
            self._clear_selected()
        else:
            super().keyPressEvent(event)

    def eventFilter(self, view: QObject, event: Any) -> bool:
        """Keep Space from blanking a cell, since that key leads here. It still ticks a slide and opens a dropdown."""
        if event.type() != QEvent.Type.KeyPress or event.key() != Qt.Key.Key_Space:
            return False
        chosen = COLUMNS[self.view.currentIndex().column()]
        return bool(chosen.field and not chosen.options)

    def reject(self) -> None:
        if not self._is_storing:
            super().reject()

    def _set_up(self, view: QTableView) -> None:
        view.setModel(self.cells)
        view.installEventFilter(self)
        view.setItemDelegate(CellEditor(view))
        view.setEditTriggers(view.editTriggers() | QAbstractItemView.EditTrigger.SelectedClicked)
        view.setWordWrap(False)
        view.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        view.verticalHeader().hide()
        view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 10)
        header = view.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setResizeContentsPrecision(50)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)

    def _clear_selected(self) -> None:
        selected = self.view.selectedIndexes()
        for place in {each.column() for each in selected if COLUMNS[each.column()].field}:
            self.cells.type_into([each.row() for each in selected if each.column() == place], place, "")

    def _on_edit(self) -> None:
        """Bring the heading, the columns' widths and the Confirm button up to date."""
        rows = [each for each in self.cells.draft.rows if each.is_included]
        cases, doubts = {folded(each.placement.case) for each in rows}, sum(each.is_doubtful for each in rows)
        to_check = f". Check the {count(doubts, 'row')} in yellow." if doubts else ""
        self.heading.setText(f"{count(len(rows), 'slide')} in {count(len(cases), 'case')}{to_check}")
        self.view.resizeColumnsToContents()
        for place in range(len(COLUMNS) - 1):
            self.view.setColumnWidth(place, min(self.view.columnWidth(place) + 8, _WIDEST_COLUMN_PX))
        self.confirm.setEnabled(not self._is_outdated)
        if not self._is_outdated:
            show_text(self.error, "")

    def _on_pattern(self) -> None:
        self._is_outdated = True
        self.confirm.setEnabled(False)
        self._worker.cancel()
        self._propose_soon()

    def _propose(self) -> None:
        proposer, text = self._proposer, self.pattern.text().strip()
        assert proposer is not None
        self._worker.call(lambda: proposer(NamePattern(text)), self.show_proposal)

    def _confirm(self) -> None:
        self.view.setFocus()  # which stores the cell that is being typed in
        text = self.pattern.text().strip()
        keeps_pattern = self._proposer is not None and self.keep.isChecked()

        def work() -> tuple[str, ...]:
            keys = tuple(self._store(self.cells.draft))
            if keeps_pattern:
                keep_pattern(NamePattern(text))
            return keys

        self._set_storing(True)
        self._worker.call(work, self._on_stored)

    def _set_storing(self, is_storing: bool) -> None:
        self._is_storing = is_storing
        self.setEnabled(not is_storing)

    def _on_stored(self, keys: tuple[str, ...]) -> None:
        self._set_storing(False)
        self.accept()
        self.stored.emit(keys)

    def _on_failure(self, error: BaseException) -> None:
        if self._is_storing:
            self._set_storing(False)
            self.view.setFocus()
        show_text(self.error, str(error))
        if not isinstance(error, HistoError):
            self._messages.report(error)

    def _on_finished(self) -> None:
        self._worker.close()
        self.deleteLater()
