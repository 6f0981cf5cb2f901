"""A napari window of our own, with the dock in it."""

from collections.abc import Sequence

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDockWidget

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.ui.dock import DOCK_WIDTH_PX, HistoAnomalyDock
from napari_histo_anomaly.ui.workarounds import rest_hidden_panels, spare_garbage_collection, use_own_preferences


def dock_of(viewer: napari.Viewer) -> HistoAnomalyDock:
    """Show the viewer's dock and return it. It is added if it is not there yet."""
    frame, dock = viewer.window.add_plugin_dock_widget("napari-histo-anomaly")
    frame.show()
    frame.parent().resizeDocks([frame], [DOCK_WIDTH_PX], Qt.Orientation.Horizontal)
    return dock


def open_window() -> tuple[napari.Viewer, HistoAnomalyDock]:
    """Open a napari window with the dock in it, which fills the screen.

    napari's own panels would take much of a laptop's screen, so they wait in its Window menu.
    """
    use_own_preferences()
    viewer = napari.Viewer(title="Histo Anomaly", show_welcome_screen=False)  # it would flash up before the first slide
    rest_hidden_panels(viewer)
    dock = dock_of(viewer)
    spare_garbage_collection(dock.settings.models.loaded)
    window = dock.window()
    for name in ("layer controls", "layer list"):
        window.findChild(QDockWidget, name).hide()
    window.setGeometry(window.screen().availableGeometry())
    window.showMaximized()
    return viewer, dock


def run_window(paths: Sequence[Address], mpp: float | None = None, scan: bool = False) -> None:
    """Open a window on these paths, start a scan if asked to, and return once the user has closed it."""
    _viewer, dock = open_window()
    dock.open(*paths, mpp=mpp)
    if scan:
        dock.pages.start_scan()
    napari.run()
