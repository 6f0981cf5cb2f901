"""The weights of all the default scorer's flows, folded into a few linear maps and stacked.

As they are trained, they need hundreds of small operations. A test checks that both forms agree.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from napari_histo_anomaly.models.flows.feature_shape import FeatureScorerShape
from napari_histo_anomaly.models.weights import Weights


class Linear(NamedTuple):
    """The weight and the bias of a linear map."""

    weight: np.ndarray
    bias: np.ndarray


class StackedFlows(NamedTuple):
    """The linear maps of all flows. Every array has the flows along its first axis."""

    blocks: list[list[Linear]]
    """Each block's four maps: into the block, widening, narrowing, and from slopes to the Jacobian's diagonal."""
    components: Linear
    """From the code and its square to the log-density of each component of the mixture."""


def stack_flows(shape: FeatureScorerShape, weights: Weights) -> StackedFlows:
    flows, blocks = [f"checkpoints.{index}" for index in range(shape.checkpoints)], []
    for index in range(shape.blocks):
        folded = (_folded_block(shape, weights, f"{flow}.stack.{index}") for flow in flows)
        blocks.append([_stacked(maps) for maps in zip(*folded, strict=True)])
    return StackedFlows(blocks, _stacked(_folded_mixture(shape, weights, f"{flow}.base") for flow in flows))


def _stacked(maps: Iterable[Linear]) -> Linear:
    return Linear(*(np.stack(arrays, dtype=np.float32) for arrays in zip(*maps, strict=True)))


def _folded_block(shape: FeatureScorerShape, weights: Weights, name: str) -> list[Linear]:
    """Fold a `TriangularBlock`, with its normalisation and LipSwish's constants, into four linear maps."""
    size, hidden = shape.dimensions, shape.hidden
    scale, shift = np.exp(weights.take(f"{name}.norm.log_scale", size)), weights.take(f"{name}.norm.shift", size)
    beta = np.logaddexp(0, weights.take(f"{name}.activation.sharpness"))
    widen, narrow = (
        weights.take(f"{name}.widen.weight", hidden, size),
        weights.take(f"{name}.narrow.weight", size, hidden),
    )
    return [
        Linear(scale[:, None] * weights.take(f"{name}.rotation", size, size).T, scale * shift),
        Linear(beta * widen, beta * weights.take(f"{name}.widen.bias", hidden)),
        Linear(narrow / (1.1 * beta), weights.take(f"{name}.narrow.bias", size)),
        Linear(scale[:, None] * widen.T * narrow / 1.1, scale),
    ]


def _folded_mixture(shape: FeatureScorerShape, weights: Weights, name: str) -> Linear:
    means, log_precisions = (
        weights.take(f"{name}.{part}", shape.components, shape.dimensions) for part in ("means", "log_precisions")
    )
    logits, precisions = weights.take(f"{name}.logits", shape.components), np.exp(log_precisions)
    constants = (log_precisions - precisions * means**2 - math.log(2 * math.pi)).sum(axis=1) / 2
    return Linear(np.hstack([precisions * means, -precisions / 2]), logits - np.logaddexp.reduce(logits) + constants)
