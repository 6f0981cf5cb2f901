"""Fine-tuning a pretrained timm model into a teacher."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional

from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.storage import write_file
from napari_histo_anomaly.training.auroc import auroc
from napari_histo_anomaly.training.data.augment import Augmentation, augment
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.optimisers import freeze, layered_optimiser
from napari_histo_anomaly.training.fitting.recipes import Recipe, Schedule
from napari_histo_anomaly.training.fitting.run import Run, ShuffledBatches, mixed_precision
from napari_histo_anomaly.training.fitting.teacher.networks import TEMPERATURE, TimmTeacher
from napari_histo_anomaly.training.progress import TaskProgress

_OF_TRAINING = ("num_classes", "drop_path_rate")
"""Options of timm that fine-tuning sets. All others say how to build the network, and are saved with it."""


class TeacherRecipe(Recipe):
    """The settings with which a pretrained model is fine-tuned into a teacher."""

    augmentation: Augmentation = Augmentation()
    model: str
    """A timm name, or a folder with config.json and model.safetensors."""
    input_px: int = Field(gt=0, le=2048)
    """The side to which the whole patch is resized."""
    frozen_share: float = Field(default=0, ge=0, lt=1)
    """The share of the weights, counted by tensor from the input, that stay as they are. It saves time."""
    schedule: Schedule
    layer_decay: float = Field(default=1, gt=0, le=1)
    """Each layer's learning rate as a share of the next layer's."""
    drop_path: float | None = Field(default=None, ge=0, lt=1)
    """How often the last block is skipped in training, for networks that can. Earlier blocks are skipped less."""
    temperature: float = Field(default=TEMPERATURE, gt=0)
    label_smoothing: float = Field(default=0, ge=0, lt=1)
    max_gradient_norm: float | None = Field(default=None, gt=0)
    extra_share: float = Field(default=0.05, gt=0, lt=1)
    """The part of each batch that is added from extra patches, such as hard negatives."""


def train_teacher(
    recipe: TeacherRecipe,
    train: Patches,
    valid: Patches,
    out: Path,
    runs: Path | None,
    device: torch.device | str,
    extra: Patches | None = None,
) -> Iterator[TaskProgress]:
    """Fine-tune the recipe's model to tell tumour from normal, and save it in the folder `out`, in timm's format."""
    for patches in filter(None, (train, extra)):
        patches.require(train.side_px, recipe.mpp)
    torch.manual_seed(recipe.seed)
    teacher = TimmTeacher(recipe.model, recipe.input_px, num_classes=2, drop_path_rate=recipe.drop_path)
    teacher.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    freeze(teacher, recipe.frozen_share)
    schedule = recipe.schedule
    batches = ShuffledBatches(len(train), schedule.batch, schedule.epochs, recipe.seed)

    def loss_at(step: int, rng: np.random.Generator) -> Tensor:
        pixels, labels = train.pixels[batches[step]], train.labels[batches[step]]
        if extra:
            added = extra.sample(recipe.extra_share * len(labels), train.side_px, rng)
            pixels, labels = np.concatenate([pixels, added.pixels]), np.concatenate([labels, added.labels])
        seen = augment(as_pixels(pixels, device), recipe.augmentation)
        with mixed_precision(device, schedule.bfloat16):
            logits = teacher(seen)[1].float()
        targets = logits.new_tensor(labels + recipe.label_smoothing * (0.5 - labels))
        return functional.binary_cross_entropy_with_logits(logits / recipe.temperature, targets)

    run = Run(runs, recipe.seed, recipe, teacher.digest, train.digest, extra and extra.digest)
    optimiser = layered_optimiser(
        teacher.net, schedule.learning_rate, schedule.weight_decay, recipe.layer_decay, recipe.max_gradient_norm
    )
    yield from run.fit("Fine-tuning the teacher", teacher, [optimiser], batches.steps, loss_at)
    _, logits = yield from teacher.answers(valid, 1, "Validating", device)
    figure = auroc(valid.labels, logits.numpy())
    card = {"data": train.counts_text, "recipe": recipe.model_dump(), "figures": {"validation_auroc": figure}}
    _save(teacher, out, card)
    yield TaskProgress(1, f"Saved the teacher in {out}. Validation AUROC {figure:.3f}.")


def _save(teacher: TimmTeacher, out: Path, card: dict[str, Any]) -> None:
    source = teacher.net.pretrained_cfg
    kept = {key: source[key] for key in ("mean", "std", "license", "first_conv", "classifier") if source.get(key)}
    name = ".".join(filter(None, (source["architecture"], source.get("tag"))))
    config = {
        "architecture": source["architecture"],
        "num_classes": 2,
        "label_names": ["normal", "tumor"],
        "model_args": {key: value for key, value in source["model_args"].items() if key not in _OF_TRAINING},
        "pretrained_cfg": {
            **kept,
            "input_size": [3, teacher.input_px, teacher.input_px],
            "description": f"{name}, fine-tuned",
        },
        "card": card,
    }
    weights = {key: value.cpu().contiguous() for key, value in teacher.net.state_dict().items()}
    write_file(out / "model.safetensors", save(weights))
    write_file(out / "config.json", json.dumps(config, indent=1))
