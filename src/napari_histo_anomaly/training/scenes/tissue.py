"""The tissue that scenes are made of: labelled patches, and larger tiles of other organs."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.training.data.patches import Patches, array_digest, images_in, read_image

TILE_KINDS = {
    "lymphoid": "what a healthy node holds",
    "benign": "any other tissue without epithelium",
    "stroma": "the fibrous tissue of a carcinoma, with few glands",
    "epithelium": "benign epithelium",
    "malignant": "carcinoma",
}
Tiles = Mapping[str, np.ndarray]
"""The tiles of some of the `TILE_KINDS`, each kind as N x side x side x 3 bytes."""
Alarm = Callable[[Tensor], Tensor]
"""Gives the probability of tumour that a network sees in each patch."""

_MINED_SHARE = 0.5
_MOST_MINED_WEIGHT = 40
"""No place is drawn more than this many times as often as the average, since some false alarms are wrong labels."""
_MOST_MIRRORED = 1.5
"""How many times as wide as its picture a view may be. The picture's mirror images fill the rest."""
_BATCH = 1024


def read_tiles(folders: Sequence[Path]) -> Tiles:
    """Read the tiles in folders that hold a folder for each kind. Smaller tiles are mirrored out to the largest."""
    found: dict[str, list[np.ndarray]] = {}
    for folder in folders:
        kinds = sorted(each for each in folder.glob("[!._]*") if each.is_dir())
        if not kinds or any(each.name.lower() not in TILE_KINDS for each in kinds):
            raise DataError(f"{folder} must hold folders of tiles with these names only: {', '.join(TILE_KINDS)}.")
        for kind in kinds:
            found.setdefault(kind.name.lower(), []).extend(map(read_image, images_in(kind)))
    return {kind: _stacked(tiles) for kind, tiles in found.items() if tiles}


def counts_text(patches: Patches, tiles: Tiles) -> str:
    """Count the patches and each kind of tile, for a model's card."""
    return ", ".join([patches.counts_text, *(f"{len(each):,} {kind} tiles" for kind, each in tiles.items())])


def _stacked(tiles: list[np.ndarray]) -> np.ndarray:
    side = max(map(len, tiles))
    gaps = (((side - len(tile)) // 2, (side - len(tile) + 1) // 2) for tile in tiles)
    return np.stack([np.pad(tile, (gap, gap, (0, 0)), "reflect") for tile, gap in zip(tiles, gaps, strict=True)])


class Pool(nn.Module):
    """Pictures of one kind of tissue, from which patches are cut at random: more often where a network errs."""

    weights: Tensor
    """How often each place of each picture is drawn. A patch has one place, and a tile nine."""

    def __init__(self, pictures: np.ndarray, patch_px: int, device: torch.device | str) -> None:
        super().__init__()
        self._pictures, self._patch_px = torch.from_numpy(pictures).to(device).permute(0, 3, 1, 2), patch_px
        spare_px = pictures.shape[1] - patch_px
        steps = torch.tensor([-1.0, 0, 1] if spare_px >= patch_px / 2 else [0.0], device=device)
        self._places_px = torch.cartesian_prod(steps, steps) * spare_px / 3
        self._jitter_px = spare_px / 6 if len(steps) > 1 else patch_px / 24
        self.register_buffer("weights", torch.ones(len(pictures) * len(self._places_px), device=device))

    def draw(self, count: int, zoom: float) -> Tensor:
        """Cut patches at any angle and at a nearby scale. A third stay on the pixel grid, and so stay sharp."""
        places = torch.multinomial(self.weights, count, replacement=True)
        turn, scale, free, flip, *shift = torch.rand(6, count, device=places.device)
        is_free = free < 2 / 3
        angle = 2 * torch.pi * torch.where(free < 0.4, turn, (4 * turn).floor() / 4)
        scale, flip = (zoom * (2 * scale - 1) * is_free).exp(), torch.where(flip < 0.5, -1, 1)
        cos, sin = scale * angle.cos(), scale * angle.sin()
        matrices = torch.stack([flip * cos, -sin, flip * sin, cos], dim=1).view(-1, 2, 2)
        return self._cut(places, matrices, self._jitter_px * (2 * torch.stack(shift, dim=1) - 1))

    @torch.no_grad()
    def mine(self, alarm: Alarm) -> None:
        """From now on, draw more often the places that raise an alarm."""
        upright = torch.eye(2, device=self.weights.device)
        batches = torch.arange(len(self.weights), device=self.weights.device).split(_BATCH)
        alarms = torch.cat([alarm(self._cut(each, upright.expand(len(each), 2, 2), 0)) for each in batches]) + 1e-4
        mined = (alarms / alarms.mean()).clamp(max=_MOST_MINED_WEIGHT / _MINED_SHARE)
        self.weights.copy_(1 - _MINED_SHARE + _MINED_SHARE * mined)

    def _cut(self, places: Tensor, matrices: Tensor, shift_px: Tensor | int) -> Tensor:
        pictures, side = self._pictures[places // len(self._places_px)].float(), self._pictures.shape[-1]
        offsets = (self._places_px[places % len(self._places_px)] + shift_px).round() * 2 / side
        moves = torch.cat([matrices * self._patch_px / side, offsets[..., None]], dim=2)
        grid = functional.affine_grid(moves, [len(places), 3, self._patch_px, self._patch_px], align_corners=False)
        return functional.grid_sample(pictures, grid, "bicubic", "reflection", align_corners=False).clamp_(0, 255)


class Tissue(nn.ModuleDict):
    """All tissue that scenes are drawn from: a `Pool` each of normal patches, tumour patches and each kind of tile."""

    def __init__(self, patches: Patches, tiles: Tiles, patch_px: int, device: torch.device | str) -> None:
        pictures = {
            "normal": patches.pixels[patches.labels == 0],
            "tumor": patches.pixels[patches.labels == 1],
            **tiles,
        }
        if small := [kind for kind, each in pictures.items() if each.shape[1] < patch_px / _MOST_MIRRORED]:
            raise DataError(f"The {small[0]} pictures are too small for a view of {patch_px} px. Cut larger ones.")
        super().__init__({kind: Pool(each, patch_px, device) for kind, each in pictures.items()})
        self.digest = array_digest(pictures.values())
        self.counts_text = counts_text(patches, tiles)
        self._patch_count = len(patches)

    def steps_in(self, epochs: float, batch: int) -> int:
        """Count the steps of a training on scenes. An epoch has as many scenes as there are patches."""
        return round(epochs * self._patch_count / batch)

    def mine(self, in_middle: Alarm, anywhere: Alarm) -> None:
        """Draw false alarms more often from now on. Of the normal patches, only the middle is known to be normal."""
        for kind, alarm in (("normal", in_middle), ("lymphoid", anywhere), ("benign", anywhere)):
            if kind in self:
                self[kind].mine(alarm)  # type: ignore[operator]
