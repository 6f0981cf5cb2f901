"""Fitting the default scorer's flows to the descriptions of healthy tissue."""

from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from napari_histo_anomaly.models.flows.feature_scorer import Describer, FeatureScorer, rescaled
from napari_histo_anomaly.models.flows.feature_shape import FeatureScorerShape
from napari_histo_anomaly.training.data.patches import array_digest, centre
from napari_histo_anomaly.training.fitting.recipes import Schedule
from napari_histo_anomaly.training.fitting.run import Run
from napari_histo_anomaly.training.inference import infer
from napari_histo_anomaly.training.progress import Task


class FeatureFlowSchedule(Schedule):
    """The schedule by which the default scorer's flows are fitted."""

    final_rate: float = Field(default=1, ge=0, le=1)
    """The learning rate at the end, as a share of the first."""
    steps_per_epoch: int = Field(gt=0)
    """The length of an epoch. It is fixed, so that a fit takes the same time whatever the amount of tissue."""
    noise: float = Field(default=0, ge=0)
    """The standard deviation of the noise that is added to the rescaled embeddings, to smooth the density."""


def describe(describer: Describer, patches: np.ndarray, patch_px: int) -> Task[Tensor]:
    """Describe every spot of every patch. The result is patches x spots x embedding."""
    centres, device = centre(patches, patch_px), describer.embed.weight.device
    return (
        yield from infer(lambda pixels: describer(pixels).flatten(2).mT, centres, device, "Describing healthy tissue")
    )


def fit_feature_flow(
    shape: FeatureScorerShape,
    schedule: FeatureFlowSchedule,
    describer: Describer,
    embeddings: Tensor,
    seed: int,
    runs: Path | None,
) -> Task[FeatureScorer]:
    """Fit each flow from its own start and on its own batches, so that they agree only where there is data.

    They are so small that this is done on the CPU.
    """
    torch.manual_seed(seed)
    scorer = FeatureScorer(shape)
    scorer.describer.load_state_dict(describer.state_dict())
    spots = rescaled(embeddings.flatten(0, 1), shape)
    _fit_whitening(scorer.whiten, spots, schedule.noise)

    def new_batch() -> Tensor:
        batch = spots[torch.randint(len(spots), (schedule.batch,))]
        return scorer.whiten(batch + schedule.noise * torch.randn_like(batch))

    def loss_at(step: int, rng: np.random.Generator) -> Tensor:
        return -torch.stack([flow(new_batch())[1].mean() for flow in scorer.flows]).sum()

    def after_step(step: int) -> None:
        for flow in scorer.flows:
            flow.constrain()

    for flow in scorer.flows:
        flow.start(new_batch())
    flows, steps = scorer.checkpoints, round(schedule.epochs * schedule.steps_per_epoch)
    optimiser = torch.optim.Adam(
        flows.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    run = Run(runs, seed, shape.model_dump(), schedule.model_dump(), array_digest(embeddings.numpy()))
    yield from run.fit("Fitting the flows", flows, [optimiser], steps, loss_at, schedule.final_rate, after_step)
    return scorer.eval()


def _fit_whitening(whiten: nn.Linear, spots: Tensor, noise: float) -> None:
    """Set a layer to give the spots' main directions, each with a variance of 1 once the noise is added."""
    variances, axes = torch.linalg.eigh(spots.T.double().cov())
    count = whiten.out_features
    weight = (axes[:, -count:] / (variances[-count:] + noise**2 + 1e-8).sqrt()).T.float()
    whiten.load_state_dict({"weight": weight, "bias": -weight @ spots.mean(dim=0)})
    whiten.requires_grad_(False)
