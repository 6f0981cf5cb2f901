"""Clicks and freehand strokes on the slide, whichever layer is selected."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import shapely
from napari import Viewer
from qtpy.QtCore import QObject, Qt, Signal

from napari_histo_anomaly.ui.view.camera import Camera

_CLICK_SLACK_PX = 4


@dataclass(frozen=True)
class Tool:
    """What a drag on the slide draws, and what becomes of the shape."""

    instruction: str
    on_drawn: Callable[[shapely.Geometry], object]
    """Gets an area or, from a tool that does not enclose, a line or a spot. All are in micrometres."""
    encloses: bool = True
    straight: bool = False
    repeats: bool = False
    shows_arrow: bool = False
    takes_spot: bool = False
    """Whether a click is enough, and gives the place where it ends."""


@dataclass(frozen=True)
class Stroke:
    """What the user has drawn so far with a tool."""

    line: shapely.LineString
    tool: Tool


class Mouse(QObject):
    """Turns presses on the canvas into clicks and strokes. While a tool is in hand, dragging draws and does not pan."""

    clicked = Signal(float, float)
    tool_changed = Signal()
    stroke_changed = Signal()
    _drawn = Signal(Tool, object)

    def __init__(self, viewer: Viewer, camera: Camera, connections: ExitStack, parent: QObject) -> None:
        super().__init__(parent)
        self._viewer, self._camera = viewer, camera
        self.tool: Tool | None = None
        self.stroke: Stroke | None = None
        # Queued, because a tool may ask a question, and napari is still handling the mouse.
        self._drawn.connect(lambda tool, shape: tool.on_drawn(shape), Qt.ConnectionType.QueuedConnection)
        viewer.mouse_drag_callbacks.append(self._on_press)
        connections.callback(viewer.mouse_drag_callbacks.remove, self._on_press)

    def take(self, tool: Tool | None) -> None:
        """Take a tool in hand, or put it down with None."""
        if tool is self.tool:
            return
        self.tool = tool
        self._viewer.scene.camera.mouse_pan = tool is None
        self._viewer.cursor.style = "standard" if tool is None else "cross"
        self._show(None)
        self.tool_changed.emit()

    def _on_press(self, viewer: Viewer, event: Any) -> Iterator[None]:
        """Follow a press to its release. napari resumes this generator at each of the drag's events."""
        if event.button != 1 or getattr(viewer.layers.selection.active, "mode", "pan_zoom") != "pan_zoom":
            return
        tool, start_px, points_um = self.tool, event.pos, [self._camera.on_slide(event.position)]
        if tool is not None:
            viewer.scene.camera.mouse_pan = False  # selecting a layer turns panning back on
        moved = False
        yield
        while True:  # the release counts too, since napari drops moves that follow each other closely
            moved |= math.dist(event.pos, start_px) > _CLICK_SLACK_PX
            if tool is not None and tool is self.tool:
                kept_um = points_um[:1] if tool.straight else points_um
                points_um = [*kept_um, self._camera.on_slide(event.position)]
                self._show(Stroke(shapely.LineString(points_um), tool))
            if event.type != "mouse_move":
                break
            yield
        self._show(None)
        if tool is None and not moved:
            self.clicked.emit(*points_um[0])
        elif tool is not None and tool is self.tool and (moved or tool.takes_spot):
            self._finish(tool, points_um)

    def _finish(self, tool: Tool, points_um: list[tuple[float, float]]) -> None:
        """Hand the tool its shape, unless that is empty."""
        shape = shapely.Point(points_um[-1]) if tool.takes_spot else shapely.LineString(points_um)
        if tool.encloses:
            ring = shapely.Polygon([*points_um, points_um[0], points_um[0]])
            shape = shapely.make_valid(ring, method="structure", keep_collapsed=False)
        if shape.is_empty:
            return
        if not tool.repeats:
            self.take(None)
        self._drawn.emit(tool, shape)

    def _show(self, stroke: Stroke | None) -> None:
        if stroke is not self.stroke:
            self.stroke = stroke
            self.stroke_changed.emit()
