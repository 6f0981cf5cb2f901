"""What the review's keys, buttons and drawing tools do to the shown slide."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import shapely
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QApplication

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import GapError, Item, ListGroup, SlideReview, size_text
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.state import Phase, Session
from napari_histo_anomaly.ui.view.mouse import Tool
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.workspace import Workspace

_CLICK_REACH_PX = 12
_SEPARATE, _CONTIGUOUS = "&Separate foci", "&One deposit"
_TO_UNDO, _TO_REDO = f"{Action.UNDO.key} undoes that.", f"{Action.REDO.key} brings it back."


class Commands(QObject):
    """Changes the shown slide's review for the user, and moves the view to the finding that comes next."""

    findings_done = Signal()
    """The user has just settled the last finding that the shown slide's stage was waiting for."""

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace, self._shown, self._tell = workspace, workspace.shown, workspace.messages.tell
        self._came_for_work = False

    @property
    def item(self) -> Item:
        """The selected finding or verdict. Without one, this raises a `HistoError` that asks the user for it."""
        self._shown.session.require_review()
        if (item := self._shown.state.selected) is None:
            raise HistoError(f"Choose a finding first: click it, or press {Action.NEXT.caption('Next')}.")
        return item

    def edit(self, change: Callable[[SlideReview], object]) -> None:
        """Make a change to the shown slide's review, and tell the user if it overturns the case's stage."""
        with self._editing(self._shown.session) as review:
            change(review)

    def go_to(self, item: Item | None, fly: bool = True) -> None:
        """Select an item and, with `fly`, move the view to it."""
        with self._shown.session.editing() as review:
            self._fly_to(review.queue.select(item) or item, fly)

    def choose(self, items: Sequence[Item], to_show: Item) -> None:
        """Select several items to take the next verdict together, and move the view to one of them."""
        with self._shown.session.editing(chosen=items if len(items) > 1 else ()) as review:
            self._fly_to(review.queue.select(to_show))

    def fold(self, group: ListGroup, is_folded: bool) -> None:
        """Fold or unfold a group of the list of findings."""
        with self._shown.session.editing() as review:
            review.queue.fold(group, is_folded)

    def step(self, steps: int) -> None:
        """Go forwards or backwards in the list of findings."""
        self._workspace.mouse.take(None)
        state = self._shown.state
        required = next((item for item in state.items if item.needs_verdict and item.is_open), None)
        # A finding may have become optional since the user came to it, or have been the only one in mid-scan.
        is_stranded = (
            state.selected and not state.selected.verdict and not state.selected.is_open and self._came_for_work
        )
        if steps > 0 and required and is_stranded:
            self.go_to(required)
        else:
            self.edit(lambda review: self._fly_to(review.queue.step(steps)))

    def inspect(self, x_um: float, y_um: float) -> bool:
        """Select the finding at a click, or else show that spot in the inspector. Return False off the slide."""
        state = self._shown.state
        if state.review is None or not shapely.contains_xy(shapely.box(0, 0, *state.review.info.size_um), x_um, y_um):
            return False
        distances_um = {item: abs(complex(item.x_um - x_um, item.y_um - y_um)) for item in state.items}
        if min(distances_um.values(), default=float("inf")) <= _CLICK_REACH_PX * self._workspace.camera.view.um_per_px:
            self.go_to(min(distances_um, key=distances_um.__getitem__), fly=False)
        else:
            self.edit(lambda review: review.queue.select(review.queue.at(x_um, y_um)))
            self._came_for_work = False
            self._shown.session.update(spot_um=(x_um, y_um))
        return True

    def decide(self, decision: Callable[[SlideReview, list[Item]], Item | None]) -> None:
        """Give the chosen findings their verdict or place, and fly to the next one that `decision` returns."""
        self._workspace.mouse.take(None)
        items = self._shown.state.chosen or [self.item]
        with self._editing(self._shown.session) as review:
            self._fly_to(following := decision(review, items))
        if self._shown.state.phase is Phase.READY and _is_required(*items) and not _is_required(following):
            self.findings_done.emit()

    def accept_size(self) -> None:
        """Accept the selected finding's size as it was measured."""
        self.edit(lambda review: review.verdicts.accept_size(self.item))
        self._tell(f"The size of finding {self.item.label} stands.")

    def undo(self) -> Item | None:
        """Take back the last change on this slide. Return the item that the view has gone to, if any."""
        if not (title := self._shown.session.require_review().to_undo):
            raise HistoError("There is nothing to undo on this slide.")
        return self._retrace(SlideReview.undo, f"Undone: {title}.", _TO_REDO)

    def redo(self) -> Item | None:
        """Repeat the change that was last undone. Return the item that the view has gone to, if any."""
        if not (title := self._shown.session.require_review().to_redo):
            raise HistoError("There is nothing to redo on this slide.")
        return self._retrace(SlideReview.redo, f"Redone: {title}.", _TO_UNDO)

    def draw_lesion(self) -> None:
        """Let the user outline a lesion that the models missed."""
        self.use_tool("Drag around the lesion.", lambda review, area: review.verdicts.draw(area))

    def reshape(self, instruction: str, combine: Callable[..., shapely.Geometry]) -> None:
        """Let the user change the selected finding's outline.

        `combine` makes the new outline from the old one and the drawn area.
        """
        item = self.item

        def reshape(review: SlideReview, area: shapely.Geometry) -> None:
            self._asking_about_gaps(partial(review.verdicts.reshape, item, combine(item.outline, area)))

        self.use_tool(f"{instruction} finding {item.label}.", reshape)

    def split(self) -> None:
        """Let the user cut the selected finding along a line."""
        item = self.item
        instruction = f"Drag a line across finding {item.label}."
        self.use_tool(instruction, lambda review, line: review.verdicts.split(item, line), encloses=False)

    def merge(self) -> None:
        """Let the user join findings by drawing around them."""

        def merge(review: SlideReview, area: shapely.Geometry) -> None:
            items = [item for item in self._shown.state.items if shapely.contains_xy(area, item.x_um, item.y_um)]
            self._asking_about_gaps(partial(review.verdicts.merge, items))

        self.use_tool("Drag around the findings to merge.", merge)

    def measure(self) -> None:
        """Give the user the ruler. It stays in hand, and its lines stay on the slide while that is open."""
        session = self._shown.session

        def keep(_: SlideReview, line: shapely.Geometry) -> None:
            session.update(rulers_um=(*session.state.rulers_um, line))
            self._tell(f"The ruler measures {size_text(line.length / 1000)}.")

        self.use_tool("Drag to measure.", keep, encloses=False, straight=True, repeats=True)

    def measure_finding(self) -> None:
        """Let the user set the selected finding's size with the ruler."""
        item = self.item
        self.use_tool(
            f"Drag along the greatest dimension of finding {item.label}.",
            lambda review, line: review.verdicts.set_size(item, line.length / 1000, line.coords[:]),
            encloses=False,
            straight=True,
        )

    def use_tool(
        self, instruction: str, change: Callable[[SlideReview, shapely.Geometry], object], **options: bool
    ) -> None:
        """Put a drawing tool in the user's hand, and call `change` with the review and the shape that they draw.

        `options` are fields of `Tool`.
        """
        session = self._shown.session
        session.require_review()

        def on_drawn(shape: shapely.Geometry) -> None:
            with self._editing(session) as review:
                change(review, shape)

        self._workspace.mouse.take(Tool(instruction, self._workspace.handler(on_drawn), **options))

    @contextmanager
    def _editing(self, session: Session) -> Iterator[SlideReview]:
        with self._workspace.stage_changes.telling(_TO_UNDO), session.editing() as review:
            yield review

    def _retrace(self, step: Callable[[SlideReview], Item | None], done: str, way_back: str) -> Item | None:
        """Undo or redo, and tell what that has done. Return the item that the view has gone to, if any."""
        workspace, before = self._workspace, self._shown.state.selected
        with (
            workspace.stage_changes.telling(way_back, done),
            self._shown.session.editing() as review,
        ):
            item = step(review)
            is_another = before is None or item is None or item.key != before.key
            self._fly_to(item, is_another)
        return item if is_another else None

    def _asking_about_gaps(self, change: Callable[..., object]) -> None:
        """Make a change. If it would leave a gap in an outline, ask whether that is one deposit or several."""
        try:
            change()
        except GapError as error:
            question = f"{error} {self._workspace.case.of_shown_slide().procedure.size_note}".strip()
            if answer := dialogs.choose(QApplication.activeWindow(), question, _SEPARATE, _CONTIGUOUS):
                change(contiguous=answer == _CONTIGUOUS)

    def _fly_to(self, item: Item | None, fly: bool = True) -> None:
        self._came_for_work = _is_required(item) or (fly and not any(each.is_open for each in self._shown.state.items))
        if item is not None and fly:
            self._workspace.camera.fly_to(item.outline.bounds)


def _is_required(*items: Item | None) -> bool:
    """Say whether any of the items is open, or is a deposit that has yet to be placed."""
    return any(item and (item.is_open or item.needs_placing) for item in items)
