"""The JSON card that says what a model is, how to run it and how far to trust it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PositiveFloat, field_validator, model_validator

from napari_histo_anomaly.geometry import PLAUSIBLE_MPP
from napari_histo_anomaly.map_kinds import MAP_KINDS, QUALITY, MapKind, MapName
from napari_histo_anomaly.migrations.second_look_format_2 import TransformerShape
from napari_histo_anomaly.models.faults import CHANNELS, FAULTS


class Strict(BaseModel):
    """Settings that cannot be changed, and that refuse misspelt keys and NaNs."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def require_centred_patch(sizes: Any) -> Any:
    """Validate a card or a network's shape: a scan can use only a patch that is centred on its cell."""
    patch_px, stride_px = sizes.patch_px, sizes.stride_px
    if patch_px < stride_px or (patch_px - stride_px) % 2:
        raise ValueError(f"the patch ({patch_px} px) must exceed the stride ({stride_px}) by an even number")
    return sizes


class HealthyScale(Strict):
    """How an anomaly scorer behaves on healthy tissue."""

    log_p_range: tuple[tuple[float, float, float], ...]
    """For each flow, the 1st, 50th and 99th percentile of held-out healthy log-likelihoods."""
    typical_log_p: float
    """The mean log-likelihood of the training patches."""
    shares: tuple[float, ...] = Field(min_length=2)
    quantiles: dict[str, tuple[float, ...]]
    """For each score, the raw value under which each of `shares` of held-out healthy tissue lies."""


class EncoderCard(Strict):
    """How to build an encoder with timm, and which pixels to give it."""

    architecture: str = Field(pattern=r"^\w+$")
    options: dict[str, JsonValue] = {}
    """Arguments of that architecture, as in the `model_args` of timm's config.json."""
    mpp: float = Field(ge=PLAUSIBLE_MPP[0], le=PLAUSIBLE_MPP[1])
    patch_px: int = Field(gt=0, le=2048)
    input_px: int = Field(gt=0, le=2048)
    """The patch is resized to this."""
    mean: tuple[float, float, float]
    spread: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    """Red, green and blue, from 0 to 1, are standardised by these."""


class ExitsCard(Strict):
    """Small heads inside a second look's transformer, at which a look that plainly shows no tumour ends early."""

    weights_sha256: str = Field(pattern="^[0-9a-f]{64}$")
    levels: dict[Annotated[int, Field(gt=0)], float] = Field(min_length=1, max_length=8)
    """After each of these blocks, a look ends if no token's tumour logit reaches this."""


class SecondLookCard(Strict):
    """The large network that looks again at a detector's candidates."""

    network: EncoderCard | TransformerShape
    weights_sha256: str = Field(pattern="^[0-9a-f]{64}$")
    origin: str
    """Where its weights came from, with their licence."""
    candidate_threshold: float = Field(default=0.03, gt=0, lt=1)
    """The faintest peak of the first pass that it is asked about."""
    share: float = Field(default=0.8, gt=0, le=1)
    """How much of the first pass's score it can take away. The rest keeps what it dismisses within a slider's reach."""
    adaptation: tuple[float, ...] = ()
    """What it has learnt from verdicts: the weights and the bias of a term that is added to its tumour logit."""
    outlines: bool = False
    """Whether each of its tokens answers, and so outlines tumour. Otherwise it only judges the middle of a patch."""
    in_integers: bool = True
    """Whether it is accurate enough in 8 bits, which a CPU runs faster."""
    exits: ExitsCard | None = None
    """They serve only in 8 bits on a CPU."""


