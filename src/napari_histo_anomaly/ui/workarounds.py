"""Every workaround for napari 0.10, each with its reason. Check them when napari is upgraded.

Those that reach beyond our own layers come last, and docs/reference/review/window.md lists them.
"""

import ctypes
import gc
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace
from typing import Any

import dask.config
import numpy as np
from napari import Viewer
from napari.layers import Image, Layer, Points
from napari.settings import get_settings
from napari.utils import progress
from numpy.typing import ArrayLike
from qtpy.QtCore import QCoreApplication, QObject, Qt, SignalInstance
from qtpy.QtWidgets import QWidget
from superqt.utils import qdebounced

from napari_histo_anomaly.address import address_of, is_url
from napari_histo_anomaly.storage import data_folder

_SHOWN_IN_A_ROW = {"name", "visible", "locked", "thumbnail"}
_TILE_EVENTS = ("reload", "loaded", "set_data", "thumbnail")
_SLOW_TILES_S = 2
_SCANNER_PATTERNS = ("*.svs", "*.ndpi", "*.scn", "*.bif", "*.mrxs")


def unwrapped(viewer: Viewer) -> Viewer:
    """Get the viewer itself. napari may hand a plugin a proxy, whose layers are never those in its events."""
    return getattr(viewer, "__wrapped__", viewer)


def canvas_widget(viewer: Viewer) -> QWidget:
    """Get the canvas's Qt widget, since napari has no public way to lay a widget over it."""
    return viewer.window._qt_viewer.canvas.native


def central_widget(viewer: Viewer) -> QWidget:
    """Get the widget that holds the canvas, and whatever lies beside and above that."""
    return viewer.window._qt_window.centralWidget()


def drop_target(viewer: Viewer) -> QWidget:
    """Get the widget that takes what is dropped on the canvas. A reader cannot offer to open only some folders."""
    return viewer.window._qt_viewer


def put_above_canvas(viewer: Viewer, widget: QWidget) -> None:
    """Put a widget above the canvas and the second pane. A dock widget would span our dock too, and shorten it."""
    central_widget(viewer).layout().setMenuBar(widget)


def put_beside_canvas(viewer: Viewer, widget: QWidget) -> None:
    """Put a widget beside the canvas, at the same width. A dock widget could not be made to keep that."""
    layout = central_widget(viewer).layout()
    layout.addWidget(widget, 1)
    layout.setStretchFactor(viewer.window._qt_viewer, 1)


def is_opening_files() -> bool:
    """Whether napari is opening several files. It reads them one by one, and lets events through in between."""
    return any(each.desc.startswith("Opening Files") for each in progress._all_instances)


def is_drawing_tiles() -> bool:
    """Whether napari is reading a dask array for the screen. It sets this option meanwhile, and tells nobody else."""
    return dask.config.get("optimization.fuse.active", None) is False


def while_responding(read: Callable[[], list]) -> list:
    """Run `read` on another thread, and keep the window drawing until it returns.

    napari calls a reader on the window's thread, and a server may take its time.
    """
    from napari_histo_anomaly.web.session import in_background

    layers = in_background(read)
    while not wait([layers], 0.02).done:
        QCoreApplication.processEvents()
    return layers.result()


def hide_link(event: Any) -> None:
    """Take the secrets out of the address that a new slide layer came from. napari would keep and show them."""
    layer = event.value
    if "slide" in layer.metadata and layer.source.path and is_url(layer.source.path):
        layer._source = layer.source.model_copy(update={"path": str(address_of(layer.source.path))})


def listen(connections: ExitStack, event: Any, callback: Callable[..., object]) -> None:
    """Connect to a napari event until `connections` closes. Unlike Qt's signals, it would call a deleted dock."""
    event.connect(callback)
    connections.callback(event.disconnect, callback)


