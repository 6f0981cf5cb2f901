"""A second look that is ready to run on ONNX Runtime. It needs no torch once its encoder has been exported."""

import functools
import threading
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.models.files import ModelFile
from napari_histo_anomaly.models.second_look.answers import TELLING_SHARE, Head, middle_token
from napari_histo_anomaly.models.second_look.exported import ExportedEncoder, is_exported, load_encoder
from napari_histo_anomaly.models.second_look.weights import Examples, second_look_card, unpacking

_loading = threading.Lock()


@dataclass(frozen=True, eq=False)
class SecondLook:
    """A loaded second look, which takes one patch of side x side x 3 bytes. Many threads may use it at once."""

    encode: ExportedEncoder
    head: Head
    examples: Examples
    in_integers: bool

    def probabilities(self, rgb: np.ndarray, may_exit: bool = False) -> np.ndarray:
        """Give outputs x rows x columns for a patch's tokens. With `may_exit`, a plain "no" is quick and rough."""
        values, has_exited = self.encode.tokens_or_logits(rgb, may_exit)
        return expit(values if has_exited else self.head.logits(values))

    def describe(self, rgb: np.ndarray, share: float = TELLING_SHARE) -> np.ndarray:
        """Sum up the middle of a patch in one token: the mean of a share of the likeliest there."""
        return middle_token(self.encode(rgb), self.head, share)


def load_second_look(model: ModelFile, allows_integers: bool = True) -> SecondLook:
    """Load a detector's second look, with what it has learnt from verdicts. The last two stay loaded."""
    with _loading:
        return _load(model, _in_integers(model, allows_integers))


def prepare_second_look(model: ModelFile, allows_integers: bool = True) -> None:
    """Load a second look ahead of its use. One that has yet to be exported is only checked, and exported meanwhile."""

    def load_quietly() -> None:
        with suppress(HistoError):  # It comes up again when the second look is needed.
            load_second_look(model, allows_integers)

    if is_exported(model, _in_integers(model, allows_integers)):
        load_second_look(model, allows_integers)
    else:
        with unpacking(model):
            threading.Thread(target=load_quietly, name="export", daemon=True).start()


def _in_integers(model: ModelFile, allows_integers: bool) -> bool:
    return allows_integers and second_look_card(model).in_integers


@functools.lru_cache(maxsize=2)
def _load(model: ModelFile, in_integers: bool) -> SecondLook:
    with unpacking(model) as weights:
        head, examples = weights.head(second_look_card(model)), weights.examples()
    return SecondLook(load_encoder(model, in_integers), head, examples, in_integers)
