"""The optimisers: Muon for small networks that start from nothing, and AdamW by layers for pretrained ones."""

from collections.abc import Iterable

import torch
from timm.optim import param_groups_layer_decay
from torch import Tensor, nn


class Muon(torch.optim.Optimizer):
    """Momentum with each update made orthogonal (Jordan et al. 2024), with which small networks train faster.

    Torch's own Muon does not accept convolutions, and computes in bfloat16, which is slow on most CPUs.
    """

    def __init__(self, filters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(filters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.1)
                update = _orthogonalised(weight.grad.lerp(momentum, 0.9).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(
                    update.reshape(weight.shape), alpha=group["lr"] * max(1, len(update) / update.shape[1]) ** 0.5
                )


def optimisers_for(module: nn.Module, rate: float, weight_decay: float) -> list[torch.optim.Optimizer]:
    """Make a Muon for the convolutions that mix channels, and an Adam for all other weights."""
    mixing = [part.weight for part in module.modules() if isinstance(part, nn.Conv2d) and part.groups == 1]
    others = [weight for weight in module.parameters() if not any(weight is mixer for mixer in mixing)]
    return [Muon(mixing, rate, weight_decay), torch.optim.Adam(others, rate / 3, foreach=True)]


def layered_optimiser(
    net: nn.Module, rate: float, weight_decay: float, layer_decay: float, max_gradient_norm: float | None
) -> torch.optim.Optimizer:
    """Make an AdamW for a timm model. Each layer learns at `layer_decay` times the rate of the next."""
    groups = param_groups_layer_decay(net, weight_decay, layer_decay=layer_decay)
    optimiser = torch.optim.AdamW([group | {"lr": rate * group["lr_scale"]} for group in groups], fused=True)

    def clip(*_: object) -> None:
        if max_gradient_norm:
            nn.utils.clip_grad_norm_(net.parameters(), max_gradient_norm)

    optimiser.register_step_pre_hook(clip)
    return optimiser


def freeze(module: nn.Module, share: float) -> None:
    """Keep a share of the weights from learning, counted by tensor from the input."""
    weights = list(module.parameters())
    for weight in weights[: int(share * len(weights))]:
        weight.requires_grad_(False)


def _orthogonalised(matrix: Tensor) -> Tensor:
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(4):  # Newton-Schulz steps, which push every singular value towards 1
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x
