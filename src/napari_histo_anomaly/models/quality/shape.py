"""The quality network's sizes, and the constants that its forms in torch and for ONNX Runtime share."""

from itertools import accumulate
from operator import mul
from typing import Annotated, Literal

from pydantic import Field

from napari_histo_anomaly.models.card import Strict
from napari_histo_anomaly.models.faults import CHANNELS

MID_GREY = 128.0
FAINTEST_RESPONSE = 0.02
Width = Annotated[int, Field(gt=0, le=1024)]


class QualityShape(Strict):
    """The widths of the quality network's layers."""

    kind: Literal["quality"] = "quality"
    widths: tuple[Width, ...] = Field(min_length=1, max_length=6)
    """The first layer looks at squares of 4 px, and each later one at 2 x 2 squares of the layer before."""
    head_width: Width

    @property
    def steps(self) -> list[int]:
        return [4] + [2] * (len(self.widths) - 1)

    @property
    def squares_a_cell(self) -> list[int]:
        """For each layer, how many of its squares lie along the side of a cell."""
        return [self.stride_px // side_px for side_px in accumulate(self.steps, mul)]

    @property
    def stride_px(self) -> int:
        return 2 << len(self.widths)

    @property
    def patch_px(self) -> int:
        return 2 * self.stride_px

    @property
    def channels(self) -> tuple[str, ...]:
        return CHANNELS
