"""What the anomaly scorer's describer is shown: tissue that belongs in or around a node, and tissue that does not."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from napari_histo_anomaly.models.card import Strict
from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.training.data.augment import blur_matrices, middle
from napari_histo_anomaly.training.fitting.anomaly.restyling import is_solid, restyled
from napari_histo_anomaly.training.scenes.tissue import Pool, Tiles

NORMAL, FOREIGN = "normal", "epithelium"
TileKind = Literal["lymphoid", "benign", "epithelium"]
"""The kinds of tile that hold no tumour. No other can be named in a recipe."""

_RICH_IN_NUCLEI = 0.3
_HAEMATOXYLIN_BELOW = 130
_CUT_AT_ONCE = 100
_BLUR_PX = (1, 3)
_RESTYLED_PATCHES, _RESTYLED_TILES = 0.4, 0.8


class TileViews(Strict):
    """How many views of one kind of tile are cut and shown, and how far they are enlarged."""

    count: int = Field(gt=0)
    """How many views are cut from the tiles of a kind."""
    per_batch: int = Field(gt=0)
    largest_zoom: float = Field(default=1, ge=1, le=3)


class ViewRecipe(Strict):
    """The settings for the views that the describer is shown beside the healthy patches."""

    tiles: dict[TileKind, TileViews] = Field(default_factory=dict)
    enlarged_per_batch: int = Field(default=0, ge=0)
    """How many views show lymphoid tissue enlarged until its cells are too large for a node. They count as foreign."""
    enlargement: tuple[Annotated[float, Field(gt=1)], Annotated[float, Field(gt=1, le=4)]] = (1.7, 2.5)
    blurred_per_batch: int = Field(default=0, ge=0)
    """How many views are put out of focus. Only healthy ones are, so that blur alone never looks foreign."""


class ViewBatch(NamedTuple):
    """The views that the describer learns from in one step."""

    pixels: Tensor
    rows: dict[str, Tensor]
    """The views that the first pixels show, kind by kind. The rest are enlarged."""
    is_foreign: Tensor


def cut_views(tiles: Tiles, recipe: ViewRecipe, side_px: int, seed: int) -> dict[str, np.ndarray]:
    """Cut views from each kind of tile that the recipe names and `tiles` has, as N x side x side x 3 bytes."""
    torch.manual_seed(seed)
    return {kind: _cut(tiles[kind], how, side_px) for kind, how in recipe.tiles.items() if kind in tiles}


class Views:
    """Draws batches from the views of each kind."""

    def __init__(self, views: Mapping[str, np.ndarray], recipe: ViewRecipe, device: torch.device | str) -> None:
        self._views, self._recipe, self._device = views, recipe, device
        self._counts = {kind: how.per_batch for kind, how in recipe.tiles.items() if kind in views}
        coarse = as_pixels(views[NORMAL][:, ::4, ::4])
        self._styles = is_solid(coarse) + 1e-6
        self._rich = (_nuclear_share(middle(coarse, max(1, coarse.shape[-1] // 2))) > _RICH_IN_NUCLEI) + 1e-6

    def draw(self, normal_rows: np.ndarray) -> ViewBatch:
        """Make a batch of these healthy patches, and of as many views of each other kind as the recipe asks for."""
        rows = {NORMAL: torch.from_numpy(normal_rows)}
        rows |= {kind: torch.randint(len(self._views[kind]), (count,)) for kind, count in self._counts.items()}
        enlarged = self._enlarged()
        pixels = torch.cat([*(self._pixels(kind, each) for kind, each in rows.items()), *enlarged])
        kinds = [torch.full(each.shape, kind == FOREIGN) for kind, each in rows.items()]
        is_foreign = torch.cat([*kinds, *(torch.full((len(each),), True) for each in enlarged)])
        self._restyle(pixels, len(normal_rows))
        healthy = (~is_foreign).nonzero()[:, 0]
        chosen = healthy[torch.randperm(len(healthy))[: self._recipe.blurred_per_batch]]
        pixels[chosen] = _blurred(pixels[chosen])
        return ViewBatch(pixels, rows, is_foreign.to(self._device))

    def _pixels(self, kind: str, rows: Tensor) -> Tensor:
        return as_pixels(self._views[kind][rows.numpy()], self._device)

    def _enlarged(self) -> list[Tensor]:
        if not self._recipe.enlarged_per_batch:
            return []
        pixels = self._pixels(NORMAL, torch.multinomial(self._rich, self._recipe.enlarged_per_batch, True))
        side, (least, most) = pixels.shape[-1], self._recipe.enlargement
        part = middle(pixels, round(side / (least + (most - least) * torch.rand(()).item())))
        return [functional.interpolate(part, side, mode="bicubic").clamp_(0, 255)]

    def _restyle(self, pixels: Tensor, patches: int) -> None:
        """Give most tiles the look of a patch, and some patches that of a tile or of another patch, in place."""
        is_patch = torch.arange(len(pixels)) < patches
        in_batch = pixels[torch.multinomial(is_solid(pixels).cpu() + 1e-6, len(pixels), True)]
        like = self._pixels(NORMAL, torch.multinomial(self._styles, len(pixels), True))
        from_batch = is_patch | (torch.rand(len(pixels)) < 0.2)
        like[from_batch] = in_batch[from_batch]
        chosen = torch.rand(len(pixels)) < torch.where(is_patch, _RESTYLED_PATCHES, _RESTYLED_TILES)
        if chosen.any():
            pixels[chosen] = restyled(pixels[chosen], like[chosen])


def _cut(tiles: np.ndarray, how: TileViews, side_px: int) -> np.ndarray:
    """Cut views at all zooms. Those with nuclei are preferred, because fat and glass are quickly learnt."""
    counts = [len(part) for part in torch.arange(how.count).split(_CUT_AT_ONCE)]
    views = []
    for count, zoom in zip(counts, np.geomspace(0.9, how.largest_zoom, len(counts)), strict=True):
        drawn = Pool(tiles, 2 * round(side_px / zoom / 2), "cpu").draw(2 * count, 0.05)
        kept = drawn[torch.multinomial(_nuclear_share(drawn).clamp(max=_RICH_IN_NUCLEI) + 0.03, count)]
        views.append(functional.interpolate(kept, side_px, mode="bicubic").clamp_(0, 255).round_().byte())
    return torch.cat(views).permute(0, 2, 3, 1).contiguous().numpy()


def _nuclear_share(pixels: Tensor) -> Tensor:
    return (pixels[:, 0] < _HAEMATOXYLIN_BELOW).float().mean(dim=(1, 2))


def _blurred(pixels: Tensor) -> Tensor:
    axis = torch.arange(pixels.shape[-1], device=pixels.device)
    blur = blur_matrices(axis, pixels.new_empty(len(pixels), 1, 1, 1).uniform_(*_BLUR_PX))
    return blur @ pixels @ blur.mT
