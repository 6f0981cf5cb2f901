"""Fine-tuning a second look's encoder and head together, so that its tokens outline tumour."""

import math
from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from napari_histo_anomaly.models.second_look import TUMOUR
from napari_histo_anomaly.models.second_look.network import LookNetwork, patch_logits
from napari_histo_anomaly.training.data.augment import Augmentation, reimaged
from napari_histo_anomaly.training.data.patches import array_digest
from napari_histo_anomaly.training.fitting.optimisers import freeze, layered_optimiser
from napari_histo_anomaly.training.fitting.recipes import Recipe, Schedule
from napari_histo_anomaly.training.fitting.run import Run, mixed_precision
from napari_histo_anomaly.training.progress import Task
from napari_histo_anomaly.training.scenes.composing import compose
from napari_histo_anomaly.training.scenes.loss import on_tokens, outlining_loss
from napari_histo_anomaly.training.scenes.tissue import Tissue

_HEAD_RATE = 1e-3


class OutlinerRecipe(Recipe):
    """The settings with which a whole second look is fine-tuned."""

    augmentation: Augmentation = Augmentation()
    schedule: Schedule
    rounds: int = Field(default=1, ge=1, le=100)
    """The number of rounds, between which false alarms are mined. Without a GPU that takes too long."""
    frozen_share: float = Field(default=0, ge=0, lt=1)
    """The share of the encoder's weights, counted by tensor from the input, that stay as they are. It saves time."""
    shifts: tuple[float, float] = (0, 0)
    """What is added to the logits of tumour and of stroma in the end. Scenes hold far more of both than slides do."""


def fine_tune(
    network: LookNetwork,
    recipe: OutlinerRecipe,
    tissue: Tissue,
    labeller: LookNetwork | None,
    runs: Path | None,
    device: torch.device | str,
) -> Task[None]:
    """Train `network` in place. A `labeller` that outlines already marks the tumour in the scenes.

    The labeller must not learn along: a network that labels its own scenes comes to call whole patches tumour.
    """
    schedule, steps = recipe.schedule, tissue.steps_in(recipe.schedule.epochs, recipe.schedule.batch)
    start = array_digest(tensor.cpu().numpy() for tensor in network.state_dict().values())
    run = Run(runs, recipe.seed, recipe.model_dump(exclude={"shifts"}), network.encoder.card, start, tissue.digest)
    freeze(network.encoder, recipe.frozen_share)
    steady = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / (1 + steps / 25)))
    parts = nn.ModuleList([network, steady.requires_grad_(False), tissue]).to(device)

    @torch.no_grad()
    def ask(whom: nn.Module, pixels: Tensor) -> Tensor:
        with mixed_precision(device, schedule.bfloat16):
            return whom.eval()(pixels)

    def label(pixels: Tensor) -> Tensor:
        assert labeller
        return ask(labeller.to(device), pixels)[:, TUMOUR, None].sigmoid()

    def loss_at(step: int, _: np.random.Generator) -> Tensor:
        if step and step % math.ceil(steps / recipe.rounds) == 0:
            tissue.mine(
                in_middle=lambda pixels: patch_logits(ask(steady, pixels)).sigmoid(),
                anywhere=lambda pixels: ask(steady, pixels)[:, TUMOUR].amax((1, 2)).sigmoid(),
            )
        is_labelled, zoom = labeller is not None, recipe.augmentation.zoom
        scenes = compose(tissue, schedule.batch, zoom, label if is_labelled else None, any_shape=is_labelled)
        seen = reimaged(scenes.pixels, recipe.augmentation)
        with mixed_precision(device, schedule.bfloat16):
            logits = network(seen)
        return outlining_loss(logits, on_tokens(scenes, logits.shape[-1]), is_labelled)

    optimisers = [
        layered_optimiser(
            network.encoder.net, schedule.learning_rate, schedule.weight_decay, layer_decay=1, max_gradient_norm=1
        ),
        torch.optim.Adam(network.head.parameters(), _HEAD_RATE),
    ]
    yield from run.fit(
        "Training the second look",
        parts,
        optimisers,
        steps,
        loss_at,
        after_step=lambda _: steady.update_parameters(network),
    )
    network.load_state_dict(steady.module.state_dict())
    network.head.bias.data += network.head.bias.new_tensor(recipe.shifts)