class Card(Strict):
    """What a model is, how to run it and how far to trust it. It is stored as JSON beside the weights."""

    format_version: Literal[1, 2, 3] = 3
    name: str
    source: MapName
    """The kind of map that it makes."""
    network: dict[str, Any]
    """The kind of network and its sizes."""

    mpp: float = Field(ge=PLAUSIBLE_MPP[0], le=PLAUSIBLE_MPP[1])
    patch_px: int = Field(gt=0, le=2048)
    stride_px: int = Field(gt=0)
    whole_slide: bool = True
    """False for a model so slow that a whole slide is scanned only on request."""

    channels: tuple[str, ...]
    scores: tuple[str, ...]
    """The scores that can be derived from the channels, the default first."""

    threshold: float = Field(gt=0, lt=1)
    smoothing_um: float = Field(default=0, ge=0, le=500)
    """Sigma of the Gaussian that turns cell scores into the map that users see."""
    outline_level: float | None = Field(default=None, gt=0, lt=1)
    """Outlines run where the map falls to this, whatever the threshold. None draws them at the threshold."""
    outline_offset_um: float = 0
    """How far a thresholded region runs outside the true boundary."""
    size_accuracy_um: float = Field(default=50, ge=0)
    max_findings: int | None = Field(default=None, gt=0)
    min_contrast: float | None = Field(default=None, ge=1)
    """How many times rarer than its surroundings an unfamiliar region must be to be listed. None lists any."""
    healthy: HealthyScale | None = None
    second_look: SecondLookCard | None = None
    fault_limits: dict[str, PositiveFloat] = {}
    """For a quality check: the severity of each fault at which the detector's recall falls."""
    tumour_cell_um2: float | None = Field(default=None, gt=0)
    """For a map that shows single tumour cells: the area of one, by which they are counted."""

    data: str = ""
    recipe: dict[str, Any] = {}
    figures: dict[str, float] = {}
    limits: tuple[str, ...] = ()
    starting_weights: str = "none"
    """Where any pretrained weights or teachers came from, with their licences."""
    weights_sha256: str = ""

    @field_validator("source")
    @classmethod
    def _kind_is_known(cls, source: MapName) -> MapName:
        if source not in (*MAP_KINDS, QUALITY.source):
            raise ValueError(f"this release knows only these kinds of map: {', '.join(MAP_KINDS)}")
        return source

    _patch_is_centred = model_validator(mode="after")(require_centred_patch)

    @model_validator(mode="after")
    def _scores_can_be_derived(self) -> Self:
        if self.kind.finds_tumour:
            known = set(self.channels[:1]) & {"tumor"}
        elif self.kind is QUALITY:
            known = {"doubt"} if (self.channels, self.fault_limits.keys()) == (CHANNELS, FAULTS.keys()) else set()
        else:
            known = set(self.healthy.quantiles) if self.healthy else set()
        if not self.scores or not set(self.scores) <= known:
            raise ValueError("the scores cannot be derived from this model's channels")
        return self

    @model_validator(mode="after")
    def _only_a_detector_looks_again(self) -> Self:
        if self.second_look and not self.kind.finds_tumour:
            raise ValueError("only a detector can have a second look")
        return self

    def shape(self, shape_type: type[Strict]) -> Any:
        """Read the sizes in `network`. Raises ValueError where they do not fit the rest of the card."""
        shape: Any = shape_type.model_validate(self.network)
        if (shape.patch_px, shape.stride_px, shape.channels) != (self.patch_px, self.stride_px, self.channels):
            raise ValueError("the patch, stride or channels are not those of the network")
        return shape

    @property
    def kind(self) -> MapKind:
        """What its map is for, and how it looks."""
        return MAP_KINDS.get(self.source, QUALITY)

    @property
    def halo_px(self) -> int:
        """How far a cell's patch reaches beyond the cell on each side."""
        return (self.patch_px - self.stride_px) // 2

    @property
    def cell_um(self) -> float:
        return self.stride_px * self.mpp

    @property
    def look_px(self) -> int:
        """The side of the patch that the second look sees."""
        return self.second_look.network.patch_px if self.second_look else self.patch_px

    @property
    def look_mpp(self) -> float:
        """The resolution at which the second look sees it."""
        return getattr(self.second_look and self.second_look.network, "mpp", self.mpp)

    @property
    def look_cells(self) -> float:
        """The side of that patch, in cells of the map."""
        return self.look_px * self.look_mpp / self.cell_um
