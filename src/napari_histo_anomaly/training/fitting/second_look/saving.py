"""A trained network becomes a detector's second look."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.models import ModelFile, save_model
from napari_histo_anomaly.models.card import SecondLookCard
from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.models.second_look import TUMOUR, copy_second_look, load_second_look, save_second_look
from napari_histo_anomaly.models.second_look.exported import InexactExportError
from napari_histo_anomaly.models.second_look.network import LookNetwork, middle_mean
from napari_histo_anomaly.models.second_look.weights import Examples
from napari_histo_anomaly.storage import scratch_folder, writing
from napari_histo_anomaly.training.data.augment import Augmentation, augment
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.inference import infer
from napari_histo_anomaly.training.progress import Task, TaskProgress

_EXAMPLES = 3000
_COMPARED_PATCHES = 16
_MOST_MEAN_GAP = 0.03
"""The largest mean gap between the probabilities of a network in torch and those that a scan will get."""


def save_with_second_look(
    detector: ModelFile,
    network: LookNetwork,
    train: Patches,
    train_mpp: float,
    origin: str,
    out: Path,
    examples: int = _EXAMPLES,
    note: str = "",
) -> Iterator[TaskProgress]:
    """Write to `out` a detector with the first pass of `detector` and `network` as its second look.

    It runs in 8 bits if it then answers as it does in torch. Raises ModelError, and saves nothing, if it never does.
    """
    encoder = network.encoder.card
    seen = train.resampled(train_mpp, encoder.patch_px, encoder.mpp, examples)
    described = yield from describe_examples(network, seen)
    yield TaskProgress(0, "Making it ready for scans")
    for in_integers in (True, False):
        with writing(out), scratch_folder(out) as scratch, suppress(InexactExportError):
            look = write_second_look(network, described, origin, scratch, in_integers)
            changes = {"name": out.stem, "format_version": 3, "second_look": look, "figures": {}}
            trial = replace(detector, card=detector.card.model_copy(update=changes), path=scratch / out.name)
            if _answers_alike(replace(trial, identity=look.weights_sha256), network, seen.pixels[:_COMPARED_PATCHES]):
                copy_second_look(trial, out.parent)
                break
    else:
        raise ModelError(f"No model was saved: {origin} answers differently once it is exported. Choose another.")
    model = save_model(trial.card, detector.load_trainable(), out)
    yield TaskProgress(1, f"Saved {out}, with its new second look. {note}".strip(), model)


def describe_examples(network: LookNetwork, patches: Patches) -> Task[Examples]:
    """Restain patches at random and describe each by one token. Learning from verdicts is checked against these."""

    def describe(pixels: Tensor) -> Tensor:
        tokens = network.encoder(augment(pixels, Augmentation()))
        return middle_mean(tokens, network.logits(tokens))

    torch.manual_seed(0)
    tokens = yield from infer(describe, patches.pixels, network.head.weight.device, "Describing examples")
    return Examples(tokens.numpy(), patches.labels)


def write_second_look(
    network: LookNetwork, examples: Examples, origin: str, folder: Path, in_integers: bool
) -> SecondLookCard:
    """Write a network's weights into `folder`, and return the card that goes with them."""
    weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    return SecondLookCard(
        network=network.encoder.card,
        weights_sha256=save_second_look(weights, examples, folder, in_integers),
        origin=origin,
        outlines=not network.encoder.pooled,
        in_integers=in_integers,
    )


def _answers_alike(model: ModelFile, network: LookNetwork, patches: np.ndarray) -> bool:
    """Whether a saved second look, run as in a scan, gives the probabilities that its network does in torch."""
    with torch.no_grad():
        exact = expit(network(as_pixels(patches, network.head.weight.device))[:, TUMOUR].cpu().numpy())
    scanned = np.stack([load_second_look(model).probabilities(patch)[TUMOUR] for patch in patches])
    return bool(np.abs(scanned - exact).mean() <= _MOST_MEAN_GAP)
