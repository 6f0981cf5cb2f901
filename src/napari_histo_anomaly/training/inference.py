"""Running a network over many patches, with progress."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from torch import Tensor

from napari_histo_anomaly.models.network import BATCH, Network, in_batches
from napari_histo_anomaly.models.second_look import SecondLook
from napari_histo_anomaly.models.second_look.answers import TELLING_SHARE
from napari_histo_anomaly.training.data.patches import centre
from napari_histo_anomaly.training.progress import Task, TaskProgress


def infer_several(
    compute: Callable[[Tensor], Sequence[Tensor]], patches: np.ndarray, device: torch.device | str, message: str
) -> Task[list[Tensor]]:
    """Apply `compute` to all the patches in batches, and gather each of its outputs on the CPU."""
    batches = []
    for outputs in in_batches(compute, patches, device):
        batches.append([output.cpu() for output in outputs])
        yield TaskProgress(min(1, len(batches) * BATCH / len(patches)), message)
    return [torch.cat(output) for output in zip(*batches, strict=True)]


def infer(
    compute: Callable[[Tensor], Tensor], patches: np.ndarray, device: torch.device | str, message: str
) -> Task[Tensor]:
    """Apply `compute` to all the patches in batches, and gather its one output on the CPU."""
    return (yield from infer_several(lambda pixels: [compute(pixels)], patches, device, message))[0]


def patch_channels(network: Network, pixels: np.ndarray, patch_px: int, message: str) -> Task[np.ndarray]:
    """Run a network on the centre of each patch, and return channels x patches."""
    channels = yield from infer(network, centre(pixels, patch_px), next(network.parameters()).device, message)
    return channels.flatten(1).T.numpy()


def second_look_tokens(
    second_look: SecondLook, patches: np.ndarray, rows: np.ndarray, share: float = TELLING_SHARE
) -> Task[np.ndarray]:
    """Describe each of these rows of `patches` by one token of the second look.

    It runs on the CPU, with a thread for each core.
    """
    tokens = np.empty((len(rows), second_look.head.weights.shape[1] - 1), np.float32)
    with ThreadPoolExecutor(torch.get_num_threads(), "second-look") as pool:
        for start in range(0, len(rows), BATCH):
            batch = patches[rows[start : start + BATCH]]
            tokens[start : start + BATCH] = list(pool.map(partial(second_look.describe, share=share), batch))
            yield TaskProgress((start + len(batch)) / len(rows), "Taking a second look")
    return tokens
