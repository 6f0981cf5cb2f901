"""The colours that the screen, the overview and the report share.

To an eye that confuses red and green, H&E runs from pale grey to blue. Both heatmaps therefore lie on the yellow
side, and differ from each other in lightness: bright yellow for the detector, dark green for unfamiliar tissue.
"""

import numpy as np

from napari_histo_anomaly.models import Source

RGB = tuple[int, int, int]

HEAT_COLOURS: dict[Source, tuple[RGB, RGB]] = {
    "detector": ((255, 200, 0), (255, 255, 0)),
    "anomaly": ((0, 150, 30), (0, 90, 20)),
}
"""Each source's colour at its threshold and at a score of 1."""

CALL_COLOURS: dict[str, RGB] = {"tumour": (213, 40, 0), "benign": (0, 114, 178), "immunostain": (0, 0, 0)}
NODE_COLOUR: RGB = (60, 70, 80)
WAITING_COLOUR: RGB = (110, 110, 110)
UNREADABLE_COLOUR: RGB = (0, 0, 0)

_ALPHA_AT_THRESHOLD = 170


def heat_rgba(values: np.ndarray, source: Source, threshold: float) -> np.ndarray:
    """Scores as RGBA bytes: clear up to the threshold and where not scored, then ever stronger."""
    low, high = HEAT_COLOURS[source]
    above = values > threshold
    strength = np.minimum((values[above] - threshold) / (1 - threshold), 1)[:, None]
    rgba = np.zeros((*values.shape, 4), np.uint8)
    rgba[above] = np.rint((1 - strength) * (*low, _ALPHA_AT_THRESHOLD) + strength * (*high, 255))
    return rgba


def colour_of(call: str | None, source: str) -> RGB:
    """A finding takes its verdict's colour, and its heatmap's until it has one."""
    if call:
        return CALL_COLOURS[call]
    return HEAT_COLOURS["anomaly" if source == "anomaly" else "detector"][1]


def as_hex(colour: RGB) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)
