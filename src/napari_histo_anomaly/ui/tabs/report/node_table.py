"""The case's lymph nodes: going to them, marking them as examined, naming and correcting them."""

from typing import Any

import shapely
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QMenu, QSizePolicy, QTableWidget, QTableWidgetItem, QWidget
from superqt.utils import signals_blocked

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import ReviewState, Section, SlideReview, Step, area_text, seen_text
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.canvas.overlays import Overlays
from napari_histo_anomaly.ui.commands import Commands
from napari_histo_anomaly.ui.state import SlideState
from napari_histo_anomaly.ui.tabs.report.node_rows import NodeRow, node_rows
from napari_histo_anomaly.ui.tabs.report.thorough import ThoroughButton
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import (
    add_action,
    button,
    column,
    literal,
    menu_button,
    plain_rows,
    row,
    tip,
)
from napari_histo_anomaly.ui.workspace import Workspace

_HEADINGS = ("Node", "Tumour", "✓", "Open", "Unfam.", "Slide")
_NAME, _TUMOUR, _EXAMINED, _OPEN, _UNFAMILIAR, _SLIDE = range(len(_HEADINGS))
_MOST_STEPS_IN_A_MENU = 200
_WIDEST_NAME = "A10-A11, node 1"
_NOT_YET, _ELSEWHERE = "&Not yet", "&Examined elsewhere"


