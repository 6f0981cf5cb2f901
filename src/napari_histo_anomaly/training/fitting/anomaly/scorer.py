"""Training an anomaly scorer from healthy patches: the default on features, or the paper's on pixels."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import Field, model_validator

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.map_kinds import ANOMALY
from napari_histo_anomaly.models import HealthyScale, save_model
from napari_histo_anomaly.models.flows.feature_shape import FeatureScorerShape
from napari_histo_anomaly.models.flows.pixel_flow import PixelScorerShape
from napari_histo_anomaly.models.network import Network
from napari_histo_anomaly.models.scores import anomaly_scores, measure_healthy_scale
from napari_histo_anomaly.training.data.patches import Patches, centre
from napari_histo_anomaly.training.fitting.anomaly.describer import DescriberRecipe, distil_describer
from napari_histo_anomaly.training.fitting.anomaly.feature_flow import FeatureFlowSchedule, describe, fit_feature_flow
from napari_histo_anomaly.training.fitting.anomaly.pixel_flow import PixelFlowSchedule, fit_pixel_flow
from napari_histo_anomaly.training.fitting.anomaly.views import FOREIGN, cut_views
from napari_histo_anomaly.training.fitting.recipes import SCANNABLE, CardSettings, Recipe, read_recipe, recipe_settings
from napari_histo_anomaly.training.inference import patch_channels
from napari_histo_anomaly.training.progress import Task, TaskProgress
from napari_histo_anomaly.training.scenes.tissue import Tiles, counts_text

_TYPICALITY_SAMPLE = 512


class ScorerCardSettings(CardSettings):
    """The settings that only go into an anomaly scorer's card."""

    default_score: str
    min_contrast: float | None = Field(default=None, ge=1)


def _offers_its_default(recipe: Any) -> Any:
    if recipe.card.default_score not in (scores := anomaly_scores(recipe.network.channels)):
        raise ValueError(f"choose card.default_score from {', '.join(scores)}")
    return recipe


class FeatureScorerRecipe(Recipe):
    """The settings of the default scorer: a describer, and flows on its descriptions."""

    network: Annotated[FeatureScorerShape, SCANNABLE]
    describer: DescriberRecipe
    schedule: FeatureFlowSchedule
    card: ScorerCardSettings

    _default_is_offered = model_validator(mode="after")(_offers_its_default)

    @model_validator(mode="after")
    def _flow_fits_the_embedding(self) -> Self:
        if self.network.dimensions > self.network.embedding:
            raise ValueError("network.dimensions cannot exceed network.embedding")
        return self


class PixelScorerRecipe(Recipe):
    """The settings of the paper's scorer: a flow on pixels."""

    network: PixelScorerShape
    schedule: PixelFlowSchedule
    card: ScorerCardSettings

    _default_is_offered = model_validator(mode="after")(_offers_its_default)


ScorerRecipe = FeatureScorerRecipe | PixelScorerRecipe


def read_scorer_recipe(name_or_path: str | Path, changes: dict[str, Any] | None = None) -> ScorerRecipe:
    """Read the recipe of either kind of scorer. One with a `describer` is for the default kind."""
    if "describer" in recipe_settings(name_or_path):
        return read_recipe(FeatureScorerRecipe, name_or_path, changes)
    return read_recipe(PixelScorerRecipe, name_or_path, changes)


def train_scorer(
    recipe: ScorerRecipe,
    healthy: Patches,
    held_out: Patches,
    out: Path,
    *,
    tiles: Tiles | None = None,
    runs: Path | None = None,
    device: torch.device | str = "cpu",
    about: str = "",
) -> Iterator[TaskProgress]:
    """Train a scorer on `healthy`, set its scale on the healthy patches `held_out`, and write the card to `out`.

    Of the `tiles`, only the kinds that the recipe names are used, and those can hold no tumour.
    """
    shape = recipe.network
    wanted = recipe.describer.views.tiles if isinstance(recipe, FeatureScorerRecipe) else {}
    if tiles and not tiles.keys() & wanted.keys():
        raise DataError(f"This recipe learns from no {' or '.join(tiles)} tiles. Leave them out, or choose another.")
    tiles = {kind: each for kind, each in (tiles or {}).items() if kind in wanted}
    counts = counts_text(healthy, tiles)
    for patches in (healthy, held_out):
        patches.require(shape.patch_px, recipe.mpp)
    scorer: Network
    if isinstance(recipe, FeatureScorerRecipe):
        scorer, origin = yield from _train_on_features(recipe, healthy, tiles, runs, device)
    else:
        scorer = yield from fit_pixel_flow(recipe.network, recipe.schedule, healthy, recipe.seed, runs, device)
        origin = "none"
    scale = yield from _healthy_scale(scorer.to(device), healthy, held_out, shape)
    default = recipe.card.default_score
    card = recipe.new_card(
        shape,
        name=out.stem,
        source=ANOMALY.source,
        whole_slide=isinstance(recipe, FeatureScorerRecipe),
        scores=(default, *(score for score in scale.quantiles if score != default)),
        healthy=scale,
        data=f"{about} Made from {counts}; the scale is from another {held_out.counts_text}.".strip(),
        starting_weights=origin,
        **recipe.card.model_dump(exclude={"default_score"}),
    )
    yield TaskProgress(1, f"Saved {out}.", save_model(card, scorer, out))


def _train_on_features(
    recipe: FeatureScorerRecipe, healthy: Patches, tiles: Tiles, runs: Path | None, device: torch.device | str
) -> Task[tuple[Network, str]]:
    shape = recipe.network
    describer, origin = yield from distil_describer(recipe.describer, shape, healthy, tiles, recipe.seed, runs, device)
    around = cut_views(
        {kind: tiles[kind] for kind in tiles.keys() - {FOREIGN}}, recipe.describer.views, shape.patch_px, recipe.seed
    )
    familiar = np.concatenate([centre(healthy.pixels, shape.patch_px), *around.values()])
    embeddings = yield from describe(describer, familiar, shape.patch_px)
    scorer = yield from fit_feature_flow(shape, recipe.schedule, describer, embeddings, recipe.seed, runs)
    return scorer, origin


def _healthy_scale(
    scorer: Network, healthy: Patches, held_out: Patches, shape: FeatureScorerShape | PixelScorerShape
) -> Task[HealthyScale]:
    sample = healthy.pixels[np.linspace(0, len(healthy) - 1, min(len(healthy), _TYPICALITY_SAMPLE)).astype(int)]
    typical = yield from patch_channels(scorer, sample, shape.patch_px, "Measuring the typical likelihood")
    unseen = yield from patch_channels(scorer, held_out.pixels, shape.patch_px, "Setting the healthy scale")
    return measure_healthy_scale(typical, unseen, shape.channels)