@contextmanager
def changing_layers(viewer: Viewer) -> Iterator[None]:
    """Add, remove, move, show and hide layers as one change. A layer that is added meanwhile is not selected.

    napari would rebuild its scene after each step. Its own `batched_update` always ends by collecting all garbage,
    which is needed only when a layer has gone.
    """
    canvas, layers = viewer.window._qt_viewer.canvas, viewer.layers
    before = [(each, each.visible) for each in layers]
    outer = canvas._pause_scene_graph, layers._activate_on_insert
    canvas._pause_scene_graph, layers._activate_on_insert = True, False
    try:
        yield
    finally:
        canvas._pause_scene_graph, layers._activate_on_insert = outer
        if not canvas._pause_scene_graph and any(each not in layers for each, _ in before):
            canvas._clean_and_update_scenegraph()
        elif before != [(each, each.visible) for each in layers]:
            canvas._update_scenegraph()


def adopt_overlay(layer: Layer) -> None:
    """Prepare an in-memory layer that has just been added to the viewer.

    It leaves napari's one slicing queue, where it would wait behind the slide's tiles and come back with a slice of
    data that has since been replaced. And the layer list hears only the events that change its row.
    """
    layer.events.reload.disconnect()
    layer.events.reload.connect(lambda event: event.source.events.set_data())
    layer.events.set_data.connect(layer.set_view_slice, position="first")
    _keep_from_list(layer, set(layer.events) - _SHOWN_IN_A_ROW)


def tidy_status_bar(viewer: Viewer, connections: ExitStack, is_slide_shown: Callable[[], bool]) -> None:
    """Keep napari's "[empty]" and "use <2> for transform" off the status bar. On a slide that key is a magnification.

    napari writes them anew at many events, so they are taken away whenever they come.
    """

    def hide() -> None:
        if viewer.help and is_slide_shown() and isinstance(layer := viewer.layers.selection.active, Image):
            layer.help = viewer.help = ""
        if str(viewer.status).endswith("» [empty]") and is_slide_shown():
            viewer.status = ""

    listen(connections, viewer.events.status, hide)
    listen(connections, viewer.events.help, hide)
    listen(connections, viewer.layers.selection.events.active, hide)


def set_image(layer: Image, data: object, cell_um: ArrayLike, corner_um: tuple[float, float] = (0, 0)) -> None:
    """Give an image layer new pixels and their place, so that both reach the screen together.

    `corner_um` is the top and left edge, while napari places a pixel by its centre.
    """
    with layer.events.blocker_all():
        layer.scale = np.full(2, cell_um)
        layer.translate = corner_um + layer.scale / 2
        layer.data = data
    layer.events.set_data()


def set_points(layer: Points, places_um: np.ndarray, colours: np.ndarray) -> None:
    """Give a points layer new places and colours in one step.

    Between the two, napari's slice still counts the old points, and any refresh fails on it.
    """
    with layer.events.blocker_all(), layer._block_refresh():
        layer.selected_data = set()
        layer.data = places_um
        layer.set_view_slice()
        if not np.allclose(colours, layer.face_color[:, :3]):
            layer.face_color = colours
    layer._clear_extent()
    layer.events.set_data()


