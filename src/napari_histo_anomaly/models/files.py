"""A model on disk: `NAME.safetensors` for the weights and `NAME.json` for the card."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.map_kinds import MapName
from napari_histo_anomaly.models.card import Card
from napari_histo_anomaly.storage import data_folder, read_limited, write_file

if TYPE_CHECKING:
    from napari_histo_anomaly.models.network import Network

BUNDLED = Path(__file__).parent / "bundled"
MAX_CARD_BYTES = 1 << 20
MAX_WEIGHTS_BYTES = 4 << 30
_PORTABLE_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))\w([\w .,()+-]{0,78}[\w)])?", re.IGNORECASE)


@dataclass(frozen=True)
class ModelFile:
    """A model on disk, of which only the card has been read."""

    card: Card
    identity: str
    """Changes whenever the card or the weights do."""
    path: Path
    """The card's file."""

    def __hash__(self) -> int:
        return hash(self.identity)

    def load(self) -> Network:
        """Load the network in torch, on the CPU and ready to scan."""
        network = self.load_trainable()
        network.prepare_for_scanning()
        return network

    def load_trainable(self) -> Network:
        """Load the network as it was saved, before any layers are fused."""
        from napari_histo_anomaly.models.architectures import restore_network

        with self.unpacking() as weights:
            return restore_network(self.card, weights)

    @contextmanager
    def unpacking(self) -> Iterator[bytes]:
        """Yield the weights' file, checked. A ValueError meanwhile means that the card does not describe it."""
        path = self.path.with_suffix(".safetensors")
        weights = read_weights(path)
        if hashlib.sha256(weights).hexdigest() != self.card.weights_sha256:
            raise ModelError(f"{path} is damaged or belongs to another card than {self.path.name}. Copy both again.")
        try:
            yield weights
        except ValueError as error:
            raise ModelError(f"{self.path} does not describe its weights: {error}. Copy both files again.") from error


def find_model(name_or_path: str | Path, source: MapName | None = None) -> ModelFile:
    """Find a bundled or a user's model by its name, or any model by its file.

    Parameters
    ----------
    name_or_path : str or pathlib.Path
        A name such as "detector", or the path of a model's `.json` or `.safetensors` file.
    source : str, optional
        The kind of map that the model must make.

    Returns
    -------
    ModelFile
        Its `card` says what it is and how far to trust it.

    Raises
    ------
    HistoError
        If there is no such model, or its card is damaged.

    Examples
    --------
    >>> from napari_histo_anomaly.models import find_model
    >>> find_model("detector").card.mpp
    0.972
    """
    model = _find(name_or_path)
    if source not in (None, model.card.source):
        raise ModelError(f"{model.path} is no {source} model. Choose another, or give it as the {model.card.source}.")
    return model


def _find(name_or_path: str | Path) -> ModelFile:
    path = Path(name_or_path)
    if path.suffix.lower() in (".json", ".safetensors"):
        return _open(path if path.suffix.lower() == ".json" else path.with_suffix(".json"))
    for card_path in _known_cards():
        if card_path.stem.casefold() == str(name_or_path).casefold():
            return _open(card_path)
    if path.is_file():
        raise ModelError(f"{path} is not a model of ours. Choose the .json or .safetensors file that training wrote.")
    names = ", ".join(card_path.stem for card_path in _known_cards())
    raise ModelError(f'There is no model "{name_or_path}". Give the path of its .json file, or one of: {names}.')


def list_models(source: MapName) -> list[ModelFile]:
    """List the models for one kind of map: the default, the other bundled ones, and then the user's."""
    models = []
    for path in _known_cards():
        # One damaged file must not empty the list; choosing it by name or path gives the reason.
        with suppress(ModelError):
            models.append(_open(path))
    return [model for model in models if model.card.source == source]


def user_model_path(name: str) -> Path:
    """Give the path for a new model of this name. A name in use is refused, so no model is ever overwritten."""
    if not _PORTABLE_NAME.fullmatch(name) or name.lower().endswith((".json", ".safetensors")):
        raise ModelError(f'"{name}" cannot name a model. Use up to 80 letters, digits, spaces and hyphens.')
    if any(path.stem.casefold() == name.casefold() for path in _known_cards()):
        raise ModelError(f'A model named "{name}" exists already. Choose another name.')
    return data_folder() / "models" / f"{name}.json"


def save_model(card: Card, network: Network, path: Path) -> ModelFile:
    """Write the card to `path`, and the weights beside it."""
    from safetensors.torch import save

    weights = save({name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()})
    card = card.model_copy(update={"weights_sha256": hashlib.sha256(weights).hexdigest()})
    write_file(path.with_suffix(".safetensors"), weights)
    write_file(path, card.model_dump_json(indent=1) + "\n")
    return _open(path)


def read_weights(path: Path) -> bytes:
    return _read(path, MAX_WEIGHTS_BYTES)


def _known_cards() -> list[Path]:
    folders = (BUNDLED, data_folder() / "models")
    return [path for folder in folders for path in sorted(folder.glob("[!.]*.json"), key=lambda path: path.stem)]


def _open(path: Path) -> ModelFile:
    try:
        card = Card.model_validate_json(_read(path, MAX_CARD_BYTES).decode("utf-8-sig", errors="replace"))
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("format_version",) and problem["type"] == "literal_error":
            raise ModelError(f"{path} comes from a newer release. Upgrade napari-histo-anomaly to use it.") from error
        cause = ": ".join([*map(str, problem["loc"]), problem["msg"]])
        raise ModelError(f"{path} is damaged or not a model card ({cause}). Copy it again, or retrain.") from error
    # Defaults are left out, so that stored maps are still found after a later release adds a field.
    identity = hashlib.sha256(card.model_dump_json(exclude_unset=True).encode()).hexdigest()[:16]
    return ModelFile(card, identity, path)


def _read(path: Path, max_bytes: int) -> bytes:
    try:
        return read_limited(path, max_bytes)
    except OSError as error:
        raise ModelError(
            f"Cannot read {path}: {error.strerror}. A model is a .json card and a .safetensors file, side by side."
        ) from error
