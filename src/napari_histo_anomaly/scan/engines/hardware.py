"""What this machine has, found out without torch, which takes over a second to import."""

import ctypes
import functools
import os
import runpy
import sys
from importlib.metadata import distribution
from typing import Any

import psutil


def usable_cores() -> int:
    """Count the cores to use: OMP_NUM_THREADS or else the physical ones, within a container's or a job's share."""
    from dask.system import CPU_COUNT

    asked = os.environ.get("OMP_NUM_THREADS", "").strip()
    wanted = int(asked) if asked.isdecimal() else 0
    return min(wanted or psutil.cpu_count(logical=False) or CPU_COUNT, CPU_COUNT)


def may_have_gpu() -> bool:
    """Tell whether it is worth importing torch to ask for a GPU."""
    if sys.platform == "darwin" or _torch_build().get("hip"):  # AMD's cards go by the name of CUDA too.
        return True
    return is_torch_built_for_cuda() and _has_nvidia_driver()


def is_torch_built_for_cuda() -> bool:
    return bool(_torch_build()["cuda"])


@functools.cache
def _torch_build() -> dict[str, Any]:
    """Read `torch.version` without importing torch."""
    return runpy.run_path(str(distribution("torch").locate_file("torch/version.py")))


def _has_nvidia_driver() -> bool:
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"))
    except OSError:
        return False
