"""Where networks run, in what precision and on how many threads."""

import functools
import os
import re
from dataclasses import dataclass

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.scan.engines.hardware import may_have_gpu, usable_cores

_GPU_BATCH_BLOCKS = 4
_MAX_THREADS = 16  # each needs about 100 MB; to use more cores, start several worker processes


class DeviceError(HistoError):
    """The device is absent, or cannot run a model."""


@dataclass(frozen=True)
class Device:
    """A CPU or a GPU, with the precision and the number of threads that a scan uses on it."""

    name: str
    """Torch's name for it, such as "cuda:0"."""
    title: str
    precision: str
    """What this hardware computes fastest: int8, float16 or float32. Models that it does not suit use float32."""
    threads: int
    batch_blocks: int = 1

    @property
    def is_batched(self) -> bool:
        """Whether torch resizes the blocks on the device, and scores several together."""
        return self.batch_blocks > 1

    @property
    def allows_integers(self) -> bool:
        """Whether what runs on the CPU may compute in 8 bits."""
        return self.precision != "float32"

    @property
    def host(self) -> "Device":
        """The CPU of the same machine, which takes over what a GPU cannot run."""
        title = f"CPU, {self.threads} {'core' if self.threads == 1 else 'cores'}"
        return Device("cpu", title, "int8" if self.allows_integers else "float32", self.threads)

    @property
    def is_cuda(self) -> bool:
        return self.name.startswith("cuda")

    def __str__(self) -> str:
        return f"{self.title}, {self.precision}"


def choose_device(
    name: "str | Device | None" = None, *, fp32: bool = False, threads: int | None = None, gpu_slot: int = 0
) -> Device:
    """Choose `cpu`, `cuda`, `cuda:N` or `mps`: by default HISTO_ANOMALY_DEVICE, or else a GPU if there is one.

    Programs that share a machine each take their own GPU by giving different values of `gpu_slot`.
    """
    if isinstance(name, Device):
        return name
    name = name or os.environ.get("HISTO_ANOMALY_DEVICE") or "auto"
    wanted = name.strip().lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?", wanted):
        raise DeviceError(f'There is no device "{name}". Choose cpu, cuda, cuda:N or mps.')
    fp32 = fp32 or float32_is_set()
    threads = min(threads or usable_cores(), _MAX_THREADS)
    asks_torch = may_have_gpu() if wanted == "auto" else wanted != "cpu"
    if asks_torch and (gpu := _gpu(wanted, fp32, threads, gpu_slot)):
        return gpu
    if wanted not in ("auto", "cpu"):
        raise DeviceError(f"Torch cannot use {wanted} here. Choose cpu, or install a torch built for this GPU.")
    return Device("cpu", "CPU", "float32" if fp32 else "int8", threads).host


def float32_is_set() -> bool:
    """Whether the environment asks for float32."""
    return os.environ.get("HISTO_ANOMALY_FP32", "0") not in ("", "0")


def _gpu(wanted: str, fp32: bool, threads: int, gpu_slot: int) -> Device | None:
    import torch

    if (cuda := _usable_cuda(wanted, gpu_slot)) is not None:
        precision = "float32" if fp32 or torch.cuda.get_device_capability(cuda) < (7, 0) else "float16"
        return Device(cuda, torch.cuda.get_device_name(cuda), precision, threads, _GPU_BATCH_BLOCKS)
    if wanted in ("auto", "mps") and torch.backends.mps.is_available() and _computes("mps"):
        return Device("mps", "Apple GPU", "float32" if fp32 else "float16", threads, _GPU_BATCH_BLOCKS)
    return None


def _usable_cuda(wanted: str, gpu_slot: int) -> str | None:
    import torch

    if not wanted.startswith(("auto", "cuda")) or not torch.cuda.is_available():
        return None
    name = wanted if ":" in wanted else f"cuda:{gpu_slot % torch.cuda.device_count()}"
    return name if _computes(name) else None


@functools.cache
def _computes(name: str) -> bool:
    """Tell whether a GPU can do a sum. Torch calls old cards and virtual Macs available, though it cannot use them."""
    import torch

    try:
        return torch.ones(1, device=name).add(1).item() == 2
    except RuntimeError:
        return False
