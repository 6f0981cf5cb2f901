"""Step 1: check the pixel size, and scan."""

from magicgui.widgets import LineEdit, PushButton
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.errors import PixelSizeError
from napari_histo_anomaly.review import area_text
from napari_histo_anomaly.slide import parse_mpp
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.canvas.overlays import Overlays
from napari_histo_anomaly.ui.state import Phase, SlideState
from napari_histo_anomaly.ui.tabs.scan.legend import Legend
from napari_histo_anomaly.ui.tabs.scan.stain import StainPanel
from napari_histo_anomaly.ui.widgets.controls import button, column, label, show_text
from napari_histo_anomaly.ui.widgets.inputs import form, leave, start_typing
from napari_histo_anomaly.ui.workspace import Workspace


class ScanTab(QWidget):
    """The tab with the slide's size, pixel size and stain, the Scan button, and the legend."""

    def __init__(self, workspace: Workspace, overlays: Overlays) -> None:
        super().__init__()
        self._workspace, self._overlays = workspace, overlays
        self.facts, self.problem = label(), label(kind="warning")
        self.status = label(kind="hint")
        size_field, self.set_pixel_size = LineEdit(label="Pixel size (µm)"), PushButton(text="Set")
        self.pixel_size = size_field.native
        self.pixel_size.setPlaceholderText("such as 0.25")
        self.pixel_size.returnPressed.connect(lambda: leave(self.pixel_size))
        for signal in (self.pixel_size.returnPressed, self.set_pixel_size.changed):
            signal.connect(lambda: workspace.handler(self._set_pixel_size)())
        self._size_form = form(size_field, self.set_pixel_size, layout="horizontal")
        self.stain = StainPanel(workspace)
        self.scan = button("", workspace.pressing(Action.SCAN), kind="main")
        self.legend = Legend(workspace.shown, overlays)
        layout = column(self.facts, self._size_form, self.stain, self.scan, self.status, self.legend, None, on=self)
        layout.setSpacing(6)
        workspace.shown.watch(self._show_slide, "layer")
        workspace.shown.watch(self._show, "phase")

    def start(self) -> None:
        """Scan, at the pixel size in the field if the user has typed one."""
        session = self._workspace.shown.session
        if self.pixel_size.isModified() and self.pixel_size.text().strip():
            self._set_pixel_size()
        elif session.state.phase is Phase.NEEDS_PIXEL_SIZE:
            start_typing(self.pixel_size)
            self._workspace.messages.tell("Type the pixel size first.")
            return
        self._overlays.set_hidden(False)
        session.when_ready(session.scan)

    def _set_pixel_size(self) -> None:
        session = self._workspace.shown.session
        if self.pixel_size.isModified() or session.state.phase is Phase.NEEDS_PIXEL_SIZE:
            try:
                session.set_pixel_size(parse_mpp(self.pixel_size.text()))
            except PixelSizeError:
                start_typing(self.pixel_size)
                raise
            self.pixel_size.setModified(False)

    def _show_slide(self, state: SlideState) -> None:
        size = state.slide.pixel_size if state.slide else None
        self.pixel_size.setText(f"{size.mpp:.5g}" if size else "")
        if (slide := state.slide) is None:
            self.facts.setText("Opening…" if state.session else "Drop a slide or its folder here, or press Open.")
        else:
            size_mm = ", {:.1f} × {:.1f} mm".format(*(side / 1000 for side in slide.size_um)) if size else ""
            self.facts.setText(f"{slide.width_px:,} × {slide.height_px:,} px{size_mm}")

    def _show(self, state: SlideState) -> None:
        maps = state.maps_to_scan
        is_done, has_begun = bool(maps) and all(each.complete for each in maps), any(each.revision for each in maps)
        title = "Scanned" if is_done and has_begun else Action.SCAN.caption("Scan the rest" if has_begun else "Scan")
        self.scan.setText("Scanning…" if state.phase is Phase.SCANNING else title)
        self.scan.setEnabled(state.phase not in (None, Phase.SCANNING) and not is_done)
        self._size_form.setEnabled(state.phase not in (None, Phase.OPENING))
        show_text(self.problem, state.problem)
        self.status.setText(_coverage_text(state))


def _coverage_text(state: SlideState) -> str:
    if (first := next(iter(state.maps.values()), None)) is None:
        return "Looking for tissue…" if state.phase is Phase.OPENING else ""
    if not first.tissue_mm2:
        return "No tissue was found on this slide."
    if state.phase is Phase.SCANNING or not first.revision:
        return f"Tissue: {area_text(first.tissue_mm2)}"
    return f"Scored {area_text(first.scored_mm2)} of {area_text(first.tissue_mm2)} of tissue"
