"""Resizes pixels on a GPU, with the filter that the CPU uses."""

import torch
from torch import Tensor

from napari_histo_anomaly.scan.engines.devices import Device
from napari_histo_anomaly.scan.engines.trial import trial_patches


def resizes_rightly(device: Device) -> bool:
    """Whether a device resizes a picture as the CPU does."""
    image, steps = torch.from_numpy(trial_patches(24)[0]), torch.arange(11)
    taps = torch.stack([2 * steps, 2 * steps + 1]), torch.stack([steps / 16, 1 - steps / 16])

    def resized(name: str) -> Tensor:
        index, weight = (each.to(name) for each in taps)
        return resize(resize(image.to(name), 1, index, weight), 0, index, weight).cpu()

    return bool((resized(device.name) - resized("cpu")).abs().max() <= 1)


def resize(image: Tensor, axis: int, index: Tensor, weight: Tensor) -> Tensor:
    """Resize rows x columns x 3 along one axis. `index` and `weight` are taps x output pixels."""
    along = (-1, 1, 1) if axis == 0 else (1, -1, 1)
    total = image.index_select(axis, index[0]) * weight[0].view(along)
    for tap_index, tap_weight in zip(index[1:], weight[1:], strict=True):
        total += image.index_select(axis, tap_index) * tap_weight.view(along)
    return total.round_().clamp_(0, 255)
