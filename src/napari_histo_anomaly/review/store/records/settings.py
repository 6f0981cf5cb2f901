"""A slide's pixel size, and the models and thresholds chosen for it."""

from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Self

from pydantic import Field

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.map_kinds import SOURCES, MapName
from napari_histo_anomaly.models import ModelFile, find_model
from napari_histo_anomaly.review.store.records.base import Record
from napari_histo_anomaly.review.store.records.slide_info import SlideInfo


class Settings(Record):
    """A slide as its review knows it, and the models and criteria that were chosen for it."""

    kind = "settings"

    slide: SlideInfo
    models: dict[MapName, str] = Field(default_factory=dict)
    """The path of each chosen model."""
    criteria: dict[str, Criteria] = Field(default_factory=dict)
    """By model identity, and only where they differ from the model's own."""

    def chosen_models(self) -> dict[MapName, ModelFile]:
        """Find the chosen model for each kind of map. The bundled one stands in for any that is gone."""
        return {source: _model(source, self.models.get(source, source)) for source in SOURCES}

    def criteria_for(self, model: ModelFile) -> Criteria:
        return self.criteria.get(model.identity) or Criteria.default(model.card)

    def with_model(self, model: ModelFile, criteria: Criteria) -> Self:
        """Copy the settings with this model chosen, and with these criteria for it."""
        by_model = {key: value for key, value in self.criteria.items() if key != model.identity}
        if criteria != Criteria.default(model.card):
            by_model[model.identity] = criteria
        # A map from a result folder knows only its model's name.
        chosen = {model.card.source: str(model.path)} if model.path.is_absolute() else {}
        return self.with_changes(models=self.models | chosen, criteria=by_model)


def _model(source: MapName, path: str) -> ModelFile:
    # A bundled model moves with every new installation, so its name is the next best thing.
    for name in (path, PureWindowsPath(path).stem):
        with suppress(ModelError):
            if (model := find_model(name, source)).card.whole_slide:  # a slower one is for the command line
                return model
    return find_model(source)
