"""Trains a first pass on the loss hard + beta * soft + lambda * guide + gamma * penalty (Kong et al. 2018)."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.map_kinds import DETECTOR
from napari_histo_anomaly.models import ModelFile, save_model
from napari_histo_anomaly.models.detector.classifier import Detector, Student
from napari_histo_anomaly.models.detector.shape import DetectorShape
from napari_histo_anomaly.models.second_look import copy_second_look
from napari_histo_anomaly.training.auroc import auroc
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.detector.calibration import calibrate, fit_domain_check
from napari_histo_anomaly.training.fitting.detector.courses import Course, PatchCourse, SceneCourse
from napari_histo_anomaly.training.fitting.detector.lessons import prepare_lessons
from napari_histo_anomaly.training.fitting.detector.recipe import DetectorRecipe, LossWeights
from napari_histo_anomaly.training.fitting.optimisers import optimisers_for
from napari_histo_anomaly.training.fitting.run import Run, mixed_precision
from napari_histo_anomaly.training.fitting.teacher import TEMPERATURE, Teacher
from napari_histo_anomaly.training.progress import Task, TaskProgress
from napari_histo_anomaly.training.scenes.tissue import Tiles, Tissue


def distillation_loss(
    losses: LossWeights,
    logits: Tensor,
    labels: Tensor,
    adapted: Tensor,
    answers: Sequence[Tensor],
    weights: Sequence[Tensor],
) -> Tensor:
    """Add up the four terms of the student's loss.

    `answers` are the teacher's features and logits for the first rows; the other rows have only their label. `adapted`
    are the student's features, mapped to the teacher's.
    """
    loss = losses.hard * functional.binary_cross_entropy_with_logits(logits, labels)
    if losses.soft:
        ours, theirs = (torch.sigmoid(values / TEMPERATURE) for values in (logits[: len(answers[1])], answers[1]))
        loss = loss + losses.soft * 2 * functional.mse_loss(ours, theirs)  # the two classes' gaps are equal
    if losses.guide:
        # Relative to the features' own spread, so that one weight suits every teacher.
        gap = functional.mse_loss(adapted[: len(answers[0])], answers[0])
        loss = loss + losses.guide * gap / (answers[0].var(dim=0).mean() + 1e-6)
    if losses.penalty:
        loss = loss + losses.penalty * sum(weight.square().sum() for weight in weights if weight.ndim > 1)
    return loss


def train_detector(
    recipe: DetectorRecipe,
    train: Patches,
    valid: Patches,
    out: Path,
    *,
    teachers: Sequence[Teacher] = (),
    extra: Patches | None = None,
    tiles: Tiles | None = None,
    start: ModelFile | None = None,
    second_look_from: ModelFile | None = None,
    runs: Path | None = None,
    device: torch.device | str = "cpu",
    about: str = "",
) -> Iterator[TaskProgress]:
    """Train a first pass, calibrate it on `valid`, and write the card to `out` with the weights beside it.

    The new first pass gets the second look of the detector `second_look_from`. With `tiles`, it learns from scenes.
    """
    shape = recipe.network
    for patches in filter(None, (train, valid, extra)):
        patches.require(shape.patch_px, recipe.mpp)
    if recipe.losses.need_teacher and not teachers:
        raise DataError("The soft and guided losses need a teacher. Give --teacher, or switch both off.")
    if start and (DetectorShape(**start.card.network), start.card.mpp) != (shape, recipe.mpp):
        raise DataError(f"{start.path} has other layers or another resolution than the recipe. Use its own recipe.")
    if second_look_from and second_look_from.card.format_version < 3 and second_look_from.card.mpp != recipe.mpp:
        raise DataError(f"The second look of {second_look_from.path} needs another resolution. Give --no-second-look.")
    if tiles and not recipe.losses.need_teacher:
        raise DataError("Only a teacher can label the scenes that are made from tiles. Give --teacher.")
    teachers = [teacher.to(device).eval() for teacher in teachers if recipe.losses.need_teacher]
    for teacher in teachers:
        teacher.require(train, recipe.mpp)
    course: Course
    if tiles:
        course = SceneCourse(recipe, Tissue(train, tiles, train.side_px, device), teachers)
    else:
        asked_once = teachers if recipe.teacher_sees == "original" else ()
        lessons = yield from prepare_lessons(train, asked_once, recipe.views, recipe.teacher_turns, runs, device)
        course = PatchCourse(recipe, lessons, extra, teachers, device)
    student = yield from _distil(recipe, course, teachers, start, runs, device)

    logits = yield from calibrate(student, valid, shape.patch_px)
    detector = Detector(shape, student).to(device).eval()
    yield from fit_domain_check(detector, train, shape.patch_px, recipe.seed)
    figure = auroc(valid.labels, logits)
    card = recipe.new_card(
        shape,
        name=out.stem,
        source=DETECTOR.source,
        scores=("tumor",),
        data=f"{about} Trained on {course.data_text}; calibrated on {valid.counts_text}.".strip(),
        figures={"validation_auroc": round(figure, 4)},
        starting_weights="; ".join([_origin(start), *(f"taught by {teacher.origin}" for teacher in teachers)]),
        second_look=second_look_from.card.second_look if second_look_from else None,
        **recipe.card.model_dump(),
    )
    if second_look_from:
        copy_second_look(second_look_from, out.parent)
    yield TaskProgress(1, f"Saved {out}. Validation AUROC {figure:.3f}.", save_model(card, detector, out))


def _distil(
    recipe: DetectorRecipe,
    course: Course,
    teachers: Sequence[Teacher],
    start: ModelFile | None,
    runs: Path | None,
    device: torch.device | str,
) -> Task[Student]:
    """Train the student on a course, and return the moving average of its weights."""
    shape, schedule = recipe.network, recipe.schedule
    torch.manual_seed(recipe.seed)
    student = Student(shape)
    if start:
        student.copy_from(start.load_trainable())
    first = {
        name: tensor.clone() for name, tensor in student.state_dict().items() if start and tensor.is_floating_point()
    }
    adaptation = nn.Linear(shape.width, sum(teacher.width for teacher in teachers) or 1)
    average = AveragedModel(
        student, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / (1 + course.steps / 40)), use_buffers=True
    )
    parts = nn.ModuleList([student, adaptation, average.requires_grad_(False)])
    parts.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int, rng: np.random.Generator) -> Tensor:
        seen, labels, answers = course.lesson(step, rng, average)
        with mixed_precision(device, schedule.bfloat16):
            features, logits = (values.float() for values in student(seen))
        return distillation_loss(recipe.losses, logits, labels, adaptation(features), answers, [*student.parameters()])

    optimisers = optimisers_for(parts[:2], schedule.learning_rate, schedule.weight_decay)
    ingredients = [recipe.model_dump(exclude={"card", "start_share", "then"}), course.digest, start and start.identity]
    yield from Run(runs, recipe.seed, *ingredients, [teacher.digest for teacher in teachers]).fit(
        "Training the detector",
        parts,
        optimisers,
        course.steps,
        loss_at,
        after_step=lambda step: average.update_parameters(student),
    )
    last = average.module.state_dict()
    student.load_state_dict(last | {name: last[name].cpu().lerp(first[name], recipe.start_share) for name in first})
    return student.eval()


def _origin(start: ModelFile | None) -> str:
    return f'the detector "{start.card.name}" (its own: {start.card.starting_weights})' if start else "none"
