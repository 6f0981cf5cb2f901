"""A detector's sizes, and the constants that its forms in torch and for ONNX Runtime share."""

import math
from typing import Literal

from napari_histo_anomaly.models.separable.shape import TrunkShape

GLASS = 245.0
BLANK_ABOVE = 205.0


class DetectorShape(TrunkShape):
    """The layers of a detector's first pass."""

    kind: Literal["detector"] = "detector"

    @property
    def channels(self) -> tuple[str, ...]:
        return "tumor", "foreign"

    @property
    def early_width(self) -> int:
        return self.layers[self.early_layers - 1].width

    @property
    def early_step(self) -> int:
        """The distance between neighbouring cells, in outputs of the last early layer."""
        return math.prod(layer.stride for layer in self.layers[self.early_layers :])

    @property
    def colour_skip_px(self) -> int:
        """A patch's mean colour is taken from pixels this far apart."""
        return math.gcd(self.stride_px, 4)
