"""The engine for GPUs, and for the networks that have no graph for ONNX Runtime."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.scan.engines.devices import Device

T = TypeVar("T")

_CUDA_STREAMS = 2
_making_drivers = threading.Lock()
_setting_threads = threading.Lock()


class TorchEngine:
    """A model in torch, on any device."""

    notice = ""

    def __init__(self, model: ModelFile, device: Device) -> None:
        if device.is_cuda:
            # TF32, cuDNN's default, keeps 10 bits: too few for a network that does not tolerate half precision.
            torch.backends.cudnn.allow_tf32 = False
        on_device(device, lambda: self._load(model, device))

    @torch.inference_mode()
    def run(self, rgb: np.ndarray | Tensor) -> np.ndarray:
        """Score pixels, which may be on the device already. Their colours stay last in memory, which is faster."""
        pixels = torch.as_tensor(rgb, device=self.device.name).float().permute(0, 3, 1, 2)
        return in_precision(self.device, lambda: self._network(pixels))

    def start_thread(self) -> None:
        if self.device.is_cuda:
            torch.cuda.set_device(self.device.name)  # a new thread starts on GPU 0, and would claim memory there
        # The setting belongs to the calling thread, but it also becomes the default of threads that start later.
        # A short-lived thread puts that default back, so that training in the same program keeps all its cores.
        with _setting_threads:
            if (default := torch.get_num_threads()) > 1:
                restore = threading.Thread(target=torch.set_num_threads, args=(default,))
                torch.set_num_threads(1)
                restore.start()
                restore.join()

    def _load(self, model: ModelFile, device: Device) -> None:
        self._network = model.load().to(device.name)
        in_half = self._network.tolerates_half and device.precision.endswith("float16")
        self.device = device if in_half else replace(device, precision="float32")
        # Fetching the result also waits for the weights to arrive, before other streams use them.
        self.run(np.full((1, model.card.patch_px, model.card.patch_px, 3), 200, np.uint8))


def in_precision(device: Device, compute: Callable[[], Tensor]) -> np.ndarray:
    """Compute in a device's precision, and fetch the result. What overflows float16 is redone in float32."""
    if device.precision != "float32":
        with torch.autocast(torch.device(device.name).type, getattr(torch, device.precision)):
            outputs = compute().float().cpu().numpy()
        if np.isfinite(outputs).all():
            return outputs
    return compute().cpu().numpy()


def on_device(device: Device, work: Callable[[], T]) -> T:
    """Do `work` on one of the threads that drive a GPU, and wait for it.

    They last as long as the program, because torch keeps cuDNN's plans for each thread. CUDA has two, each with its
    own stream, so that one's copies overlap the other's compute.
    """
    if device.name == "cpu":
        return work()
    with _making_drivers:
        drivers = _drivers(device.name)
    return drivers.submit(work).result()


@functools.cache
def _drivers(device_name: str) -> ThreadPoolExecutor:
    if not device_name.startswith("cuda"):
        return ThreadPoolExecutor(1, "gpu")
    return ThreadPoolExecutor(_CUDA_STREAMS, "gpu", lambda: torch.cuda.set_stream(torch.cuda.Stream(device_name)))
