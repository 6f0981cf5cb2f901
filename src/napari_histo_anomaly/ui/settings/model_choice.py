"""Which model makes each kind of map, and what they run on."""

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.map_kinds import MAP_KINDS, NO_MODEL, MapName
from napari_histo_anomaly.models import Card, ModelFile, find_model, list_models
from napari_histo_anomaly.scan import idle_gpu_advice, warm_up
from napari_histo_anomaly.ui.state import SlideState, Worker, is_installed
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import column, label, tip
from napari_histo_anomaly.ui.widgets.inputs import Dropdown, form
from napari_histo_anomaly.ui.workspace import Workspace


class ModelChoice(QWidget):
    """Offers the models for the shown slide's stain, and loads the chosen ones ahead, so that a scan starts at once."""

    loaded = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.choices = {
            map_name: Dropdown(workspace.handler(self._pick, map_name), label=kind.model_title)
            for map_name, kind in MAP_KINDS.items()
        }
        self._warmer = Worker(self, workspace.messages.report)
        self.scope, self.device = label(kind="hint"), label(kind="hint")
        column(form(*self.choices.values()), self.scope, self.device, on=self)
        workspace.shown.watch(self._show, "overlay_images")
        workspace.shown.watch(self._warm_up, "overlay_images")

    def _pick(self, map_name: MapName, model: ModelFile | None) -> None:
        """Use a model for the shown slide. With None, ask for its file."""
        session = self._workspace.shown.session
        self._show(session.state)  # the list moves only once the slide has the new model
        if model is None and (path := dialogs.file_to_open(self, "Choose a model", "Model (*.json *.safetensors)")):
            model = find_model(path, map_name)
        if model is not None and not model.card.whole_slide:
            raise ModelError(f'"{model.card.name}" is too slow for the window. Give it to `histo-anomaly scan`.')
        if model is not None:
            self._workspace.slides.use_model(session, model)

    def _show(self, state: SlideState) -> None:
        self.scope.setText(_scope_text(state))
        for map_name, choice in self.choices.items():
            choice.visible = state.review is not None and MAP_KINDS[map_name].stain == state.stain
        for map_name, choice in self.choices.items() if state.review else ():
            current = state.maps[map_name].model if map_name in state.maps else None
            models = [each for each in list_models(map_name) if each.card.whole_slide]
            if current is not None:
                current = next((each for each in models if each.identity == current.identity), current)
                models = list(dict.fromkeys([*models, current]))
            options = [(each.card.name, each) for each in models]
            choice.offer([*options, ("From a file…", None)], current or "")
            choice.tooltip = tip(_description(current.card)) if current else ""

    def _warm_up(self, state: SlideState) -> None:
        """Load the shown slide's models in the background, and say what they run on."""
        if models := [each.model for each in (*state.maps.values(), *state.maps_to_scan) if is_installed(each.model)]:
            self._warmer.call_latest(lambda: f"{warm_up(models)}. {idle_gpu_advice()}", self._on_warm)

    def _on_warm(self, device: str) -> None:
        self.device.setText(f"Runs on: {device}".rstrip(". "))
        self.loaded.emit()


def _scope_text(state: SlideState) -> str:
    if state.review is None:
        return "Open a slide to choose its models."
    if state.stain == "other":
        return NO_MODEL
    return f"For {state.review.info.name}, and for the unscanned slides that you open after it."


def _description(card: Card) -> str:
    return "\n".join([f"Works at {card.mpp:g} µm per pixel.", card.data, *card.limits])
