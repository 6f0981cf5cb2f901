"""The stack of depthwise separable convolutions that both the detector and the anomaly scorer look through."""

import math
from typing import Annotated, Literal, NamedTuple, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from napari_histo_anomaly.models.card import Strict

_TISSUE_MEAN, _TISSUE_SPREAD = 170.0, 60.0


class Layer(NamedTuple):
    kind: Literal["full", "separable", "average"]
    width: Annotated[int, Field(gt=0, le=2048)]
    """The channels that come out; averaging keeps those that come in."""
    kernel: Annotated[int, Field(gt=0, le=16)]
    stride: Annotated[int, Field(gt=0, le=8)]


class TrunkShape(Strict):
    layers: tuple[Layer, ...] = Field(min_length=1, max_length=64)
    padded: bool = False
    """Without padding, the map of a block equals the patch-by-patch result."""

    @model_validator(mode="after")
    def _averaging_keeps_the_width(self) -> Self:
        widths = [3, *(layer.width for layer in self.layers)]
        if any(
            layer.kind == "average" and layer.width != width for layer, width in zip(self.layers, widths, strict=False)
        ):
            raise ValueError("an average layer must have the width of the layer before it")
        return self

    @property
    def width(self) -> int:
        return self.layers[-1].width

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


class Trunk(nn.Module):
    def __init__(self, shape: TrunkShape) -> None:
        super().__init__()
        stack: list[nn.Module] = []
        width = 3
        for layer in shape.layers:
            padding = (layer.kernel - 1) // 2 if shape.padded else 0
            if layer.kind == "average":
                stack.append(nn.AvgPool2d(layer.kernel, layer.stride))
                continue
            if layer.kind == "full":
                stack.append(nn.Conv2d(width, layer.width, layer.kernel, layer.stride, padding, bias=False))
            else:
                stack.append(nn.Conv2d(width, width, layer.kernel, layer.stride, padding, groups=width, bias=False))
                stack.append(nn.Conv2d(width, layer.width, 1, bias=False))
            stack += [nn.BatchNorm2d(layer.width), nn.ReLU(inplace=True)]
            width = layer.width
        self.stack = nn.Sequential(*stack)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.stack((pixels - _TISSUE_MEAN).mul_(1 / _TISSUE_SPREAD))

    def fuse(self) -> None:
        """Fold each batch normalisation into the convolution before it."""
        fused: list[nn.Module] = []
        for module in self.stack.eval():
            if isinstance(module, nn.BatchNorm2d) and isinstance(convolution := fused[-1], nn.Conv2d):
                fused[-1] = fuse_conv_bn_eval(convolution, module)
            else:
                fused.append(module)
        self.stack = nn.Sequential(*fused).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def dense_to_conv(dense: nn.Linear) -> nn.Conv2d:
    """The 1 x 1 convolution that applies a dense layer at every cell of a block."""
    convolution = nn.Conv2d(dense.in_features, dense.out_features, 1, bias=dense.bias is not None)
    weights = {
        name: tensor[:, :, None, None] if name == "weight" else tensor for name, tensor in dense.state_dict().items()
    }
    convolution.load_state_dict(weights)
    return convolution.to(dense.weight.device)
