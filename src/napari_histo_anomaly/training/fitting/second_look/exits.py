"""Teaches a second look where to stop early: its exits learn to guess its own answers."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field
from scipy.special import logit
from torch import Tensor, nn
from torch.nn import functional

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.models import ModelFile, save_model
from napari_histo_anomaly.models.card import ExitsCard
from napari_histo_anomaly.models.second_look import TUMOUR, copy_second_look
from napari_histo_anomaly.models.second_look.exits import Exit, stages, standardised
from napari_histo_anomaly.models.second_look.network import LookNetwork, restore_look_network
from napari_histo_anomaly.models.second_look.weights import save_tensors, second_look_card, unpacking
from napari_histo_anomaly.training.data.augment import Augmentation, reimaged
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.recipes import Recipe
from napari_histo_anomaly.training.fitting.run import mixed_precision
from napari_histo_anomaly.training.progress import Task, TaskProgress
from napari_histo_anomaly.training.scenes.composing import compose
from napari_histo_anomaly.training.scenes.tissue import Tiles, Tissue

_BATCH = 32
_STEPS_IN_A_UNIT = 12
"""The scale at which standardised tokens are rounded to bytes, so that they fit into memory."""


class ExitsRecipe(Recipe):
    """The settings with which a second look's early exits are trained."""

    blocks: tuple[int, ...] = Field(min_length=1)
    """The blocks of the transformer after which it may stop."""
    scenes: int = Field(ge=_BATCH)
    checks: int = Field(ge=_BATCH)
    """The number of scenes, made of validation patches, on which each exit's level is set."""
    steps: int = Field(gt=0)
    lost_share: float = Field(ge=0, lt=1)
    """Of the checks in which the whole network would list tumour, the share that each exit may let go."""
    margin: float = Field(ge=0)
    """By how many logits each level is lowered further, for tissue that is unlike the checks."""
    augmentation: Augmentation = Augmentation()


class _Seen(NamedTuple):
    """Scenes as the second look sees them."""

    inner: list[Tensor]
    """For each exit, its grids of tokens."""
    logits: Tensor


def add_exits(
    detector: ModelFile,
    recipe: ExitsRecipe,
    splits: tuple[Patches, Patches],
    tiles: Tiles,
    out: Path,
    device: torch.device | str = "cpu",
) -> Iterator[TaskProgress]:
    """Write to `out` the same detector, whose second look ends early where it is sure that there is no tumour."""
    card, look, blocks = detector.card, second_look_card(detector), sorted(set(recipe.blocks))
    if look.adaptation or not look.in_integers:
        raise ModelError("Early exits serve only a second look that runs in 8 bits, and has not learnt from verdicts.")
    train, valid = splits
    train.require(card.look_px, card.look_mpp)
    torch.manual_seed(recipe.seed)
    with unpacking(detector) as weights:
        network = restore_look_network(card, weights.network()).to(device)
    tissue = Tissue(train, tiles, card.look_px, device)
    if (card.patch_px, card.mpp) == (card.look_px, card.look_mpp):  # most looks are at the first pass's false alarms
        first_pass = detector.load().to(device)
        tissue.mine(*[lambda pixels: first_pass(pixels)[:, 0, 0, 0]] * 2)
    lessons = yield from _look_at_scenes(network, blocks, tissue, recipe.scenes, recipe.augmentation)
    checks = yield from _look_at_scenes(
        network, blocks, Tissue(valid, {}, card.look_px, device), recipe.checks, recipe.augmentation
    )

    exits, levels = nn.ModuleList(), {}
    is_listed = _peaks(checks.logits) > logit(card.threshold)
    for block, inner, checked in zip(blocks, lessons.inner, checks.inner, strict=True):
        exits.append(its_exit := (yield from _fit_exit(inner, lessons.logits, recipe.steps, block)))
        with torch.no_grad():
            peaks = torch.cat([_peaks(its_exit(each.float())) for each in checked.split(_BATCH)])
        safe = np.quantile(peaks[is_listed], recipe.lost_share) - recipe.margin if is_listed.any() else np.inf
        levels[block] = round(float(min(safe, logit(card.outline_level or card.threshold))), 2)

    copy_second_look(detector, out.parent)
    sha256 = save_tensors({name: each.numpy() for name, each in exits.state_dict().items()}, out.parent)
    look = look.model_copy(update={"exits": ExitsCard(weights_sha256=sha256, levels=levels)})
    model = save_model(card.model_copy(update={"name": out.stem, "second_look": look}), detector.load_trainable(), out)
    yield TaskProgress(1, f"Saved {out}, whose second look can end early.", model)


@torch.no_grad()
def _look_at_scenes(
    network: LookNetwork, blocks: list[int], tissue: Tissue, count: int, how: Augmentation
) -> Task[_Seen]:
    """Run the second look on new scenes, and keep its tokens at each exit and its final logits."""
    *early, last = stages(network.encoder, blocks)
    inner, logits = [list[Tensor]() for _ in blocks], []
    for done in range(0, count, _BATCH):
        yield TaskProgress(done / count, f"Looking at {count:,} scenes")
        values = reimaged(compose(tissue, _BATCH, how.zoom, any_shape=True).pixels, how)
        with mixed_precision(values.device, True):
            for stage, kept in zip(early, inner, strict=True):
                grid = standardised(network.encoder.as_grid(values := stage(values)).float())
                kept.append((grid * _STEPS_IN_A_UNIT).round_().clamp_(-127, 127).to("cpu", torch.int8))
            logits.append(network.logits(last(values)).permute(0, 2, 3, 1).cpu())
    return _Seen([torch.cat(each) for each in inner], torch.cat(logits))


def _fit_exit(inner: Tensor, logits: Tensor, steps: int, block: int) -> Task[Exit]:
    """Train one exit to guess the final logits from the tokens after its block."""
    its_exit = Exit(inner.shape[-1])
    optimiser = torch.optim.AdamW(its_exit.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps)
    for step in range(steps):
        rows = torch.randint(len(inner), (_BATCH,))
        guessed, wanted = its_exit(inner[rows].float()), logits[rows]
        # What decides is the likeliest token of a look, so that is taught besides them all.
        loss = 4 * _guessing_loss(guessed, wanted) + _guessing_loss(_peaks(guessed), _peaks(wanted))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        yield TaskProgress(step / steps, f"Teaching the exit after block {block}")
    return its_exit


def _peaks(logits: Tensor) -> Tensor:
    return logits[..., TUMOUR].amax(dim=(1, 2))


def _guessing_loss(guessed: Tensor, wanted: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(guessed, wanted.sigmoid())
