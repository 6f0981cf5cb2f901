"""Fitting the anomaly scorer to a laboratory's own healthy tissue. It adds to what the bundled scorer knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
import torch
from shapely.geometry.base import BaseGeometry
from torch import Tensor

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.geometry import Box, Grid
from napari_histo_anomaly.map_kinds import ANOMALY
from napari_histo_anomaly.models import Card, find_model, save_model, user_model_path
from napari_histo_anomaly.models.flows.feature_scorer import FeatureScorer
from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.models.scores import derive_score, lowered
from napari_histo_anomaly.scan import cells_centred_in
from napari_histo_anomaly.slide import Slide, tissue_mask
from napari_histo_anomaly.training.data.augment import turned
from napari_histo_anomaly.training.data.patches import Patches
from napari_histo_anomaly.training.fitting.anomaly.additions import LOST_LOG_P, with_familiar
from napari_histo_anomaly.training.fitting.anomaly.feature_flow import describe
from napari_histo_anomaly.training.progress import Task, TaskProgress

MIN_TISSUE_MM2 = 2
"""The least tissue for a fit. Less shows too few of the ways in which a laboratory's healthy tissue looks."""
MIN_PATCHES = 500
_MAX_PATCHES = 24_000
_TILE_CELLS = 8
_MAX_TILES = 400
_NEARLY_UNFAMILIAR = 0.95
"""Only cells over this score are added. Adding the familiar ones too would hide more tumour, and gain nothing."""
_LEAST_CELLS = 50
_LIMIT = "Fitted to the user's own tissue, and not measured. Tumour that lay in that tissue counts as familiar."

HealthyArea = tuple[Slide, BaseGeometry | None]
"""A slide, and the part of it that is healthy, in micrometres. None means all of its tissue."""


@dataclass(frozen=True)
class _Tile:
    """A square of a slide's cells that is read at once, and which of them are healthy."""

    slide: Slide
    cells: Box
    healthy: np.ndarray


def fit_scorer(name: str, regions: Sequence[HealthyArea], out: Path | None = None) -> Task[None]:
    """Add healthy parts of slides to what the bundled scorer knows.

    The result is saved among the user's models, or as the card `out`.
    """
    out = out or user_model_path(name)
    card, scorer = _bundled()
    tiles = []
    for index, (slide, outline) in enumerate(regions):
        yield TaskProgress(index / len(regions), "Finding the tissue")
        tiles += _tiles(slide, outline, card)
    tissue_mm2 = _area_mm2(tiles, card)
    _require_enough(tissue_mm2)

    chosen = sorted(np.random.default_rng(0).permutation(len(tiles))[:_MAX_TILES])
    turns = min(8, _MAX_TILES // len(chosen))
    described, readable = [], []
    for done, index in enumerate(chosen):
        yield TaskProgress(done / len(chosen), "Describing healthy tissue")
        if (embeddings := _describe_tile(tiles[index], card, scorer, turns)) is not None:
            described.append(embeddings)
            readable.append(tiles[index])
    if len(readable) < len(chosen):
        _require_enough(_area_mm2(readable, card))
    slides = f"{len(regions)} slide{'' if len(regions) == 1 else 's'}"
    yield from _fit(name, out, card, scorer, torch.cat(described), f"{tissue_mm2:.1f} mm2 on {slides}")


def fit_scorer_to_patches(healthy: Patches, out: Path) -> Task[None]:
    """Add healthy patches to what the bundled scorer knows, and save the result as the card `out`."""
    card, scorer = _bundled()
    healthy.require(card.patch_px, card.mpp)
    if len(healthy) < MIN_PATCHES:
        raise DataError(f"{len(healthy)} normal patches are too few to fit a scorer. Give at least {MIN_PATCHES}.")
    every = slice(None, None, 1 + len(healthy) // _MAX_PATCHES)
    embeddings = yield from describe(scorer.describer, healthy.pixels[every], card.patch_px)
    yield from _fit(out.stem, out, card, scorer, embeddings, healthy.counts_text)


def _bundled() -> tuple[Card, FeatureScorer]:
    model = find_model(ANOMALY.source)
    scorer = model.load_trainable()
    assert isinstance(scorer, FeatureScorer)
    return model.card, scorer


def _tiles(slide: Slide, outline: BaseGeometry | None, card: Card) -> list[_Tile]:
    slide.require_resolution(card.mpp)
    grid = Grid.covering(*slide.size_um, card.cell_um)
    healthy = tissue_mask(slide).on(grid)
    if outline is not None:
        healthy = healthy & cells_centred_in(shapely.make_valid(outline), grid)
    healthy = np.pad(healthy, [(0, -length % _TILE_CELLS) for length in grid.shape])
    boxes = Box(0, 0, *healthy.shape[::-1]).tiles(_TILE_CELLS)
    return [_Tile(slide, box, healthy[box.slices]) for box in boxes if healthy[box.slices].any()]


def _area_mm2(tiles: Sequence[_Tile], card: Card) -> float:
    return sum(int(tile.healthy.sum()) for tile in tiles) * (card.cell_um / 1000) ** 2


def _require_enough(tissue_mm2: float) -> None:
    if tissue_mm2 < MIN_TISSUE_MM2:
        raise DataError(
            f"{tissue_mm2:.2f} mm² of readable tissue is too little to fit a scorer. "
            f"Outline at least {MIN_TISSUE_MM2} mm² of normal tissue, with the parts that the scorer colours."
        )


def _describe_tile(tile: _Tile, card: Card, scorer: FeatureScorer, turns: int) -> Tensor | None:
    """Describe a tile as healthy cells x spots x embedding. Return None if it is damaged."""
    region = tile.slide.read(tile.cells.scaled(card.stride_px).grown(card.halo_px), card.mpp)
    if region.has_unreadable:
        return None
    views, masks = (
        np.concatenate([turned(each[None], turn) for turn in range(turns)]) for each in (region.rgb, tile.healthy)
    )
    with torch.no_grad():
        spots = scorer.describer(as_pixels(views))
    shape = scorer.shape
    cells = spots.unfold(2, shape.window, shape.step).unfold(3, shape.window, shape.step)
    return cells.flatten(4).permute(0, 2, 3, 4, 1)[torch.from_numpy(masks)]


def _fit(name: str, out: Path, card: Card, bundled: FeatureScorer, embeddings: Tensor, tissue: str) -> Task[None]:
    """Make the least familiar of the described cells familiar, and save the scorer.

    The scale stays the bundled one. A scale from a few square millimetres would colour all that they lack.
    """
    with torch.no_grad():
        channels = torch.cat([bundled.cell_channels(each) for each in embeddings.split(1024)])
    scores = derive_score(card, channels.T.numpy())
    strangest = np.argsort(-scores)[: max(_LEAST_CELLS, np.count_nonzero(scores > _NEARLY_UNFAMILIAR))]
    scorer = yield from with_familiar(bundled, embeddings[strangest], card.recipe["schedule"]["noise"])
    assert card.healthy
    own = card.model_copy(
        update={
            "name": name,
            "network": scorer.shape.model_dump(),
            "healthy": lowered(card.healthy, LOST_LOG_P),
            "data": f"The bundled scorer, with the user's healthy tissue added: {tissue}.",
            "figures": {},
            "limits": (_LIMIT,),
        }
    )
    yield TaskProgress(1, f'Saved the scorer "{name}", fitted to {tissue}, as {out}.', save_model(own, scorer, out))
