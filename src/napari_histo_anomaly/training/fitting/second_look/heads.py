"""Light heads for a frozen encoder. Scenes are encoded once, and the heads then learn from their tokens in seconds."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from napari_histo_anomaly.errors import ModelError, needing_memory
from napari_histo_anomaly.models.card import Strict
from napari_histo_anomaly.models.second_look import TUMOUR
from napari_histo_anomaly.models.second_look.network import Encoder, LookNetwork, patch_logits
from napari_histo_anomaly.training.auroc import auroc
from napari_histo_anomaly.training.data.augment import Augmentation, reimaged
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.detector.calibration import platt_line
from napari_histo_anomaly.training.fitting.recipes import Recipe
from napari_histo_anomaly.training.fitting.run import Run, mixed_precision
from napari_histo_anomaly.training.inference import infer_several
from napari_histo_anomaly.training.progress import Task, TaskProgress
from napari_histo_anomaly.training.scenes.composing import UNKNOWN, Scenes, compose
from napari_histo_anomaly.training.scenes.loss import on_tokens, outlining_loss
from napari_histo_anomaly.training.scenes.tissue import Tissue

_ENCODED_TOGETHER, _BATCH = 32, 64
_RATE, _WEIGHT_DECAY = 3e-3, 0.5
_MOST_AUROC_LOST = 0.01
"""Outlines are used only where the tokens tell tumour nearly as well as the whole patch does."""


class EncoderSettings(Strict):
    """What an encoder is shown. By default that is the whole training patch, at the resolution that it has."""

    mpp: float | None = Field(default=None, gt=0)
    patch_px: int | None = Field(default=None, gt=0, le=2048)
    input_px: int | None = Field(default=None, gt=0, le=2048)
    options: dict[str, Any] = Field(default_factory=dict)
    """Arguments for timm that the model's own configuration lacks."""


class EncoderRecipe(Recipe):
    """The settings with which a head is fitted to a frozen encoder."""

    encoder: EncoderSettings = EncoderSettings()
    augmentation: Augmentation = Augmentation()
    scenes: int = Field(default=1500, ge=_ENCODED_TOGETHER, le=100_000)
    steps: int = Field(default=400, gt=0)
    checks: int = Field(default=400, ge=8)
    """How many validation patches choose and calibrate the head, and how many training patches are kept as examples."""
    outlines: bool | None = None
    """Whether the tokens outline tumour. By default the validation patches decide."""


def fit_head(encoder: Encoder, recipe: EncoderRecipe, tissue: Tissue, valid: Patches) -> Task[tuple[LookNetwork, str]]:
    """Give an encoder a calibrated head that outlines or only judges. Return it, and a note on how well it does."""
    device = encoder.mean.device

    def describe(pixels: Tensor) -> list[Tensor]:
        with mixed_precision(device, True):
            return [each.half().cpu() for each in encoder.describe(pixels)]

    with needing_memory("keep the encoder's tokens", "Lower `scenes` in the recipe"):
        grids, wholes, truth = yield from _encode_scenes(describe, recipe, tissue, encoder.card.patch_px)
    valid_grids, valid_wholes = yield from infer_several(describe, valid.pixels, device, "Validating")
    if not (grids.isfinite().all() and wholes.isfinite().all()):
        raise ModelError("No model was saved: the encoder's tokens are no numbers. Check its weights.")

    def judging_loss(logits: Tensor, scenes: Scenes) -> Tensor:
        is_known = (scenes.labels != UNKNOWN).float()
        return functional.binary_cross_entropy_with_logits(logits.flatten(), scenes.labels, is_known)

    judge = yield from _fit(wholes, truth, 1, judging_loss, recipe)
    outliner = yield from _fit(grids, truth, 2, lambda logits, scenes: outlining_loss(logits, scenes, False), recipe)
    judged, outlined = _calibrate(judge, valid_wholes, valid), _calibrate(outliner, valid_grids, valid)
    outlines = outlined >= judged - _MOST_AUROC_LOST if recipe.outlines is None else recipe.outlines
    encoder.pooled = not outlines
    network = LookNetwork(encoder).to(device)
    network.head.load_state_dict((outliner if outlines else judge).state_dict())
    job = "Its tokens outline tumour." if outlines else "It judges candidates, and the first pass outlines them."
    return network.eval(), f"{job} Validation AUROC: {outlined:.3f} by tokens, {judged:.3f} by whole patches."


def _encode_scenes(
    describe: Callable[[Tensor], list[Tensor]], recipe: EncoderRecipe, tissue: Tissue, patch_px: int
) -> Task[tuple[Tensor, Tensor, Scenes]]:
    """Encode new scenes. Return each one's grid of tokens and its pooled token, and what they should say."""
    torch.manual_seed(recipe.seed)
    batches = []
    for done in range(0, recipe.scenes, _ENCODED_TOGETHER):
        yield TaskProgress(done / recipe.scenes, "Encoding scenes")
        with torch.no_grad():
            scenes = compose(tissue, _ENCODED_TOGETHER, recipe.augmentation.zoom, any_shape=False)
            seen = functional.interpolate(reimaged(scenes.pixels, recipe.augmentation), patch_px, mode="bicubic")
            grid, whole = describe(seen.clamp(0, 255))
        batches.append([grid, whole, *(each.cpu() for each in on_tokens(scenes, grid.shape[1]))])
    grids, wholes, *truth = map(torch.cat, zip(*batches, strict=True))
    return grids, wholes, Scenes(*truth)


def _fit(
    tokens: Tensor, truth: Scenes, outputs: int, loss: Callable[[Tensor, Scenes], Tensor], recipe: EncoderRecipe
) -> Task[nn.Linear]:
    """Fit a linear head. It learns on standardised features, and is then rewritten to take them as they are."""
    sample = tokens[:256].flatten(0, 2).float()
    mean, spread = sample.mean(dim=0), sample.std(dim=0) + 0.05 * sample.std(dim=0).mean() + 1e-6
    head = nn.Linear(len(mean), outputs)
    nn.init.zeros_(head.weight)

    def loss_at(_: int, rng: np.random.Generator) -> Tensor:
        rows = torch.from_numpy(rng.integers(len(tokens), size=_BATCH))
        logits = head((tokens[rows].float() - mean) / spread).permute(0, 3, 1, 2)
        return loss(logits, Scenes(*(each[rows] for each in truth)))

    optimiser = torch.optim.AdamW(head.parameters(), _RATE, weight_decay=_WEIGHT_DECAY)
    yield from Run(None, recipe.seed).fit("Fitting the head", head, [optimiser], recipe.steps, loss_at)
    head.requires_grad_(False).weight.div_(spread)
    head.bias.sub_(head.weight @ mean)
    return head


def _calibrate(head: nn.Linear, tokens: Tensor, valid: Patches) -> float:
    """Make a head's tumour logit fit the validation labels, and return its AUROC on them."""
    logits = torch.cat([patch_logits(head(each.float()).permute(0, 3, 1, 2)) for each in tokens.split(_BATCH)])
    slope, intercept = platt_line(logits.double().numpy(), valid.labels)
    head.weight[TUMOUR] *= slope
    head.bias[TUMOUR] = slope * head.bias[TUMOUR] + intercept
    return auroc(valid.labels, logits.numpy())
