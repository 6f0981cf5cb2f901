"""A CZI file's display settings. Zeiss's cameras store linear light, and leave the gamma to the viewer."""

import math
from xml.etree.ElementTree import Element

import numpy as np

from napari_histo_anomaly.slide.formats.common.colours import with_gamma
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel
from napari_histo_anomaly.slide.pyramid.region import WHITE

GAMMAS = (0.25, 2)
SAMPLED_TILES = 4


def as_displayed(opened: OpenedFile, metadata: Element | None, channel: int, used_range: float = 1) -> OpenedFile:
    """Apply a channel's gamma and white point. `used_range` is the share of a sample's range that the camera fills.

    The black point is left out, and so is the toe that ZEN gives the curve, because both only darken the nuclei.
    """
    channels = [] if metadata is None else metadata.findall("Metadata/DisplaySetting/Channels/Channel")
    if channel >= len(channels):
        return opened
    gamma, high = (_number(channels[channel], name) for name in ("Gamma", "High"))
    if (white := min(WHITE * high / used_range, WHITE)) < WHITE:
        # Someone may have saved the file with a white point that wipes out pale tissue.
        white = max(white, _glass(opened.scenes[0].planes[0][-1]))
    return with_gamma(opened, gamma if GAMMAS[0] <= gamma <= GAMMAS[1] else 1, white)


def _number(channel: Element, name: str) -> float:
    try:
        value = float(channel.findtext(name, "1"))
    except ValueError:
        return 1
    return value if 0 < value < math.inf else 1


def _glass(level: PyramidLevel) -> float:
    """Measure the grey level of bare glass in a few tiles."""
    tiles = level.spread_tiles(SAMPLED_TILES, stored_only=True)
    green = np.concatenate([level.make_tile(*tile).rgb[..., 1].ravel() for tile in tiles])
    scanned = green[green < WHITE]
    return float(np.percentile(scanned, 90)) if scanned.size else WHITE
