"""The colours that the screen, the overview and the report share. Each kind of map brings its own heat colours."""

import numpy as np

from napari_histo_anomaly.map_kinds import MAP_KINDS, QUALITY, RGB, MapName
from napari_histo_anomaly.review.store.records import kind_of

CALL_COLOURS: dict[str, RGB] = {"tumour": (213, 40, 0), "benign": (0, 114, 178), "immunostain": (0, 0, 0)}
NODE_COLOUR: RGB = (60, 70, 80)
DOUBTFUL_COLOUR: RGB = QUALITY.colours[0]
WAITING_COLOUR: RGB = (110, 110, 110)
UNREADABLE_COLOUR: RGB = (0, 0, 0)
REMARK_COLOUR: RGB = (20, 40, 120)

_ALPHA_AT_THRESHOLD = 170


def heat_rgba(values: np.ndarray, source: MapName, threshold: float) -> np.ndarray:
    """Colour scores as RGBA bytes: clear up to the threshold and where not scored, then ever stronger."""
    low, high = MAP_KINDS[source].colours
    above = np.flatnonzero(values > threshold)
    strength = np.minimum((values.take(above) - threshold) / (1 - threshold), 1)[:, None]
    rgba = np.zeros((*values.shape, 4), np.uint8)
    rgba.reshape(-1, 4)[above] = np.rint((1 - strength) * (*low, _ALPHA_AT_THRESHOLD) + strength * (*high, 255))
    return rgba


def colour_of(call: str | None, source: MapName) -> RGB:
    """Return a finding's colour: its verdict's, or its heatmap's until it has one."""
    return CALL_COLOURS[call] if call else kind_of(source).colours[1]


def as_hex(colour: RGB) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)
