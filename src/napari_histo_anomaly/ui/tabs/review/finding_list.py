"""The table and the gallery, either of which shows the review's list and its selection."""

from qtpy.QtCore import QItemSelection, QItemSelectionModel, QSize, Qt
from qtpy.QtWidgets import QSizePolicy, QStackedWidget

from napari_histo_anomaly.review import Item
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.commands import Commands
from napari_histo_anomaly.ui.state import Phase, SlideState
from napari_histo_anomaly.ui.tabs.review.finding_table import FindingTable
from napari_histo_anomaly.ui.tabs.review.gallery import FindingGallery
from napari_histo_anomaly.ui.widgets.controls import label
from napari_histo_anomaly.ui.workspace import Workspace


class FindingList(QStackedWidget):
    """Shows the findings as a table or a gallery, or says why there are none.

    It keeps their selection and the review's in step, in both directions.
    """

    def __init__(self, workspace: Workspace, commands: Commands) -> None:
        super().__init__()
        self._choose_items = workspace.handler(commands.choose)
        self._state = SlideState()
        self._is_following = False
        self.table, self.gallery = FindingTable(), FindingGallery(workspace)
        self.view: FindingTable | FindingGallery = self.table
        self.empty = label(kind="hint")
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        for view in (self.table, self.gallery):
            view.selectionModel().selectionChanged.connect(self._choose)
            view.clicked.connect(self._choose)  # a second click flies back to the finding
        self.table.fold_wanted.connect(workspace.handler(commands.fold))
        for page in (self.table, self.gallery, self.empty):
            self.addWidget(page)
        self.setMinimumHeight(90)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        workspace.shown.watch(self._show, "review", "phase", "chosen_keys")

    def sizeHint(self) -> QSize:
        """Ask for the least height. With no hint, the page would take that height from the inspector's text."""
        return self.minimumSize()

    def use_gallery(self, used: bool) -> None:
        self.view.model().set_rows(())
        self.view, state, self._state = self.gallery if used else self.table, self._state, SlideState()
        self._show(state)

    def _show(self, state: SlideState) -> None:
        before, self._state = self._state, state
        is_same_list = before.overlay_images is state.overlay_images
        if _contents(before) != _contents(state):
            bar = self.view.verticalScrollBar()
            scrolled_to = bar.value() if is_same_list else 0
            if self.view is self.table and state.review:
                preface = _why_empty(state) if state.review.items and not state.items else ""
                self.table.model().scheme = state.review.scheme
                self.table.model().set_items(state.review.items, state.review.folded, preface)
            else:
                self.view.model().set_rows(state.items)
            bar.setValue(scrolled_to)
        self.setCurrentWidget(self.view if self.view.model().rows else self.empty)
        self.empty.setText(_why_empty(state))
        self._follow(scroll=not is_same_list or before.spot_um is not state.spot_um)

    def _follow(self, scroll: bool) -> None:
        """Select in the view what is selected in the review."""
        view, model, state = self.view, self.view.model(), self._state
        wanted = set(state.chosen or filter(None, [state.selected]))
        self._is_following = True
        view.setAutoScroll(False)
        if wanted != set(self._selected_in_view()):
            selection = QItemSelection()
            for index in (model.index(row, 0) for row, item in enumerate(model.rows) if item in wanted):
                selection.select(index, index)
            flags = QItemSelectionModel.SelectionFlag
            view.selectionModel().select(selection, flags.ClearAndSelect | flags.Rows)
        if state.selected in wanted and state.selected in model.rows:
            index = model.index(model.rows.index(state.selected), 0)
            if index.row() != view.currentIndex().row():
                view.selectionModel().setCurrentIndex(index, QItemSelectionModel.SelectionFlag.NoUpdate)
            if scroll:
                view.scrollTo(index)
        view.setAutoScroll(True)
        self._is_following = False

    def _selected_in_view(self) -> list[Item]:
        rows = sorted({index.row() for index in self.view.selectionModel().selectedIndexes()})
        return [self.view.model().rows[row] for row in rows]

    def _choose(self) -> None:
        """Select in the review what the user has selected in the view."""
        if not self._is_following and (items := self._selected_in_view()):
            current = self.view.model().rows[self.view.currentIndex().row()]
            self._choose_items(items, current if current in items else items[0])


def _contents(state: SlideState) -> object:
    """Gather all that the rows depend on, to tell whether they must be made anew."""
    return state.review and (state.review.items, state.review.folded, None if state.items else _why_empty(state))


def _why_empty(state: SlideState) -> str:
    if state.review is None and state.session:
        return state.problem or "Opening…"
    if state.review and state.review.hides_models:
        return f"The models are hidden.\n{Action.DRAW.caption('Draw')} any tumour that you find."
    if state.review and state.review.scheme.unscreened:
        return "The detector has not learnt this tumour.\nRead every node in full."
    if state.phase is Phase.SCANNING:
        return "No findings so far."
    if state.review is None or not state.review.was_scanned:
        return f"Findings are listed here after a scan ({Action.SCAN.key})."
    return "No findings at these settings.\nThe models can miss tumour: examine every node."
