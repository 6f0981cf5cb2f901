"""A second look's encoder on ONNX Runtime. Torch exports it once, and the result stays in the user's cache folder."""

import hashlib
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.models.card import Card, ExitsCard
from napari_histo_anomaly.models.files import ModelFile
from napari_histo_anomaly.models.second_look.answers import TUMOUR
from napari_histo_anomaly.models.second_look.weights import second_look_card
from napari_histo_anomaly.storage import replacing_folder

EXPECTED_FILE = "expected.npy"
_EXPORT_VERSION = 2
"""Raise it when `network.py` or `export.py` changes what is computed."""
_LEAST_AGREEMENT = 0.9
"""The cosine between torch's tokens and those of the export. Rounding to 8 bits alone leaves about 0.99."""


class InexactExportError(ModelError):
    """An exported encoder does not compute what it does in torch."""


class ExportedEncoder:
    """An encoder that is ready to run, in parts if it has exits. Many threads may call it at once."""

    def __init__(self, folder: Path, exits: ExitsCard | None, side: int) -> None:
        from napari_histo_anomaly.models.onnx_runtime import runnable

        self._levels, self._side = [level for _, level in sorted(exits.levels.items())] if exits else [], side
        self._parts = [runnable(folder / graph_file(index), np.float32) for index in range(len(self._levels) + 1)]

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """Turn side x side x 3 bytes into rows x columns x features."""
        return self.tokens_or_logits(rgb, may_exit=False)[0]

    def tokens_or_logits(self, rgb: np.ndarray, may_exit: bool) -> tuple[np.ndarray, bool]:
        """Give the tokens, or the logits of an exit that is sure that there is no tumour; and whether it is those."""
        # Patches go singly: 8 bits are scaled to the range of a whole batch, so its patches would affect each other.
        values = rgb.transpose(2, 0, 1)[None]
        for part, level in zip(self._parts, self._levels, strict=False):
            values, logits = np.split(part(values), [-2], axis=-1)
            logits = logits[0, -(self._side**2) :].T.reshape(2, self._side, self._side)
            if may_exit and logits[TUMOUR].max() < level:
                return logits, True
        return self._parts[-1](values)[0], False


def graph_file(part: int) -> str:
    return f"encoder{part or ''}.onnx"


def exits_in_use(model: ModelFile, in_integers: bool) -> ExitsCard | None:
    """Give a second look's exits, unless it runs in float32, which is exact, or has learnt from verdicts."""
    card = second_look_card(model)
    return card.exits if in_integers and not card.adaptation else None


def load_encoder(model: ModelFile, in_integers: bool) -> ExportedEncoder:
    """Load the exported encoder, exporting it first if need be. That takes some seconds."""
    folder = _folder(model, in_integers)
    with suppress(OSError, ValueError, EOFError, RuntimeError, InexactExportError):
        return _checked(folder, model, in_integers)
    with replacing_folder(folder) as new:
        _export(model, in_integers, new)
    return _checked(folder, model, in_integers)


def is_exported(model: ModelFile, in_integers: bool) -> bool:
    return (_folder(model, in_integers) / graph_file(0)).is_file()


def trial_patch(card: Card) -> np.ndarray:
    """Draw the blotches of pink and purple on which every export is compared with torch."""
    rows, cols = np.ogrid[: card.look_px, : card.look_px]
    blotches = np.sin(rows / 3 + cols**2 / 90) * np.cos(cols / 2)
    return ((170, 120, 180) + 60 * blotches[..., None]).astype(np.uint8)


def _folder(model: ModelFile, in_integers: bool) -> Path:
    card = second_look_card(model)
    key = repr(
        (
            _EXPORT_VERSION,
            card.weights_sha256,
            card.network,
            card.outlines,
            in_integers,
            exits_in_use(model, in_integers),
        )
    )
    cache = os.environ.get("HISTO_ANOMALY_CACHE") or platformdirs.user_cache_dir("histo-anomaly", appauthor=False)
    return Path(cache).absolute() / "encoders" / hashlib.sha256(key.encode()).hexdigest()[:24]


def _export(model: ModelFile, in_integers: bool, folder: Path) -> None:
    """Export an encoder in a child process, so that this one neither grows by torch nor stalls its window."""
    folder.mkdir()
    request = [folder, model.path.absolute(), "int8" if in_integers else "float32"]
    done = subprocess.run(
        [sys.executable, "-P", "-m", f"{__package__}.export", *request],
        input=model.card.model_dump_json().encode(),
        capture_output=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    if done.returncode:
        cause = (done.stdout or done.stderr).decode(errors="replace").strip().rpartition("\n")[2]
        raise ModelError(f'The second look of "{model.card.name}" cannot be made ready. {cause}')


def _checked(folder: Path, model: ModelFile, in_integers: bool) -> ExportedEncoder:
    """Load an exported encoder, and compare its answer on one patch with the one that torch gave."""
    expected = np.load(folder / EXPECTED_FILE)
    encode = ExportedEncoder(folder, exits_in_use(model, in_integers), len(expected))
    tokens = encode(trial_patch(model.card))
    if not np.sum(tokens * expected) >= _LEAST_AGREEMENT * np.sqrt(np.sum(tokens**2) * np.sum(expected**2)):
        raise InexactExportError(f'The second look of "{model.card.name}" gives wrong answers here. Try --fp32.')
    return encode
