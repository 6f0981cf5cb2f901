"""The loss that teaches a second look's tokens to outline the tumour in a scene."""

import torch
from torch import Tensor
from torch.nn import functional

from napari_histo_anomaly.models.second_look import STROMA, TUMOUR
from napari_histo_anomaly.models.second_look.network import patch_logits
from napari_histo_anomaly.training.scenes.composing import UNKNOWN, Scenes, on_glass

_LEAST_SHARE_OF_A_GRAFT, _LEAST_SHARE_OF_A_TILE = 0.6, 0.2
_TILES_WITHOUT_EPITHELIUM = 0.25


def on_tokens(scenes: Scenes, side: int) -> Scenes:
    """Average the scenes' masks over each token. The share of glass takes the place of the pixels."""
    layers = on_glass(scenes), scenes.suspect, scenes.tumour, scenes.stroma
    glass, suspect, tumour, stroma = (functional.adaptive_avg_pool2d(each, side).flatten(1) for each in layers)
    return scenes._replace(pixels=glass, suspect=suspect, tumour=tumour, stroma=stroma)


def outlining_loss(logits: Tensor, truth: Scenes, is_labelled: bool) -> Tensor:
    """Measure how far the tokens' logits are from what is known of the scenes.

    `truth` comes from `on_tokens`. `is_labelled` says whether a labeller has marked the tumour in it.
    """
    tumour, stroma, is_glass = logits[:, TUMOUR].flatten(1), logits[:, STROMA].flatten(1), truth.pixels > 0.9
    missed, false = functional.softplus(-tumour), functional.softplus(tumour)
    is_clear, is_suspect = (truth.suspect < 0.12) | is_glass, (truth.suspect > 0.7) & ~is_glass
    is_known = truth.labels != UNKNOWN
    patches = functional.binary_cross_entropy_with_logits(patch_logits(logits), truth.labels, is_known.float())
    # One false token makes a false finding, so the worst ones count most.
    worst = (false * is_clear).topk(min(4, false.shape[1])).values.mean()
    loss = 0.8 * patches + 0.6 * _mean(false, is_clear) + 0.35 * worst

    is_tile = ~is_known & ~truth.is_grafted
    in_tiles = _likeliest(missed, is_suspect & is_tile[:, None], _LEAST_SHARE_OF_A_TILE)
    loss = loss + 0.2 * _trimmed_mean(in_tiles, is_tile & is_suspect.any(dim=1))
    if is_labelled:
        is_tumour, is_other = (truth.tumour > 0.88) & ~is_glass, (truth.tumour < 0.45) & (truth.suspect > 0.8)
        loss = loss + 0.5 * _mean(missed, is_tumour) + 0.4 * _mean(false, is_other)
    else:
        in_grafts = _likeliest(missed, is_suspect & truth.is_grafted[:, None], _LEAST_SHARE_OF_A_GRAFT)
        loss = loss + 0.5 * _mean(in_grafts[None], (truth.is_grafted & is_suspect.any(dim=1))[None])

    # Stroma counts little, or the tokens would learn to answer for the whole deposit and no longer for its cells.
    is_stroma, is_lymphoid = (truth.stroma > 0.85) & ~is_glass, truth.stroma < 0.15
    return loss + 0.03 * (
        _mean(functional.softplus(-stroma), is_stroma) + _mean(functional.softplus(stroma), is_lymphoid)
    )


def _mean(losses: Tensor, where: Tensor) -> Tensor:
    """Average over the marked tokens. Those of a scene that has few count more, so that small clusters matter."""
    weights = where / (where.sum(dim=1, keepdim=True) + 4)
    return (losses * weights).sum() / weights.sum().clamp(min=1)


def _likeliest(losses: Tensor, where: Tensor, share: float) -> Tensor:
    """Average each scene's loss over the best share of its marked tokens. The others may not be tumour."""
    ordered, counts = losses.masked_fill(~where, torch.inf).sort().values, (share * where.sum(dim=1)).ceil()
    is_counted = torch.arange(losses.shape[1], device=losses.device) < counts[:, None]
    return ordered.where(is_counted, 0).sum(dim=1) / counts.clamp(min=1)


def _trimmed_mean(losses: Tensor, where: Tensor) -> Tensor:
    """Average over the marked scenes, without the worst: part of a tile may hold no epithelium at all."""
    return _likeliest(losses[None], where[None], 1 - _TILES_WITHOUT_EPITHELIUM)[0]
