"""The shapes in which one tissue is grafted into another. Masks are N x 1 x side x side, from 0 to 1."""

import torch
from torch import Tensor
from torch.nn import functional


def blobs(like: Tensor) -> Tensor:
    """Make a mask for each patch in `like` that resembles the edge of a large deposit."""
    return _soft(_noise(like, 3) + 0.3 * _noise(like, 7) - _uniform(like, -0.3, 1.0), 16)


def any_shapes(like: Tensor) -> Tensor:
    """Make a mask for each patch in `like`: a blob, small clusters, a thin strand, or a gap between two deposits."""
    clusters = _soft(_noise(like, 6) + 0.3 * _noise(like, 12) - _uniform(like, 0.8, 1.6), 14)
    off_line = _distance_from_a_line(like)
    strands = _soft(_uniform(like, 0.06, 0.16) - off_line, 100)
    gaps = _soft(off_line - _uniform(like, 0.12, 0.5), 100)
    choice = _uniform(like, 0, 1)
    return blobs(like).where(choice < 0.4, clusters.where(choice < 0.65, strands.where(choice < 0.82, gaps)))


def _distance_from_a_line(like: Tensor) -> Tensor:
    """Measure each pixel's distance from a random wavy line, in sides of a patch."""
    axis, angle = torch.linspace(-0.5, 0.5, like.shape[-1], device=like.device), _uniform(like, 0, 2 * torch.pi)
    across = axis * angle.cos() + axis[:, None] * angle.sin()
    return (across + _uniform(like, -0.3, 0.3) + 0.05 * _noise(like, 4)).abs()


def _soft(height: Tensor, steepness: float) -> Tensor:
    return (height * steepness * _uniform(height, 0.6, 1.6)).sigmoid()


def _noise(like: Tensor, side: int) -> Tensor:
    coarse = torch.randn(len(like), 1, side, side, device=like.device)
    return functional.interpolate(coarse, like.shape[-1], mode="bicubic", align_corners=True)


def _uniform(like: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(like), 1, 1, 1, device=like.device).uniform_(low, high)
