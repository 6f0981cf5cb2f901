"""Notices an NVIDIA card that torch cannot use, and says how to mend that."""

import functools
import os
import subprocess
import sys

from napari_histo_anomaly.scan.engines.devices import choose_device
from napari_histo_anomaly.scan.engines.hardware import is_torch_built_for_cuda

# Torch's builds for CUDA 12.6 run on compute capabilities 5.0 to 9.0, and those for CUDA 13 on the newer cards.
_OLDEST_CAPABILITY, _NEEDS_CUDA_13 = 5, 10


def idle_gpu_advice(device: str | None = None) -> str:
    """Say how to put an idle NVIDIA card to work. Empty if there is none, or if the user chose the device."""
    is_chosen = (device or os.environ.get("HISTO_ANOMALY_DEVICE") or "auto").strip().lower() != "auto"
    if is_chosen or "CUDA_VISIBLE_DEVICES" in os.environ or not (card := _nvidia_card()) or choose_device().is_cuda:
        return ""
    name, capability = card
    if capability < _OLDEST_CAPABILITY:
        return f"The {name} is too old for torch, so the CPU does the work."
    cause = "does not suit this card or its driver" if is_torch_built_for_cuda() else "was built without CUDA"
    index = f"https://download.pytorch.org/whl/{'cu130' if capability >= _NEEDS_CUDA_13 else 'cu126'}"
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return (
        f"The {name} lies idle, because the installed torch {cause}. To use it, close this program and run: "
        f"{python} -m pip install --force-reinstall torch --index-url {index}"
    )


@functools.cache
def _nvidia_card() -> tuple[str, float] | None:
    """Ask NVIDIA's driver for the name and the compute capability of the first card."""
    query = ["nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, check=True, timeout=5, text=True, errors="replace")
        name, capability = answer.stdout.splitlines()[0].rsplit(",", 1)
        return name, float(capability)
    except (OSError, subprocess.SubprocessError, IndexError, ValueError):
        return None
