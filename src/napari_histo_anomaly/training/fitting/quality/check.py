"""A recipe and patches become a quality check, with limits that are measured for one detector."""

from collections.abc import Iterator
from pathlib import Path

from napari_histo_anomaly.map_kinds import QUALITY
from napari_histo_anomaly.models import save_model
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.quality.fit import QualityRecipe, fit_network
from napari_histo_anomaly.training.fitting.quality.limits import TriedDetector, measure_limits, spoilt_trials
from napari_histo_anomaly.training.progress import TaskProgress


def train_quality_check(
    recipe: QualityRecipe,
    train: Patches,
    valid: Patches,
    judge: TriedDetector,
    path: Path,
    *,
    runs: Path | None = None,
    device: str = "cpu",
    about: str = "",
) -> Iterator[TaskProgress]:
    """Train the quality network, measure each fault's limit for a detector, and write the card to `path`.

    With the same `runs`, another detector needs only new limits, and the network is not trained again.
    """
    shape = recipe.network
    for split in (train, valid):
        split.require(shape.patch_px, recipe.mpp)
    trials = yield from spoilt_trials(judge, valid, recipe.trials, recipe.seed)
    network = yield from fit_network(recipe, train, runs, device)
    limits = yield from measure_limits(network, shape.patch_px, trials, recipe.recall_kept)
    card = recipe.new_card(
        shape,
        name=path.stem,
        source=QUALITY.source,
        scores=("doubt",),
        fault_limits=limits,
        data=f"{about} Trained on simulated faults over {train.counts_text}.".strip(),
        **recipe.card.model_dump(),
    )
    yield TaskProgress(1, "Saved", save_model(card, network, path))
