"""Spares napari's layer list. It repaints in Python at every event of a layer, at more cost than the pan itself."""

from collections.abc import Iterable

from napari.layers import Layer
from qtpy.QtCore import QObject, QTimer

_SHOWN_IN_A_ROW = {"name", "visible", "locked", "thumbnail"}
_SLOW_TILES_MS = 2000


def quieten_overlay(layer: Layer) -> None:
    """Keep from the list the events that change nothing in it. The layer must be in the list already."""
    _keep_from_list(layer, set(layer.events) - _SHOWN_IN_A_ROW)


class QuietSlide(QObject):
    """Shows a slide as loading only when the tiles of one view are slow to come, and not all through a pan."""

    _EVENTS = ("reload", "loaded", "set_data", "thumbnail")

    def __init__(self, layer: Layer, parent: QObject) -> None:
        super().__init__(parent)
        self._layer = layer
        self._slow = QTimer(self)
        self._slow.setSingleShot(True)
        # From then on the list animates the row by itself, until the tiles have come.
        self._slow.timeout.connect(lambda: layer.events(type_name="loaded"))
        layer.events.reload.connect(self._on_request)
        layer.events.loaded.connect(self._on_tiles)

    def close(self) -> None:
        self._slow.stop()
        self._layer.events.reload.disconnect(self._on_request)
        self._layer.events.loaded.disconnect(self._on_tiles)
        for name in self._EVENTS:
            self._layer.events[name].connect(self._layer.events)

    def _on_request(self) -> None:
        self._slow.start(_SLOW_TILES_MS)

    def _on_tiles(self) -> None:
        if self._layer.loaded:
            self._slow.stop()
            _keep_from_list(self._layer, self._EVENTS)  # not sooner: the list connects after it announces a layer


def _keep_from_list(layer: Layer, event_names: Iterable[str]) -> None:
    # The list hears a layer through its group of events. Whoever listens to a single event still hears it.
    for name in event_names:
        layer.events[name].disconnect(layer.events)
