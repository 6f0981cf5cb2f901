"""Brightness and contrast. They are settings of the slide's layer, so no model, picture or export ever sees them."""

import math
from typing import Any

from magicgui.widgets import Slider
from napari.layers import Image
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QWidget

from napari_histo_anomaly.ui.widgets.controls import button, column, label, row
from napari_histo_anomaly.ui.widgets.inputs import show_value
from napari_histo_anomaly.ui.workarounds import listen
from napari_histo_anomaly.ui.workspace import Workspace

_WHITE = 255
_OPEN_PX = 520
_STEPS = 50
"""This many steps of a slider double or halve its value."""


class LightingBar(QFrame):
    """Two sliders for the shown slide, on the canvas. While either is off its middle, a notice stays there.

    Contrast moves the black point and brightness the middle tones, so glass stays white and no pale tissue is lost.
    """

    def __init__(self, workspace: Workspace, backdrop: Image) -> None:
        super().__init__()
        self._shown, self._backdrop = workspace.shown, backdrop
        self._is_open = False
        self.brightness = Slider(min=-_STEPS, max=_STEPS, readout=False)
        self.contrast = Slider(min=-_STEPS, max=2 * _STEPS, readout=False)
        self.notice = label("Brightness or contrast changed", wrap=False)
        self.reset = button("Reset", lambda: self._set(0, 0))
        self._sliders, self._changed = QWidget(), QWidget()
        captions = label("Brightness", wrap=False), label("Contrast", wrap=False)
        done = button("Done", self.toggle)
        row(captions[0], self.brightness.native, captions[1], self.contrast.native, done, on=self._sliders)
        row(self.notice, self.reset, on=self._changed).setStretch(0, 1)
        column(self._sliders, self._changed, on=self).setContentsMargins(6, 3, 3, 3)
        for control in self.findChildren(QWidget):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the arrow keys go on moving the slide
        for slider in (self.brightness, self.contrast):
            slider.changed.connect(lambda: self._set(self.brightness.value, self.contrast.value))
        listen(workspace.connections, workspace.viewer.layers.events, self._on_layer_event)
        workspace.shown.watch(lambda _: self._show(), "layer")

    def toggle(self) -> None:
        """Show the sliders, or put them away."""
        self._shown.session.require_review()
        self._is_open = not self._is_open
        self._show()

    def _set(self, brightness: int, contrast: int) -> None:
        if layer := self._shown.state.layer:
            layer.gamma = 2 ** (-brightness / _STEPS)
            layer.contrast_limits = _WHITE * (1 - 2 ** (-contrast / _STEPS)), _WHITE

    def _on_layer_event(self, event: Any) -> None:
        """Follow napari's own controls, which change the same settings."""
        if event.type in ("gamma", "contrast_limits") and event.sources[0] is self._shown.state.layer:
            self._show()

    def _show(self) -> None:
        layer = self._shown.state.layer
        gamma, (black, white) = (layer.gamma, layer.contrast_limits) if layer else (1, (0, _WHITE))
        if (self._backdrop.gamma, *self._backdrop.contrast_limits) != (gamma, black, white):
            self._backdrop.gamma, self._backdrop.contrast_limits = gamma, (black, white)
        for slider, factor in ((self.brightness, 1 / gamma), (self.contrast, _WHITE / (white - black))):
            show_value(slider, min(max(round(_STEPS * math.log2(factor)), slider.min), slider.max))
        is_changed = (gamma, black, white) != (1, 0, _WHITE)
        self._is_open &= layer is not None
        self._sliders.setVisible(self._is_open)
        self._changed.setVisible(is_changed)
        self.setMaximumWidth(_OPEN_PX if self._is_open else self._changed.sizeHint().width() + 16)
        self.setVisible(self._is_open or is_changed)
