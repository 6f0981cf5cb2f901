"""Small image filters for N x 1 x rows x columns. Shifted copies are several times faster than torch's pooling."""

import torch
from torch import Tensor
from torch.nn import functional


def ramp(values: Tensor, start: float, end: float) -> Tensor:
    """Scale values to 0 at `start` and before, rising evenly to 1 at `end`."""
    return ((values - start) / (end - start)).clamp_(0, 1)


def halved(values: Tensor) -> Tensor:
    """Average each square of four values."""
    tall = values[..., ::2, :].float() + values[..., 1::2, :]
    return (tall[..., ::2] + tall[..., 1::2]) / 4


def smoothed(values: Tensor) -> Tensor:
    """Average each value with its eight neighbours."""
    padded = functional.pad(values, (1, 1, 1, 1), mode="replicate")
    tall = padded[..., :-2, :] + padded[..., 2:, :] + padded[..., 1:-1, :]
    return (tall[..., :-2] + tall[..., 2:] + tall[..., 1:-1]) / 9


def mean_over(values: Tensor, side: int) -> Tensor:
    """Average the square around each value."""
    padded = functional.pad(values.float(), (side // 2,) * 4, mode="replicate")
    return padded.unfold(-2, side, 1).mean(-1).unfold(-1, side, 1).mean(-1)


def grown(values: Tensor, reach: int) -> Tensor:
    """Take the maximum of the square around each value."""
    for _ in range(reach):
        padded = functional.pad(values, (1, 1, 1, 1), mode="replicate")
        tall = torch.maximum(torch.maximum(padded[..., :-2, :], padded[..., 2:, :]), padded[..., 1:-1, :])
        values = torch.maximum(torch.maximum(tall[..., :-2], tall[..., 2:]), tall[..., 1:-1])
    return values


def shrunk(values: Tensor, reach: int) -> Tensor:
    """Take the minimum of the square around each value."""
    return -grown(-values, reach)
