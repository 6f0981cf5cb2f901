"""An engine runs one model on one device. On a CPU that is ONNX Runtime where it can be, and otherwise torch."""

import functools
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.scan.engines.devices import Device
from napari_histo_anomaly.scan.engines.trial import agrees, first_that_passes, trial_patches

_TRIAL_CELLS = 4
_loading = threading.Lock()


class Engine(Protocol):
    """A model that is loaded on a device, ready to score blocks."""

    device: Device
    """Where and in what precision it really runs."""
    notice: str
    """Why it runs on the CPU, if it was meant for a GPU."""

    def run(self, rgb: Any) -> np.ndarray:
        """Turn N x H x W x 3 bytes into N x channels x rows x cols. Many threads may call it at once.

        The bytes are a NumPy array or, for a device that is batched, may be a tensor on it.
        """

    def start_thread(self) -> None:
        """Prepare the calling thread. Each of a scan's threads calls it first."""


class OnnxEngine:
    """A model on ONNX Runtime. On a CPU that is faster than torch, and it starts without importing torch."""

    notice = ""

    def __init__(self, model: ModelFile, device: Device) -> None:
        from napari_histo_anomaly.models.graphs import load_graph

        self._run, in_integers = load_graph(model, allows_integers=device.precision == "int8")
        self.model, self.device = model, device if in_integers else replace(device, precision="float32")

    def run(self, rgb: np.ndarray) -> np.ndarray:
        return self._run(rgb)

    def start_thread(self) -> None:
        pass


def engine_for(model: ModelFile, device: Device) -> Engine:
    """Load a model on a device, ready to score blocks, or on the CPU if it fails its trial there.

    The last few are cached, so that the next slide starts at once.
    """
    with _loading:
        return _load(model, device)


def worker_pool(device: Device, engines: Sequence[Engine]) -> ThreadPoolExecutor:
    """Make a pool with a thread for each core. A block for each thread is faster than one block among them all."""

    def start_thread() -> None:
        for engine in engines:
            engine.start_thread()

    # Once glibc has seen a buffer this large freed, it keeps freed memory for reuse (M_MMAP_THRESHOLD in mallopt(3)).
    # Otherwise every block would have to fetch its memory from the system again.
    np.empty(31 << 20, np.uint8)
    return ThreadPoolExecutor(device.threads, "scan", start_thread)


@functools.lru_cache(maxsize=8)
def _load(model: ModelFile, device: Device) -> Engine:
    if not device.is_batched:
        return _on_cpu(model, device)
    from napari_histo_anomaly.scan.engines.torch_engine import TorchEngine, on_device
    from napari_histo_anomaly.scan.engines.torch_resizing import resizes_rightly

    card = model.card
    patches = trial_patches(card.patch_px + card.whole_slide * _TRIAL_CELLS * card.stride_px)
    expected = _on_cpu(model, replace(device.host, precision="float32")).run(patches)

    def is_right(engine: TorchEngine) -> bool:
        return on_device(device, lambda: resizes_rightly(device) and agrees(engine.run(patches), expected))

    outcome = first_that_passes(f'"{card.name}"', device, functools.partial(TorchEngine, model), is_right)
    if not isinstance(outcome, str):
        return outcome
    (engine := _on_cpu(model, device.host)).notice = outcome
    return engine


def _on_cpu(model: ModelFile, device: Device) -> Engine:
    from napari_histo_anomaly.models.graphs import has_graph

    if has_graph(model.card):
        return OnnxEngine(model, device)
    from napari_histo_anomaly.scan.engines.torch_engine import TorchEngine

    return TorchEngine(model, device)