class NodeTable(QWidget):
    """The table of the case's nodes, with the buttons that mark, scan and correct the chosen one."""

    step_chosen = Signal(Step)

    def __init__(self, workspace: Workspace, commands: Commands, overlays: Overlays) -> None:
        super().__init__()
        self._workspace, self._commands, self._overlays = workspace, commands, overlays
        self._state = SlideState()
        self.rows: list[NodeRow] = []
        self.open_steps = QMenu(self, styleSheet="QMenu { menu-scrollable: 1; }")
        act = workspace.handler

        self.table = QTableWidget(0, len(_HEADINGS))
        self.table.setHorizontalHeaderLabels(_HEADINGS)
        self.table.setToolTip("Double-click to name a node. In one part, sections with one name are one node.")
        self.table.horizontalHeaderItem(_EXAMINED).setToolTip("Examined")
        self.table.horizontalHeaderItem(_UNFAMILIAR).setToolTip("The unfamiliar share of its solid tissue")
        plain_rows(self.table)
        # Little room is left for the slide's name, and a case's names differ at their ends.
        self.table.setStyleSheet("QTableView, QHeaderView::section { font-size: 9pt; }")
        self.table.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.table.verticalHeader().setToolTip("Rows with the same letter count as one node.")
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.DoubleClicked)
        self.table.horizontalHeader().setStretchLastSection(False)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setSectionResizeMode(_SLIDE, QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setSectionResizeMode(_NAME, QHeaderView.ResizeMode.Fixed)
        self.table.setMinimumHeight(110)
        self.table.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.table.cellClicked.connect(act(self._on_click))
        self.table.itemChanged.connect(act(self._on_cell))
        self.table.itemDelegate().closeEditor.connect(lambda: self._show(self._state))

        self.examine_button = button("", workspace.pressing(Action.EXAMINED))
        correct, self.menu = menu_button("Correct")
        for text, edit in (
            ("Draw a node", self._draw),
            ("Merge nodes", self._merge),
            ("Redraw this node", self._redraw),
            ("Split this node", self._split),
            ("Name this node, to join it across slides", self._start_naming),
            ("Count it as a sentinel node", lambda: self._set_sentinel(True)),
            ("Count it as a non-sentinel node", lambda: self._set_sentinel(False)),
            (f"Add an other finding\t{Action.OTHER_FINDING.key}", workspace.pressing(Action.OTHER_FINDING)),
            ("Remove this node", lambda: commands.edit(lambda review: review.nodes.remove(self._require_current()))),
        ):
            add_action(self.menu, text, act(edit))
        self.thorough = ThoroughButton(workspace)
        column(self.table, row(self.examine_button, self.thorough, correct), on=self)
        workspace.shown.watch(self._show, "review", "section_number")
        workspace.case.changed.connect(lambda: self._show(workspace.shown.state))

    def examine(self) -> None:
        """Mark the chosen node as examined, and show the next open one. With none chosen, only show one."""
        with self._workspace.shown.session.editing() as review:
            section = self._state.section
            if section and _is_open(review.state, section) and not self._mark(review, section):
                return
            state, number = review.state, section.number if section else 0
            left = [each for each in state.sections if _is_open(state, each) and each.number != number]
            if following := min(left, key=lambda each: (each.number < number, each.number), default=None):
                self.select(following)
            else:
                self._ask_about_unreadable(review, None)

    def showEvent(self, event: Any) -> None:
        self._overlays.show_nodes(True)
        self._show(self._state)

    def hideEvent(self, event: Any) -> None:
        self._overlays.show_nodes(False)
        self.select(None)  # once the user has looked elsewhere, the key shows a node again before it marks one

    def _require_current(self) -> Section:
        if (section := self._state.section) is None:
            raise HistoError("Choose a node in the table first.")
        return section

    def _mark(self, review: SlideReview, section: Section) -> bool:
        """Mark a section as examined, after asking about any caveat. Return False if the user cancels."""
        if not section.examined:
            self._workspace.shown.session.require_editable()
            if not self._is_a_node(review, section):
                return False
            title = self._workspace.title_of(section)
            caveats = review.state.caveats_for(section)
            question = "\n\n".join([*caveats, f"Have you examined all that can be seen of {title} yourself?"])
            if caveats and not dialogs.choose(self, question, "Mark as examined"):
                return False
            review.nodes.mark_examined(section, holds_node=section.is_stand_in)
            section = next(each for each in review.state.sections if each.number == section.number)
            self._workspace.messages.tell(f"{title} is examined. {seen_text(review.viewed.shares(section))}.")
        return self._ask_about_unreadable(review, section)

    def _is_a_node(self, review: SlideReview, section: Section) -> bool:
        """Ask whether a stand-in is a node, since it would count as one. It is removed if it is none."""
        if not section.is_stand_in:
            return True
        has_tumour = bool(review.state.size_class_in(section))
        is_none, is_node = "It holds &no node", "It holds &a node"
        question = "No node could be outlined on this slide. Does it hold one? If not, it adds none to the count."
        if (answer := dialogs.choose(self, question, is_none, is_node)) == is_none:
            review.nodes.remove(section)
            next_step = f" {Action.GO_ON.key} asks what its tumour is." * has_tumour
            self._workspace.messages.tell(f"This slide adds no node.{next_step}")
        return answer == is_node

    def _ask_about_unreadable(self, review: SlideReview, section: Section | None) -> bool:
        """Ask whether any unreadable tissue was examined elsewhere. Return False if the user cancels.

        With no section, it is about the tissue outside the nodes.
        """
        if not (area_mm2 := review.state.unreadable_mm2(section)):
            return True
        where = f"of {self._workspace.title_of(section)}" if section else "away from the nodes"
        question = (
            f"Tissue {where} cannot be read from this file: "
            f"{area_text(area_mm2)}. Was it examined elsewhere, on the glass or on another scan? "
            "The stage stays open until it is."
        )
        if (answer := dialogs.choose(self, question, _NOT_YET, _ELSEWHERE)) == _ELSEWHERE:
            review.nodes.mark_examined_elsewhere(section)
        return answer is not None

    def select(self, section: Section | None) -> None:
        """Choose a section of the shown slide and move the view to it, or choose none."""
        if session := self._state.session:
            session.update(section_number=section and section.number)
        if section is not None:
            self._workspace.camera.fly_to(section.outline.bounds)

    def _on_click(self, index: int, place: int) -> None:
        """Go to a row's node, or offer a menu of its open steps."""
        node = self.rows[index]
        if node.steps and (place == _OPEN or node.section is None):
            self.open_steps.clear()
            for step in node.steps[:_MOST_STEPS_IN_A_MENU]:
                go = self._workspace.handler(self.step_chosen.emit, step)
                add_action(self.open_steps, literal(step.text), go)
            self.open_steps.popup(QCursor.pos())
        else:
            self._workspace.slides.go_to(node.slide.info, lambda: self.select(node.section))

    def _on_cell(self, cell: QTableWidgetItem) -> None:
        """Store a typed name, or a tick."""
        assert self._state.session is not None
        section = self.rows[cell.row()].section
        assert section is not None
        with self._state.session.editing() as review:
            try:
                if cell.column() == _NAME:
                    review.nodes.rename(section, cell.text())
                elif cell.checkState() == Qt.CheckState.Checked:
                    self._mark(review, section)
                else:
                    review.nodes.mark_examined(section, False)
            finally:
                self._show(self._state)  # the cell shows what is stored, also after a refusal

    def _draw(self) -> None:
        self._commands.use_tool("Drag around the node.", lambda review, area: review.nodes.add(area))

    def _merge(self) -> None:
        def merge_crossed(review: SlideReview, line: shapely.Geometry) -> None:
            review.nodes.merge([each for each in review.state.sections if each.outline.intersects(line)])

        self._commands.use_tool("Drag a line through the nodes to merge.", merge_crossed, encloses=False)

    def _redraw(self) -> None:
        section = self._require_current()
        instruction = f"Drag the new outline of {self._workspace.title_of(section)}."
        self._commands.use_tool(instruction, lambda review, area: review.nodes.reshape(section, area))

    def _split(self) -> None:
        section = self._require_current()
        instruction = f"Drag a line across {self._workspace.title_of(section)}."
        self._commands.use_tool(instruction, lambda review, line: review.nodes.split(section, line), encloses=False)

    def _start_naming(self) -> None:
        self.table.editItem(self.table.item(self._row_of(self._require_current()), _NAME))

    def _set_sentinel(self, is_sentinel: bool) -> None:
        self._commands.edit(lambda review: review.nodes.set_sentinel(self._require_current(), is_sentinel))

    def _row_of(self, section: Section) -> int:
        return next(index for index, each in enumerate(self.rows) if each.section is section)

    def _show(self, state: SlideState) -> None:
        if (before := self._state).session and before.session is not state.session:
            self.select(None)
        self._state = state
        # Filling the table would put the stored name back over what is being typed.
        is_naming = self.table.state() == QAbstractItemView.State.EditingState and before.session is state.session
        if is_naming or not self.isVisible():
            return
        review, current = state.review, self._state.section
        self.rows = list(node_rows(self._workspace.case.summary, review))
        with signals_blocked(self.table):
            self.table.setRowCount(len(self.rows))
            for index, node in enumerate(self.rows):
                self._fill(index, node)
            widest_px = self.table.fontMetrics().horizontalAdvance(_WIDEST_NAME)
            needed_px = max(self.table.sizeHintForColumn(_NAME), self.table.horizontalHeader().sectionSizeHint(_NAME))
            self.table.setColumnWidth(_NAME, min(needed_px, widest_px))
            self.table.setVerticalHeaderLabels([each.joined for each in self.rows])
            self.table.verticalHeader().setVisible(any(each.joined for each in self.rows))
            is_listed = current is not None and any(each.section is current for each in self.rows)
            self.table.selectRow(self._row_of(current)) if current and is_listed else self.table.clearSelection()
        is_marking = review and current and _is_open(review, current)
        self.examine_button.setText(Action.EXAMINED.caption("Mark as examined" if is_marking else "Show the next node"))

    def _fill(self, index: int, node: NodeRow) -> None:
        """Show a node in a row. Cells are reused, since one of them may be reporting the very change that is shown."""
        section, flag, state = node.section, Qt.ItemFlag, Qt.CheckState
        # A node can be changed only while its slide is on screen.
        changes = {_NAME: flag.ItemIsEditable, _EXAMINED: flag.ItemIsUserCheckable}
        can_change = section is not None and node.slide is self._state.review
        steps = f"{len(node.steps)} ▾" if node.steps else ""
        share = node.whole.share_text if node.whole else ""
        for place, text in enumerate((node.title, node.confirmed, "", steps, share, node.slide_title)):
            if (cell := self.table.item(index, place)) is None:
                self.table.setItem(index, place, cell := QTableWidgetItem())
            cell.setText(text)
            change = changes.get(place, flag.NoItemFlags) if can_change else flag.NoItemFlags
            cell.setFlags(flag.ItemIsEnabled | flag.ItemIsSelectable | change)
        self.table.item(index, _NAME).setToolTip(tip(node.title))
        self.table.item(index, _SLIDE).setToolTip(tip(node.slide.info.name))
        cell = self.table.item(index, _EXAMINED)
        if section is None:
            cell.setData(Qt.ItemDataRole.CheckStateRole, None)
        else:
            tick = state.PartiallyChecked if node.slide.unreadable_mm2(section) else state.Checked
            cell.setCheckState(tick if section.examined else state.Unchecked)
        cell.setToolTip(seen_text(section.examined.seen) if section and section.examined else "")


def _is_open(review: ReviewState, section: Section) -> bool:
    """Say whether a section is yet to be examined, or has unreadable tissue that nobody has answered for."""
    return not section.examined or bool(review.unreadable_mm2(section))
