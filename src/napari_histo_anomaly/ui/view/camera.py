"""napari's camera in the shown slide's micrometres, however the user has turned or mirrored the view."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari import Viewer
from napari.layers import Image
from numpy.typing import ArrayLike
from qtpy.QtCore import QEasingCurve, QObject, QPoint, QVariantAnimation, Signal

from napari_histo_anomaly.ui.state import ShownSlide, SlideState
from napari_histo_anomaly.ui.workarounds import listen

UM_PER_PX_AT_1X = 10
"""The scanners' convention, by which 40x is 0.25 µm to a pixel."""
_FLIGHT_MS = 220
_CELLS_SHOW_UM_PER_PX = 1.6
_FINDING_SHARE_OF_VIEW, _SLIDE_SHARE_OF_VIEW = 0.7, 0.95
_CLOSEST_UM_PER_PX = 0.6  # a single cell is then seen with some tissue around it

Bounds = tuple[float, float, float, float]
"""Left, top, right and bottom, as shapely orders them."""


@dataclass(frozen=True, eq=False)
class View:
    """What the canvas shows of a slide: where, how large and which way up."""

    centre_um: np.ndarray
    """x, then y, as everywhere but in napari."""
    um_per_px: float
    size_px: np.ndarray
    turn: np.ndarray
    """The 2 x 2 matrix that takes a direction on the slide to one on the screen."""

    @property
    def bounds_um(self) -> Bounds:
        """The upright rectangle on the slide that holds the whole view."""
        (left, top), (right, bottom) = self.corners_um.min(axis=0), self.corners_um.max(axis=0)
        return left, top, right, bottom

    @property
    def corners_um(self) -> np.ndarray:
        """The view's corners on the slide, clockwise on screen from the top left."""
        corners_px = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * self.size_px / 2
        return self.centre_um + self.shift_um(corners_px.T).T

    @property
    def power(self) -> float:
        """The magnification, as of a microscope's objective."""
        return UM_PER_PX_AT_1X / self.um_per_px

    @property
    def power_text(self) -> str:
        return f"{self.power:.0f}x" if self.power >= 9.5 else f"{self.power:.2g}x"

    @property
    def shows_cells(self) -> bool:
        """Whether single cells can be told apart."""
        return self.um_per_px < _CELLS_SHOW_UM_PER_PX

    def to_screen(self, points_um: ArrayLike) -> np.ndarray:
        """Convert a place on the slide, or rows of them, to pixels from the canvas's top left corner."""
        return (np.asarray(points_um) - self.centre_um) @ self.turn.T / self.um_per_px + self.size_px / 2

    def to_slide(self, position: QPoint) -> np.ndarray:
        """Convert a position on the canvas to a place on the slide."""
        return self.centre_um + self.shift_um(np.array([position.x(), position.y()]) - self.size_px / 2)

    def shift_um(self, shift_px: np.ndarray) -> np.ndarray:
        """Convert a distance right and down on the screen to one along the slide's x and y."""
        return np.linalg.solve(self.turn, shift_px) * self.um_per_px

    def um_per_px_to_fit(self, size_um: np.ndarray) -> float:
        return (np.abs(self.turn) @ size_um / self.size_px.clip(1)).max()

    def framing(self, bounds_um: Bounds) -> "View":
        """Give the view that frames a finding or a node, with some tissue around it."""
        near_um, far_um = np.reshape(bounds_um, (2, 2))
        um_per_px = max(self.um_per_px_to_fit(far_um - near_um) / _FINDING_SHARE_OF_VIEW, _CLOSEST_UM_PER_PX)
        return replace(self, centre_um=(near_um + far_um) / 2, um_per_px=um_per_px)


