"""Pawlowski and Glocker's scorer: a convolutional Residual Flow on the pixels of small patches."""

import math
from typing import Annotated, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from napari_histo_anomaly.models.card import Strict
from napari_histo_anomaly.models.flows.contraction import Contraction, SpectralConv
from napari_histo_anomaly.models.flows.log_determinant import Draw, estimate_log_det
from napari_histo_anomaly.models.flows.residual_flow import ActNorm, normal_log_density
from napari_histo_anomaly.models.network import Network

_MARGIN = 0.05  # keeps the logit finite at black and white
_TRAINING_TERMS = 2
_CELLS_AT_ONCE = 32


class PixelScorerShape(Strict):
    """The sizes of a flow on pixels."""

    kind: Literal["pixel-flow"] = "pixel-flow"
    patch_px: int = Field(default=32, gt=0, le=128)
    blocks: tuple[Annotated[int, Field(ge=0, le=32)], ...] = Field(min_length=1, max_length=5)
    """How many residual blocks each scale has. Each scale has half the side of the one before."""
    hidden: int = Field(gt=0, le=1024)
    checkpoints: int = Field(default=9, ge=2, le=32)
    scoring_terms: int = Field(default=6, ge=1, le=50)
    """How many terms of the log-determinant's series are always summed when scoring."""

    @model_validator(mode="after")
    def _halves_evenly(self) -> Self:
        if self.patch_px % 2 ** (len(self.blocks) - 1):
            raise ValueError("the patch cannot be halved for every scale")
        return self

    @property
    def stride_px(self) -> int:
        return self.patch_px

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(f"log_p_{index + 1}" for index in range(self.checkpoints))


class ConvBlock(nn.Module):
    """One residual block of a flow on pixels. It may first trade resolution for channels."""

    def __init__(self, channels: int, hidden: int, side: int, squeezes: int) -> None:
        super().__init__()
        self.factor, self.shape = 2**squeezes, (channels, side, side)
        self.norm = ActNorm(channels)
        self.g = Contraction(channels, hidden, side)

    def forward(self, x: Tensor, draw: Draw) -> tuple[Tensor, Tensor]:
        x, scaling = self.norm(functional.pixel_unshuffle(x, self.factor).contiguous(memory_format=torch.channels_last))
        residual, jacobian = self.g.with_jacobian(x)
        return x + residual, scaling + estimate_log_det(jacobian, x, draw)


class PixelFlow(nn.Module):
    """A density over RGB patches whose values run from 0 to 256."""

    def __init__(self, shape: PixelScorerShape) -> None:
        super().__init__()
        self.blocks: list[ConvBlock] = []
        reached = 0
        for scale, count in enumerate(shape.blocks):
            for _ in range(count):
                self.blocks.append(ConvBlock(3 * 4**scale, shape.hidden, shape.patch_px >> scale, scale - reached))
                reached = scale
        self.stack = nn.ModuleList(self.blocks)
        self.norm = ActNorm(3 * 4**reached)

    def draws(
        self, rows: int, exact_terms: int = _TRAINING_TERMS, generator: torch.Generator | None = None
    ) -> list[Draw]:
        device = self.norm.shift.device
        return [Draw.random((rows, *block.shape), exact_terms, generator, device) for block in self.blocks]

    def forward(self, pixels: Tensor, draws: list[Draw]) -> tuple[Tensor, Tensor]:
        """Give the latent code, and each patch's log-likelihood."""
        squeezed = _MARGIN + (1 - 2 * _MARGIN) * pixels / 256
        x = squeezed.logit()
        log_p = (math.log((1 - 2 * _MARGIN) / 256) - (squeezed * (1 - squeezed)).log()).sum(dim=(1, 2, 3))
        for block, draw in zip(self.blocks, draws, strict=True):
            x, log_det = block(x, draw)
            log_p = log_p + log_det
        z, scaling = self.norm(x)
        return z, log_p + scaling + normal_log_density(z)

    def constrain(self, iterations: int) -> None:
        """Bring the spectral normalisation up to date with the weights."""
        for module in self.modules():
            if isinstance(module, SpectralConv):
                module.track(iterations)


class PixelScorer(Network):
    """The paper's anomaly scorer. It gives each checkpoint's log-likelihood of each cell."""

    tolerates_half = False

    def __init__(self, shape: PixelScorerShape) -> None:
        super().__init__()
        self.shape = shape
        self.flows = [PixelFlow(shape) for _ in range(shape.checkpoints)]
        self.checkpoints = nn.ModuleList(self.flows)

    @torch.no_grad()
    def forward(self, pixels: Tensor) -> Tensor:
        side = self.shape.patch_px
        cells = functional.pixel_unshuffle(pixels, side).permute(0, 2, 3, 1)
        # Every patch and checkpoint gets the same random numbers. New ones would add to the variance, and would
        # make a score depend on its batch.
        generator = torch.Generator().manual_seed(0)
        noise = torch.rand(3, side, side, generator=generator).to(pixels.device)
        draws = self.flows[0].draws(1, self.shape.scoring_terms, generator)
        log_p = [
            torch.stack([flow(patches + noise, draws)[1] for flow in self.flows], dim=1)
            for patches in cells.reshape(-1, 3, side, side).split(_CELLS_AT_ONCE)
        ]
        return torch.cat(log_p).reshape(*cells.shape[:3], -1).permute(0, 3, 1, 2)
