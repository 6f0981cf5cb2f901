"""A trunk in torch."""

from itertools import chain, pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from napari_histo_anomaly.models.separable.shape import TISSUE_MEAN, TISSUE_SPREAD, Layer, TrunkShape


class Trunk(nn.Module):
    """A stack of convolutions, each with a batch normalisation and a ReLU."""

    def __init__(self, shape: TrunkShape) -> None:
        super().__init__()
        layers = list(map(_modules, shape.layers, shape.input_widths, map(shape.padding, shape.layers)))
        self.stack = nn.Sequential(*chain(*layers))
        self._early_modules = sum(map(len, layers[: shape.early_layers]))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.late(self.early(pixels))

    def early(self, pixels: Tensor) -> Tensor:
        return self.stack[: self._early_modules]((pixels - TISSUE_MEAN).mul_(1 / TISSUE_SPREAD))

    def late(self, early: Tensor) -> Tensor:
        return self.stack[self._early_modules :](early)

    def fuse(self) -> None:
        """Fold each batch normalisation into the convolution before it."""
        for index, (before, module) in enumerate(pairwise(list(self.stack.eval()))):
            if isinstance(before, nn.Conv2d) and isinstance(module, nn.BatchNorm2d):
                self.stack[index], self.stack[index + 1] = fuse_conv_bn_eval(before, module), nn.Identity()
        self.to(memory_format=torch.channels_last)


def _modules(layer: Layer, inputs: int, padding: int) -> list[nn.Module]:
    if layer.kind == "average":
        return [nn.AvgPool2d(layer.kernel, layer.stride)]
    window = (layer.kernel, layer.stride, padding)
    if layer.kind == "full":
        convolutions = [nn.Conv2d(inputs, layer.width, *window, bias=False)]
    else:
        depthwise = nn.Conv2d(inputs, inputs, *window, groups=inputs, bias=False)
        convolutions = [depthwise, nn.Conv2d(inputs, layer.width, 1, bias=False)]
    return [*convolutions, nn.BatchNorm2d(layer.width), nn.ReLU(inplace=True)]


def dense_to_conv(dense: nn.Linear) -> nn.Conv2d:
    """Make the 1 x 1 convolution that applies a dense layer at every cell of a block."""
    convolution = nn.Conv2d(dense.in_features, dense.out_features, 1, bias=dense.bias is not None)
    weights = {
        name: tensor[:, :, None, None] if name == "weight" else tensor for name, tensor in dense.state_dict().items()
    }
    convolution.load_state_dict(weights)
    return convolution.to(dense.weight.device)
