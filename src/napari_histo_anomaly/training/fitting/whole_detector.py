"""Trains all networks of a detector in one run: its first pass, its second look, and that one's early exits."""

from collections.abc import Callable, Iterator
from pathlib import Path

from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.detector.recipe import NextSteps
from napari_histo_anomaly.training.fitting.recipes import read_recipe
from napari_histo_anomaly.training.fitting.second_look.exits import ExitsRecipe, add_exits
from napari_histo_anomaly.training.fitting.second_look.fine_tuning import OutlinerRecipe
from napari_histo_anomaly.training.fitting.second_look.making import teach_outlines
from napari_histo_anomaly.training.progress import Task, TaskProgress
from napari_histo_anomaly.training.scenes.tissue import Tiles


def train_whole_detector(
    first_pass: Callable[[Path], Iterator[TaskProgress]],
    then: NextSteps,
    splits: tuple[Patches, Patches],
    tiles: Tiles,
    out: Path,
    runs: Path,
    device: str,
) -> Iterator[TaskProgress]:
    """Run `first_pass`, which saves a detector at the path that it is given, and take that through the next steps.

    Only the last step writes to `out`. The detectors on the way stay in `runs`.
    """
    # Both recipes are read first, so that a mistake in one does not show after an hour of training.
    tuning = read_recipe(OutlinerRecipe, then.fine_tune) if then.fine_tune else None
    exits = read_recipe(ExitsRecipe, then.exits) if then.exits else None
    model = yield from _saved(first_pass(runs / "first-pass" / out.name if tuning or exits else out))
    if tuning:
        path = runs / "fine-tuned" / out.name if exits else out
        model = yield from _saved(teach_outlines(model, tuning, splits[0], tiles, path, runs, device))
    if exits:
        yield from add_exits(model, exits, splits, tiles, out, device)


def _saved(training: Iterator[TaskProgress]) -> Task[ModelFile]:
    """Pass on a training's progress, and return the model that it saved."""
    for progress in training:
        yield progress
    assert progress.model
    return progress.model
