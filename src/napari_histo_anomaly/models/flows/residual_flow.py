"""The parts of a Residual Flow (Chen et al. 2019): blocks x + g(x), invertible because g is a contraction."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

LIPSCHITZ = 0.98
"""The bound on each linear map's spectral norm."""


class LipSwish(nn.Module):
    """The Swish activation divided by 1.1, which keeps its slope under 1 at any sharpness."""

    def __init__(self) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.tensor(0.5))

    def forward(self, x: Tensor) -> Tensor:
        beta = functional.softplus(self.sharpness)
        return functional.silu(x * beta) / (1.1 * beta)

    def with_slope(self, x: Tensor) -> tuple[Tensor, Tensor]:
        scaled = x * functional.softplus(self.sharpness)
        gate = torch.sigmoid(scaled)
        share = gate / 1.1
        return x * share, torch.addcmul(share, share, torch.addcmul(scaled, scaled, gate, value=-1))


class ActNorm(nn.Module):
    """A scale and a shift for each channel. Their first values standardise the first training batch."""

    started: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.zeros(channels))
        self.shift = nn.Parameter(torch.zeros(channels))
        self.register_buffer("started", torch.tensor(False))
        self._may_be_new = True

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Give the output, and the log-determinant that all rows share."""
        if self.training and self._may_be_new:  # reading `started` at every step would wait for a GPU
            self._start(x)
        shift, log_scale = (values.reshape(-1, *[1] * (x.ndim - 2)) for values in (self.shift, self.log_scale))
        return (x + shift) * log_scale.exp(), self.log_scale.sum() * math.prod(x.shape[2:])

    @torch.no_grad()
    def _start(self, x: Tensor) -> None:
        self._may_be_new = False
        if not self.started:
            values = x.transpose(0, 1).flatten(1)
            self.shift.copy_(-values.mean(dim=1))
            self.log_scale.copy_(-values.std(dim=1).clamp_min(1e-3).log())
            self.started.fill_(True)


def normal_log_density(z: Tensor) -> Tensor:
    return -0.5 * (z.square() + math.log(2 * math.pi)).flatten(1).sum(dim=1)
