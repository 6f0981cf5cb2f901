"""A small network that reads faults from texture and colour. Where things lie in a patch does not matter to it."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from napari_histo_anomaly.models.faults import CHANNELS
from napari_histo_anomaly.models.network import Network
from napari_histo_anomaly.models.quality.shape import FAINTEST_RESPONSE, MID_GREY, QualityShape


class QualityNetwork(Network):
    """The quality check for H&E, in torch."""

    def __init__(self, shape: QualityShape) -> None:
        super().__init__()
        sizes = zip(pairwise((3, *shape.widths)), shape.steps, strict=True)
        self.layers = nn.ModuleList(_layer(inputs, outputs, step) for (inputs, outputs), step in sizes)
        self.head = nn.Sequential(
            nn.BatchNorm2d(sum(shape.widths)),
            _layer(sum(shape.widths), shape.head_width, 1),
            _layer(shape.head_width, shape.head_width, 1),
            nn.Conv2d(shape.head_width, len(CHANNELS), 1),
        )
        self._squares_a_cell = shape.squares_a_cell

    def features(self, pixels: Tensor) -> Tensor:
        """Give the logarithm of each filter's mean response. Sharpness is then a difference, whatever the contrast."""
        responses, means = pixels - MID_GREY, []
        for layer, squares in zip(self.layers, self._squares_a_cell, strict=True):
            responses = layer(responses)
            means.append(functional.avg_pool2d(responses, squares).float())
        return (functional.avg_pool2d(torch.cat(means, dim=1), 2, stride=1) + FAINTEST_RESPONSE).log()

    def logits(self, pixels: Tensor) -> Tensor:
        features = self.features(pixels)
        with torch.autocast(pixels.device.type, enabled=False):
            return self.head(features)

    def forward(self, pixels: Tensor) -> Tensor:
        logits = self.logits(pixels)
        return torch.cat([logits[:, :-1].sigmoid(), logits[:, -1:]], dim=1)

    def prepare_for_scanning(self) -> None:
        for layer in self.eval().modules():
            if isinstance(layer, nn.Sequential) and isinstance(layer[0], nn.Conv2d):
                layer[0], layer[1] = fuse_conv_bn_eval(layer[0], layer[1]), nn.Identity()  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)
        super().prepare_for_scanning()


def _layer(inputs: int, outputs: int, step: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, step, step, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )
