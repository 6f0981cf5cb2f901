"""Scores each cell of the map by the share of it that stained cells cover, in brown or in red."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from napari_histo_anomaly.models.card import Strict
from napari_histo_anomaly.models.immunostain.colours import Colours
from napari_histo_anomaly.models.immunostain.filters import grown, halved, mean_over, ramp, shrunk, smoothed
from napari_histo_anomaly.models.network import Network
from napari_histo_anomaly.models.stain_scores import LISTED, SUSPECT, SUSPECT_LISTED

_HALO_CELLS = 14
_CONTEXT_CELLS = 15
_USUAL_NUCLEI = 0.18
"""How much red light the densest nuclei of an ordinary counterstain absorb, at the least."""


class StainReaderShape(Strict):
    """The sizes of the stain reader, and the version of its rules."""

    kind: Literal["stain-reader"] = "stain-reader"
    rules: Literal[1, 2] = 2
    """Raise it in the bundled card when the rules change, so that stored maps are made again."""

    @property
    def stride_px(self) -> int:
        return 4

    @property
    def patch_px(self) -> int:
        return self.stride_px * (2 * _HALO_CELLS + 1)

    @property
    def channels(self) -> tuple[str, ...]:
        return ("tumor",)


class StainReader(Network):
    """The model that finds stained cells on an immunostain."""

    tolerates_half = False

    def __init__(self, _: StainReaderShape) -> None:
        super().__init__()

    def forward(self, pixels: Tensor) -> Tensor:
        return _score(Colours(pixels))[..., _HALO_CELLS:-_HALO_CELLS, _HALO_CELLS:-_HALO_CELLS]


def _score(colours: Colours) -> Tensor:
    nuclei = _around(halved(colours.is_blue & (colours.red > 0.03)))
    strength = _strength(colours, nuclei)
    strong, weak, grey = _browns(colours, strength)
    red = ramp(colours.rose / strength, 0.09, 0.17) * colours.is_red
    if not any(each.any() for each in (strong, weak, grey, red)):  # as in most blocks
        return torch.zeros_like(nuclei)
    brown = torch.maximum(strong, weak * grown((mean_over(weak, 3) > 0.35).float(), 1))  # A weak speck is noise.
    stained = torch.maximum(_whole_cells(torch.maximum(strong, red)), halved(weak) * (nuclei > 0.05))
    apart = 1 - grown((stained > 0.5).float(), 1)
    off_edge = _edge_staining(stained, nuclei, halved(colours.green)) < 0.5
    in_tissue = _out_of_margin(colours, strong, nuclei, apart) > 0.5

    sure = _whole_cells(_with_dense_parts(brown, colours)) * (in_tissue & off_edge)
    faint = _whole_cells(grey)
    faint = faint * ((in_tissue | _is_wide(faint)) & (grown(sure, 1) <= LISTED))  # A finding's halo is not suspect.
    suspect = torch.maximum(_whole_cells(strong * (colours.warmth == 1)), faint)
    score = torch.maximum(sure, SUSPECT * suspect)
    if red.any():
        smooth = colours.is_smooth_red.float()
        may_be_pen, is_pen = grown(shrunk(smooth, 5), 8) > 0, grown(shrunk(smooth, 9), 13) > 0
        share, is_chromogen = _whole_cells(_with_dense_parts(red, colours)), _is_chromogen(colours, nuclei, apart)
        trust = torch.where(is_chromogen & off_edge & ~may_be_pen, 1, SUSPECT) * (is_chromogen | _is_wide(share))
        score = torch.maximum(score, share * trust)
        score = score * ~is_pen  # The check for faults reports it.
    return _without_specks(score)


def _strength(colours: Colours, nuclei: Tensor) -> Tensor:
    """Measure the stain around each pixel, as a share of the usual. A pale slide has a paler chromogen too."""
    densest = grown(halved(colours.red * colours.is_blue), 6)
    strength = torch.where(nuclei > 0.1, (densest / _USUAL_NUCLEI).sqrt_().clamp_(0.6, 1), 1)
    return functional.interpolate(strength, scale_factor=2)


def _browns(colours: Colours, strength: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Rate each pixel from 0 to 1 as strong DAB, as weak DAB that stands out from its ground, and as possible DAB."""
    tan = smoothed(colours.tan)
    strong = ramp(colours.tan / strength, 0.15, 0.22) * colours.warmth * colours.is_brown_or_grey
    is_black = (colours.green < 0.51 * (colours.red + colours.blue)) & (colours.warmth < 1)
    is_dyed = (colours.green > 0.15 * strength) & colours.is_brown_or_grey & ~is_black
    ground = functional.interpolate(_around(halved(tan.clamp(0, 0.12))), scale_factor=2)
    weak = (
        ramp(tan / strength, 0.06, 0.08) * colours.warmth * (is_dyed & (tan > 2 * ground) & (colours.tan > 0.8 * tan))
    )
    grey = ramp(tan - ground.clamp(max=0.04), 0.03, 0.05) * is_dyed
    return strong * (strong > 0.2), weak * (weak > 0.2), grey


