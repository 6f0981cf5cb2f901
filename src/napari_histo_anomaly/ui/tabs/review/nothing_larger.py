"""Offers one key for the rest of a positive node: no extranodal extension, and nothing larger."""

import numpy as np
import shapely
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import ReviewState, Section, count, size_text
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.commands import Commands
from napari_histo_anomaly.ui.state import Phase, SlideState
from napari_histo_anomaly.ui.widgets.controls import column
from napari_histo_anomaly.ui.workspace import Workspace


class NothingLargerButton(QWidget):
    """The button for "no extension, nothing larger".

    It shows while the chosen finding's node is positive, and still has findings that need a verdict.
    """

    def __init__(self, workspace: Workspace, commands: Commands) -> None:
        super().__init__()
        self._workspace, self._commands = workspace, commands
        self.button = workspace.button(Action.NOTHING_LARGER, "No extension, nothing larger")
        column(self.button, on=self)
        workspace.shown.watch(self._show, "review", "section_number", "phase")

    @property
    def is_stated(self) -> bool:
        """Whether the user has said it of the chosen node."""
        state = self._workspace.shown.state
        return bool(state.review and (section := _chosen(state)) and section.number in state.review.statements)

    def say(self) -> None:
        """Store "no extension, nothing larger" for the chosen node, and go on. If that is off screen, only show it."""
        workspace, section = self._workspace, self._require_section()
        title = workspace.title_of(section)
        if workspace.shown.state.phase is Phase.SCANNING:
            raise HistoError("Sizes may still change until the scan ends. Say it then.")
        if not section.outline.intersects(shapely.Polygon(workspace.camera.goal.corners_um)):
            workspace.camera.fly_to(section.outline.bounds)
            workspace.messages.tell(f"{title} was off screen. Press the key again.")
            return
        review = workspace.shown.session.require_review()
        before = len(review.state.open_items)
        self._commands.edit(lambda review: review.statements.state(section))
        after, largest = review.state.open_items, review.state.largest[section.number]
        spared = f" That spares {count(before - len(after), 'finding')}." if len(after) < before else ""
        workspace.messages.tell(
            f"{title} has no extension, and nothing over {size_text(largest.size_mm)}.{spared} "
            f"{Action.UNDO.key} undoes it."
        )
        if following := next((each for each in review.state.items if each.is_open and each.needs_verdict), None):
            self._commands.go_to(following)
        elif before:
            self._commands.findings_done.emit()

    def withdraw(self) -> None:
        """Take back what the user said of the chosen node."""
        self._commands.edit(lambda review: review.statements.withdraw(self._require_section()))

    def _require_section(self) -> Section:
        if (section := _chosen(self._workspace.shown.state)) is None:
            raise HistoError("Choose a positive node first, or a finding in it.")
        return section

    def _show(self, state: SlideState) -> None:
        review, section = state.review, _chosen(state)
        is_offered = bool(review and section and state.phase is Phase.READY and _is_worth_offering(review, section))
        self.setVisible(is_offered)
        if review and section and is_offered:
            size = size_text(review.largest[section.number].size_mm)
            self.button.setToolTip(f"You have looked at all of this section: no extension, and nothing over {size}.")


def _chosen(state: SlideState) -> Section | None:
    """Find the node that is chosen in the table, or else the selected finding's."""
    sections, item = state.review.sections if state.review else (), state.selected
    if state.section_number is None and item:
        return next((each for each in sections if shapely.contains_xy(each.outline, item.x_um, item.y_um)), None)
    return state.section


def _is_worth_offering(review: ReviewState, section: Section) -> bool:
    """Say whether a node is positive, has no such statement yet, and holds open findings that it could spare."""
    if section.number not in review.largest or section.number in review.statements or not review.scheme.reports_sizes:
        return False
    points = np.reshape([(each.x_um, each.y_um) for each in review.open_items if each.call is None], (-1, 2))
    return bool(shapely.contains_xy(section.outline, points).any())
