"""The base class of every network that a scan can run."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

BATCH = 64
T = TypeVar("T")


class Network(nn.Module):
    """A model in torch, which turns N x 3 x H x W pixels (RGB, 0 to 255) into N x channels x rows x cols.

    H is rows * stride + 2 * halo.
    """

    tolerates_half = True
    """Whether it is accurate enough in half precision."""

    def prepare_for_scanning(self) -> None:
        """Make the network faster. It cannot be trained afterwards."""
        self.eval().requires_grad_(False)


def as_pixels(patches: np.ndarray, device: torch.device | str = "cpu") -> Tensor:
    """Convert N x H x W x 3 bytes to a network's input. The channels stay last in memory, which is faster."""
    return torch.from_numpy(np.array(patches, order="C")).to(device).permute(0, 3, 1, 2).float()


def average(values: Tensor, kernel_size: int | tuple[int, int], stride: int | None = None) -> Tensor:
    """Pool as `avg_pool2d` does. A slice is copied first: on Apple's GPU, torch has got those wrong."""
    is_dense = values.is_contiguous(memory_format=torch.channels_last) and not values.storage_offset()
    return functional.avg_pool2d(
        values if is_dense else values.clone(memory_format=torch.contiguous_format), kernel_size, stride
    )


@torch.no_grad()
def in_batches(compute: Callable[[Tensor], T], patches: np.ndarray, device: torch.device | str) -> Iterator[T]:
    """Apply `compute` to one batch of patches after another, without gradients."""
    for start in range(0, len(patches), BATCH):
        yield compute(as_pixels(patches[start : start + BATCH], device))