class TileWatch(QObject):
    """Knows whether napari is reading a slide's tiles, and keeps that from the layer list unless they are slow.

    The list repaints in Python at every event of a layer, which costs more than the pan itself.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._connections = ExitStack()
        self._are_read = threading.Event()
        self._are_read.set()
        self._when_slow = qdebounced(lambda announce: announce(), 1000 * _SLOW_TILES_S, parent=self)

    def follow(self, layer: Layer | None) -> None:
        """Watch this layer in place of the last one."""
        self._connections.close()
        if layer is not None:
            # Once told, the list animates the row by itself until the tiles have come.
            listen(self._connections, layer.events.reload, lambda: self._when_slow(lambda: _announce_loading(layer)))
            listen(self._connections, layer.events.loaded, lambda: self._on_tiles(layer))
            for name in _TILE_EVENTS:
                self._connections.callback(layer.events[name].connect, layer.events)
            self._on_tiles(layer)

    def wait(self) -> None:
        """Block a worker until napari has read the tiles in view, for two seconds at most."""
        self._are_read.wait(_SLOW_TILES_S)

    def _on_tiles(self, layer: Layer) -> None:
        if layer.loaded:
            self._are_read.set()
            self._when_slow.cancel()
            self._when_slow.flush(restart_timer=False)
            _keep_from_list(layer, _TILE_EVENTS)
        else:
            self._are_read.clear()


def _announce_loading(layer: Layer) -> None:
    if not layer.loaded:
        layer.events(type_name="loaded")


def _keep_from_list(layer: Layer, event_names: Iterable[str]) -> None:
    # The list hears a layer through its group of events. Whoever listens to a single event still hears it.
    for name in event_names:
        layer.events[name].disconnect(layer.events)


def write_with_another_plugin(path: str, layers: list) -> list[str] | None:
    """Save layers with another plugin's writer, or return None if none takes them.

    napari gives a file to the writer with the longest suffix, so any layer that is saved as .ome.tif comes to us.
    """
    import npe2

    for writer in npe2.PluginManager.instance().iter_compatible_writers([kind for *_, kind in layers]):
        if writer.plugin_name != "napari-histo-anomaly" and path.lower().endswith(tuple(writer.filename_extensions)):
            is_single = sum(each.max() for each in writer.layer_type_constraints()) <= 1
            written = writer.exec(args=(path, *layers[0][:2]) if is_single else (path, layers))
            return [written] if isinstance(written, str) else written or []
    return None


# These reach the whole program, once the dock is open.


def claim_scanner_files() -> None:
    """Make this plugin the reader of scanners' files, unless the user has chosen another.

    napari's own reader lists these suffixes too, so each drop would ask.
    """
    plugins = get_settings().plugins
    plugins.extension2reader = dict.fromkeys(_SCANNER_PATTERNS, "napari-histo-anomaly") | plugins.extension2reader


def keep_triton_out() -> None:
    """Stop Triton from being imported once Mesa's OpenGL is loaded, since their two LLVMs crash the program.

    Torch imports Triton just to see whether it is there, and nothing here uses it.
    """
    if sys.platform == "linux" and hasattr(ctypes.CDLL(None), "LLVMContextCreate"):
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]


# These are only for the window that our own commands open.


def use_own_preferences() -> None:
    """Give our window preferences apart from the user's napari, with tiles read in the background at first.

    Panning is smooth only with that setting, and napari applies it to all layers or to none.
    """
    if "NAPARI_CONFIG" not in os.environ:
        is_new = not (path := data_folder() / "napari.yaml").exists()
        with suppress(RuntimeError):  # a program that has used napari already keeps its preferences
            get_settings(path).experimental.async_ |= is_new


def rest_hidden_panels(viewer: Viewer) -> None:
    """Keep napari's layer controls and layer buttons up to date only while they show. Call it before adding a layer.

    napari builds every new layer's controls and restyles the buttons at each selection, which is half of what it
    takes to add a layer.
    """
    panels, layers = viewer.window._qt_viewer, viewer.layers
    controls, buttons = panels.controls, panels.layerButtons

    def catch_up() -> None:
        if controls.isVisible():
            if (active := layers.selection.active) is not None and active not in controls.widgets:
                controls._add(SimpleNamespace(value=active))
            controls._populate()
        if buttons.isVisible():
            buttons._on_selection_changed()

    layers.events.inserted.disconnect(controls._add)
    layers.events.removed.disconnect(controls._remove)
    layers.events.removed.connect(lambda event: event.value in controls.widgets and controls._remove(event))
    for event in (layers.selection.events.changed, layers.events.removed):
        event.disconnect(controls._populate)
        event.disconnect(buttons._on_selection_changed)
        event.connect(catch_up)
    for panel in (panels.dockLayerControls, panels.dockLayerList):
        panel.visibilityChanged.connect(catch_up)


def spare_garbage_collection(models_loaded: SignalInstance) -> None:
    """Leave out of garbage collections what exists now, and what exists once the models have first loaded.

    A full collection walks all of napari and its libraries, and stops the window for a third of a second. napari makes
    one whenever layers go.
    """
    gc.freeze()
    models_loaded.connect(lambda: gc.freeze(), Qt.ConnectionType.SingleShotConnection)
