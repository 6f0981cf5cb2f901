"""New patches made from old ones, for a teacher to label. They show tissue off the centre, and edges of deposits."""

import numpy as np
import torch

from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.training.data.augment import grafted, rotated
from napari_histo_anomaly.training.data.patches import Patches, disk_backed
from napari_histo_anomaly.training.progress import Task, TaskProgress

_BATCH = 64
_GRAFTED_SHARE = 0.35
_SHIFT_SHARE = 0.28
"""How far a view moves at most, as a share of the patch's side."""


def moved_views(patches: Patches, seed: int, device: torch.device | str) -> Task[Patches]:
    """Make one view of each patch: rotated, moved far, and sometimes with part of another patch grafted in.

    The labels are those of the patches and no longer hold. A teacher has to give new ones.
    """
    rng, shift_px = np.random.default_rng(seed), _SHIFT_SHARE * patches.side_px
    views = disk_backed(patches.pixels.shape)
    for start in range(0, len(patches), _BATCH):
        torch.manual_seed(int(rng.integers(1 << 62)))
        pixels = rotated(as_pixels(patches.pixels[start : start + _BATCH], device), shift_px)
        if len(hosts := np.flatnonzero(rng.random(len(pixels)) < _GRAFTED_SHARE)):
            grafts = as_pixels(patches.pixels[rng.integers(len(patches), size=len(hosts))], device)
            pixels[hosts] = grafted(pixels[hosts], rotated(grafts, shift_px))
        views[start : start + _BATCH] = pixels.round().byte().permute(0, 2, 3, 1).cpu().numpy()
        yield TaskProgress(start / len(patches), "Making new views")
    return Patches(views, patches.labels, mpp=patches.mpp)
