"""Moving about a slide as at a microscope, and the record of what has been seen."""

import math

import numpy as np
import shapely
from napari.layers import Image
from qtpy.QtCore import QObject
from superqt.utils import qdebounced

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import Item, seen_text
from napari_histo_anomaly.ui.canvas.minimap import Minimap
from napari_histo_anomaly.ui.layers.distant_tiles import distant_tiles
from napari_histo_anomaly.ui.state import SlideState, Worker
from napari_histo_anomaly.ui.view.camera import UM_PER_PX_AT_1X, View
from napari_histo_anomaly.ui.workarounds import canvas_widget
from napari_histo_anomaly.ui.workspace import Workspace

_REST_MS = 300  # a field that passes more quickly has not been seen
_PAN_SHARE_OF_VIEW = 0.2
_LOWEST_SWEEP_POWER = 5


class Microscope(QObject):
    """Magnifies, pans, turns and sweeps the view, and records each field on which it rests."""

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._shown, self._camera, self._messages = workspace.shown, workspace.camera, workspace.messages
        self._case = workspace.case
        self.minimap = Minimap(canvas_widget(workspace.viewer), self._shown, self._camera)
        self._reader = Worker(self, lambda _: None)  # a tile that cannot be read shows as such when it is on screen
        self.is_covered = lambda: False
        """Whether another section lies over the slide, so that it is not being seen."""
        self._record_soon = qdebounced(self._record, _REST_MS, parent=self)
        self._camera.moved.connect(self._record_soon)
        self._shown.watch(self._record_soon, "overlay_images")
        self._shown.watch(qdebounced(self._read_ahead, _REST_MS, parent=self), "spot_um")

    def magnify(self, power: float) -> None:
        self._shown.session.require_review()
        self._camera.glide_to(self._camera.goal.centre_um, UM_PER_PX_AT_1X / power)

    def pan(self, right: int, down: int) -> None:
        """Move the view by so many fifths of its width and height."""
        view = self._camera.goal
        on_screen_px = np.multiply((right, down), _PAN_SHARE_OF_VIEW * view.size_px)
        self._camera.stop()
        self._camera.look_at(view.centre_um + view.shift_um(on_screen_px), view.um_per_px)

    def turn(self, degrees: float) -> None:
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        self._camera.turn(np.array([[cos, -sin], [sin, cos]]))

    def mirror(self) -> None:
        self._camera.turn(np.diag([-1, 1]))

    def sweep(self) -> None:
        """Go to the next field of a node that has not been seen at this power: the chosen node, or the nearest."""
        review, view = self._shown.session.require_review(), self._camera.view
        centre, chosen = shapely.Point(view.centre_um), self._shown.state.section_number
        section = min(
            review.state.sections, key=lambda each: (each.number != chosen, each.outline.distance(centre)), default=None
        )
        if section is None:
            raise HistoError("This slide has no node to sweep. Draw one in the Report tab.")
        title = self._shown.state.title_of(section, self._case.summary)
        power = max(round(view.power), _LOWEST_SWEEP_POWER)
        # The largest upright rectangle is the whole view only if that is turned by right angles.
        spread = np.abs(view.turn).sum(axis=0).max()
        size_px = np.abs(view.turn.T) @ view.size_px if spread < 1.001 else np.full(2, view.size_px.min() / spread)
        if field_um := review.viewed.next_field(section, tuple(size_px * UM_PER_PX_AT_1X / power), power):
            self._camera.glide_to(np.array(field_um), UM_PER_PX_AT_1X / power)
            self._messages.tell(f"{title}. {seen_text(review.viewed.shares(section))}.")
        else:
            self._messages.tell(f"All of {title} has been on screen at {power}x.")

    def _record(self) -> None:
        """Record the view as seen, once its true pixels are on screen."""
        state, view = self._shown.state, self._camera.view
        if self.is_covered() or not (state.session and state.review and state.layer and state.layer.visible):
            return
        tiles = distant_tiles(state.layer.metadata["slide"])
        if state.layer.loaded and not tiles.is_blurred_in(state.layer):
            state.session.record_seen(shapely.Polygon(view.corners_um), view.power)
            self.minimap.show_seen()
        else:
            self._record_soon()  # a blur does not count

    def _read_ahead(self) -> None:
        """Bring the next finding's tiles into the slide's cache."""
        self._reader.cancel()
        state, view = self._shown.state, self._camera.view
        if (layer := state.layer) and layer.multiscale and (item := _following(state)):
            self._reader.call(lambda: _read(layer, view.framing(item.outline.bounds)))


def _following(state: SlideState) -> Item | None:
    """Find the next item after the selected one that needs a verdict."""
    start = state.items.index(state.selected) + 1 if state.selected else 0
    return next((item for item in (*state.items[start:], *state.items[:start]) if item.needs_verdict), None)


def _read(layer: Image, view: View) -> None:
    """Read a view's tiles, at the level that napari would show."""
    level = int(np.clip(math.log2(view.um_per_px / layer.scale.max()), 0, len(layer.data) - 1))
    left, top, right, bottom = (np.divide(view.bounds_um, np.tile(layer.scale[::-1], 2)) / 2**level).clip(0).astype(int)
    layer.data[level][top : bottom + 1, left : right + 1].compute(scheduler="synchronous")
