"""Blocks become channels: one at a time on the CPU, and in batches on a GPU."""

import numpy as np
import torch

from napari_histo_anomaly.scan import networks
from napari_histo_anomaly.scan.blocks import Block, Part
from napari_histo_anomaly.scan.devices import Device
from napari_histo_anomaly.slide import Slide

Scored = list[tuple[Part, np.ndarray]]


def score_block(slide: Slide, block: Block, device: Device) -> Scored:
    region = slide.read(block.pixels, block.mpp)
    image = torch.from_numpy(np.require(region.rgb, requirements=("C", "W")))
    scored = []
    for part in block.parts:
        window = part.pixels.relative_to(block.pixels).slices
        with torch.inference_mode():
            pixels = image[None, *window].float().permute(0, 3, 1, 2)
            channels = networks.run(part.slide_map.model, pixels, device)[0].numpy()
        if region.unreadable is not None:
            blank_unreadable(channels, region.unreadable[window], part)
        scored.append((part, channels))
    return scored


def blank_unreadable(channels: np.ndarray, unreadable: np.ndarray, part: Part) -> None:
    """Set to NaN each cell that has an unreadable pixel anywhere in its patch."""
    card = part.slide_map.card
    for _ in ("rows", "columns"):
        patches = np.lib.stride_tricks.sliding_window_view(unreadable, card.patch_px, axis=0)
        unreadable = patches[:: card.stride_px].any(axis=-1).T
    channels[:, unreadable] = np.nan
