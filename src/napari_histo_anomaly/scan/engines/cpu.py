"""Scoring on the CPU: a block is read once, and each model runs over its part."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_histo_anomaly.models import Card, ModelFile
from napari_histo_anomaly.scan.blocks import BlockPart, ScanBlock
from napari_histo_anomaly.scan.engines.engine import Engine
from napari_histo_anomaly.slide import Slide

Scored = list[tuple[BlockPart, np.ndarray]]
"""Parts of blocks, each with its channels x rows x columns."""


def score_blocks(slide: Slide, engines: Mapping[ModelFile, Engine], blocks: Sequence[ScanBlock]) -> Scored:
    """Read each block, and run the engine of each of its parts."""
    scored = []
    for block in blocks:
        region = slide.read(block.pixels, block.mpp)
        for part in block.parts:
            channels = engines[part.slide_map.model].run(region.rgb[None, *block.window(part)])[0]
            if region.unreadable is not None:
                blank_unreadable(channels, region.unreadable[block.window(part)], part.slide_map.card)
            scored.append((part, channels))
    return scored


def blank_unreadable(channels: np.ndarray, unreadable: np.ndarray, card: Card) -> None:
    """Set to NaN each cell that has an unreadable pixel anywhere in its patch."""
    for _ in ("rows", "columns"):
        patches = sliding_window_view(unreadable, card.patch_px, axis=0)[:: card.stride_px]
        unreadable = np.transpose(patches.any(axis=-1))
    channels[:, unreadable] = np.nan
