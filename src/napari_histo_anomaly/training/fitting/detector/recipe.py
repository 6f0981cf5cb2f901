"""The settings with which a detector's first pass is trained."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from napari_histo_anomaly.models.card import Strict
from napari_histo_anomaly.models.detector.shape import DetectorShape
from napari_histo_anomaly.training.data.augment import Augmentation
from napari_histo_anomaly.training.fitting.recipes import SCANNABLE, CardSettings, Recipe, Schedule


class LossWeights(Strict):
    """The weight of each term in the first pass's loss. Zero switches a term off."""

    hard: float = Field(default=1, ge=0)
    soft: float = Field(default=0, ge=0)
    guide: float = Field(default=0, ge=0)
    penalty: float = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _something_trains_the_output(self) -> Self:
        if not (self.hard or self.soft):
            raise ValueError("the hard or the soft loss must be on")
        return self

    @property
    def need_teacher(self) -> bool:
        return bool(self.soft or self.guide)


class NextSteps(Strict):
    """The recipes, as names or files, by which a new detector's second look is trained after its first pass."""

    fine_tune: str | None = None
    exits: str | None = None


class DetectorRecipe(Recipe):
    """The settings with which a first pass is trained, and the steps that follow."""

    augmentation: Augmentation = Augmentation()
    network: Annotated[DetectorShape, SCANNABLE]
    schedule: Schedule
    losses: LossWeights
    teacher_sees: Literal["original", "augmented"] = "original"
    """Whether the teacher is asked once about each original patch, which is cheap, or at every step.

    The paper does the latter, which wants a GPU.
    """
    views: int = Field(default=0, ge=0, le=64)
    """How many moved and grafted views of each patch join the originals. Only a teacher can label them."""
    teacher_turns: int = Field(default=1, ge=1, le=8)
    """Over how many of the eight flips and turns the teacher's answer is averaged."""
    extra_share: float = Field(default=0.1, gt=0, lt=1)
    """The part of each batch that is added from extra patches, such as hard negatives and verdicts."""
    rounds: int = Field(default=3, ge=1, le=100)
    """With tiles: how often false alarms are mined."""
    showings: int = Field(default=8, ge=1, le=100)
    """With tiles: how often a scene that the teacher has labelled is shown, on average."""
    start_share: float = Field(default=0, ge=0, lt=1)
    """The share of the starting weights in the final ones. With some, a short run forgets less."""
    then: NextSteps = NextSteps()
    card: CardSettings
