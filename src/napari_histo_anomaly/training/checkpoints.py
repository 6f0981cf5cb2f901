"""Checkpoints along one training run, which stand in for an ensemble of flows."""

from collections.abc import Callable

from pydantic import Field
from torch import nn

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.training.recipes import Schedule


class FlowSchedule(Schedule):
    final_rate: float = Field(default=1, ge=0, le=1)
    """The learning rate at the end, as a share of the first."""
    checkpoint_epochs: float = Field(default=1, gt=0)
    """The time between checkpoints. The last one ends the run."""


def checkpoint_keeper(
    flow: nn.Module, checkpoints: nn.ModuleList, schedule: FlowSchedule, steps: int
) -> Callable[[int], None]:
    """A function to call after each step, which copies the flow into `checkpoints` when one is due."""
    if steps < len(checkpoints):
        raise DataError(f"{steps} steps cannot give {len(checkpoints)} checkpoints. Add epochs or patches.")
    gap = max(1, min(round(steps * schedule.checkpoint_epochs / schedule.epochs), steps // len(checkpoints)))
    due = {steps - 1 - gap * age: checkpoint for age, checkpoint in enumerate(reversed(checkpoints))}

    def keep(step: int) -> None:
        if step in due:
            due[step].load_state_dict(flow.state_dict())

    return keep
