"""The batches that a first pass learns from: changed patches, or scenes that its teacher labels as they are made."""

from collections import deque
from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.training.data.augment import augment, middle, reimaged
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.detector.lessons import Lessons
from napari_histo_anomaly.training.fitting.detector.recipe import DetectorRecipe
from napari_histo_anomaly.training.fitting.run import ShuffledBatches, mixed_precision
from napari_histo_anomaly.training.fitting.teacher import Teacher, pooled
from napari_histo_anomaly.training.scenes.composing import UNKNOWN, compose
from napari_histo_anomaly.training.scenes.tissue import Tissue

_REMEMBERED_BATCHES = 200


class StudentBatch(NamedTuple):
    """What the student learns from in one step."""

    pixels: Tensor
    labels: Tensor
    answers: Sequence[Tensor]
    """The teachers' features and logits, for the first rows."""


class Course(Protocol):
    """A source of the student's batches, one for each step of its training."""

    steps: int
    digest: Hashable
    """A key that changes with the data."""
    data_text: str
    """What the data is, for the card."""

    def lesson(self, step: int, rng: np.random.Generator, student: nn.Module) -> StudentBatch: ...


class PatchCourse:
    """A course of shuffled and augmented patches, with a few extra ones added to each batch."""

    def __init__(
        self,
        recipe: DetectorRecipe,
        lessons: Lessons,
        extra: Patches | None,
        teachers: Sequence[Teacher],
        device: torch.device | str,
    ) -> None:
        self._recipe, self._lessons, self._extra = recipe, lessons, extra
        self._teachers, self._device = teachers, device
        self._batches = ShuffledBatches(len(lessons), recipe.schedule.batch, recipe.schedule.epochs, recipe.seed)
        self.steps, train = self._batches.steps, lessons.rounds[0]
        self.digest: Hashable = train.digest, extra and extra.digest
        self.data_text = train.counts_text + (f", with {extra.counts_text} added" if extra else "")

    def lesson(self, step: int, rng: np.random.Generator, student: nn.Module) -> StudentBatch:
        recipe, patch_px = self._recipe, self._recipe.network.patch_px
        pixels, labels, answers = self._lessons.take(self._batches[step], self._device)
        seen = augment(as_pixels(pixels, self._device), recipe.augmentation)
        if not answers:
            with torch.no_grad(), mixed_precision(self._device, recipe.schedule.bfloat16):
                answers = pooled([teacher(seen) for teacher in self._teachers])
        seen = middle(seen, patch_px)
        if self._extra:
            added = self._extra.sample(recipe.extra_share * len(labels), patch_px, rng)
            seen = torch.cat([seen, augment(as_pixels(added.pixels, self._device), recipe.augmentation)])
            labels = np.concatenate([labels, added.labels])
        return StudentBatch(seen, seen.new_tensor(labels), answers)


class SceneCourse:
    """A course of ever new scenes. Round after round, the student's own false alarms become more common in them.

    The teacher is slow. So it labels only the scenes whose label is unknown, and those are shown several times.
    """

    def __init__(self, recipe: DetectorRecipe, tissue: Tissue, teachers: Sequence[Teacher]) -> None:
        self._recipe, self._tissue, self._teachers = recipe, tissue, teachers
        self.steps = tissue.steps_in(recipe.schedule.epochs, recipe.schedule.batch)
        self.digest: Hashable = tissue.digest
        self.data_text = f"scenes made from {tissue.counts_text}"
        self._round = -1
        self._taught: deque[tuple[Tensor, ...]] = deque(maxlen=_REMEMBERED_BATCHES * recipe.schedule.batch)
        """The latest scenes that the teacher has seen: the pixels of each, its features and its logit."""

    @torch.no_grad()
    def lesson(self, step: int, rng: np.random.Generator, student: nn.Module) -> StudentBatch:
        recipe, patch_px = self._recipe, self._recipe.network.patch_px

        def alarm(pixels: Tensor) -> Tensor:
            return student.eval()(middle(pixels, patch_px))[1].sigmoid()

        if step * recipe.rounds // self.steps > self._round:
            self._round = step * recipe.rounds // self.steps
            self._tissue.mine(alarm, alarm)
        scenes = compose(self._tissue, recipe.schedule.batch, recipe.augmentation.zoom, any_shape=True)
        is_known = scenes.labels != UNKNOWN
        if step % recipe.showings == 0 or not self._taught:
            self._teach(scenes.pixels[~is_known | is_known.all()])
        chosen = (self._taught[row] for row in rng.integers(len(self._taught), size=max(2, int((~is_known).sum()))))
        pixels, features, logits = (torch.stack(each).float() for each in zip(*chosen, strict=True))
        turned = (pixels.mT if step % 2 else pixels).rot90(step // 2 % 4, (2, 3))
        seen = reimaged(torch.cat([turned, scenes.pixels[is_known]]), recipe.augmentation)
        return StudentBatch(
            middle(seen, patch_px), torch.cat([logits.sigmoid(), scenes.labels[is_known]]), [features, logits]
        )

    def _teach(self, pixels: Tensor) -> None:
        """Have the teachers label some scenes, and remember those for later batches."""
        with mixed_precision(pixels.device, True):
            features, logits = pooled([teacher(pixels) for teacher in self._teachers])
        self._taught.extend(zip(pixels.round().byte(), features, logits, strict=True))
