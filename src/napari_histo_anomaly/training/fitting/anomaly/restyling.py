"""Gives tissue the colour, contrast and sharpness of another scan, so that none of them tells where it came from."""

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor

_BAND_EDGES = (0.01, 0.3, 0.45, 0.6, 0.8)
"""Bands of detail, as shares of the finest that pixels can hold. The first holds the tissue's structure."""
_GRAIN = 1.5
"""Noise in grey levels. A soft scan has no fine detail to amplify without it."""
_SOLID_BELOW = 190


def is_solid(pixels: Tensor) -> Tensor:
    """Mark the views that show mostly stained tissue, rather than fat or glass."""
    return pixels[:, 1].mean(dim=(1, 2)) < _SOLID_BELOW


def restyled(pixels: Tensor, like: Tensor) -> Tensor:
    """Give each view the colour of its partner in `like`, and its strength in each band of detail.

    Fat and glass keep their colour.
    """
    side, solid = pixels.shape[-1], is_solid(pixels)[:, None, None]
    cosines = pixels.new_tensor(dct(np.eye(side), norm="ortho", axis=0))
    fineness = np.hypot(*np.indices((side, side))).ravel() / side
    bands = pixels.new_tensor(np.digitize(fineness, _BAND_EDGES) == np.arange(1, len(_BAND_EDGES) + 1)[:, None])

    own, wanted = ((cosines @ each @ cosines.T).flatten(2) for each in (pixels, like))
    own += _GRAIN * torch.randn_like(own[:, :1])
    gains = ((wanted.square() @ bands.T + 1) / (own.square() @ bands.T + 1)).sqrt()
    contrast = gains[..., :1]
    sharpness = (gains / contrast).mean(dim=1, keepdim=True).clamp(0.1, 8)
    changed = own * ((sharpness * torch.where(solid, contrast.clamp(0.5, 2) ** 0.7, 1)) @ bands)
    changed[..., :1] = torch.lerp(own[..., :1], wanted[..., :1], 0.8 * solid)
    return (cosines.T @ changed.view(pixels.shape) @ cosines).clamp_(0, 255)
