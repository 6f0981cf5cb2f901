"""Tells when a cell is unlike all of the detector's training tissue, healthy and tumour alike."""

import torch
from torch import Tensor, nn

from napari_histo_anomaly.models.separable import TrunkShape


class DomainCheck(nn.Module):
    """Gives each cell a distance from the training tissue; above 1 it is foreign."""

    def __init__(self, shape: TrunkShape) -> None:
        super().__init__()
        self.whiten = nn.Conv2d(shape.width, min(32, shape.width), 1)

    def forward(self, pixels: Tensor, features: Tensor) -> Tensor:
        return self.whiten(features).square().sum(dim=1, keepdim=True)

    @torch.no_grad()
    def fit(self, pixels: Tensor, features: Tensor) -> None:
        rows = features.flatten(1)
        variances, axes = torch.linalg.eigh(rows.T.cov())
        count = self.whiten.out_channels
        weight = (axes[:, -count:] / variances[-count:].clamp_min(1e-6).sqrt()).T
        weight /= ((rows - rows.mean(0)) @ weight.T).square().sum(1).quantile(0.99).sqrt()
        self.whiten.load_state_dict({"weight": weight[:, :, None, None], "bias": -weight @ rows.mean(0)})
