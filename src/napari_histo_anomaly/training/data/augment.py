"""Augmentation: random changes to patches, like those between laboratories and scanners.

Pixels are N x 3 x side x side floats from 0 to 255. All the work is done on their device, with torch's random numbers.
"""

import math

import numpy as np
import torch
from pydantic import Field
from scipy.fft import dct
from torch import Tensor
from torch.nn import functional

from napari_histo_anomaly.models.card import Strict

STAINS = np.array([[0.650, 0.704, 0.286], [0.072, 0.990, 0.105], [-0.332, -0.081, 0.940]], np.float32)
"""Optical densities of haematoxylin and eosin (Ruifrok and Johnston 2001), and a third at right angles to both."""
UNMIXING = np.linalg.inv(STAINS)
_YCC_FROM_RGB = np.array([[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]])
_GROUP = 8  # Patches that share one zoom, shift and blur, which makes resampling far cheaper.
_JPEG_BLOCK = 8


class Augmentation(Strict):
    """A recipe's settings for how often and how much the training patches are changed."""

    stain: float = Field(default=1.0, ge=0, le=2)
    """How far colours stray; 1 spans most laboratories."""
    darkness: float = Field(default=0.15, ge=0, le=1)
    """The spread of the logarithm of the optical density, at a `stain` of 1."""
    zoom: float = Field(default=0.15, ge=0, le=0.5)
    """About the largest change of scale, as a logarithm."""
    shift_px: int = Field(default=4, ge=0, le=32)
    rotated_share: float = Field(default=0, ge=0, le=1)
    """The share of the patches that are rotated by any angle. All are flipped and turned by right angles."""
    blur_share: float = Field(default=0.35, ge=0, le=1)
    blur_px: float = Field(default=1.0, ge=0.4, le=8)
    """The largest sigma of the blur. Slight blur is the commonest."""
    jpeg_share: float = Field(default=0.25, ge=0, le=1)


def augment(pixels: Tensor, how: Augmentation) -> Tensor:
    """Turn, zoom, shift, refocus, restain and compress each patch at random."""
    if len(rows := _some_rows(pixels, how.rotated_share)):
        pixels = pixels.index_copy(0, rows, rotated(pixels[rows]))
    return _recoloured(_resampled(pixels, how), how)


def reimaged(pixels: Tensor, how: Augmentation) -> Tensor:
    """Refocus, restain and compress each patch at random. Nothing moves, so a mask of the patch still fits."""
    focus = _focus(torch.arange(float(pixels.shape[-1]), device=pixels.device), len(pixels), how)
    return _recoloured((focus @ pixels @ focus.mT).clamp_(0, 255), how)


def middle(pixels: Tensor, side_px: int) -> Tensor:
    """Cut the central square from each patch."""
    start = (pixels.shape[-1] - side_px) // 2
    return pixels[..., start : start + side_px, start : start + side_px]


