"""Puts a batch of scenes together. No tissue has outlines, so grafts and a labelling network supply them."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from napari_histo_anomaly.training.scenes import masks
from napari_histo_anomaly.training.scenes.tissue import Tissue

Labeller = Callable[[Tensor], Tensor]
"""Gives the tumour probability of each token of each patch, as N x 1 x rows x columns."""

UNKNOWN = 0.5
# For each kind of tissue: whether it holds tumour or other epithelium somewhere, and whether it lies in a deposit.
_FACTS = {
    "normal": (0, 0),
    "lymphoid": (0, 0),
    "benign": (0, UNKNOWN),
    "stroma": (UNKNOWN, 1),
    "epithelium": (1, UNKNOWN),
    "malignant": (1, 1),
    "tumor": (1, UNKNOWN),
}
# Each kind's share of the scenes that are left whole, of the hosts of grafts, and of the grafts.
_WHOLE = {"tumor": 22, "normal": 24, "benign": 13, "lymphoid": 5, "malignant": 5, "epithelium": 3, "stroma": 2}
_HOSTS = {"normal": 48, "lymphoid": 24, "benign": 24, "stroma": 4}
_GRAFTS = {"tumor": 52, "malignant": 19, "epithelium": 6, "stroma": 3, "normal": 9, "benign": 8, "lymphoid": 3}
_GRAFTED_SHARE = 0.28
_GLASS_ABOVE = 215


class Scenes(NamedTuple):
    """A batch of scenes, with what is known of each.

    All fields but the last two are N x channels x side x side, and a mask runs from 0 to 1.
    """

    pixels: Tensor
    suspect: Tensor
    """Marks the tissue that holds tumour somewhere. Where it is 0, there is none."""
    tumour: Tensor
    """The labeller's opinion of that tissue, as it saw it before any grafting."""
    stroma: Tensor
    """Marks what lies inside a deposit."""
    labels: Tensor
    """1 if the middle of a scene holds tumour, 0 if it does not, and otherwise `UNKNOWN`."""
    is_grafted: Tensor


def compose(tissue: Tissue, count: int, zoom: float, labeller: Labeller | None = None, *, any_shape: bool) -> Scenes:
    """Put `count` scenes together, in the tissue's own colours. Some are whole patches, and some have a graft.

    Unless `any_shape`, every graft is large enough to hold some tumour.
    """
    grafted = math.ceil(count * _GRAFTED_SHARE)
    whole, labels = _draw(tissue, _WHOLE, count - grafted, zoom, labeller)
    hosts, grafts = (_draw(tissue, shares, grafted, zoom, labeller)[0] for shares in (_HOSTS, _GRAFTS))
    # Colour must give away neither a graft, nor which laboratory a kind of tissue comes from.
    whole[:, :3], grafts[:, :3] = _tinted(whole, whole.roll(1, 0), 0.2), _tinted(grafts, hosts, 0.5)

    mask = masks.any_shapes(hosts) if any_shape else masks.blobs(hosts)
    if labeller:  # Half of the grafts bring only their tumour cells, and so have real edges.
        cells = torch.where(grafts[:, 3:4] == 1, (12 * (grafts[:, 4:5] - 0.5)).sigmoid(), 1)
        mask = mask * torch.where(torch.rand_like(mask[:, :, :1, :1]) < 0.5, cells, 1)
    mixed = torch.lerp(hosts, grafts, mask)
    middle = slice(mask.shape[-1] // 3, -(mask.shape[-1] // 3))
    labels = torch.cat([labels, torch.where(mixed[:, 3, middle, middle].amax(dim=(1, 2)) < 0.1, 0, UNKNOWN)])
    pixels, suspect, tumour, stroma = torch.cat([whole, mixed]).split([3, 1, 1, 1], dim=1)
    return Scenes(pixels, suspect, tumour, stroma, labels, torch.arange(count, device=mask.device) >= len(whole))


def on_glass(scenes: Scenes) -> Tensor:
    """Mark the pixels that show no tissue."""
    return (scenes.pixels.amin(dim=1, keepdim=True) > _GLASS_ABOVE).float()


def _draw(
    tissue: Tissue, shares: Mapping[str, int], count: int, zoom: float, labeller: Labeller | None
) -> tuple[Tensor, Tensor]:
    """Draw patches of mixed kinds, with their three masks as further channels, and give their labels."""
    kinds = [kind for kind in shares if kind in tissue]
    drawn = torch.multinomial(torch.tensor([float(shares[kind]) for kind in kinds]), count, replacement=True)
    layers, labels = [], []
    for kind, number in zip(kinds, drawn.bincount(minlength=len(kinds)).tolist(), strict=True):
        if number:
            layers.append(_with_masks(tissue[kind].draw(number, zoom), kind, labeller))  # type: ignore[operator]
            labels.append(layers[-1].new_full((number,), 1 if kind == "tumor" else UNKNOWN * bool(_FACTS[kind][0])))
    order = torch.randperm(count, device=layers[0].device)
    return torch.cat(layers)[order], torch.cat(labels)[order]


def _with_masks(pixels: Tensor, kind: str, labeller: Labeller | None) -> Tensor:
    """Append to patches of one kind their masks: suspect, tumour and stroma."""
    suspect, stroma = (torch.full_like(pixels[:, :1], fact) for fact in _FACTS[kind])
    tumour = UNKNOWN * suspect.sign()
    if labeller and _FACTS[kind][0]:
        tokens = labeller(pixels)
        tumour = functional.interpolate(tokens, pixels.shape[-1], mode="bilinear")
        if kind == "tumor":  # What lies between its nests is the deposit's stroma.
            grown = functional.max_pool2d((tokens > 0.8).float(), 5, stride=1, padding=2)
            closed = -functional.max_pool2d(-grown, 5, stride=1, padding=2)
            stroma = functional.interpolate(closed, pixels.shape[-1]).clamp(min=UNKNOWN)
    return torch.cat([pixels, suspect, tumour, stroma], dim=1)


def _tinted(layers: Tensor, towards: Tensor, share: float) -> Tensor:
    """Move a share of the patches in `layers` most of the way to the mean colour of `towards`. Return only pixels."""
    gap = (towards[:, :3] - layers[:, :3]).mean(dim=(2, 3), keepdim=True).clamp(-50, 50)
    return (layers[:, :3] + 0.7 * gap * (torch.rand_like(gap[:, :1]) < share)).clamp(0, 255)
