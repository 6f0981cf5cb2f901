"""What counts as a finding. Each slider's track doubles as its heatmap's colour scale."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSlider, QWidget
from superqt.utils import signals_blocked

from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.map_kinds import MAP_KINDS, MapName
from napari_histo_anomaly.models import COMPARISON_SCORES, SCORE_TITLES
from napari_histo_anomaly.review import threshold_text
from napari_histo_anomaly.ui.canvas.layers import heat_ramp
from napari_histo_anomaly.ui.state import ShownSlide, SlideState
from napari_histo_anomaly.ui.tabs.scan.legend import gradient
from napari_histo_anomaly.ui.widgets.controls import button, column, label, row
from napari_histo_anomaly.ui.widgets.inputs import Dropdown

_MIN_SIZES_MM = {0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 2}


class Thresholds(QWidget):
    """A slider for each map's threshold and, in `more`, the smallest size and the choice of score."""

    def __init__(self, shown: ShownSlide) -> None:
        super().__init__()
        self._shown = shown
        self._stops: dict[MapName, list[float]] = {}
        self.captions = {map_name: label(wrap=False) for map_name in MAP_KINDS}
        self.sliders = {map_name: QSlider(Qt.Orientation.Horizontal) for map_name in MAP_KINDS}
        layout = column(on=self)
        layout.setSpacing(1)
        for map_name, slider in self.sliders.items():
            slider.setStyleSheet(
                f"QSlider::add-page:horizontal {{ background: {gradient(heat_ramp(MAP_KINDS[map_name]))}; }}"
                "QSlider::sub-page:horizontal { background: rgba(128, 128, 128, 60); }"
                "QSlider::handle:horizontal { background: #868e96; }"
            )
            slider.valueChanged.connect(partial(self._set_threshold, map_name))
            self.captions[map_name].setMinimumWidth(1)
            layout.addWidget(self.captions[map_name])
            layout.addWidget(slider)
        self.min_size = Dropdown(self._set_min_size, tooltip="The smallest finding to list")
        self.scores = {
            map_name: Dropdown(partial(self._set_score, map_name), tooltip=f"{kind.model_title}: the score to use")
            for map_name, kind in MAP_KINDS.items()
        }
        self.reset = button("Reset", self._reset, "Go back to the models' own settings")
        self.more = QWidget()
        """The rarely used controls, for the tab to fold away."""
        column(row(self.min_size.native, self.reset), *(each.native for each in self.scores.values()), on=self.more)
        shown.watch(self._show, "criteria", "overlay_images")

    def _set_threshold(self, map_name: MapName, stop: int) -> None:
        self._shown.session.set_criteria(map_name, threshold=self._stops[map_name][stop])

    def _set_min_size(self, min_size_mm: float) -> None:
        for map_name in self._shown.state.maps:
            self._shown.session.set_criteria(map_name, min_size_mm=min_size_mm)

    def _set_score(self, map_name: MapName, score: str | None) -> None:
        self._shown.session.set_criteria(map_name, score=score)

    def _reset(self) -> None:
        for map_name, slide_map in self._shown.state.maps.items():
            self._shown.session.set_criteria(map_name, **vars(Criteria.default(slide_map.card)))

    def _show(self, state: SlideState) -> None:
        cards = {map_name: each.card for map_name, each in state.maps.items()}
        self.more.setEnabled(bool(cards))
        for map_name, slider in self.sliders.items():
            slider.setEnabled(map_name in cards)
            for widget in (slider, self.captions[map_name]):
                widget.setVisible(MAP_KINDS[map_name].stain == state.stain)
        if not cards:
            return
        for map_name, choice in self.scores.items():
            choice.visible = map_name in cards and len(cards[map_name].scores) > 1
        for map_name, card in cards.items():
            criteria, slider = state.criteria[map_name], self.sliders[map_name]
            stops = self._stops[map_name] = sorted({*card.kind.thresholds, card.threshold, criteria.threshold})
            with signals_blocked(slider):
                slider.setRange(0, len(stops) - 1)
                slider.setValue(stops.index(criteria.threshold))
            self.captions[map_name].setText(threshold_text(map_name, criteria.threshold))
            hidden = COMPARISON_SCORES - {card.scores[0], criteria.score}
            names = [name for name in card.scores if name not in hidden]
            scores = [(SCORE_TITLES.get(name, name), None if name == card.scores[0] else name) for name in names]
            self.scores[map_name].offer(scores, None if criteria.score == card.scores[0] else criteria.score)
        min_size_mm = max(each.min_size_mm for each in state.criteria.values())
        sizes_mm = sorted(_MIN_SIZES_MM | {min_size_mm})
        self.min_size.offer([(f"From {size:g} mm" if size else "Any size", size) for size in sizes_mm], min_size_mm)
        self.reset.setEnabled(
            any(state.criteria[map_name] != Criteria.default(card) for map_name, card in cards.items())
        )
