"""The default anomaly scorer's sizes."""

from typing import Literal

from pydantic import Field

from napari_histo_anomaly.models.scores import SPOT_VARIANCE
from napari_histo_anomaly.models.separable.shape import TrunkShape

SHORTEST_DESCRIPTION = 1e-3
MOST_FOREIGN = 3.0
"""Foreignness is cut off here, so that no picture can make a log-likelihood overflow."""
LEAST_VARIANCE = 1e-3
"""Added to each spot's variance before its logarithm is taken."""


class FeatureScorerShape(TrunkShape):
    """The sizes of a describer and of its flows."""

    kind: Literal["feature-flow"] = "feature-flow"
    embedding: int = Field(gt=1, le=2048)
    """How many numbers describe a spot."""
    length_power: float = Field(default=1, ge=0, le=3)
    """A description is divided by this power of its length, so 1 gives unit length.

    A spot that resembles no healthy tissue gets a short vector, near the centre of the healthy ones. A power above 1
    makes short vectors long, which moves them out to where the density is low.
    """
    foreign_gain: float = Field(default=0, ge=0, le=2)
    """Above 0, the describer also says how foreign to a node a spot is, and that moves its description further out.

    The description is multiplied by the exponential of this gain times the foreignness.
    """
    dimensions: int = Field(gt=1, le=256)
    """How many principal components of the descriptions the flow models."""
    window: int = Field(gt=0, le=16)
    """The layers describe small spots. A cell's log-likelihood is the mean over this many spots on each side."""
    step: int = Field(gt=0, le=16)
    """The distance between neighbouring cells, in spots."""
    blocks: int = Field(gt=0, le=32)
    hidden: int = Field(gt=0, le=1024)
    components: int = Field(gt=0, le=1024)
    checkpoints: int = Field(default=9, ge=2, le=32)
    """How many flows there are."""
    spot_variance: bool = False
    """Whether a last channel holds the variance of each spot's log-likelihood across the flows."""
    geometric_variance: bool = False
    """Whether a cell's variance is the geometric mean of its spots', so that one odd spot cannot decide it."""

    @property
    def outputs(self) -> int:
        """How many numbers the describer gives for a spot: its description, and then any foreignness."""
        return self.embedding + bool(self.foreign_gain)

    @property
    def patch_px(self) -> int:
        return super().patch_px + (self.window - 1) * super().stride_px

    @property
    def stride_px(self) -> int:
        return self.step * super().stride_px

    @property
    def channels(self) -> tuple[str, ...]:
        log_p = tuple(f"log_p_{index + 1}" for index in range(self.checkpoints))
        return (*log_p, SPOT_VARIANCE) if self.spot_variance else log_p