def turned(patches: np.ndarray, turn: int) -> np.ndarray:
    """Apply one of the eight flips and quarter turns to N x side x side x 3 bytes. Turn 0 leaves them as they are."""
    return np.rot90(patches[:, :, ::-1] if turn % 2 else patches, turn // 2 + turn % 2, (1, 2))


def rotated(pixels: Tensor, shift_px: float = 0) -> Tensor:
    """Rotate each patch by a random angle, and move it by up to `shift_px`. Mirror images fill what that uncovers."""
    angle = _uniform(pixels, 0, 2 * math.pi, len(pixels))
    right, down = _uniform(pixels, -1, 1, 2, len(pixels)) * 2 * shift_px / pixels.shape[-1]
    matrices = torch.stack([angle.cos(), -angle.sin(), right, angle.sin(), angle.cos(), down], dim=1)
    grid = functional.affine_grid(matrices.view(-1, 2, 3), list(pixels.shape), align_corners=False)
    return functional.grid_sample(pixels, grid, "bicubic", "reflection", align_corners=False).clamp_(0, 255)


def grafted(hosts: Tensor, grafts: Tensor) -> Tensor:
    """Set a blob of each graft into its host patch, as at the edge of a deposit."""
    hills = functional.interpolate(_normal(hosts, len(hosts), 1, 3, 3), hosts.shape[2:], mode="bicubic")
    return torch.lerp(hosts, grafts, torch.sigmoid(20 * (hills - _uniform(hosts, -0.2, 0.6, len(hosts), 1, 1, 1))))


def blur_matrices(axis: Tensor, sigma_px: Tensor) -> Tensor:
    """Make a matrix for each sigma that blurs along one axis, whose pixels lie at the places in `axis`."""
    gaps = (axis[:, None] - axis) / sigma_px
    return (-(gaps**2) / 2).masked_fill(gaps.abs() > 4, -math.inf).softmax(dim=-1)


def _recoloured(pixels: Tensor, how: Augmentation) -> Tensor:
    pixels = _restained(pixels, how)
    if len(rows := _some_rows(pixels, how.jpeg_share)):
        pixels[rows] = _compressed(pixels[rows])
    return pixels.contiguous(memory_format=torch.channels_last)


def _resampled(pixels: Tensor, how: Augmentation) -> Tensor:
    """Flip, zoom, shift and refocus. Each is linear along an axis, so one matrix for each axis does them all."""
    count, _, side, _ = pixels.shape
    groups = math.ceil(count / _GROUP)
    axis = torch.arange(side, device=pixels.device) - (side - 1) / 2
    zoom = how.zoom * (_uniform(pixels, -1, 1, groups, 1, 1) + _uniform(pixels, -0.3, 0.3, groups, 2, 1))
    shift = _uniform(pixels, -how.shift_px, how.shift_px, groups, 2, 1)
    source = axis * zoom.exp() * _normal(pixels, groups, 2, 1).sign() + shift
    source = side / 2 - ((source + side / 2) % (2 * side) - side).abs()  # Mirrored where it runs off the patch.
    gaps = source[..., None] - axis
    lanczos = gaps.sinc() * (gaps / 3).sinc() * (gaps.abs() < 3)
    matrices = _focus(axis, groups, how) @ (lanczos / lanczos.sum(dim=-1, keepdim=True))

    views = torch.empty_like(pixels, memory_format=torch.contiguous_format)
    for index, (patches, out) in enumerate(zip(pixels.split(_GROUP), views.split(_GROUP), strict=True)):
        down, across = matrices[index]
        torch.matmul(down, (patches.mT if index % 2 else patches).contiguous() @ across.T, out=out)
    return views.clamp_(0, 255)


def _focus(axis: Tensor, groups: int, how: Augmentation) -> Tensor:
    """Make a matrix for each group that blurs along an axis, or sharpens as some scanners do, or does nothing."""
    size = (groups, 1, 1, 1)
    sigma = 0.4 + (how.blur_px - 0.4) * _uniform(axis, 0, 1, *size) ** 2
    amount = torch.where(_uniform(axis, 0, 1, *size) < 0.75, 1, _uniform(axis, -0.5, -0.1, *size))
    amount *= _uniform(axis, 0, 1, *size) < how.blur_share
    return torch.lerp(torch.eye(len(axis), device=axis.device), blur_matrices(axis, sigma), amount)


def _restained(pixels: Tensor, how: Augmentation) -> Tensor:
    """Give each patch other stain colours and amounts, and another scanner's tint and contrast."""
    count = len(pixels)
    # Mild and bold changes both occur, so that the usual colours stay the commonest.
    spread = how.stain * _uniform(pixels, 0.2, 1.2, count, 1, 1)
    amounts = (spread * (0.25 * _normal(pixels, count, 3, 1) + how.darkness * _normal(pixels, count, 1, 1))).exp()
    stains = amounts * (pixels.new_tensor(STAINS) + 0.09 * spread * _normal(pixels, count, 3, 3))
    mixing = (pixels.new_tensor(UNMIXING) @ stains).mT
    tint = 0.04 * spread * _normal(pixels, count, 3, 1)
    contrast = (0.12 * spread * _normal(pixels, count, 1, 1)).exp()
    density = pixels.flatten(2).add(1).div_(256).log_()
    light = torch.baddbmm(tint + (256 * contrast).log(), mixing, density).exp_()
    return light.add_(220 * (1 - contrast) - 1).clamp_(0, 255).round_().view(pixels.shape)


def _compressed(pixels: Tensor) -> Tensor:
    """Imitate JPEG at qualities of about 45 to 95, by rounding each block's cosines, the finest most coarsely."""
    count, _, side, _ = pixels.shape
    blocks = math.ceil(side / _JPEG_BLOCK)
    cosines = pixels.new_tensor(np.kron(np.eye(blocks), dct(np.eye(_JPEG_BLOCK), norm="ortho", axis=0)))
    fineness = np.add.outer(*[np.arange(len(cosines)) % _JPEG_BLOCK] * 2)
    steps = pixels.new_tensor(np.stack([11 + 7.5 * fineness, *[np.minimum(17 + 18 * fineness, 99)] * 2]))
    steps = steps * _uniform(pixels, 0.1, 1.1, count, 1, 1, 1)

    padded = functional.pad(pixels - 128, (0, len(cosines) - side) * 2, "replicate")
    ycc = (pixels.new_tensor(_YCC_FROM_RGB) @ padded.flatten(2)).view(padded.shape)
    ycc = cosines.T @ (cosines @ ycc @ cosines.T).div_(steps).round_().mul_(steps) @ cosines
    rgb = (pixels.new_tensor(np.linalg.inv(_YCC_FROM_RGB)) @ ycc.flatten(2)).view(padded.shape)
    return rgb[..., :side, :side].add_(128).clamp_(0, 255)


def _some_rows(pixels: Tensor, share: float) -> Tensor:
    """Pick a share of the rows at random. Their number is drawn on the CPU, so that nothing waits for the device."""
    return torch.randperm(len(pixels), device=pixels.device)[: int((torch.rand(len(pixels)) < share).sum())]


def _uniform(like: Tensor, low: float, high: float, *size: int) -> Tensor:
    return like.new_empty(size).uniform_(low, high)


def _normal(like: Tensor, *size: int) -> Tensor:
    return like.new_empty(size).normal_()
