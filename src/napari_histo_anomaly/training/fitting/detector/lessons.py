"""What a student is shown: the training patches, new views of them, and what the teachers said of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.detector.moved_views import moved_views
from napari_histo_anomaly.training.fitting.run import Run
from napari_histo_anomaly.training.fitting.teacher import Teacher, pooled
from napari_histo_anomaly.training.progress import Task


@dataclass(frozen=True)
class Lessons:
    """The patches and views that a student is shown, with their labels and the teachers' answers."""

    rounds: list[Patches]
    """The training patches, and then each round of views. All are equally long."""
    labels: np.ndarray
    """For every row of all rounds: a patch's label, or the teachers' probability for a view."""
    answers: list[Tensor]
    """The teachers' half-whitened features and their logits for every row. Empty if they were not asked."""

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray, device: torch.device | str) -> tuple[np.ndarray, np.ndarray, list[Tensor]]:
        """Gather the pixels, labels and answers of one batch."""
        places = zip(*np.divmod(rows, len(self.rounds[0])), strict=True)
        pixels = np.stack([self.rounds[index].pixels[row] for index, row in places])
        return pixels, self.labels[rows], [values[rows].to(device).float() for values in self.answers]


def prepare_lessons(
    train: Patches, teachers: Sequence[Teacher], views: int, turns: int, runs: Path | None, device: torch.device | str
) -> Task[Lessons]:
    """Ask the teachers once about each patch and each of its `views`. Without teachers there are no views."""
    if not teachers:
        return Lessons([train], train.labels, [])
    rounds, answers = [train], []
    for seed in range(views):
        rounds.append((yield from moved_views(train, seed, device)))
    for patches in rounds:
        own = []
        for teacher in teachers:
            ask = teacher.answers(patches, turns, "Asking the teacher", device)
            own.append((yield from Run(runs, 0, teacher.digest, patches.digest, turns).cached(ask)))
        answers.append(pooled(own))
    features, logits = (torch.cat(column) for column in zip(*answers, strict=True))
    labels = np.concatenate([train.labels, logits[len(train) :].sigmoid().numpy()])
    return Lessons(rounds, labels, [_half_whitened(features), logits])


def _half_whitened(features: Tensor) -> Tensor:
    """Centre the features and whiten them halfway.

    A fine-tuned teacher's features vary mostly along its logit, and would otherwise teach little beyond that.
    """
    centred = features.float() - features.float().mean(dim=0)
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
    return (centred @ (axes / (variances.clamp_min(0) + 1e-6 * variances.max() + 1e-12) ** 0.25)).half()
