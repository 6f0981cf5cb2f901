"""Long tasks are generators of progress, so that the command line and the window can both show them and stop them."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import TypeVar

from napari_histo_anomaly.models import ModelFile


@dataclass(frozen=True)
class TaskProgress:
    """One report from a long task: which step it is at, and how far that has got."""

    fraction: float
    """How much of the step named by `message` is done."""
    message: str
    model: ModelFile | None = None
    """The saved model, in a training's last report."""


Outcome = TypeVar("Outcome")
Task = Generator[TaskProgress, None, Outcome]
"""A long task, which yields its progress and returns its result."""


def run_silently(task: Task[Outcome], on_progress: Callable[[TaskProgress], object] = lambda _: None) -> Outcome:
    """Run a task to its end without printing anything, and return its result."""
    try:
        while True:
            on_progress(next(task))
    except StopIteration as end:
        return end.value


def trained_model(training: Iterator[TaskProgress]) -> ModelFile:
    """Run a training to its end, and return the model that it saved."""
    return [progress.model for progress in training if progress.model][-1]
