"""Unbiased estimates of log det(I + J), where J is the Jacobian of a contraction (Chen et al. 2019).

log det(I + J) is the sum over k of (-1)^(k+1) tr(J^k) / k. A random probe v gives each trace as v' J^k v, and
Russian roulette ends the series at a random term. Later terms get larger weights, so the estimate stays unbiased.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from napari_histo_anomaly.models.flows.contraction import ConvJacobian

_CONTINUE = 0.5


@dataclass(frozen=True)
class Draw:
    """The random part of one estimate."""

    probe: Tensor
    term_weights: tuple[float, ...]

    @classmethod
    def random(
        cls,
        shape: Sequence[int],
        exact_terms: int,
        generator: torch.Generator | None = None,
        device: torch.device | str = "cpu",
    ) -> "Draw":
        """Draw a probe and a length for the series. A CPU `generator` gives every device the same probe."""
        signs = torch.randint(2, tuple(shape), generator=generator, device="cpu" if generator else device)
        weights = [1.0] * exact_terms
        while torch.rand((), generator=generator, device="cpu") < _CONTINUE:
            weights.append(weights[-1] / _CONTINUE)
        return cls(signs.to(device) * 2.0 - 1, tuple(weights))


def estimate_log_det(jacobian: ConvJacobian, like: Tensor, draw: Draw) -> Tensor:
    """Estimate each row's log-determinant, for inputs with the shape and layout of `like`.

    The gradient comes from the Neumann series of (I + J)^-1, whose terms are summed outside the graph, so memory does
    not grow with the length of the series.
    """
    with torch.no_grad():
        probe = torch.empty_like(like).copy_(draw.probe)
        power, neumann, series = probe, torch.zeros_like(probe), torch.zeros_like(probe)
        for k, weight in enumerate(draw.term_weights, start=1):
            signed = weight * (-1) ** (k + 1)
            neumann.add_(power, alpha=signed)
            power = jacobian.transposed_times(power)
            series.add_(power, alpha=signed / k)
        estimate = _dot(series, probe)
    if not torch.is_grad_enabled():
        return estimate
    surrogate = _dot(neumann, jacobian.times(probe))
    return estimate + (surrogate - surrogate.detach())


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dim=tuple(range(1, a.ndim)))
