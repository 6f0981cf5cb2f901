"""Networks loaded onto a device, and the threads that run them."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.models.network import Network
from napari_histo_anomaly.scan.devices import Device

_loading = threading.Lock()
_setting_threads = threading.Lock()


def load(model: ModelFile, device: Device) -> Network:
    """The network on the device. The last few stay loaded, so that a second slide starts at once."""
    with _loading:
        return _load(model, device.name)


def run(model: ModelFile, pixels: Tensor, device: Device) -> Tensor:
    """N x 3 x H x W floats on the device become N x channels x rows x cols floats on the CPU."""
    network = load(model, device)
    if device.half and network.tolerates_half:
        with torch.autocast(pixels.device.type, getattr(torch, device.half)):
            channels = network(pixels).float().cpu()
        if channels.isfinite().all():  # float16 overflows at 65,504, and then float32 gets its turn
            return channels
    return network(pixels).cpu()


def worker_pool(device: Device) -> ThreadPoolExecutor:
    """One single-threaded worker a core: separate blocks share out better than the layers of one do."""
    return ThreadPoolExecutor(device.threads, "scan", initializer=_start_worker, initargs=(device,))


@functools.lru_cache(maxsize=6)
def _load(model: ModelFile, device_name: str) -> Network:
    with torch.inference_mode(False):
        network = model.load().to(device_name)
    if device_name.startswith("cuda"):
        # TF32, cuDNN's default, keeps 10 bits: too few for a network that does not tolerate half precision.
        torch.backends.cudnn.allow_tf32 = False
        torch.cuda.synchronize(device_name)  # the weights are used from other streams
    return network


def _start_worker(device: Device) -> None:
    if device.is_cuda:
        torch.cuda.set_device(device.name)  # a new thread starts on GPU 0, and would claim memory there
    # The setting belongs to the calling thread, but it also becomes the default of threads that start later.
    # A passing thread puts that default back, so that training in the same program keeps all its cores.
    with _setting_threads:
        restore = threading.Thread(target=torch.set_num_threads, args=(torch.get_num_threads(),))
        torch.set_num_threads(1)
        restore.start()
        restore.join()
