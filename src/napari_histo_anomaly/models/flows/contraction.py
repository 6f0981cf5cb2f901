"""The residual branch of a convolutional flow's block, with its Jacobian written out.

That is faster than autograd, which would compute each activation's slope again for every term of the log-determinant.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_histo_anomaly.models.flows.residual_flow import LIPSCHITZ, LipSwish


class SpectralConv(nn.Conv2d):
    """A convolution whose norm, as an operator on maps of one size, is at most LIPSCHITZ."""

    direction: Tensor

    def __init__(self, inputs: int, outputs: int, kernel: int, side: int) -> None:
        super().__init__(inputs, outputs, kernel, padding=kernel // 2)
        side = side if kernel > 1 else 1
        self.register_buffer("direction", torch.ones(1, inputs, side, side))

    @torch.no_grad()
    def track(self, iterations: int) -> None:
        """Find the input that is stretched most, by power iteration. Noise keeps it from sticking to an old one."""
        direction = self.direction + torch.randn_like(self.direction) * 0.01 / self.direction.numel() ** 0.5
        for _ in range(iterations):
            direction = _convolve_back(_convolve(direction, self.weight), self.weight)
            direction /= direction.norm()
        self.direction.copy_(direction)

    def bounded_weight(self) -> Tensor:
        norm = _convolve(self.direction, self.weight).norm()
        return self.weight / (norm / LIPSCHITZ).clamp_min(1)

    def forward(self, x: Tensor) -> Tensor:
        return _convolve(x, self.bounded_weight(), self.bias)


@dataclass(frozen=True)
class ConvJacobian:
    """The Jacobian of a `Contraction`: three convolutions, with an activation's slopes after the first two."""

    weights: list[Tensor]
    slopes: list[Tensor]

    def times(self, vectors: Tensor) -> Tensor:
        for weight, slope in zip(self.weights, self.slopes, strict=False):
            vectors = _convolve(vectors, weight) * slope
        return _convolve(vectors, self.weights[-1])

    def transposed_times(self, vectors: Tensor) -> Tensor:
        for weight, slope in zip(self.weights[::-1], self.slopes[::-1], strict=False):
            vectors = _convolve_back(vectors, weight).mul_(slope)
        return _convolve_back(vectors, self.weights[0])


class Contraction(nn.Sequential):
    """Three bounded convolutions with LipSwish between them. It brings any two inputs closer together."""

    def __init__(self, channels: int, hidden: int, side: int) -> None:
        widen, mix = SpectralConv(channels, hidden, 3, side), SpectralConv(hidden, hidden, 1, side)
        narrow, first, second = SpectralConv(hidden, channels, 3, side), LipSwish(), LipSwish()
        super().__init__(widen, first, mix, second, narrow)
        self.convolutions, self.activations = [widen, mix, narrow], [first, second]

    def with_jacobian(self, x: Tensor) -> tuple[Tensor, ConvJacobian]:
        weights, slopes = [each.bounded_weight() for each in self.convolutions], []
        for convolution, weight, activation in zip(self.convolutions, weights, self.activations, strict=False):
            x, slope = activation.with_slope(_convolve(x, weight, convolution.bias))
            slopes.append(slope)
        return _convolve(x, weights[-1], self.convolutions[-1].bias), ConvJacobian(weights, slopes)


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return functional.conv2d(x, weight, bias, padding=weight.shape[-1] // 2)


def _convolve_back(x: Tensor, weight: Tensor) -> Tensor:
    return functional.conv_transpose2d(x, weight, padding=weight.shape[-1] // 2)
