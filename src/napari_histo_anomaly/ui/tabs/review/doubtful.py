"""The doubtful regions of the shown slide: go to one, and clear it or ask for a rescan."""

import shapely
from qtpy.QtWidgets import QComboBox, QPushButton, QWidget
from superqt.utils import signals_blocked

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.findings import DoubtfulRegion
from napari_histo_anomaly.review import ClearingCall, RegionToClear
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.state import SlideState
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import button, column, row
from napari_histo_anomaly.ui.workspace import Workspace


class DoubtfulRegionList(QWidget):
    """A dropdown of the slide's doubtful regions, with buttons to look and to answer.

    It is hidden if there are none.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, act = workspace, workspace.handler
        self._listed: tuple[RegionToClear, ...] = ()
        self._visited: DoubtfulRegion | None = None
        self.regions = QComboBox()
        self.regions.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.regions.setToolTip("The detector could have missed tumour here, so look for yourself.")
        self.regions.activated.connect(lambda: act(self.go_to)())
        self.regions.currentIndexChanged.connect(self._show_answer)
        self.look = button("Look", act(self.go_to), "Go to this doubtful region")
        clear, rescan = Action.CLEAR.caption("Clear"), Action.RESCAN.caption("Rescan")
        self.answers: dict[ClearingCall, QPushButton] = {
            "cleared": button(clear, act(self.answer, "cleared"), "You have looked, and marked any tumour there"),
            "rescan": button(rescan, act(self.answer, "rescan"), "Ask for a new scan. The stage waits for it."),
        }
        for each in self.answers.values():
            each.setCheckable(True)
        column(self.regions, row(self.look, *self.answers.values()), on=self)
        workspace.shown.watch(self._show, "review")
        workspace.case.changed.connect(self._word_regions)

    @property
    def chosen(self) -> RegionToClear:
        if not self._listed:
            raise HistoError("This slide has no doubtful region.")
        return self._listed[self.regions.currentIndex()]

    @property
    def is_in_view(self) -> bool:
        """Whether the user has been taken to the chosen region, and still has some of it on screen."""
        view = shapely.box(*self._workspace.camera.view.bounds_um)
        return self._visited is self.chosen.region and self.chosen.outline.intersects(view)

    def go_to(self, region: RegionToClear | None = None) -> None:
        """Move the view and the inspector to a region, by default the chosen one."""
        if region and region.label in (labels := [each.label for each in self._listed]):
            self.regions.setCurrentIndex(labels.index(region.label))
        self._visited, session = self.chosen.region, self._workspace.shown.session
        with session.editing() as review:
            review.queue.select(None)  # or a verdict's key would go to a finding elsewhere
        session.update(spot_um=self.chosen.outline.point_on_surface().coords[0])
        self._workspace.camera.fly_to(self.chosen.outline.bounds)

    def answer(self, answer: ClearingCall) -> None:
        """Answer the chosen region, and go on to the next without an answer. The same answer again takes it back."""
        region = self.chosen
        is_repeated = region.answer is not None and region.answer.answer == answer
        self._show_answer()  # The button goes down only once the answer is stored.
        is_about_size = region.region.cause == "cell_size" and answer == "cleared" and not is_repeated
        if is_about_size and not self._keeps_pixel_size():
            return
        with self._workspace.shown.session.editing() as review:
            review.quality.answer(region, None if is_repeated else answer)
        if not is_repeated and (following := next((each for each in self._listed if not each.answer), None)):
            self.go_to(following)

    def _keeps_pixel_size(self) -> bool:
        """Ask which pixel size is right, since no look at the tissue clears that doubt. Changes it if need be."""
        session = self._workspace.shown.session
        state = session.require_review().state
        assert state.unseen.doubts and state.unseen.doubts.likely_mpp
        mpp, likely = state.info.pixel_size.mpp, state.unseen.doubts.likely_mpp
        question = (
            f"This slide is measured at {mpp:.4g} µm/px, but its cells suggest {likely:.4g}, which would multiply "
            f"every size by {likely / mpp:.2g}. Which is right? After a change, confirmed tumour comes back for review."
        )
        change, keep = f"&Use {likely:.4g}, and scan again", f"&Keep {mpp:.4g}"
        if (answer := dialogs.choose(self, question, change, keep)) == change:
            session.set_pixel_size(likely)
            session.when_ready(session.scan)
        return answer == keep

    def _show(self, state: SlideState) -> None:
        listed = state.review.regions_to_clear if state.review else ()
        if listed is not self._listed:
            index = self.regions.currentIndex() if len(listed) == len(self._listed) else 0
            self._listed = listed
            with signals_blocked(self.regions):
                self.regions.clear()
                self.regions.addItems([each.label for each in listed])
                self._word_regions()
                self.regions.setCurrentIndex(index)
            self._show_answer()
        self.setVisible(bool(listed))

    def _word_regions(self, *_: object) -> None:
        for index, each in enumerate(self._listed):
            where = each.where_among(self._workspace.title_of)
            self.regions.setItemText(index, f"{each.label} {each.region.cause_text}, {where}: {each.status}")

    def _show_answer(self) -> None:
        given = self.chosen.answer if self._listed else None
        for answer, each in self.answers.items():
            each.setChecked(given is not None and given.answer == answer)
