"""Keeps a second section in step with the shown one: its view, its pointer, and each one's findings on the other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Literal

import numpy as np
import shapely
from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import QWidget
from superqt.utils import qdebounced, qthrottled

from napari_histo_anomaly.alignment import Warp
from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.case.levels.counterparts import matches_at
from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import Item, SlideReview
from napari_histo_anomaly.ui import workarounds
from napari_histo_anomaly.ui.canvas.marks import Mark, paint
from napari_histo_anomaly.ui.canvas.overlays import Overlays
from napari_histo_anomaly.ui.compare.carried_marks import carried_marks, click_marks, own_marks
from napari_histo_anomaly.ui.compare.other_slide import OtherSlide, best_of, candidates_for
from napari_histo_anomaly.ui.compare.pane import Crosshair, Pane, PlacedPixels
from napari_histo_anomaly.ui.state import SlideState, Worker
from napari_histo_anomaly.ui.view.camera import View
from napari_histo_anomaly.ui.workspace import Workspace

Mode = Literal["off", "split", "flick"]
MOST_CLICKS = 3
_REPAINT_MS = 50
_OVERVIEW, _TISSUE, _MARKS = range(3)
_NO_BLOCK_MATE = "No other slide of this block is ready to compare. Add a level or a stain to it, or wait for its scan."
_NO_OPEN_SLIDE = "There is no other section to compare. Open another slide, or put this one in a block with others."


class Comparison(QObject):
    """Shows another section of the block, beside the shown one ("split") or in its place ("flick")."""

    changed = Signal()

    def __init__(self, workspace: Workspace, overlays: Overlays, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace, self._overlays, self._camera = workspace, overlays, workspace.camera
        self.mode: Mode = "off"
        self.other: OtherSlide | None = None
        self.candidates: list[SlideReview] = []
        self.warps: list[Warp] = []
        """For the place in view, one for each section of the other slide that matches."""
        self.warp_number = 0
        self.clicks: tuple[list[np.ndarray], list[np.ndarray]] | None = None
        """While the user is matching by hand: the points on the shown slide, and on the other."""
        self._canvas, self.pane = workarounds.canvas_widget(workspace.viewer), Pane()
        self._crosshair = Crosshair(self._canvas)
        self._shown_slide = ""
        self._block: tuple[str, set[str]] = "", set()
        """The shown slide's accession and the slides of its block, as its case was last staged."""
        self._painted_um = shapely.Polygon()
        """The part of the other slide that has been read for the pane."""
        self._worker = Worker(self, self._on_failure)
        self._repaint_soon = qthrottled(lambda: self._repaint(), _REPAINT_MS, leading=False, parent=self)
        self.frame_soon = qdebounced(lambda bounds_um: self._camera.fly_to(bounds_um), _REPAINT_MS, parent=self)
        """Flies to a rectangle once the canvas has taken on its new width."""
        self._show_whole_soon = qdebounced(lambda: self._camera.show_whole_slide(), _REPAINT_MS, parent=self)
        self._painter = Worker(self, workspace.messages.report)

        overlays.more_marks = self._marks_on_canvas
        overlays.changed.connect(self._repaint_soon)
        self._camera.moved.connect(self._follow)
        self._canvas.installEventFilter(self)
        self.pane.resized.connect(self._follow)
        self.pane.view_wanted.connect(self._lead)
        self.pane.hovered.connect(self._mirror_on_canvas)
        self.pane.clicked.connect(workspace.handler(partial(self._click, 1)))
        workspace.slides.changed.connect(self._show_marks)
        workspace.case.changed.connect(self._on_case)
        workspace.shown.watch(self._on_slide, "overlay_images")

    @property
    def warp(self) -> Warp | None:
        """The warp from the shown slide to the other, or None while the two do not move together."""
        return self.warps[self.warp_number % len(self.warps)] if self.warps and self.clicks is None else None

    @property
    def other_review(self) -> SlideReview | None:
        """The other slide's review: the one in the window, if that slide is open there too."""
        if self.other is None:
            return None
        same = (each for each in self._workspace.slides.reviews if each.info == self.other.review.info)
        return next(same, self.other.review)

    def matches_of(self, item: Item) -> list[Warp]:
        """List the warps to a finding's place on the other slide. There are none if that does not hold it."""
        shown, review = self._workspace.shown.state.review, self.other_review
        if not (shown and review and self.other):
            return []
        return matches_at(self.other.alignment, shown, (item.x_um, item.y_um), review.state)

    def shows_place_of(self, item: Item) -> bool:
        """Whether the user can see a finding's place on the other slide now."""
        warp, view = self.warp, self.pane.view
        if self.mode == "off" or warp is None or view is None or warp not in self.matches_of(item):
            return False
        place = shapely.transform(item.outline.convex_hull, warp).convex_hull
        return place.intersects(shapely.Polygon(view.corners_um) & self._painted_um)

    def toggle(self, mode: Mode) -> None:
        """Switch to a mode, or off if it is the present one."""
        size_um = self._workspace.shown.session.require_review().info.size_um
        shows_all = shapely.box(*self._camera.view.bounds_um).covers(shapely.box(0, 0, *size_um))
        self.show("off" if self.mode == mode else mode)
        if shows_all and mode == "split":
            self._show_whole_soon()

    def show(self, mode: Mode) -> None:
        """Switch to a mode, and look for another slide if there is none yet."""
        self.mode, self.clicks = mode, None
        self._place_pane()
        if mode != "off" and self.other is None and not self._worker.busy:
            self.look_for_other()
        self._follow()
        self._show_marks()

    def look_for_other(
        self, only: Sequence[str] = (), preferred: str = "", point_um: tuple[float, float] | None = None
    ) -> None:
        """Take the slide that best matches at a point, or in view. `only` and `preferred` are fingerprints."""
        shown, case = self._workspace.shown.session.require_review().state, self._workspace.case.of_shown_slide()
        opened, matcher = self._workspace.slides.reviews, self._workspace.case.matcher
        place_um = np.array(point_um or self._camera.goal.centre_um)

        def work() -> tuple[list[SlideReview], OtherSlide]:
            candidates = candidates_for(shown, case, opened)
            allowed = [each for each in candidates if not only or each.info.fingerprint in only]
            if not allowed:
                raise HistoError(_NO_BLOCK_MATE if case.accession else _NO_OPEN_SLIDE)
            allowed.sort(key=lambda each: each.info.fingerprint != preferred)
            best = best_of(matcher, shown, place_um, allowed)
            return candidates, OtherSlide.open(matcher, shown, best or allowed[0])

        self._use(None)
        self._worker.cancel()
        self._worker.call(work, self._on_found)

    def start_clicking(self) -> None:
        """Let the user match the sections by clicking the same places on both."""
        self.show("split")
        self.clicks = [], []
        self._show_marks()

    def take_click(self, x_um: float, y_um: float) -> bool:
        """Take a click on the canvas as one of a pair, if the user is matching by hand. Returns whether it did."""
        is_clicking = self.clicks is not None
        self._click(0, np.array([x_um, y_um]))
        return is_clicking

    def realign(self) -> None:
        """Align the slides again: through the clicked pairs or, if the user is not clicking, automatically."""
        other, shown, clicks = self.other, self._workspace.shown.state.review, self.clicks or ()
        if other and shown:
            self._worker.call(lambda: other.realigned(self._workspace.case.matcher, shown, clicks), self._on_realigned)

    def remove(self) -> None:
        self.mode = "off"
        self._use(None)
        self._canvas.removeEventFilter(self)
        for widget in (self.pane, self._crosshair):
            widget.deleteLater()

    def eventFilter(self, canvas: QWidget, event: Any) -> bool:
        """Mirror the canvas's pointer on the pane, and keep a flicked pane as large as the canvas."""
        kind, warp = event.type(), self.warp
        if kind == QEvent.Type.Resize and self.mode == "flick":
            self.pane.setGeometry(canvas.rect())
        elif kind == QEvent.Type.MouseMove and self.mode == "split" and warp and self.pane.view:
            there_um = warp(self._camera.view.to_slide(event.pos())[None])[0]
            self.pane.crosshair.point_at(self.pane.view.to_screen(there_um))
        elif kind == QEvent.Type.Leave:
            self.pane.crosshair.point_at(None)
        return False

    def _place_pane(self) -> None:
        # Laid over the canvas, it lets the mouse through, so that panning and the tools work as ever.
        self.pane.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, self.mode == "flick")
        if self.mode == "split":
            workarounds.put_beside_canvas(self._workspace.viewer, self.pane)
        else:
            self.pane.setParent(self._canvas)
            self.pane.setGeometry(self._canvas.rect())
            self.pane.lower()
        self.pane.setVisible(self.mode != "off")
        self.pane.crosshair.point_at(None)
        self._crosshair.point_at(None)

    def _on_slide(self, state: SlideState) -> None:
        before, self._shown_slide = self._shown_slide, state.review.info.fingerprint if state.review else ""
        self._worker.cancel()
        self._use(None)
        # A flick would cover the slide that the user has just asked for with the one that they left.
        if state.session is None or (self.mode == "flick" and self._shown_slide != before):
            self.show("off")
        elif state.review and self.mode != "off":
            record = self._workspace.case.record
            place = record.place_of(self._shown_slide) if record and record.accession else None
            if place and len(place.block.slides) == 1:
                self.show("off")
            else:
                self.look_for_other(preferred=before)

    def _on_case(self, summary: CaseSummary | None) -> None:
        """Choose again if the block has changed: the other slide may have left it, or a new one have joined it."""
        if summary is None or (place := summary.record.place_of(self._shown_slide)) is None:
            return
        slides = {each.fingerprint for each in place.block.slides if each.role == "node"} & summary.states.keys()
        before, self._block = self._block, (summary.accession, slides)
        if before == self._block or self.other is None:
            return
        if self.mode == "off":
            self._use(None)
        else:
            self.look_for_other(preferred=self.other.review.info.fingerprint)

    def _on_found(self, found: tuple[list[SlideReview], OtherSlide]) -> None:
        self.candidates, other = found
        self._use(other)

    def _on_realigned(self, other: OtherSlide) -> None:
        self.other, self.clicks = other, None
        self._follow()
        self._show_marks()
        self._workspace.case.stage_soon()

    def _on_failure(self, error: BaseException) -> None:
        if self.other is None:
            self.show("off")
        elif self.clicks is not None:
            self.start_clicking()
        self._workspace.messages.report(error)

    def _use(self, other: OtherSlide | None) -> None:
        """Close the other slide, and compare with this one in its place."""
        if self.other is not None:
            self._painter.call(self.other.slide.close)  # after any read that is under way
        self.other, self.clicks, self.warps, self.warp_number = other, None, [], 0
        self.pane.clear()
        self._painted_um = shapely.Polygon()
        self._crosshair.point_at(None)
        self.pane.show_picture(_OVERVIEW, other.overview if other else None)
        self._follow()
        self._show_marks()

    def _follow(self) -> None:
        """Move the other section's view to match the camera."""
        if self.other is None or self.mode == "off":
            return
        view, before = self._camera.view, self.warps
        self.warps = self.other.alignment.warps_at(*view.centre_um)
        if warp := self.warp:
            self.pane.show_view(_carried(view, warp))
        elif self.mode == "flick":
            self.pane.show_view(None)  # tissue in its place would pass for the same place
        elif self.pane.view:
            self.pane.show_view(self.pane.view)
        else:
            size_um = np.array(self.other.slide.size_um)
            self.pane.show_view(View(size_um / 2, (size_um / self.pane.size_px).max(), self.pane.size_px, np.eye(2)))
        self._repaint_soon()
        if list(map(id, before)) != list(map(id, self.warps)):
            self.changed.emit()

    def _lead(self, wanted: View) -> None:
        """Move the camera as the user drags or zooms the other section, which then follows it."""
        present, view = self.pane.view, self._camera.view
        if present is None or self.warp is None:
            self.pane.show_view(wanted)
            self._repaint_soon()
            return
        moved_px = present.to_screen(wanted.centre_um) - present.size_px / 2
        centre_um = view.centre_um + view.shift_um(moved_px)
        self._camera.stop()
        self._camera.look_at(centre_um, view.um_per_px * wanted.um_per_px / present.um_per_px)

    def _mirror_on_canvas(self, point_um: np.ndarray | None) -> None:
        if (warp := self.warp) is None or point_um is None:
            self._crosshair.point_at(None)
        else:
            self._crosshair.point_at(self._camera.view.to_screen(warp.inverse(point_um[None])[0]))

    def _click(self, side: int, point_um: np.ndarray) -> None:
        """Note a clicked point on the shown slide (side 0) or the other (1), and align once there are enough."""
        if self.clicks is None or len(self.clicks[side]) == MOST_CLICKS:
            return
        self.clicks[side].append(point_um)
        self._show_marks()
        if all(len(each) == MOST_CLICKS for each in self.clicks):
            self.realign()

    def _show_marks(self, *_: object) -> None:
        self._overlays.repaint_soon()
        self._repaint_soon()
        self.changed.emit()

    def _marks_on_canvas(self, view: View) -> Iterator[Mark]:
        if self.clicks is not None:
            return click_marks(list(self.clicks[0]), view)
        review, warp = self.other_review, self.warp
        return carried_marks(review.state, warp.inverse, view) if review and warp and self.mode != "off" else iter(())

    def _repaint(self) -> None:
        other, review, view, shown = self.other, self.other_review, self.pane.view, self._workspace.shown.state.review
        if not (other and review and view and shown) or self.mode == "off":
            return
        marks: Iterator[Mark] = click_marks(list(self.clicks[1]) if self.clicks else [], view)
        if not self._overlays.hidden:
            carried = carried_marks(shown, self.warp, view) if self.warp else ()
            marks = chain(marks, carried, own_marks(review.state, view))
        pixel_ratio = self.pane.devicePixelRatioF()

        def work() -> tuple[PlacedPixels | None, PlacedPixels]:
            painting = paint(marks, view, other.slide.size_um)
            width, height = np.multiply(painting.rgba.shape[1::-1], painting.um_per_px)
            return other.read(view, pixel_ratio), (painting.rgba, (painting.left_um, painting.top_um, width, height))

        def show(pictures: tuple[PlacedPixels | None, PlacedPixels]) -> None:
            if self.other and self.other.slide is other.slide:
                self._painted_um = shapely.Polygon(view.corners_um) if pictures[0] else shapely.Polygon()
                self.pane.show_picture(_TISSUE, pictures[0])
                self.pane.show_picture(_MARKS, pictures[1])

        if self._painter.busy:
            self._repaint_soon()
        else:
            self._painter.call(work, show)


def _carried(view: View, warp: Warp) -> View:
    """Give the view of the other section in which its tissue lies as it does in this one."""
    matrix = warp.flat_around(view.centre_um)
    linear = matrix[:2, :2]
    scale = float(np.sqrt(abs(np.linalg.det(linear))))
    turn = view.turn @ np.linalg.inv(linear / scale)
    return replace(view, centre_um=linear @ view.centre_um + matrix[:2, 2], um_per_px=view.um_per_px * scale, turn=turn)
