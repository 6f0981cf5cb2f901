"""The selected finding or clicked spot: its tissue, its size and what each model makes of it."""

from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.map_kinds import ANOMALY
from napari_histo_anomaly.review import Item, count, size_text
from napari_histo_anomaly.scan import CellState, SlideMap
from napari_histo_anomaly.schemes import Scheme
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.state import SlideState, Worker
from napari_histo_anomaly.ui.tabs.review.close_up import CloseUp, read_close_up
from napari_histo_anomaly.ui.tabs.review.disagreement import Disagreement
from napari_histo_anomaly.ui.tabs.review.size_question import SizeQuestion
from napari_histo_anomaly.ui.widgets.controls import column, label, row, show_text
from napari_histo_anomaly.ui.widgets.wording import has_doubtful_class, probability_text, share_text
from napari_histo_anomaly.ui.workspace import Workspace

_UNSCORED = {CellState.SKIPPED: "glass, skipped", CellState.WAITING: "not scanned", CellState.UNREADABLE: "unreadable"}


class Inspector(QWidget):
    """The panel under the list, with a close-up of the selected finding or spot, its size and its scores."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._case = workspace, workspace.case
        self._worker = Worker(self, workspace.messages.report)
        self._place: object = None
        self.close_up, self.disagreement = CloseUp(), Disagreement()
        self.title, self.facts, self.flag = label(kind="heading"), label(), label(kind="warning")
        self.facts.setStyleSheet("font-size: 9pt")
        words = column(self.title, self.facts, self.disagreement, None)
        words.setSpacing(0)
        side_by_side = row(self.close_up, words)
        side_by_side.setStretch(0, 4)
        side_by_side.setStretch(1, 5)
        self.question = SizeQuestion(workspace)
        column(side_by_side, self.question, self.flag, on=self)
        workspace.shown.watch(self._show, "review", "spot_um")
        workspace.case.changed.connect(lambda: self._show(workspace.shown.state))

    def _show(self, state: SlideState) -> None:
        item, slide, spot_um = state.selected, state.slide, state.spot_um
        summary = self._case.summary
        show_text(self.flag, _flags(item, summary.procedure.rules) if item and summary else "")
        if self._place != (slide, spot_um):
            self._place = slide, spot_um
            self._worker.cancel()
            self.close_up.show_pixels(None)
            if slide and spot_um:
                mpp = slide.require_pixel_size().mpp
                self._worker.call(
                    lambda: read_close_up(slide, spot_um), lambda rgb: self.close_up.show_pixels(rgb, mpp)
                )
        self.disagreement.show_spot(state.maps.get(ANOMALY.source), spot_um)
        if spot_um is None:
            self.title.setText("Inspector")
            self.facts.setText(f"Click a finding or any tissue, or press {Action.GO_ON.key}")
            return

        self.title.setText(f"Finding {item.label}: {size_text(item.size_mm)}" if item else "No finding here")
        where = item.deposit.where_among(self._workspace.title_of) if item and item.deposit else ""
        facts = (
            [summary.procedure.size_note, _class_text(item, summary.procedure.rules, where)] if item and summary else []
        )
        if item and item.deposit and len(item.deposit.verdicts) > 1:
            facts.append(f"With what it touches: {size_text(item.deposit.size_mm)}")
        if item and item.cell_count:
            facts.append(f"About {count(item.cell_count, 'cell')}")
        for map_name, slide_map in state.maps.items():
            is_blind = slide_map.card.kind.finds_tumour and state.review and state.review.scheme.unscreened
            if not is_blind:  # a low probability would read as reassurance
                facts.append(_score_text(slide_map, state.criteria[map_name].score, spot_um))
        if state.review and state.review.unseen.doubts and (cause := state.review.unseen.doubts.cause_at(*spot_um)):
            facts.append(f"Doubtful: {cause}")
        self.facts.setText("\n".join(filter(None, facts)))


def _class_text(item: Item, scheme: Scheme, where: str) -> str:
    """Word an item's size class. That is a diagnosis, so only confirmed tumour is given one outright."""
    if deposit := item.deposit:
        title = scheme.size_title(deposit.size_class)
        if deposit.crowd and deposit.size_class != item.size_class:
            return f"{title}, by {deposit.crowd} cells {where}"
        return f"{title}{' (set by you)' if item.verdict and item.verdict.override else ''}, {where}"
    if item.call is not None:
        return item.status
    if not item.kind.finds_tumour:
        return item.kind.legend
    return f"If tumour: {scheme.size_title(scheme.size_class(item.size_mm)).lower()}" if scheme.classes else ""


def _score_text(slide_map: SlideMap, score_name: str | None, spot_um: tuple[float, float]) -> str:
    """Word one map's score at a spot, or why it has none there."""
    cell, kind = slide_map.grid.cell_at(*spot_um), slide_map.card.kind
    state = CellState.SKIPPED if cell is None else CellState(slide_map.state[cell])
    if cell is None or state != CellState.SCORED:
        return f"{kind.model_title}: {_UNSCORED[state]}"
    score = slide_map.score(score_name, Box(cell[1], cell[0], 1, 1)).item()
    if kind.stain == "immunostain":
        return ""
    if kind.finds_tumour:
        return f"{kind.layer_title} probability {probability_text(score)}"
    return f"More unusual than {share_text(score)} of healthy tissue"


def _flags(item: Item, scheme: Scheme) -> str:
    """Word any warning about an item: why it has come back for review, and that its size class is in doubt."""
    doubt = "Its size class is in doubt." if has_doubtful_class(item, scheme) else ""
    return f"{item.returned} {doubt}".strip()
