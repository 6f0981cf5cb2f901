"""Unbiased estimates of log det(I + J), where J is the Jacobian of a contraction (Chen et al. 2019).

log det(I + J) is the sum over k of (-1)^(k+1) tr(J^k) / k. A random probe v gives each trace as v' J^k v, and
Russian roulette ends the series at a random term, with the terms before it weighted up to make good the loss.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

_CONTINUE = 0.5


@dataclass(frozen=True)
class Draw:
    """The random part of one estimate."""

    probe: Tensor
    term_weights: tuple[float, ...]

    @classmethod
    def random(cls, shape: Sequence[int], exact_terms: int, generator: torch.Generator | None = None) -> "Draw":
        probe = torch.randint(2, tuple(shape), generator=generator, device="cpu") * 2.0 - 1
        weights = [1.0] * exact_terms
        while torch.rand((), generator=generator, device="cpu") < _CONTINUE:
            weights.append(weights[-1] / _CONTINUE)
        return cls(probe, tuple(weights))


def residual_and_log_det(g: Callable[[Tensor], Tensor], x: Tensor, draw: Draw) -> tuple[Tensor, Tensor]:
    """g(x), and each row's estimate.

    The gradient comes from the Neumann series of (I + J)^-1, whose terms are summed outside the graph, so memory
    does not grow with the length of the series.
    """
    learning = torch.is_grad_enabled()
    # Products with J need autograd even when the caller has switched it off.
    with torch.inference_mode(False), torch.enable_grad():
        x = x if learning and x.requires_grad else x.detach().clone().requires_grad_()
        residual = g(x)
        probe = torch.empty_like(x).copy_(draw.probe)
        power, neumann, estimate = probe, torch.zeros_like(probe), x.new_zeros(len(x))
        for k, weight in enumerate(draw.term_weights, start=1):
            signed = weight * (-1) ** (k + 1)
            neumann = neumann + signed * power
            (power,) = torch.autograd.grad(residual, x, power, retain_graph=True)
            estimate = estimate + signed / k * _dot(power, probe)
        if not learning:
            return residual.detach(), estimate
        (product,) = torch.autograd.grad(residual, x, neumann, create_graph=True)
        surrogate = _dot(product, probe)
    return residual, estimate + surrogate - surrogate.detach()


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dim=tuple(range(1, a.ndim)))
