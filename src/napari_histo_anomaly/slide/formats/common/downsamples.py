"""Works out from a stored level's size how many times smaller than level 0 it is."""

import math
from typing import TypeVar

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel, Scale
from napari_histo_anomaly.slide.pyramid.pyramid import size_at

Stored = TypeVar("Stored", bound=PyramidLevel)


def level_scales(base: Box, level: Box, tile_size: tuple[int, int] | None = None) -> list[Scale]:
    """List the downsamples that could have made a level. Only a level with exactly one can be placed.

    The ratio of the sizes is inexact: a level is cut or padded to whole pixels, which gives ratios such as 4.0003, and
    some writers pad it to whole tiles.
    """
    if level == base:
        return [(1, 1)]
    ratio = max(base.width, base.height) / max(level.width, level.height)
    sides = (base.width, level.width), (base.height, level.height)
    nearest = [whole for whole in (2 ** round(math.log2(ratio)), round(ratio)) if whole >= 1]
    exact = [whole for whole in nearest if all(abs(full / whole - side) <= 1 for full, side in sides)]
    padded = [2**power for power in range(1, 12) if tile_size and _padded(base, 2**power, tile_size) == level]
    if exact or padded:
        return [(whole, whole) for whole in {*exact[:1], *padded}]
    is_stretched = all(abs(full / ratio - side) <= 2 for full, side in sides)
    return [(base.width / level.width, base.height / level.height)] if is_stretched else []


def _padded(base: Box, downsample: int, tile_size: tuple[int, int]) -> Box:
    width, height = tile_size
    return Box(
        0, 0, math.ceil(base.width / downsample / width) * width, math.ceil(base.height / downsample / height) * height
    )


def placed_levels(levels: list[Stored]) -> list[Stored]:
    """Give each level, finest first, its scale. One whose scale is in doubt is left out."""
    base = levels[0].box
    found = ((level, level_scales(base, level.box)) for level in levels)
    return [place(level, base, scales[0]) for level, scales in found if len(scales) == 1]


def place(level: Stored, base: Box, scale: Scale) -> Stored:
    """Give a stored level its scale, and cut off any padding."""
    level.scale = scale
    level.box = level.box.clipped_to(Box(0, 0, *size_at(base, scale)))
    return level
