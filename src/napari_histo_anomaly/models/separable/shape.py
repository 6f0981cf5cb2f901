"""A trunk's layers, and the patch and stride that follow from them."""

import math
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from napari_histo_anomaly.models.card import Strict

TISSUE_MEAN, TISSUE_SPREAD = 170.0, 60.0


class Layer(NamedTuple):
    """One layer of a trunk: a full convolution, a depthwise separable one, or an average."""

    kind: Literal["full", "separable", "average"]
    width: Annotated[int, Field(gt=0, le=2048)]
    """The number of output channels. An average layer has as many as its input."""
    kernel: Annotated[int, Field(gt=0, le=16)]
    stride: Annotated[int, Field(gt=0, le=8)]


class TrunkShape(Strict):
    """The layers of a trunk, which is the stack of convolutions that a small network begins with."""

    layers: tuple[Layer, ...] = Field(min_length=1, max_length=64)
    padded: bool = False
    """Without padding, the map of a block equals the patch-by-patch result."""

    @model_validator(mode="after")
    def _averaging_keeps_the_width(self) -> Self:
        layers = zip(self.layers, self.input_widths, strict=True)
        if any(layer.kind == "average" and layer.width != inputs for layer, inputs in layers):
            raise ValueError("an average layer must have the width of the layer before it")
        return self

    @property
    def width(self) -> int:
        return self.layers[-1].width

    @property
    def early_layers(self) -> int:
        """How many layers count as early: the first third, which see texture rather than structure."""
        return math.ceil(len(self.layers) / 3)

    @property
    def stride_px(self) -> int:
        return math.prod(layer.stride for layer in self.layers)

    @property
    def patch_px(self) -> int:
        """The side of the input that gives exactly one cell."""
        side = 1
        for layer in reversed(self.layers):
            padded = self.padded and layer.kind != "average"
            side = side * layer.stride if padded else (side - 1) * layer.stride + layer.kernel
        return side

    def padding(self, layer: Layer) -> int:
        return (layer.kernel - 1) // 2 if self.padded and layer.kind != "average" else 0

    @property
    def input_widths(self) -> list[int]:
        return [3, *(layer.width for layer in self.layers[:-1])]
