"""Fitting the quality network to examples whose faults are known."""

from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from napari_histo_anomaly.models.faults import CHANNELS, FAULTS
from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.models.quality.network import QualityNetwork
from napari_histo_anomaly.models.quality.shape import QualityShape
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.optimisers import optimisers_for
from napari_histo_anomaly.training.fitting.quality.examples import make_example
from napari_histo_anomaly.training.fitting.recipes import CardSettings, Recipe, Schedule
from napari_histo_anomaly.training.fitting.run import Run, ShuffledBatches
from napari_histo_anomaly.training.progress import Task, TaskProgress

_SOLID, _OPAQUE, _SWAPPED, _CELL_SIZE = map(CHANNELS.index, ("solid", "opaque", "swapped", "cell_size"))


class QualityRecipe(Recipe):
    """The settings with which the quality check is trained, and its limits are measured."""

    network: QualityShape
    examples: int = Field(gt=1, le=2_000_000)
    schedule: Schedule
    trials: int = Field(gt=1)
    """How many tumour patches of the validation split are spoilt with each fault, to measure its limit."""
    recall_kept: float = Field(gt=0, lt=1)
    """The share of what the detector finds without a fault that it must still find at the fault's limit."""
    card: CardSettings


def fit_network(recipe: QualityRecipe, train: Patches, runs: Path | None, device: str) -> Task[QualityNetwork]:
    """Simulate faults on the training patches, and train the quality network to rate them."""
    side_px, schedule = recipe.network.patch_px, recipe.schedule
    making = Run(runs, recipe.seed, "faults", train.digest, recipe.examples, side_px)
    pixels, truths = yield from making.cached(_examples(train, recipe.examples, side_px, recipe.seed))
    torch.manual_seed(recipe.seed)
    network = QualityNetwork(recipe.network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    batches = ShuffledBatches(len(pixels), schedule.batch, schedule.epochs, recipe.seed)

    def loss_at(step: int, rng: np.random.Generator) -> Tensor:
        rows = torch.from_numpy(batches[step])
        views = pixels[rows].flip([axis for axis in (1, 2) if rng.random() < 0.5])
        logits = network.logits(as_pixels(views.numpy(), device))
        return _loss(logits.flatten(1), truths[rows].to(device))

    optimisers = optimisers_for(network, schedule.learning_rate, schedule.weight_decay)
    run = Run(runs, recipe.seed, making.key, recipe.network, schedule)
    yield from run.fit("Training the quality check", network, optimisers, batches.steps, loss_at)
    return network


def _examples(train: Patches, count: int, side_px: int, seed: int) -> Task[list[Tensor]]:
    rng = np.random.default_rng(seed)
    pixels, truths = np.empty((count, side_px, side_px, 3), np.uint8), np.empty((count, len(CHANNELS)), np.float32)
    for index in range(count):
        pixels[index], truths[index] = make_example(np.rot90(train.pixels[index % len(train)], index % 3), side_px, rng)
        if index % 256 == 0:
            yield TaskProgress(index / count, "Simulating faults")
    return [torch.from_numpy(pixels), torch.from_numpy(truths)]


def _loss(logits: Tensor, truths: Tensor) -> Tensor:
    """Weigh the errors of all channels.

    Fat and glass say little about faults, colours or the size of cells, so there those count for little.
    """
    errors = functional.binary_cross_entropy_with_logits(logits[:, :-1], truths[:, :-1], reduction="none")
    size_error = functional.smooth_l1_loss(logits[:, _CELL_SIZE], truths[:, _CELL_SIZE], reduction="none", beta=0.3)
    solid = truths[:, _SOLID]
    of_faults = errors[:, : len(FAULTS)].sum(dim=1) * (0.2 + 0.8 * solid)
    # Wrong colours and sizes count more than their rarity would have it, or every unsure cell would vote against them.
    is_swapped, is_wrong_size = truths[:, _SWAPPED], truths[:, _CELL_SIZE].abs() > 0.5
    of_slide = (0.3 * (1 + 2 * is_swapped) * errors[:, _SWAPPED] + 0.5 * (1 + 2 * is_wrong_size) * size_error) * solid
    return (of_faults + of_slide + 0.5 * (errors[:, _SOLID] + errors[:, _OPAQUE])).mean()
