"""Keeps the layers over the slide in step with the shown slide's state and with the camera."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QObject, Signal
from superqt.utils import qthrottled

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.map_kinds import MapName
from napari_histo_anomaly.review import Item
from napari_histo_anomaly.ui.canvas.layers import OverlayLayers
from napari_histo_anomaly.ui.canvas.marks import BLANK, Mark, paint
from napari_histo_anomaly.ui.canvas.outlines import marks_of, subject_of
from napari_histo_anomaly.ui.state import Phase, SlideState, Worker
from napari_histo_anomaly.ui.state.overlay_images import doubtful_image
from napari_histo_anomaly.ui.view.camera import View
from napari_histo_anomaly.ui.workarounds import changing_layers, listen, tidy_status_bar
from napari_histo_anomaly.ui.workspace import Workspace

_REPAINT_MS = 50
_HEAT_MS = 120
_DESCRIBE_MS = 250


class Overlays(QObject):
    """Fills, shows, hides and fades the overlay layers. They never show one slide's results on another's tissue."""

    changed = Signal()
    """The overlays were hidden or shown."""
    point_selected = Signal(Item)

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace, self._viewer = workspace, workspace.viewer
        self.layers = OverlayLayers(self._viewer)
        self.hidden = False
        self.opacity = 0.6
        self.fades = True
        """Whether outlines take the place of the heat when single cells can be seen, or a finding fills the view."""
        self.more_marks: Callable[[View], Iterable[Mark]] = lambda _: ()
        self._shows_nodes = False
        self._drawn: SlideState | None = SlideState()
        """The state that the layers show. None after a failed update, which hides them."""
        self._shown_opacity: float | None = None
        self._painter = Worker(self, self._on_paint_failure)
        soon = partial(qthrottled, leading=False, parent=self)
        self._arrange_soon, self._align_soon = soon(self._arrange, 0), soon(self._align, 0)
        self.repaint_soon, self._describe_soon = soon(self._repaint, _REPAINT_MS), soon(self._describe, _DESCRIBE_MS)

        workspace.shown.watch(self._show, "layer", "review", "overlay_images", "progress")
        # Heat and points change in one frame, unless the list is so slow that the heat has to go ahead.
        workspace.shown.watch(soon(self._show_thresholds, _HEAT_MS), "criteria")
        workspace.shown.watch(self.repaint_soon, "review", "spot_um", "section_number", "healthy_um", "rulers_um")
        workspace.shown.watch(lambda _: self._fade(), "spot_um")
        workspace.case.changed.connect(self._on_case)
        workspace.camera.moved.connect(self._on_camera)
        workspace.mouse.stroke_changed.connect(self._repaint)
        workspace.mouse.tool_changed.connect(self._on_tool)
        listen(workspace.connections, self._viewer.layers.events, self._on_layer_event)
        tidy_status_bar(self._viewer, workspace.connections, lambda: workspace.shown.state.session is not None)
        for source, layer in self.layers.points.items():
            layer.selected_data.events.items_changed.connect(partial(self._on_point_selected, source))
            layer.events.data.connect(lambda: self._describe_soon())  # deleting a point is no verdict

    def set_hidden(self, hidden: bool) -> None:
        """Hide or show all overlays. That also brings back any that the user has removed."""
        self.hidden = hidden
        self._arrange()
        self.changed.emit()

    def set_opacity(self, opacity: float) -> None:
        self.opacity = opacity
        self._fade()

    def set_fades(self, fades: bool) -> None:
        self.fades = fades
        self._fade()

    def show_nodes(self, shown: bool) -> None:
        """Turn the outlines of the nodes on or off."""
        self._shows_nodes = shown
        self.repaint_soon()

    def _show(self, state: SlideState) -> None:
        """Bring the layers up to a state at once, so that no frame falls between a new slide and its overlays."""
        before, self._drawn = self._drawn, None
        is_new = before is None or (before.layer, before.overlay_images) != (state.layer, state.overlay_images)
        try:
            if is_new:
                self._painter.cancel()
                self.layers.show_painting(BLANK)
                self.layers.show_backdrop(state)
            self._show_maps(state)
            if before is None or before.items is not state.items:
                self.layers.show_points(state.items)
            self._drawn = state
        finally:
            if is_new or self._drawn is None:
                self._show_or_hide(self._viewer.layers)
                self._align()
        if is_new or state.session is None:
            self._arrange_soon()
        self._describe_soon()

    def _show_maps(self, state: SlideState) -> None:
        images = state.overlay_images
        self._show_thresholds()
        for layer in self.layers.all:
            layer.metadata["review"] = state.layer and state.layer.metadata.get("review")
        for source, layer in self.layers.heat.items():
            self.layers.show_map(layer, images.heat.get(source) if images else None)
        doubts = state.review.unseen.doubts if state.review else None
        self.layers.show_map(self.layers.doubtful, doubtful_image(doubts) if doubts and doubts.area_mm2 else None)
        # Before the first scan there is no result that unscored tissue could be mistaken for.
        has_begun = state.phase is Phase.SCANNING or any(each.revision for each in state.maps.values())
        self.layers.show_map(self.layers.coverage, images.coverage if images and has_begun else None)

    def _show_thresholds(self) -> None:
        for source, criteria in self._workspace.shown.state.criteria.items():
            self.layers.show_threshold(source, criteria.threshold)

    def _arrange(self) -> None:
        """Add the overlays that the shown slide needs, or remove them all if there is no slide for them to lie on."""
        state = self._workspace.shown.state
        with changing_layers(self._viewer):
            if not self._workspace.slides.sessions or (state.slide and state.slide.pixel_size is None):
                self.layers.remove()
            elif state.review is not None:  # adding layers takes a moment, in which the slide should show already
                self.layers.add(state.stain)
                self._on_camera()
            self._show_or_hide(self._viewer.layers)

    def _belongs(self, layer: Layer) -> bool:
        """Whether an overlay or a layer of imported annotations is of the slide on screen."""
        if layer in self.layers.all or layer is self.layers.backdrop:
            return self._drawn is not None and self.layers.is_for(layer, self._drawn.stain)
        review = self._workspace.shown.state.review
        return review is not None and layer.metadata.get("annotates") == review.info.fingerprint

    def _show_or_hide(self, layers: Iterable[Layer]) -> None:
        for layer in layers:
            is_backdrop, slide = layer is self.layers.backdrop, self._workspace.shown.state.layer
            visible = self._belongs(layer) and (bool(slide and slide.visible) if is_backdrop else not self.hidden)
            if (is_backdrop or layer in self.layers.all or "annotates" in layer.metadata) and layer.visible != visible:
                layer.visible = visible

    def _align(self) -> None:
        """Turn and move all that lies over the slide as its layer is turned and moved."""
        state = self._workspace.shown.state
        if state.layer is None or state.review is None:
            return
        for layer in filter(self._belongs, {*self.layers.all, self.layers.backdrop, *self._viewer.layers}):
            if not np.array_equal(layer.affine.affine_matrix, state.layer.affine.affine_matrix):
                layer.affine = state.layer.affine.affine_matrix
            if "annotates" in layer.metadata:  # the pixel size may have been corrected since they were imported
                layer.scale = np.full(2, state.review.info.pixel_size.mpp / layer.metadata["mpp"])

    def _on_layer_event(self, event: Any) -> None:
        if event.type == "inserted":
            self._show_or_hide([event.value])
        if event.type == "visible" and event.sources[0] is self._workspace.shown.state.layer:
            self._show_or_hide([self.layers.backdrop])
        if event.type in ("inserted", "affine"):
            self._align_soon()

    def _describe(self) -> None:
        """Update napari's tables and thumbnails, and put back any point that the user has deleted."""
        if self._drawn is not None:
            self.layers.show_points(self._drawn.items)
            self.layers.describe(with_thumbnails=self._drawn.phase is not Phase.SCANNING)

    def _on_point_selected(self, source: MapName, *_: object) -> None:
        indexes = self.layers.points[source].selected_data
        items: Sequence[Item] = self.layers.items[source]
        if len(indexes) == 1 and max(indexes) < len(items):
            self.point_selected.emit(items[max(indexes)])

    def _on_case(self, summary: CaseSummary | None) -> None:
        """Repaint for a new summary, which names the nodes and has the outlines of other readers."""
        if self._shows_nodes or (summary and summary.readings.ended):
            self.repaint_soon()

    def _on_tool(self) -> None:
        """Show the overlays and select the slide for a tool, whose stroke must be seen and go to no other layer."""
        if self._workspace.mouse.tool is not None:
            self._viewer.layers.selection.active = self._workspace.shown.state.layer
            self.set_hidden(False)

    def _on_camera(self) -> None:
        if session := self._workspace.shown.state.session:
            session.focus.look_at(*self._workspace.camera.view.bounds_um)
            self._fade()
            self.repaint_soon()

    def _fade(self) -> None:
        """Set the opacity of heat and points, which is zero where outlines take their place."""
        view, subject = self._workspace.camera.view, subject_of(self._workspace.shown.state)
        fills_view = subject is not None and view.um_per_px < 1.1 * view.framing(subject.bounds).um_per_px
        is_faded = self.fades and (view.shows_cells or fills_view)
        opacity = 0.0 if is_faded else self.opacity
        if opacity != self._shown_opacity:
            self._shown_opacity = opacity
            for layer in (self.layers.doubtful, *self.layers.heat.values()):
                layer.opacity = opacity
            for layer in self.layers.points.values():
                layer.opacity = 0.0 if is_faded else 1.0

    def _repaint(self) -> None:
        """Paint the outlines for the present view, in the background."""
        state, view = self._workspace.shown.state, self._workspace.camera.view
        if state.review is not None:
            stroke, case = self._workspace.mouse.stroke, self._workspace.case.summary
            marks = chain(marks_of(state, view, stroke, self._shows_nodes, case), self.more_marks(view))
            self._painter.call_latest(partial(paint, marks, view, state.review.info.size_um), self.layers.show_painting)

    def _on_paint_failure(self, error: BaseException) -> None:
        self.layers.show_painting(BLANK)
        self._workspace.messages.report(error)
