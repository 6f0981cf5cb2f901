"""Fitting the paper's flow to the central pixels of healthy patches."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.models.flows.pixel_flow import PixelFlow, PixelScorer, PixelScorerShape
from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.training.data.augment import turned
from napari_histo_anomaly.training.data.patches import Patches, centre
from napari_histo_anomaly.training.fitting.recipes import Schedule
from napari_histo_anomaly.training.fitting.run import Run, ShuffledBatches
from napari_histo_anomaly.training.progress import Task

_SETTLING_ITERATIONS = 100


class PixelFlowSchedule(Schedule):
    """The schedule by which the pixel flow is fitted, and when its checkpoints are taken."""

    final_rate: float = Field(default=1, ge=0, le=1)
    """The learning rate at the end, as a share of the first."""
    checkpoint_epochs: float = Field(default=1, gt=0)
    """The time between checkpoints. The last one ends the run."""
    averaging: float = Field(default=0, ge=0, lt=1)
    """The decay of a moving average of the weights, from which the checkpoints are taken. Zero turns it off."""
    max_patches: int | None = Field(default=None, gt=0)


def fit_pixel_flow(
    shape: PixelScorerShape,
    schedule: PixelFlowSchedule,
    healthy: Patches,
    seed: int,
    runs: Path | None,
    device: torch.device | str,
) -> Task[PixelScorer]:
    """Train one flow, and return a scorer of its checkpoints, which the paper uses in place of an ensemble."""
    chosen = np.sort(np.random.default_rng(seed).permutation(len(healthy))[: schedule.max_patches])
    centres = centre(healthy.pixels, shape.patch_px)[chosen]
    batches = ShuffledBatches(len(centres), schedule.batch, schedule.epochs, seed)
    torch.manual_seed(seed)
    scorer, flow = PixelScorer(shape), PixelFlow(shape)
    average, keep = _checkpoint_keeper(flow, scorer.checkpoints, schedule, batches.steps)
    parts = nn.ModuleList([flow, average, scorer]).to(device)
    flow.constrain(_SETTLING_ITERATIONS)

    def loss_at(step: int, rng: np.random.Generator) -> Tensor:
        pixels = as_pixels(turned(centres[batches[step]], int(rng.integers(8))), device)
        return -flow(pixels + torch.rand_like(pixels), flow.draws(len(pixels)))[1].mean() / pixels[0].numel()

    def after_step(step: int) -> None:
        flow.constrain(2)
        keep(step)

    optimiser = torch.optim.Adam(
        flow.parameters(), schedule.learning_rate, (0.9, 0.99), weight_decay=schedule.weight_decay, fused=True
    )
    run = Run(runs, seed, shape.model_dump(), schedule.model_dump(), healthy.digest)
    yield from run.fit("Fitting the flow", parts, [optimiser], batches.steps, loss_at, schedule.final_rate, after_step)
    for checkpoint in scorer.flows:
        checkpoint.constrain(_SETTLING_ITERATIONS)
    return scorer.eval()


def _checkpoint_keeper(
    flow: nn.Module, checkpoints: nn.ModuleList, schedule: PixelFlowSchedule, steps: int
) -> tuple[nn.Module, Callable[[int], None]]:
    """Return the moving average, which the run must save, and a function that fills `checkpoints` after each step."""
    if steps < len(checkpoints):
        raise DataError(f"{steps} steps cannot give {len(checkpoints)} checkpoints. Add epochs or patches.")
    gap = max(1, min(round(steps * schedule.checkpoint_epochs / schedule.epochs), steps // len(checkpoints)))
    due = {steps - 1 - gap * age: checkpoint for age, checkpoint in enumerate(reversed(checkpoints))}
    average = AveragedModel(flow, multi_avg_fn=get_ema_multi_avg_fn(schedule.averaging))

    def keep(step: int) -> None:
        if schedule.averaging or step in due:
            average.update_parameters(flow)
        if step in due:
            due[step].load_state_dict(average.module.state_dict())

    return average, keep
