"""The default scorer's stacked flows in torch. The spots lie along the last axis."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from napari_histo_anomaly.models.flows.stacking import Linear, StackedFlows


class StackedLinear(nn.Module):
    """One linear map for each flow, all applied in one step."""

    def __init__(self, linear: Linear) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.from_numpy(linear.weight))
        self.bias = nn.Parameter(torch.from_numpy(linear.bias[..., None]))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, self.weight, x)


class StackedBlock(nn.Module):
    """One block of each flow. It gives the block's output and its log-determinant."""

    def __init__(self, maps: Sequence[Linear]) -> None:
        super().__init__()
        self.enter, self.widen, self.narrow, self.diagonal = map(StackedLinear, maps)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.enter(x)
        hidden = self.widen(x)
        gate = hidden.sigmoid()
        slope = gate.addcmul_(gate, hidden.mul_(gate), value=-1).add_(hidden)
        return x.add_(self.narrow(hidden)), self.diagonal(slope).log_().sum(dim=1)


class FlowEnsemble(nn.Module):
    """All the flows of an anomaly scorer, run side by side."""

    def __init__(self, flows: StackedFlows) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(map(StackedBlock, flows.blocks))
        self.components = StackedLinear(flows.components)

    def forward(self, rows: Tensor) -> Tensor:
        """Take spots x dimensions, and return the log-likelihoods as spots x flows."""
        x, log_dets = rows.T.expand(len(self.components.weight), -1, -1), []
        for block in self.blocks:
            x, log_det = block(x)
            log_dets.append(log_det)
        return sum(log_dets, self.components(torch.cat([x, x * x], dim=1)).logsumexp(dim=1)).T