def _with_dense_parts(stained: Tensor, colours: Colours) -> Tensor:
    """Add the chromogen that is so dense as to look black, but only where it adjoins its own colour."""
    for _ in range(3):
        stained = torch.maximum(stained, grown(stained, 1) * colours.is_dark)
    return stained


def _whole_cells(stained: Tensor) -> Tensor:
    """Give the stained share of each cell of the map, with the holes filled that unstained nuclei leave."""
    return halved(shrunk(grown(stained, 1), 1))


def _is_wide(share: Tensor) -> Tensor:
    """Mark the stain that lies in a sheet. The middle of a weakly stained deposit has no context to be judged by."""
    return grown((_around(share) > 0.5).float(), 4) > 0


def _without_specks(score: Tensor) -> Tensor:
    """Lower the specks that are far smaller than a cell, which would otherwise pass for suspect cells."""
    is_speck = (mean_over(score > SUSPECT_LISTED, 3) < 2.5 / 9) & (grown(score, 1) <= LISTED)
    return torch.where(is_speck, score.clamp(max=SUSPECT_LISTED / 2), score)


def _out_of_margin(colours: Colours, brown: Tensor, nuclei: Tensor, apart: Tensor) -> Tensor:
    """Give 0 for brown in an inked or cauterised margin, which traps DAB of the same colour. Only context tells."""
    dark, strong = halved(colours.is_dark), _around(halved(brown * (colours.green > 0.4)))
    is_warm = colours.blue > 0.9 * colours.red
    tinged, ink = halved(is_warm & (colours.green > 0.07)), _around(dark * apart)
    dirt = _around(halved(is_warm & (colours.green > 0.13)) * apart) / (_around(apart) + 0.01) + 5 * ink
    return torch.stack(
        [
            ramp(nuclei - ink, 0.18, 0.24),  # among nuclei
            ramp(dirt, 0.09, 0.06) * ramp(nuclei, 0.015, 0.03),  # in a sinus, or among pale nuclei
            ramp(dirt, 0.06, 0.04) * ramp(strong, 0.006, 0.012),  # in fat
            ramp(strong, 0.08, 0.12) * ramp(strong / (_around(tinged) + 0.01), 0.3, 0.4),  # among strong tumour
            ramp(_around(_whole_cells(brown)) + 0.35 * ramp(nuclei, 0.03, 0.06), 0.75, 0.85),  # among pale tumour
        ]
    ).amax(dim=0)


def _is_chromogen(colours: Colours, nuclei: Tensor, apart: Tensor) -> Tensor:
    """Mark the red that is no eosin and no blood: it lies near blue nuclei on a clear ground, or in a dense sheet."""
    ground = _around(halved(colours.rose) * apart) / (_around(apart) + 0.01)
    in_a_sheet = _around(halved(colours.is_red & (colours.rose > 0.22) & (colours.green > 0.45))) > 0.25
    is_purple = (colours.red > 0.1) & (colours.rose > 0.25 * colours.red) & (colours.red > colours.blue)
    is_counterstained = nuclei > 0.03 + 3 * _around(halved(is_purple) * apart)
    return grown(torch.maximum((is_counterstained & (ground < 0.07)).float(), grown(in_a_sheet.float(), 4)), 2) > 0


def _edge_staining(stained: Tensor, nuclei: Tensor, darkness: Tensor) -> Tensor:
    """Give 1 for a long, thin stained line along the very edge of the tissue, where reagent pools."""
    is_flat = grown(darkness, 1) - shrunk(darkness, 1) < 0.02
    glass = grown(shrunk((is_flat & (darkness < 0.08)).float(), 1), 2)
    edge = grown(glass, 1) - glass
    stained_edge = _around(edge * grown((stained > 0.2).float(), 1))
    is_line = (stained_edge > 0.7 * _around(edge)) & (stained_edge > 0.8 / _CONTEXT_CELLS) & (nuclei > 0.04)
    thick = grown(shrunk((stained > 0.5).float(), 2), 4)
    return grown(edge * is_line, 4) * (1 - thick)


def _around(values: Tensor) -> Tensor:
    """Average over about 120 um."""
    return mean_over(values, _CONTEXT_CELLS)
