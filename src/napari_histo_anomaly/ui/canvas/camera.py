"""napari's camera, in the slide's micrometres."""

from dataclasses import dataclass

import numpy as np
from napari import Viewer
from qtpy.QtCore import QEasingCurve, QObject, QVariantAnimation

_FLIGHT_MS = 220
_CELLS_SHOW_UM_PER_PX = 1.6
_FINDING_SHARE_OF_VIEW = 0.7
_CLOSEST_UM_PER_PX = 0.6  # a single cell is then seen with some tissue around it

Bounds = tuple[float, float, float, float]
"""Left, top, right and bottom, as shapely orders them."""


@dataclass(frozen=True)
class View:
    bounds_um: Bounds
    um_per_px: float

    @property
    def shows_cells(self) -> bool:
        return self.um_per_px < _CELLS_SHOW_UM_PER_PX

    @classmethod
    def of(cls, viewer: Viewer) -> "View":
        *_, y_um, x_um = viewer.scene.camera.center
        um_per_px = 1 / viewer.scene.camera.zoom
        half_height, half_width = (side * um_per_px / 2 for side in viewer.canvas.size)
        return cls((x_um - half_width, y_um - half_height, x_um + half_width, y_um + half_height), um_per_px)


class Camera(QObject):
    def __init__(self, viewer: Viewer, parent: QObject) -> None:
        super().__init__(parent)
        self._viewer = viewer
        self._route = np.zeros((2, 3))
        self._flight = QVariantAnimation(self)
        self._flight.setStartValue(0.0)
        self._flight.setEndValue(1.0)
        self._flight.setDuration(_FLIGHT_MS)
        self._flight.setEasingCurve(QEasingCurve.Type.InOutQuad)
        self._flight.valueChanged.connect(self._move)

    @property
    def is_flying(self) -> bool:
        return self._flight.state() == QVariantAnimation.State.Running

    def fly_to(self, bounds_um: Bounds) -> None:
        left, top, right, bottom = bounds_um
        height_px, width_px = self._viewer.canvas.size
        um_per_px = max((right - left) / max(width_px, 1), (bottom - top) / max(height_px, 1)) / _FINDING_SHARE_OF_VIEW
        camera = self._viewer.scene.camera
        self._flight.stop()
        self._route = np.array(
            [
                (*camera.center[-2:], np.log(camera.zoom)),
                ((top + bottom) / 2, (left + right) / 2, -np.log(max(um_per_px, _CLOSEST_UM_PER_PX))),
            ]
        )
        self._flight.start()

    def stop(self) -> None:
        self._flight.stop()

    def _move(self, share: float) -> None:
        y_um, x_um, log_zoom = (1 - share) * self._route[0] + share * self._route[1]
        self._viewer.scene.camera.center = (y_um, x_um)
        self._viewer.scene.camera.zoom = np.exp(log_zoom)
