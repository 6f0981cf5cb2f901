import pytest

from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.training.fitting.anomaly.scorer import FeatureScorerRecipe, PixelScorerRecipe
from napari_histo_anomaly.training.fitting.detector import DetectorRecipe
from napari_histo_anomaly.training.fitting.quality.fit import QualityRecipe
from napari_histo_anomaly.training.fitting.recipes import read_recipe


@pytest.mark.parametrize(
    ("model", "name", "kind"),
    [
        ("detector", "detector-scenes", DetectorRecipe),
        ("anomaly", "anomaly", FeatureScorerRecipe),
        ("anomaly-pixels", "anomaly-pixels", PixelScorerRecipe),
        ("quality", "quality", QualityRecipe),
    ],
)
def test_a_bundled_model_has_a_recipe_with_the_settings_of_its_card(model, name, kind):
    card, recipe = find_model(model).card, read_recipe(kind, name)
    assert read_recipe(kind, name, card.recipe | {"network": dict(card.network)}) == recipe
    settings = recipe.card.model_dump()
    assert settings.pop("default_score", card.scores[0]) == card.scores[0]
    assert settings == card.model_dump(include=set(settings))
