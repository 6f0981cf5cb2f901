"""Adds tissue to what a scorer finds familiar. Each flow's base gains a few Gaussians, and nothing else changes."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from napari_histo_anomaly.models.flows.feature_flow import Mixture
from napari_histo_anomaly.models.flows.feature_scorer import FeatureScorer, rescaled
from napari_histo_anomaly.training.fitting.run import Run
from napari_histo_anomaly.training.progress import Task

_SHARE = 0.2
"""The new Gaussians' share of the density."""
LOST_LOG_P = -math.log(1 - _SHARE)
"""The most by which any tissue's log-likelihood falls. It falls alike in all flows."""

_COMPONENTS, _STEPS, _BATCH, _RATE = 8, 200, 512, 0.05
_AGREEMENT = 0.4
"""The weight of making the flows agree on the new tissue. More would also calm them on some tumour."""
_WIDEST = 1.0
"""A new Gaussian's largest standard deviation. A wide one would make far stranger tissue familiar too."""


def with_familiar(scorer: FeatureScorer, embeddings: Tensor, noise: float) -> Task[FeatureScorer]:
    """Make a copy of a scorer to which the spots of `embeddings` are familiar as well."""
    torch.manual_seed(0)
    spots = rescaled(embeddings.flatten(0, -2), scorer.shape)
    added = [Mixture(scorer.shape.dimensions, _COMPONENTS) for _ in scorer.flows]

    @torch.no_grad()
    def new_batch() -> list[tuple[Tensor, Tensor]]:
        batch = spots[torch.randint(len(spots), (_BATCH,))]
        whitened = scorer.whiten(batch + noise * torch.randn_like(batch))
        return [flow(whitened) for flow in scorer.flows]

    def loss_at(step: int, rng: np.random.Generator) -> Tensor:
        each_flow = []
        for flow, mixture, (code, known) in zip(scorer.flows, added, new_batch(), strict=True):
            log_det = known - flow.base(code).detach()
            each_flow.append(torch.logaddexp(known - LOST_LOG_P, log_det + mixture(code) + math.log(_SHARE)))
        log_p = torch.stack(each_flow)
        return _AGREEMENT * (log_p.var(dim=0) + 1e-4).sqrt().mean() - log_p.mean()

    def after_step(step: int) -> None:
        for mixture in added:
            mixture.log_precisions.data.clamp_(min=-2 * math.log(_WIDEST))

    for mixture, (code, _) in zip(added, new_batch(), strict=True):
        mixture.means.data.copy_(code[:_COMPONENTS])
    mixtures = nn.ModuleList(added)
    optimiser = torch.optim.Adam(mixtures.parameters(), _RATE, fused=True)
    yield from Run(None, 0).fit("Fitting the flows", mixtures, [optimiser], _STEPS, loss_at, 0, after_step)
    return _joined(scorer, added)


def _joined(scorer: FeatureScorer, added: list[Mixture]) -> FeatureScorer:
    """Make a scorer whose flows have their own Gaussians and the added ones."""
    weights = scorer.state_dict()
    for index, (flow, new) in enumerate(zip(scorer.flows, added, strict=True)):
        old, name = flow.base, f"checkpoints.{index}.base"
        weights[f"{name}.means"] = torch.cat([old.means, new.means])
        weights[f"{name}.log_precisions"] = torch.cat([old.log_precisions, new.log_precisions])
        shares = old.logits.log_softmax(0) - LOST_LOG_P, new.logits.log_softmax(0) + math.log(_SHARE)
        weights[f"{name}.logits"] = torch.cat(shares)
    joined = FeatureScorer(scorer.shape.model_copy(update={"components": scorer.shape.components + _COMPONENTS}))
    joined.load_state_dict(weights)
    return joined.eval()
