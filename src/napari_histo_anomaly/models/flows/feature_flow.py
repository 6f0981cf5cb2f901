"""The default anomaly scorer's residual flow: a density over the descriptions of spots of tissue."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_histo_anomaly.models.flows.feature_shape import FeatureScorerShape
from napari_histo_anomaly.models.flows.residual_flow import LIPSCHITZ, ActNorm, LipSwish


class TriangularBlock(nn.Module):
    """A residual block, x + g(x) after a fixed rotation, in which no output of g depends on a later input.

    The Jacobian is then triangular, so its determinant is exact and costs less than g itself.
    """

    rotation: Tensor

    def __init__(self, dimensions: int, hidden: int) -> None:
        super().__init__()
        self.register_buffer("rotation", torch.empty(dimensions, dimensions))
        self.norm = ActNorm(dimensions)
        self.widen = nn.Linear(dimensions, hidden)
        self.activation = LipSwish()
        self.narrow = nn.Linear(hidden, dimensions)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x, scaling = self.norm(x @ self.rotation)
        hidden, slope = self.activation.with_slope(self.widen(x))
        diagonal = slope @ (self.widen.weight * self.narrow.weight.T)
        return x + self.narrow(hidden), scaling + diagonal.log1p().sum(dim=1)

    @torch.no_grad()
    def constrain(self) -> None:
        """After a training step, make the block triangular and a contraction again."""
        hidden, dimensions = self.widen.weight.shape
        place, rank = torch.arange(dimensions), torch.arange(hidden)[:, None] % dimensions
        for weight, allowed in ((self.widen.weight, place <= rank), (self.narrow.weight, (place >= rank).T)):
            weight.mul_(allowed)
            weight.div_((torch.linalg.matrix_norm(weight, 2) / LIPSCHITZ).clamp_min(1))


class Mixture(nn.Module):
    """A mixture of Gaussians: the flow's base density.

    Healthy tissue is of several kinds, which a single Gaussian would learn too slowly.
    """

    def __init__(self, dimensions: int, components: int) -> None:
        super().__init__()
        self.means = nn.Parameter(torch.zeros(components, dimensions))
        self.log_precisions = nn.Parameter(torch.ones(components, dimensions))
        self.logits = nn.Parameter(torch.zeros(components))

    def forward(self, z: Tensor) -> Tensor:
        # Each component's log-density is linear in z and its square.
        precisions = self.log_precisions.exp()
        constants = self.log_precisions - precisions * self.means.square() - math.log(2 * math.pi)
        weight = torch.cat([precisions * self.means, -precisions / 2], dim=1)
        bias = self.logits.log_softmax(0) + constants.sum(1) / 2
        return functional.linear(torch.cat([z, z * z], dim=1), weight, bias).logsumexp(dim=1)


class FeatureFlow(nn.Module):
    """A density over whitened descriptions."""

    def __init__(self, shape: FeatureScorerShape) -> None:
        super().__init__()
        self.blocks = [TriangularBlock(shape.dimensions, shape.hidden) for _ in range(shape.blocks)]
        self.stack = nn.ModuleList(self.blocks)
        self.base = Mixture(shape.dimensions, shape.components)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Give the latent code, and each row's log-likelihood."""
        log_p = x.new_zeros(len(x))
        for block in self.blocks:
            x, log_det = block(x)
            log_p = log_p + log_det
        return x, log_p + self.base(x)

    @torch.no_grad()
    def start(self, sample: Tensor) -> None:
        """Initialise a new flow for training. Each Gaussian starts centred on a random row of `sample`."""
        for block in self.blocks:
            nn.init.orthogonal_(block.rotation)
        self.constrain()
        self.base.means.copy_(self.train()(sample)[0][torch.randint(len(sample), self.base.logits.shape)])

    def constrain(self) -> None:
        for block in self.blocks:
            block.constrain()
