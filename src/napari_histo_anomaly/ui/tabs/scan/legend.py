"""What the colours on the slide mean, and how strongly they show."""

from collections.abc import Sequence

from magicgui.widgets import CheckBox, Slider
from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

from napari_histo_anomaly.map_kinds import MAP_KINDS, QUALITY, RGB, Stain
from napari_histo_anomaly.ui.canvas.layers import COVER_COLOURS, DOUBTFUL_TINT, RGBA, heat_ramp
from napari_histo_anomaly.ui.canvas.overlays import Overlays
from napari_histo_anomaly.ui.state import Cover, ShownSlide, SlideState
from napari_histo_anomaly.ui.widgets.controls import column, label, row
from napari_histo_anomaly.ui.widgets.inputs import form

_GROUNDS: dict[Stain, RGB] = {"he": (232, 170, 205), "immunostain": (175, 180, 210)}
"""The colour of a node under each stain."""


def gradient(colours: Sequence[RGBA], ground: Sequence[int] = _GROUNDS["he"]) -> str:
    """Write a style sheet's gradient from the first colour to the last, as they look over tissue of that colour."""
    stops = []
    for place, (*rgb, alpha) in enumerate((colours[0], colours[-1])):
        seen = (round(under + (over - under) * alpha / 255) for over, under in zip(rgb, ground, strict=True))
        stops.append(f"stop: {place} rgb{tuple(seen)}")
    return f"qlineargradient(x1: 0, x2: 1, {', '.join(stops)})"


class Legend(QWidget):
    """The key to the colours of the shown slide's stain. A stain that no model reads has none."""

    def __init__(self, shown: ShownSlide, overlays: Overlays) -> None:
        super().__init__()
        self._keys = {stain: _key(stain) for stain in _GROUNDS}
        self.opacity = Slider(label="Opacity", value=round(100 * overlays.opacity), max=100, readout=False)
        self.opacity.changed.connect(lambda percent: overlays.set_opacity(percent / 100))
        self.fades = CheckBox(text="Outlines only at high zoom", value=overlays.fades)
        self.fades.changed.connect(overlays.set_fades)
        column(label("On the slide", "heading"), *self._keys.values(), form(self.opacity), self.fades.native, on=self)
        shown.watch(self._show, "overlay_images")

    def _show(self, state: SlideState) -> None:
        for stain, key in self._keys.items():
            key.setVisible(stain == state.stain)
        self.setHidden(state.review is None or state.stain not in self._keys)


def _key(stain: Stain) -> QWidget:
    """Make the grid of colours and their meanings for one stain."""
    ground, (top, *others) = _GROUNDS[stain], (kind for kind in MAP_KINDS.values() if kind.stain == stain)
    entries = [
        *((kind.legend, gradient(heat_ramp(kind), ground)) for kind in (top, *others)),
        *(("Both", gradient([(*top.colours[1], 150)], under.colours[0])) for under in others[:1]),
        (QUALITY.legend, gradient([DOUBTFUL_TINT], ground)),
        ("Under the threshold", gradient([COVER_COLOURS[Cover.SCORED]], ground)),
        ("Not scanned", gradient([COVER_COLOURS[Cover.WAITING]], ground)),
        *((f"{top.model_title} only", gradient([COVER_COLOURS[Cover.PARTLY_SCORED]], ground)) for _ in others[:1]),
        ("Unreadable", gradient([COVER_COLOURS[Cover.UNREADABLE]], ground)),
    ]
    grid = QGridLayout(key := QWidget())
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setSpacing(2)
    for index, (meaning, background) in enumerate(entries):
        swatch = QLabel()
        swatch.setFixedSize(26, 14)
        swatch.setStyleSheet(f"background: {background}; border: 1px solid #868e96;")
        grid.addLayout(row(swatch, label(meaning, wrap=False), None), *divmod(index, 2))
    return key
