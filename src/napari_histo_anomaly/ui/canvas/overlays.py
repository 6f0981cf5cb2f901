"""Keeps the layers over the slide in step with the workspace and the camera."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import shapely
from qtpy.QtCore import QObject, QTimer, Signal

from napari_histo_anomaly.models import SOURCES
from napari_histo_anomaly.review import NODE_COLOUR, Item, Section, colour_of, size_text
from napari_histo_anomaly.ui.canvas.camera import View
from napari_histo_anomaly.ui.canvas.layers import OverlayLayers, show_map
from napari_histo_anomaly.ui.canvas.marks import BLANK, Mark, paint
from napari_histo_anomaly.ui.workspace import Workspace

CELLS_SHOW_AT_UM_PER_PX = 1.6
_REPAINT_MS = 50
_HEAT_MS = 120
_THUMBNAILS_MS = 250
_MOST_OUTLINES = 80
_SMALLEST_OUTLINE_PX = 14  # a smaller one lies under its point
_WHITE = (255, 255, 255)


class Overlays(QObject):
    changed = Signal()
    """One of `hidden`, `opacity` and `fades`."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace, self._viewer = workspace, workspace.viewer
        self.layers = OverlayLayers(self._viewer)
        self.hidden = False
        self.opacity = 0.6
        self.fades = True
        """Whether outlines take the place of the heat when single cells can be seen."""
        self._shows_nodes = False
        self._node_number: int | None = None
        self._shown_opacity: float | None = None
        self._shown_items: Sequence[Item] | None = None
        self._painter = workspace.new_worker()
        self._arrange_soon = self._throttled(self._arrange, 0)
        self._repaint_soon = self._throttled(self._repaint, _REPAINT_MS)

        workspace.switched.connect(self._on_switched)
        workspace.loaded.connect(self._arrange_soon)
        workspace.changed.connect(self._show_results)
        workspace.progressed.connect(self._throttled(self._show_maps, _HEAT_MS))
        workspace.selected.connect(self._repaint_soon)
        workspace.changed.connect(self._throttled(self.layers.update_thumbnails, _THUMBNAILS_MS))
        workspace.mouse.stroke_changed.connect(self._repaint)
        for event in self._camera_events:
            event.connect(self._on_camera)

    def close(self) -> None:
        for event in self._camera_events:
            event.disconnect(self._on_camera)

    def toggle(self) -> None:
        self.hidden = not self.hidden
        self._arrange()
        self.changed.emit()

    def show(self) -> None:
        """Bring back overlays that are hidden or were removed."""
        self.hidden = False
        self._arrange()
        self.changed.emit()

    def set_opacity(self, opacity: float) -> None:
        self.opacity = opacity
        self._fade()

    def set_fades(self, fades: bool) -> None:
        self.fades = fades
        self._fade()
        self.changed.emit()

    def show_nodes(self, shown: bool, current_number: int | None) -> None:
        self._shows_nodes, self._node_number = shown, current_number
        self._repaint_soon()

    def show_thresholds(self) -> None:
        """The graphics card applies a threshold, so the heat follows a slider without waiting for the list."""
        for source, criteria in self._workspace.active.criteria.items() if self._workspace.active else ():
            if self.layers.heat[source].contrast_limits[0] != criteria.threshold:
                self.layers.heat[source].contrast_limits = (criteria.threshold, 1)

    @property
    def _camera_events(self) -> tuple:
        camera = self._viewer.scene.camera
        return camera.events.center, camera.events.zoom, self._viewer.canvas.events.size

    def _throttled(self, update: Callable[[], None], delay_ms: int) -> Callable[[], None]:
        timer = QTimer(self)
        timer.setSingleShot(True)
        timer.timeout.connect(update)
        return lambda: None if timer.isActive() else timer.start(delay_ms)

    def _on_switched(self) -> None:
        self._painter.cancel()
        self.layers.show_painting(BLANK)
        self._arrange_soon()

    def _arrange(self) -> None:
        session = self._workspace.active
        if session is None or session.slide.pixel_size is None:
            self.layers.remove()
        else:
            self.layers.add()
            self._on_camera()
        for layer in self._viewer.layers:
            is_ours = layer in self.layers.all
            if is_ours or "annotates" in layer.metadata:
                belongs = is_ours or (session is not None and layer.metadata["annotates"] == session.slide.fingerprint)
                if layer.visible != (belongs and not self.hidden):
                    layer.visible = belongs and not self.hidden

    def _show_results(self) -> None:
        session, review = self._workspace.active, self._workspace.review
        for layer in self.layers.all:
            layer.metadata["review"] = session.layer.metadata.get("review") if session else None
        self.show_thresholds()
        self._show_maps()
        items = review.items if review else ()
        if items is not self._shown_items:
            self._shown_items = items
            self._show_points(items)
        self._repaint_soon()

    def _show_maps(self) -> None:
        session = self._workspace.active
        pictures = session.pictures if session else None
        for source, layer in self.layers.heat.items():
            show_map(layer, pictures.heat.get(source) if pictures else None)
        # Before the first scan there is no result that unscored tissue could be mistaken for.
        has_begun = session and (session.progress or any(each.revision for each in session.maps.values()))
        show_map(self.layers.coverage, pictures.coverage if pictures and has_begun else None)

    def _show_points(self, items: Sequence[Item]) -> None:
        for source in SOURCES:
            own = [item for item in items if (item.source == "anomaly") == (source == "anomaly")]
            self.layers.show_points(source, own)

    def _on_camera(self) -> None:
        if session := self._workspace.active:
            session.focus.look_at(*View.of(self._viewer).bounds_um)
            self._fade()
            self._repaint_soon()

    def _fade(self) -> None:
        is_faded = self.fades and View.of(self._viewer).um_per_px < CELLS_SHOW_AT_UM_PER_PX
        opacity = 0.0 if is_faded else self.opacity
        if opacity != self._shown_opacity:
            self._shown_opacity = opacity
            for layer in self.layers.heat.values():
                layer.opacity = opacity
            for layer in self.layers.points.values():
                layer.opacity = 0.0 if is_faded else 1.0

    def _repaint(self) -> None:
        session, review, mouse = self._workspace.active, self._workspace.review, self._workspace.mouse
        if session is None or review is None:
            return
        view = View.of(self._viewer)
        marks = [Mark(each, _WHITE, "Healthy", _top_of(each), dashed=True) for each in session.healthy_um]
        if mouse.stroke is not None and mouse.tool is not None:
            length = size_text(mouse.stroke.length / 1000) if mouse.tool.straight else ""
            marks.append(Mark(mouse.stroke, _WHITE, length, mouse.stroke.coords[-1], 2))
        if session.spot_um is not None:
            marks.append(Mark(_cross_hairs(session.spot_um, view.um_per_px), _WHITE))
        if self._shows_nodes:
            marks += [_node_mark(each, each.number == self._node_number) for each in review.nodes]
        findings = _finding_marks(review.items, review.selected, view)
        job = partial(paint, (mark for some in (marks, findings) for mark in some), view, review.info.size_um)
        self._painter.call_next(job, self.layers.show_painting)


