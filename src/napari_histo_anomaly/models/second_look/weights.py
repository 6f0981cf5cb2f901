"""The file with a second look's weights. Many detectors can share one, so it is named by its content."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from napari_histo_anomaly.errors import ModelError, is_out_of_memory
from napari_histo_anomaly.models.card import ExitsCard, SecondLookCard
from napari_histo_anomaly.models.files import BUNDLED, ModelFile, read_weights
from napari_histo_anomaly.models.second_look.answers import Head
from napari_histo_anomaly.models.weights import MISFIT
from napari_histo_anomaly.storage import write_file

_LARGEST_WEIGHT = 64
"""What ONNX Runtime's quantiser uses for processors without VNNI, so that it need not round the weights again."""


class Examples(NamedTuple):
    """Training patches, each as one token. They keep a second look from forgetting when it learns from verdicts."""

    tokens: np.ndarray
    labels: np.ndarray


class StoredWeights(NamedTuple):
    """The content of a second look's file."""

    tensors: Mapping[str, np.ndarray]

    def network(self) -> dict[str, np.ndarray]:
        """Give the network's weights by their names in torch, with those in whole numbers scaled back."""
        weights = {name: each for name, each in self.tensors.items() if not name.startswith("examples.")}
        for layer in [name.removesuffix(".scale") for name in weights if self._is_scale(name)]:
            weights[f"{layer}.weight"] = weights[f"{layer}.weight"] * weights.pop(f"{layer}.scale")[:, None]
        return weights

    def head(self, card: SecondLookCard) -> Head:
        """Give the last layer, with what the card says that it has learnt from verdicts."""
        weights = np.column_stack([np.atleast_2d(self.tensors["head.weight"]), self.tensors["head.bias"]])
        if len(weights) != 1 + card.outlines or len(card.adaptation) not in (0, weights.shape[1]):
            raise ValueError(MISFIT)
        return Head(weights, np.array(card.adaptation, np.float32) if card.adaptation else None)

    def examples(self) -> Examples:
        tokens = self.tensors["examples.features"] * self.tensors["examples.scale"]
        return Examples(tokens, self.tensors["examples.labels"])

    def _is_scale(self, name: str) -> bool:
        matrix = self.tensors.get(f"{name.removesuffix('.scale')}.weight")
        return name.endswith(".scale") and matrix is not None and matrix.dtype == np.int8


def save_second_look(weights: Mapping[str, np.ndarray], examples: Examples, folder: Path, in_integers: bool) -> str:
    """Write a network's weights and its examples into `folder`. Returns the SHA-256 that a card names them by."""
    if not all(np.isfinite(each).all() for each in (*weights.values(), examples.tokens)):
        raise ModelError("No model was saved: some of its weights are no numbers, as when training has diverged.")
    tensors = dict(weights)
    for name, matrix in weights.items():
        if in_integers and matrix.ndim == 2 and name.startswith("encoder.") and name.endswith(".weight"):
            tensors[name], tensors[f"{name.removesuffix('.weight')}.scale"] = _rounded(matrix, _LARGEST_WEIGHT)
    features, scale = _rounded(examples.tokens.T, 127)
    tensors |= {
        "examples.features": features.T,
        "examples.scale": scale,
        "examples.labels": examples.labels.astype(np.int8),
    }
    return save_tensors(tensors, folder)


def save_tensors(tensors: Mapping[str, np.ndarray], folder: Path) -> str:
    """Write tensors into a file that is named by its content, and return its SHA-256."""
    content = save({name: np.array(tensor, order="C") for name, tensor in tensors.items()})
    sha256 = hashlib.sha256(content).hexdigest()
    write_file(folder / _file_name(sha256), content)
    return sha256


def copy_second_look(model: ModelFile, folder: Path) -> None:
    """Give a new model in `folder` its own copy, since a later release may bundle another second look."""
    card = second_look_card(model)
    for source in (_path(model, each.weights_sha256) for each in (card, card.exits) if each):
        if not (folder / source.name).exists():
            write_file(folder / source.name, read_weights(source))


def second_look_card(model: ModelFile) -> SecondLookCard:
    if model.card.second_look is None:
        raise ModelError(f'The model "{model.card.name}" has no second look. Choose one that has, such as "detector".')
    return model.card.second_look


def _path(model: ModelFile, sha256: str) -> Path:
    name = _file_name(sha256)
    for folder in (model.path.parent, BUNDLED):
        if (folder / name).is_file():
            return folder / name
    raise ModelError(f"{model.path} needs its second look, {name}. Copy that file into the same folder.")


@contextmanager
def unpacking(model: ModelFile, of_exits: ExitsCard | None = None) -> Iterator[StoredWeights]:
    """Yield the checked weights of a second look or its exits. An error meanwhile means that the card does not fit."""
    sha256 = (of_exits or second_look_card(model)).weights_sha256
    content = read_weights(path := _path(model, sha256))
    if hashlib.sha256(content).hexdigest() != sha256:
        raise ModelError(f"{path} is damaged. Copy it again.")
    try:
        tensors = load(content)
        if not all(np.isfinite(each).all() for each in tensors.values() if each.dtype.kind == "f"):
            raise ModelError(f"Some weights in {path} are no numbers, as when training has diverged. Train it again.")
        yield StoredWeights(tensors)
    except (SafetensorError, LookupError, ValueError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        raise ModelError(f"{path} does not hold the network that its card describes. Copy both again.") from error


def _rounded(matrix: np.ndarray, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Round a matrix to whole numbers, and give what 1 stands for in each row."""
    scale = np.maximum(np.abs(matrix).max(axis=1), 1e-20) / largest
    return np.round(matrix / scale[:, None]).astype(np.int8), scale.astype(np.float32)


def _file_name(sha256: str) -> str:
    return f"second-look-{sha256[:12]}.safetensors"
