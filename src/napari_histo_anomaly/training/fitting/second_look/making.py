"""Three ways to give a detector a new second look: a trained classifier, a frozen encoder, or fine-tuning its own."""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

import torch

from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.models.second_look.network import LookNetwork, restore_look_network
from napari_histo_anomaly.models.second_look.weights import second_look_card, unpacking
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.pretrained import as_encoder, has_fixed_size, open_timm, provenance
from napari_histo_anomaly.training.fitting.second_look.fine_tuning import OutlinerRecipe, fine_tune
from napari_histo_anomaly.training.fitting.second_look.heads import EncoderRecipe, fit_head
from napari_histo_anomaly.training.fitting.second_look.saving import save_with_second_look
from napari_histo_anomaly.training.fitting.teacher import TimmTeacher
from napari_histo_anomaly.training.progress import TaskProgress
from napari_histo_anomaly.training.scenes.tissue import Tiles, Tissue

_LARGEST_DEFAULT_INPUT_PX = 224
"""Some transformers state a far larger input than a patch can fill."""


def add_second_look(detector: ModelFile, teacher: TimmTeacher, train: Patches, out: Path) -> Iterator[TaskProgress]:
    """Write to `out` a detector with the first pass of `detector`, whose candidates `teacher` judges as it is."""
    mpp, config = train.mpp or detector.card.mpp, teacher.net.pretrained_cfg
    network = LookNetwork(
        as_encoder(teacher.net, config.get("mpp", mpp), config.get("patch_px", train.side_px), teacher.input_px)
    )
    classifier = teacher.net.get_classifier()
    weight, bias = teacher.tumour_logit(classifier.weight.flatten(1).T), teacher.tumour_logit(classifier.bias[None])
    network.head.load_state_dict({"weight": weight[None], "bias": bias})
    yield from save_with_second_look(detector, network, train, mpp, teacher.origin, out)


def add_frozen_encoder(
    detector: ModelFile,
    source: str,
    recipe: EncoderRecipe,
    splits: tuple[Patches, Patches],
    tiles: Tiles,
    out: Path,
    device: torch.device | str = "cpu",
) -> Iterator[TaskProgress]:
    """Write to `out` a detector with the first pass of `detector`, and a pretrained timm model as its second look.

    The model stays as it is, while a head is fitted to its tokens.
    """
    (train, valid), wanted = splits, recipe.encoder
    data_mpp, net = train.mpp or recipe.mpp, open_timm(source, wanted.input_px, **wanted.options)
    mpp = wanted.mpp or data_mpp
    patch_px = wanted.patch_px or round(train.side_px * data_mpp / mpp)
    input_px = wanted.input_px or min(net.pretrained_cfg["input_size"][-1], _LARGEST_DEFAULT_INPUT_PX)
    if has_fixed_size(net) and input_px != (wanted.input_px or net.pretrained_cfg["input_size"][-1]):
        net = open_timm(source, input_px, **wanted.options)
    encoder, origin = as_encoder(net, mpp, patch_px, input_px).to(device), f"{provenance(net)}, frozen"
    del net
    tissue = Tissue(train, tiles, round(patch_px * mpp / data_mpp), device)
    network, note = yield from fit_head(
        encoder, recipe, tissue, valid.resampled(data_mpp, patch_px, mpp, recipe.checks)
    )
    if data_mpp > 1.2 * mpp:
        note += f" Its patches were enlarged from {data_mpp:g} um/px; it will do better on some cut at {mpp:g}."
    yield from save_with_second_look(detector, network, train, data_mpp, origin, out, recipe.checks, note)


def teach_outlines(
    detector: ModelFile,
    recipe: OutlinerRecipe,
    train: Patches,
    tiles: Tiles,
    out: Path,
    runs: Path | None = None,
    device: torch.device | str = "cpu",
) -> Iterator[TaskProgress]:
    """Write to `out` a copy of `detector` whose whole second look is trained further, until its tokens outline."""
    card, origin = detector.card, second_look_card(detector).origin
    train.require(card.look_px, card.look_mpp)
    with unpacking(detector) as weights:
        network = restore_look_network(card, weights.network())
    labeller = None if network.encoder.pooled else deepcopy(network)
    if network.encoder.pooled:
        torch.manual_seed(recipe.seed)
        network.encoder.pooled = False
        network = LookNetwork(network.encoder)
    tissue = Tissue(train, tiles, card.look_px, device)
    yield from fine_tune(network, recipe, tissue, labeller, runs, device)
    origin = f"{origin}; taught to outline on scenes made from {tissue.counts_text}"
    yield from save_with_second_look(detector, network.eval(), train, card.look_mpp, origin, out)
