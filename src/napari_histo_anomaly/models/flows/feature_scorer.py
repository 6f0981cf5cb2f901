"""The default anomaly scorer: a small network describes each spot, and residual flows say how likely that is."""

from functools import partial

import torch
from torch import Tensor, nn

from napari_histo_anomaly.models.flows.ensemble import FlowEnsemble
from napari_histo_anomaly.models.flows.feature_flow import FeatureFlow
from napari_histo_anomaly.models.flows.feature_shape import (
    LEAST_VARIANCE,
    MOST_FOREIGN,
    SHORTEST_DESCRIPTION,
    FeatureScorerShape,
)
from napari_histo_anomaly.models.flows.stacking import stack_flows
from napari_histo_anomaly.models.network import Network, average
from napari_histo_anomaly.models.separable.trunk import Trunk
from napari_histo_anomaly.models.weights import Weights


class Describer(nn.Module):
    """Describes each spot of an image by a vector, its embedding. Average healthy tissue lies at zero."""

    def __init__(self, shape: FeatureScorerShape) -> None:
        super().__init__()
        self.trunk = Trunk(shape)
        self.embed = nn.Conv2d(shape.width, shape.outputs, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.embed(self.trunk(pixels))


def rescaled(embeddings: Tensor, shape: FeatureScorerShape) -> Tensor:
    """Make descriptions longer the stranger their spots are. The describer's outputs lie along the last axis."""
    described = embeddings[..., : shape.embedding]
    stretch = described.norm(dim=-1, keepdim=True).clamp_min(SHORTEST_DESCRIPTION) ** -shape.length_power
    if shape.foreign_gain:
        stretch = stretch * (shape.foreign_gain * embeddings[..., -1:].clamp(max=MOST_FOREIGN)).exp()
    return described * stretch


class FeatureScorer(Network):
    """The default anomaly scorer in torch. It gives each flow's log-likelihood of each cell, and any variance."""

    def __init__(self, shape: FeatureScorerShape) -> None:
        super().__init__()
        self.shape = shape
        self.describer = Describer(shape)
        self.whiten = nn.Linear(shape.embedding, shape.dimensions)
        self.flows = [FeatureFlow(shape) for _ in range(shape.checkpoints)]
        self.checkpoints = nn.ModuleList(self.flows)
        self.ensemble: FlowEnsemble | None = None

    def forward(self, pixels: Tensor) -> Tensor:
        spots = self.describer(pixels).permute(0, 2, 3, 1)
        with torch.autocast(pixels.device.type, enabled=False):
            return self._over_cells(self.spot_channels(spots.float()).permute(0, 3, 1, 2))

    def spot_channels(self, embeddings: Tensor) -> Tensor:
        """Take embeddings along the last axis, and return the channels of each spot along it."""
        whitened = self.whiten(rescaled(embeddings, self.shape)).flatten(0, -2)
        if self.ensemble is None:
            log_p = torch.stack([flow(whitened)[1] for flow in self.flows], dim=1)
        else:
            log_p = self.ensemble(whitened)
        if self.shape.spot_variance:
            # The flows' disagreements differ from spot to spot, and would cancel in a cell's mean.
            variance = (log_p - log_p.mean(dim=1, keepdim=True)).square().mean(dim=1, keepdim=True)
            log_p = torch.cat([log_p, variance], dim=1)
        return log_p.unflatten(0, embeddings.shape[:-1])

    def cell_channels(self, embeddings: Tensor) -> Tensor:
        """Take cells x spots x embedding, and return cells x channels."""
        return self._over_cells(self.spot_channels(embeddings).mT.unflatten(2, (self.shape.window, -1))).flatten(1)

    def _over_cells(self, spots: Tensor) -> Tensor:
        # Spots are scored before they are averaged: a blend of fat and lymphocytes would look like tumour.
        over_cell = partial(average, kernel_size=self.shape.window, stride=self.shape.step)
        if not (self.shape.spot_variance and self.shape.geometric_variance):
            return over_cell(spots)
        return torch.cat([over_cell(spots[:, :-1]), over_cell((spots[:, -1:] + LEAST_VARIANCE).log()).exp()], dim=1)

    def prepare_for_scanning(self) -> None:
        weights = Weights({name: tensor.numpy() for name, tensor in self.state_dict().items()})
        self.describer.trunk.fuse()
        self.ensemble = FlowEnsemble(stack_flows(self.shape, weights))
        super().prepare_for_scanning()