class Camera(QObject):
    """Reads and moves the view of the shown slide. Each slide keeps its own view."""

    moved = Signal()

    def __init__(self, viewer: Viewer, shown: ShownSlide, connections: ExitStack, parent: QObject) -> None:
        super().__init__(parent)
        self._viewer, self._camera = viewer, viewer.scene.camera
        self._layer: Image | None = None
        self._views: WeakKeyDictionary[Image, View] = WeakKeyDictionary()
        self._route = np.zeros((2, 3))
        """A flight's start and goal: x, y and the logarithm of µm per pixel."""
        self._flight = QVariantAnimation(self, startValue=0.0, endValue=1.0, duration=_FLIGHT_MS)
        self._flight.setEasingCurve(QEasingCurve.Type.InOutQuad)
        self._flight.valueChanged.connect(self._fly)
        events = self._camera.events
        for event in (events.center, events.zoom, events.orientation, viewer.canvas.events.size):
            listen(connections, event, self._on_moved)
        listen(connections, viewer.events.reset_view, self.show_whole_slide)
        listen(connections, viewer.layers.events, self._on_layer_event)
        shown.watch(self._on_slide, "layer")

    @property
    def view(self) -> View:
        to_canvas = self._to_canvas()
        centre_um = np.linalg.solve(to_canvas, (*self._camera.center[:-3:-1], 1))[:2]
        down, right = (str(each) in ("down", "right") for each in self._camera.orientation2d)
        turn = np.diag([1 if right else -1, 1 if down else -1]) @ to_canvas[:2, :2]
        return View(centre_um, 1 / self._camera.zoom, np.array(self._viewer.canvas.size[::-1]), turn)

    def on_slide(self, world_position: tuple[float, ...]) -> tuple[float, float]:
        """Convert a position in napari's world to x and y on the slide."""
        y_um, x_um, _ = np.linalg.solve(self._affine(), (*world_position[-2:], 1)).tolist()
        return x_um, y_um

    @property
    def goal(self) -> View:
        """The view, once any flight is over."""
        if self._flight.state() != QVariantAnimation.State.Running:
            return self.view
        return replace(self.view, centre_um=self._route[1, :2], um_per_px=np.exp(self._route[1, 2]))

    def fly_to(self, bounds_um: Bounds) -> None:
        """Glide to the view that frames a rectangle."""
        goal = self.view.framing(bounds_um)
        self.glide_to(goal.centre_um, goal.um_per_px)

    def glide_to(self, centre_um: np.ndarray, um_per_px: float) -> None:
        """Move to a view in a short flight."""
        view = self.view
        self._flight.stop()
        self._route = np.array([(*view.centre_um, np.log(view.um_per_px)), (*centre_um, np.log(um_per_px))])
        self._flight.start()

    def stop(self) -> None:
        """End any flight where it is."""
        self._flight.stop()

    def turn(self, on_screen: np.ndarray) -> None:
        """Apply a 2 x 2 matrix to the picture as the user sees it."""
        if self._layer:
            turn, change = self.view.turn, np.eye(3)
            change[:2, :2] = np.linalg.solve(turn, on_screen @ turn)[::-1, ::-1]
            self._layer.affine = (self._affine() @ change).round(12)

    def show_whole_slide(self) -> None:
        """Fit the shown slide to the canvas. This also follows napari's Home, which would fit hidden slides too."""
        if self._layer:
            size_um = (self._layer.level_shapes[0][:2] * self._layer.scale)[::-1]
            self._flight.stop()
            self.look_at(size_um / 2, self.view.um_per_px_to_fit(size_um) / _SLIDE_SHARE_OF_VIEW)
            self._on_moved()

    def look_at(self, centre_um: np.ndarray, um_per_px: float) -> None:
        """Jump to a view."""
        self._camera.center = tuple((self._to_canvas() @ (*centre_um, 1))[1::-1])
        self._camera.zoom = 1 / um_per_px

    def _affine(self) -> np.ndarray:
        return self._layer.affine.affine_matrix if self._layer else np.eye(3)

    def _to_canvas(self) -> np.ndarray:
        """Give the matrix from the slide's x and y to the camera's across and down, which Transpose swaps."""
        vertical, horizontal = self._viewer.dims.order[-2:]
        return self._affine()[[1, 0, 2] if vertical < horizontal else [0, 1, 2]][:, [1, 0, 2]]

    def _fly(self, share: float) -> None:
        *centre_um, log_um_per_px = (1 - share) * self._route[0] + share * self._route[1]
        self.look_at(np.array(centre_um), np.exp(log_um_per_px))

    def _on_slide(self, state: SlideState) -> None:
        self._flight.stop()
        self._layer = state.layer
        if state.layer and (view := self._views.get(state.layer)):
            self.look_at(view.centre_um, view.um_per_px)
        else:
            self.show_whole_slide()
        self._on_moved()

    def _on_moved(self) -> None:
        if self._layer:
            self._views[self._layer] = self.view
            self.moved.emit()

    def _on_layer_event(self, event: Any) -> None:
        """Keep the tissue in view when its layer turns. napari turns layers about the middle of them all."""
        if event.type == "affine" and (before := self._layer and self._views.get(self._layer)):
            if not np.allclose(before.turn, self.view.turn):
                self.look_at(before.centre_um, before.um_per_px)
            self._on_moved()