def _finding_marks(items: Sequence[Item], selected: Item | None, view: View) -> Iterator[Mark]:
    """A generator, so that outlines are traced on the painter's thread."""
    left, top, right, bottom = view.bounds_um

    def may_show(item: Item) -> bool:
        reach_um = 1000 * item.size_mm
        is_near = left - reach_um < item.x_um < right + reach_um and top - reach_um < item.y_um < bottom + reach_um
        return item is not selected and (is_near or item.verdict is not None)

    for item in [*([selected] if selected else []), *islice(filter(may_show, items), _MOST_OUTLINES)]:
        place_um = item.x_um, item.y_um
        is_wide = (
            1000 * item.size_mm > _SMALLEST_OUTLINE_PX * view.um_per_px or view.um_per_px < CELLS_SHOW_AT_UM_PER_PX
        )
        shape = item.outline if is_wide else shapely.Point(place_um)
        width_px = 3 if item is selected else 1.5
        yield Mark(shape, colour_of(item.call, item.source), item.label, place_um, width_px, item.call == "benign")


def _node_mark(section: Section, is_current: bool) -> Mark:
    title = section.title + (" ✓" if section.examined else "")
    return Mark(section.outline, NODE_COLOUR, title, _top_of(section.outline), 3 if is_current else 1.5, dashed=True)


def _top_of(shape: shapely.Geometry) -> tuple[float, float]:
    points = shapely.get_coordinates(shape)
    x_um, y_um = points[points[:, 1].argmin()]
    return x_um, y_um


def _cross_hairs(spot_um: tuple[float, float], um_per_px: float) -> shapely.Geometry:
    """Four ticks that leave the spot itself uncovered."""
    directions = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])[:, None]
    return shapely.multilinestrings(spot_um + directions * np.array([[9], [16]]) * um_per_px)
