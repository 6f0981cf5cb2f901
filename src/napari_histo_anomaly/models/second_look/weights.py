"""The file with a second look's weights. Many detectors can share one, so it is named by its content."""

import functools
import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from napari_histo_anomaly.errors import ModelError, is_out_of_memory
from napari_histo_anomaly.models.card import SecondLookCard, TransformerShape
from napari_histo_anomaly.models.files import BUNDLED, ModelFile, read_weights
from napari_histo_anomaly.models.second_look.judge import SecondLook
from napari_histo_anomaly.models.second_look.transformer import Transformer
from napari_histo_anomaly.storage import write_file


def load_second_look(model: ModelFile) -> SecondLook:
    """A detector's second look, with what it has learnt from verdicts. The last two networks stay loaded."""
    card = _card_of(model)
    second_look = _load(_find(model), card.weights_sha256, card.network)
    if not card.adaptation:
        return second_look
    if len(card.adaptation) != len(second_look.head):
        raise ModelError(f"{model.path} is damaged: its adaptation does not fit its second look. Copy it again.")
    return replace(second_look, adaptation=np.array(card.adaptation, np.float32))


def save_second_look(
    tensors: Mapping[str, np.ndarray], example_features: np.ndarray, example_labels: np.ndarray, folder: Path
) -> str:
    """Write a quantised transformer and its examples into `folder`. Returns the SHA-256 that a card names them by."""
    scale = np.abs(example_features).max(axis=0) / 127 + 1e-12
    examples = {
        "examples.features": np.round(example_features / scale).astype(np.int8),
        "examples.scale": scale.astype(np.float32),
        "examples.labels": example_labels.astype(np.int8),
    }
    weights = save({name: np.ascontiguousarray(tensor) for name, tensor in {**tensors, **examples}.items()})
    sha256 = hashlib.sha256(weights).hexdigest()
    write_file(folder / _file_name(sha256), weights)
    return sha256


def copy_second_look(model: ModelFile, folder: Path) -> None:
    """Give a new model in `folder` its own copy, since a later release may bundle another second look."""
    source = _find(model)
    if not (folder / source.name).exists():
        write_file(folder / source.name, read_weights(source))


def _card_of(model: ModelFile) -> SecondLookCard:
    if model.card.second_look is None:
        raise ModelError(f'The model "{model.card.name}" has no second look. Choose one that has, such as "detector".')
    return model.card.second_look


def _file_name(sha256: str) -> str:
    return f"second-look-{sha256[:12]}.safetensors"


def _find(model: ModelFile) -> Path:
    name = _file_name(_card_of(model).weights_sha256)
    for folder in (model.path.parent, BUNDLED):
        if (folder / name).is_file():
            return folder / name
    raise ModelError(f"{model.path} needs its second look, {name}. Copy that file into the same folder.")


@functools.lru_cache(maxsize=2)
def _load(path: Path, sha256: str, shape: TransformerShape) -> SecondLook:
    weights = read_weights(path)
    if hashlib.sha256(weights).hexdigest() != sha256:
        raise ModelError(f"{path} is damaged. Copy it again.")
    try:
        tensors = load(weights)
        return SecondLook(
            Transformer(shape, tensors),
            np.append(tensors["head.weight"], tensors["head.bias"]),
            tensors["examples.features"] * tensors["examples.scale"],
            tensors["examples.labels"],
        )
    except (SafetensorError, LookupError, ValueError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        raise ModelError(f"{path} does not hold the network that its card describes. Copy both again.") from error
