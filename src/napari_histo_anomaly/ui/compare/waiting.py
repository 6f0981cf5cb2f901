"""A finding that waits for an immunostain opens beside its place on the stain, and is settled there."""

from collections.abc import Sequence

from napari_histo_anomaly.alignment import Warp
from napari_histo_anomaly.case.levels.counterparts import can_settle, settle, stained_at
from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import Call, Item, SlideReview, size_class, size_text
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.compare.comparison import Comparison
from napari_histo_anomaly.ui.state import SlideState
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.workspace import Workspace

_STAINED, _WHOLE = "The &stained cluster's", "The &whole finding's"


class WaitingFindings:
    """Opens the immunostain when a waiting finding is selected, and gives verdicts with that stain in mind."""

    def __init__(self, workspace: Workspace, comparison: Comparison) -> None:
        self._workspace, self._comparison = workspace, comparison
        self._selected = ""
        workspace.shown.watch(self._on_selection, "review")

    def open_stain(self) -> None:
        """Split the canvas, if the selected finding waits and its case has an immunostain."""
        state, summary, comparison = self._workspace.shown.state, self._workspace.case.summary, self._comparison
        if not (state.selected and state.selected.call == "immunostain" and summary and state.stain == "he"):
            return
        stains = [each.info.fingerprint for each in summary.slides if can_settle(each)]
        other = comparison.other
        if stains and not (other and other.review.info.fingerprint in stains and comparison.matches_of(state.selected)):
            comparison.look_for_other(only=stains, point_um=(state.selected.x_um, state.selected.y_um))
        if stains and comparison.mode == "off":
            comparison.show("split")
            comparison.frame_soon(state.selected.outline.bounds)

    def judge(self, review: SlideReview, items: Sequence[Item], call: Call, reason: str) -> Item | None:
        """Give any verdict of the window. Beside a stain, a waiting finding needs its place there in view."""
        comparison, item = self._comparison, items[0]
        is_waiting = len(items) == 1 and item.call == "immunostain" and call != "immunostain"
        if not is_waiting or comparison.mode == "off":
            return review.verdicts.judge_all(items, call, reason)
        if (stain := comparison.other_review) is None:
            raise HistoError(f"The stain for finding {item.label} is not on screen yet.")
        if not can_settle(stain.state) or can_settle(review.state):
            return review.verdicts.judge_all(items, call, reason)
        if not comparison.matches_of(item):
            raise HistoError(
                f"Finding {item.label} has no matched place on {stain.info.name}. Choose another stain, match them by "
                f"clicked points, or close the stain ({Action.SPLIT.key}) to give the verdict without it."
            )
        if not (comparison.warp and comparison.shows_place_of(item)):
            self._workspace.messages.tell(f"Finding {item.label} was off screen on the stain. Press the key again.")
            return item
        return self._settle(review, item, call, reason, stain, comparison.warp)

    def _settle(
        self, review: SlideReview, item: Item, call: Call, reason: str, stain: SlideReview, warp: Warp
    ) -> Item | None:
        """Settle a finding on the stain, and ask for its size if the stained cluster falls in a smaller class."""
        stained_mm = max((each.size_mm for each in stained_at(item, warp, stain.state)), default=None)
        if call == "tumour" and stained_mm and size_class(stained_mm) != item.size_class and stained_mm < item.size_mm:
            question = (
                f"Finding {item.label} measures {size_text(item.size_mm)} on H&E, but the largest stained "
                f"cluster there only {size_text(stained_mm)}. Which is the size of the tumour?"
            )
            if (answer := dialogs.choose(self._comparison.pane, question, _STAINED, _WHOLE)) is None:
                return item
            return settle(review, item, call, stain, warp, reason, stained_mm if answer == _STAINED else None)
        return settle(review, item, call, stain, warp, reason)

    def _on_selection(self, state: SlideState) -> None:
        before, self._selected = self._selected, state.selected.key if state.selected else ""
        if self._selected != before:
            self.open_stain()
