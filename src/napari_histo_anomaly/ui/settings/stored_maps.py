"""The room that stored maps take, and a way to get it back."""

from typing import Any

from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.review import count
from napari_histo_anomaly.scan import StoredMaps, clear_stored_maps, set_stored_maps_limit, stored_maps
from napari_histo_anomaly.ui.state import Worker
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import button, column, label, row, tip
from napari_histo_anomaly.ui.widgets.inputs import Dropdown
from napari_histo_anomaly.ui.workspace import Workspace

_LIMITS_GB = {1.0, 2.0, 5.0, 10.0, 50.0, 200.0}


class StoredMapsPanel(QWidget):
    """The panel that shows the size of the stored maps, sets their limit, and clears them."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._worker = Worker(self, workspace.messages.report)
        self.summary = label(kind="hint")
        self.limit = Dropdown(lambda limit_gb: self._show_after(set_stored_maps_limit, limit_gb))
        self.clear = button("Clear…", workspace.handler(self._clear))
        column(row(self.limit.native, self.clear), self.summary, on=self)

    def showEvent(self, event: Any) -> None:
        self._worker.call(stored_maps, self._show)

    def _clear(self) -> None:
        question = "Delete all stored maps? Slides will have to be scanned again. Verdicts are not touched."
        if dialogs.choose(self, question, "Delete"):
            self._show_after(clear_stored_maps)

    def _show_after(self, change: Any, *args: float) -> None:
        """Make a change to the stored maps in the background, and then show their size again."""

        def work() -> StoredMaps:
            change(*args)
            return stored_maps()

        self._worker.call(work, self._show)

    def _show(self, stored: StoredMaps) -> None:
        self.summary.setText(f"{count(stored.count, 'map')}, {1000 * stored.size_gb:.0f} MB. The oldest go first.")
        self.summary.setToolTip(tip(str(stored.folder)))
        limits_gb = sorted(_LIMITS_GB | {stored.limit_gb})
        self.limit.offer([(f"Keep up to {limit_gb:g} GB", limit_gb) for limit_gb in limits_gb], stored.limit_gb)
