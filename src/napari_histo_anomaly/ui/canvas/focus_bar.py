"""The bar that steps through the focal planes of a slide."""

from functools import partial

from magicgui.widgets import CheckBox, Slider
from napari.layers import Image
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.ui.layers.slide import layer_pixels
from napari_histo_anomaly.ui.state.session import SlideState
from napari_histo_anomaly.ui.state.workers import Worker
from napari_histo_anomaly.ui.widgets.controls import label, row
from napari_histo_anomaly.ui.widgets.inputs import show_value
from napari_histo_anomaly.ui.workspace import Workspace

_PLANE = "focal_plane"
"""In a slide layer's metadata, counted from 0. Without it, each place shows its sharpest plane."""


class FocusBar(QWidget):
    """A slider for the focal plane, and a tick for the sharpest one. It is hidden if the slide has only one."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._worker = Worker(self, workspace.messages.report)
        self.title = label(wrap=False)
        self.plane = Slider(readout=False, tooltip="Shift+Up and Shift+Down step through the planes")
        self.sharpest = CheckBox(text="Sharpest", tooltip="Each place in its sharpest plane, as the models see it")
        row(self.title, self.plane.native, self.sharpest.native, on=self).setStretch(1, 1)
        self.plane.changed.connect(self._choose)
        self.sharpest.changed.connect(lambda is_on: self._choose(None if is_on else self.plane.value))
        workspace.shown.watch(self._on_slide, "layer")

    def step(self, steps: int) -> None:
        """Go up or down by some planes. From "Sharpest", the first step goes to the plane at the slider."""
        if (slide := self._workspace.shown.state.slide) is None or slide.focal_planes == 1:
            self._workspace.messages.tell("This slide has only one focal plane." if slide else "Open a slide first.")
        else:
            self._choose(min(max(self.plane.value + (0 if self.sharpest.value else steps), 0), slide.focal_planes - 1))

    def _choose(self, plane: int | None) -> None:
        """Show a plane once it is read, or with None each place in its sharpest plane."""
        state = self._workspace.shown.state
        if state.layer and state.slide and plane != state.layer.metadata.get(_PLANE):
            self._show(plane)
            self._worker.call_latest(partial(layer_pixels, state.slide, plane), partial(_replace, state.layer, plane))
        else:
            self._worker.cancel()
            self._show(plane)

    def _on_slide(self, state: SlideState) -> None:
        self._worker.cancel()
        planes = state.slide.focal_planes if state.slide else 1
        self.setVisible(planes > 1)
        with self.plane.changed.blocked():
            self.plane.max = planes - 1
            self.plane.value = planes // 2
        self._show(state.layer.metadata.get(_PLANE) if state.layer else None)

    def _show(self, plane: int | None) -> None:
        show_value(self.sharpest, plane is None)
        if plane is not None:
            show_value(self.plane, plane)
        planes = self.plane.max + 1
        self.title.setText(f"Focus: {planes} planes" if plane is None else f"Focus: {plane + 1} of {planes}")


def _replace(layer: Image, plane: int | None, pixels: object) -> None:
    layer.metadata[_PLANE] = plane
    layer.data = pixels
