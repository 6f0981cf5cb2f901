"""Runs a detector's second look on a device: patch by patch on a CPU, and in batches on a GPU."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.models.second_look import load_second_look
from napari_histo_anomaly.scan.engines.devices import Device
from napari_histo_anomaly.scan.engines.trial import agrees, first_that_passes, trial_patches

_loading = threading.Lock()


class LookEngine(Protocol):
    """A second look that is loaded on a device."""

    device: Device
    """Where and in what precision it really runs."""
    notice: str
    """Why it runs on the CPU, if it was meant for a GPU."""
    batch: int
    """How many patches it is best given at once."""

    def run(self, patches: Sequence[np.ndarray], may_exit: Sequence[bool]) -> Sequence[np.ndarray]:
        """Give each patch's probabilities, as outputs x rows x columns. Many threads may call it at once.

        `may_exit` marks the patches for which a rough answer will do, if they plainly show no tumour.
        """


class OnnxLookEngine:
    """The second look on a CPU, which takes one patch at a time."""

    batch = 1

    def __init__(self, model: ModelFile, device: Device, notice: str = "") -> None:
        self._second_look, self.notice = load_second_look(model, device.allows_integers), notice
        self.device = device if self._second_look.in_integers else replace(device, precision="float32")

    def run(self, patches: Sequence[np.ndarray], may_exit: Sequence[bool]) -> Sequence[np.ndarray]:
        return list(map(self._second_look.probabilities, patches, may_exit))


def look_engine_for(model: ModelFile, device: Device) -> LookEngine:
    """Load a detector's second look on a device, or on the CPU if it fails its trial there."""
    if not device.is_batched:
        return OnnxLookEngine(model, device)
    with _loading:
        outcome = _tried_on_gpu(model, device)
    return OnnxLookEngine(model, device.host, outcome) if isinstance(outcome, str) else outcome


@functools.lru_cache(maxsize=2)
def _tried_on_gpu(model: ModelFile, device: Device) -> LookEngine | str:
    from napari_histo_anomaly.scan.engines.torch_looking import TorchLookEngine

    patches = trial_patches(model.card.look_px)
    expected = TorchLookEngine(model, replace(device.host, precision="float32")).logits(patches)
    name, load = f'the second look of "{model.card.name}"', functools.partial(TorchLookEngine, model)
    return first_that_passes(name, device, load, lambda engine: agrees(engine.logits(patches), expected))
