"""Says where the stain reader's "no" cannot be trusted, in the channels of the quality check for H&E."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from napari_histo_anomaly.models.card import Strict
from napari_histo_anomaly.models.faults import CHANNELS
from napari_histo_anomaly.models.immunostain.colours import Colours
from napari_histo_anomaly.models.immunostain.filters import grown, mean_over, ramp, smoothed
from napari_histo_anomaly.models.network import Network

_STRIDE_PX = 12  # Its blocks are then those of the reader, so that the pixels are read once.
_HALO_CELLS = 3


class StainCheckShape(Strict):
    """The sizes of the check for immunostains, and the version of its rules."""

    kind: Literal["stain-check"] = "stain-check"
    rules: Literal[1] = 1
    """Raise it when the rules change, so that stored maps are made again."""

    @property
    def stride_px(self) -> int:
        return _STRIDE_PX

    @property
    def patch_px(self) -> int:
        return _STRIDE_PX * (2 * _HALO_CELLS + 1)

    @property
    def channels(self) -> tuple[str, ...]:
        return CHANNELS


class StainCheck(Network):
    """The quality check for immunostains. Each fault's severity is 0.5 where the stain reader begins to lose cells."""

    tolerates_half = False

    def __init__(self, _: StainCheckShape) -> None:
        super().__init__()

    def forward(self, pixels: Tensor) -> Tensor:
        colours = Colours(pixels)
        red, green, blue = colours.red, colours.green, colours.blue
        detail = (red - smoothed(red)).abs_()
        # A stained sheet is found whatever else is wrong with it, and it has neither gaps nor blue.
        is_chromogen = (colours.is_brown_or_grey & (colours.warmth > 0.5)) | colours.is_red
        stained = _cell_mean(is_chromogen & (green > 0.2))
        stained *= _cell_mean(colours.is_smooth_red, _STRIDE_PX // 4) < 0.5
        is_stained = smoothed(stained) > 0.4

        # Even the densest tissue has clear gaps between its cells, and ink covers those too.
        veil = -grown(_cell_max(-torch.maximum(torch.maximum(red, green), blue)), 1)
        veil = grown(veil, 1) * ~is_stained
        is_grey = _cell_mean((red - green).abs() + (green - blue).abs()) < 0.35 * _cell_mean(green)
        is_veiled = veil > 0.2

        counterstain = smoothed(_cell_mean(red * colours.is_blue))
        is_cellular = (mean_over(_cell_mean(colours.is_blue & (red > 0.02)), 3) > 0.25) & ~is_veiled
        sharpness = smoothed(_cell_mean(detail * colours.is_blue)) / (counterstain + 1e-4)
        shows_cells = smoothed(_cell_mean(detail)) > 0.02
        readings = {
            "blur": ramp(sharpness, 0.16, 0) * is_cellular,
            "ink": ramp(veil, 0.1, 0.3) * ~is_grey,
            "dark": ramp(veil, 0.1, 0.3) * is_grey,
            "pale": ramp(grown(_cell_max(red), 2), 0.16, 0) * is_cellular,
            "solid": is_cellular | is_stained | (is_veiled & shows_cells),
            "opaque": is_veiled & ~shows_cells,
        }
        nothing = torch.zeros_like(veil)
        channels = torch.cat([readings.get(name, nothing).float() for name in CHANNELS], dim=1)
        return channels[..., _HALO_CELLS:-_HALO_CELLS, _HALO_CELLS:-_HALO_CELLS]


def _cell_mean(values: Tensor, side: int = _STRIDE_PX // 2) -> Tensor:
    return values.float().unfold(-2, side, side).mean(-1).unfold(-1, side, side).mean(-1)


def _cell_max(values: Tensor) -> Tensor:
    return functional.max_pool2d(values, _STRIDE_PX // 2)
