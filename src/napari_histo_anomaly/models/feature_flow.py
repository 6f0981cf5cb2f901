"""The default anomaly scorer: a small network describes each cell, and a residual flow says how likely that is."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from napari_histo_anomaly.models.network import Network
from napari_histo_anomaly.models.residual_flow import LIPSCHITZ, ActNorm, LipSwish, invert_residual, normal_log_density
from napari_histo_anomaly.models.separable import Trunk, TrunkShape


class FeatureScorerShape(TrunkShape):
    kind: Literal["feature-flow"] = "feature-flow"
    embedding: int = Field(gt=1, le=2048)
    """The width of the description, which is scaled to unit length."""
    dimensions: int = Field(gt=1, le=256)
    """How many of its main directions the flow models."""
    blocks: int = Field(gt=0, le=32)
    hidden: int = Field(gt=0, le=1024)
    checkpoints: int = Field(default=9, ge=2, le=32)

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(f"log_p_{index + 1}" for index in range(self.checkpoints))


class Describer(nn.Module):
    """Pixels to an embedding whose origin is the mean of healthy tissue."""

    def __init__(self, shape: FeatureScorerShape) -> None:
        super().__init__()
        self.trunk = Trunk(shape)
        self.embed = nn.Conv2d(shape.width, shape.embedding, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.embed(self.trunk(pixels))


class TriangularBlock(nn.Module):
    """x + g(x) after a fixed rotation, where each output of g depends only on the inputs up to its own.

    The Jacobian is then triangular, so its determinant is exact and costs less than g itself.
    """

    rotation: Tensor
    reads: Tensor
    writes: Tensor

    def __init__(self, dimensions: int, hidden: int) -> None:
        super().__init__()
        self.register_buffer("rotation", nn.init.orthogonal_(torch.empty(dimensions, dimensions)))
        self.norm = ActNorm(dimensions)
        self.widen = nn.Linear(dimensions, hidden)
        self.activation = LipSwish()
        self.narrow = nn.Linear(hidden, dimensions)
        rank = torch.arange(hidden)[:, None] % dimensions
        self.register_buffer("reads", torch.arange(dimensions) <= rank)
        self.register_buffer("writes", (torch.arange(dimensions) >= rank).T)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x, scaling = self.norm(x @ self.rotation)
        hidden, slope = self.activation.with_slope(self.widen(x))
        diagonal = slope @ (self.widen.weight * self.narrow.weight.T)
        return x + self.narrow(hidden), scaling + diagonal.log1p().sum(dim=1)

    def inverse(self, y: Tensor) -> Tensor:
        return (
            self.norm.inverse(invert_residual(nn.Sequential(self.widen, self.activation, self.narrow), y))
            @ self.rotation.T
        )

    @torch.no_grad()
    def constrain(self) -> None:
        """Put the weights back among the triangular contractions."""
        for weight, allowed in ((self.widen.weight, self.reads), (self.narrow.weight, self.writes)):
            weight.mul_(allowed)
            weight.div_((torch.linalg.matrix_norm(weight, 2) / LIPSCHITZ).clamp_min(1))


class FeatureFlow(nn.Module):
    """A density over whitened descriptions."""

    def __init__(self, shape: FeatureScorerShape) -> None:
        super().__init__()
        self.blocks = [TriangularBlock(shape.dimensions, shape.hidden) for _ in range(shape.blocks)]
        self.stack = nn.ModuleList(self.blocks)
        self.norm = ActNorm(shape.dimensions)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The latent code, and each row's log-likelihood."""
        log_p = x.new_zeros(len(x))
        for block in [*self.blocks, self.norm]:
            x, log_det = block(x)
            log_p = log_p + log_det
        return x, log_p + normal_log_density(x)

    @torch.no_grad()
    def inverse(self, z: Tensor) -> Tensor:
        x = self.norm.inverse(z)
        for block in reversed(self.blocks):
            x = block.inverse(x)
        return x

    def constrain(self) -> None:
        for block in self.blocks:
            block.constrain()


class FeatureScorer(Network):
    def __init__(self, shape: FeatureScorerShape) -> None:
        super().__init__()
        self.describer = Describer(shape)
        self.whiten = nn.Linear(shape.embedding, shape.dimensions)
        self.checkpoints = nn.ModuleList(FeatureFlow(shape) for _ in range(shape.checkpoints))

    def features(self, pixels: Tensor) -> Tensor:
        return self.describer(pixels)

    def forward(self, pixels: Tensor) -> Tensor:
        cells = self.features(pixels).permute(0, 2, 3, 1)
        with torch.autocast(pixels.device.type, enabled=False):
            log_p = self.log_likelihoods(cells.flatten(0, 2).float())
        return log_p.reshape(*cells.shape[:3], -1).permute(0, 3, 1, 2)

    def log_likelihoods(self, embeddings: Tensor) -> Tensor:
        """Rows x checkpoints."""
        whitened = self.whiten(functional.normalize(embeddings))
        return torch.stack([flow(whitened)[1] for flow in self.checkpoints], dim=1)

    def prepare_for_scanning(self) -> None:
        self.describer.trunk.fuse()
        super().prepare_for_scanning()
