"""Adapting the detector's second look to the user's verdicts."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

from napari_histo_anomaly.map_kinds import DETECTOR
from napari_histo_anomaly.models import ModelFile, find_model, user_model_path
from napari_histo_anomaly.ui.settings.model_maker import ModelMaker
from napari_histo_anomaly.ui.state import is_installed
from napari_histo_anomaly.ui.workspace import Workspace

if TYPE_CHECKING:
    from napari_histo_anomaly.training.progress import TaskProgress


class Learning(ModelMaker):
    """The panel that adapts the detector in use to the verdicts that are stored on this computer."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, DETECTOR, "Learn and apply", "My verdicts")
        self._show()

    def _training(self, name: str) -> Generator[TaskProgress, None, None]:
        in_use = self._workspace.shown.state.maps.get(DETECTOR.source)
        return _learn(in_use.model if in_use and is_installed(in_use.model) else find_model(DETECTOR.source), name)

    def _idle_text(self) -> str:
        return self._outcome or "Teach the detector your laboratory's false alarms, from the slides reviewed here."


def _learn(detector: ModelFile, name: str) -> Generator[TaskProgress, None, None]:
    from napari_histo_anomaly.training.fitting.second_look.verdicts import learn_from_verdicts

    yield from learn_from_verdicts(detector, user_model_path(name))
