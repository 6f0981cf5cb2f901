"""Running a network over many patches, with progress."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from napari_histo_anomaly.models.network import in_batches
from napari_histo_anomaly.training.progress import FitProgress, Stage


def infer(
    compute: Callable[[Tensor], Tensor], patches: np.ndarray, device: torch.device, message: str
) -> Stage[Tensor]:
    """What `compute` makes of each patch, on the CPU."""
    batches, done = [], 0
    for batch in in_batches(compute, patches, device):
        batches.append(batch)
        done += len(batch)
        yield FitProgress(done / len(patches), message)
    return torch.cat(batches)
