"""Deposits of known place and size: real tumour, set into real healthy tissue."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
import shapely.affinity
from scipy import ndimage
from tissue import HEALTHY_FIELD, MPP, Tissue, lymphoid_sites, mirrored, paste_disc

from napari_histo_anomaly.geometry import Box

SIZES_MM = (0.25, 0.3, 0.5, 1.0, 1.7, 2.3, 2.5)
_SQUARE_PX = 128
_MARGIN_PX = 256
_ELONGATION = 3


class Planted(NamedTuple):
    rgb: np.ndarray
    outline: shapely.Polygon
    """In micrometres."""
    size_mm: float
    field: int


def small_deposits(tissue: Tissue, radii_px: Sequence[int] = (103, 154)) -> Iterator[Planted]:
    """Discs of 0.2 and 0.3 mm by default, each cut from a field in one piece, and alone in a whole benign node."""
    node, rng = tissue.benign_node(), np.random.default_rng(0)
    for field in tissue.fields():
        for radius_px in radii_px:
            if len(spots := field.solid_spots(radius_px)):
                rgb = node.copy()
                disc = paste_disc(rgb, lymphoid_sites(node, rng, 160)[0], field.rgb, rng.choice(spots), radius_px)
                yield Planted(rgb, disc, round(2 * radius_px * MPP / 1000, 2), field.number)


def specks(tissue: Tissue, size_mm: float, each_field: int = 4) -> Iterator[Planted]:
    """Tiny discs, each alone in a square of 0.5 mm from the middle of a benign node."""
    node, rng, radius_px = tissue.benign_node(), np.random.default_rng(0), round(size_mm * 500 / MPP)
    sites = iter(lymphoid_sites(node, rng, _MARGIN_PX))
    for field in tissue.fields():
        spots = field.solid_spots(radius_px)
        for spot in rng.choice(spots, each_field) if len(spots) else ():
            rgb = node[Box(*next(sites)[::-1], 0, 0).grown(_MARGIN_PX).slices].copy()
            disc = paste_disc(rgb, _MARGIN_PX + rng.integers(-40, 40, 2), field.rgb, spot, radius_px)
            yield Planted(rgb, disc, size_mm, field.number)


def sized_deposits(tissue: Tissue, sizes_mm: tuple[float, ...] = SIZES_MM) -> Iterator[Planted]:
    """A round and an elongated deposit of each size from each field, tiled from mirror images of one square.

    The hosts take turns: the healthy field, and the densest part of a benign node from another laboratory.
    """
    rng, node = np.random.default_rng(0), tissue.benign_node()
    green = ndimage.uniform_filter(node[::16, ::16, 1], 64, mode="constant", cval=255)
    y, x = 16 * np.argwhere(green == green.min())[0]
    hosts = tissue.field(HEALTHY_FIELD).rgb, node[Box(x, y, 0, 0).grown(512).slices]
    for number, square in _squares(tissue, rng):
        for index, size_mm in enumerate(sizes_mm):
            for shape, elongation in enumerate((1, _ELONGATION)):
                host = hosts[(number + index + shape) % 2]
                rgb, outline = _ellipse(host, square, size_mm * 500 / MPP, elongation, rng.uniform(0, np.pi))
                yield Planted(rgb, outline, size_mm, number)


def paired_deposits(tissue: Tissue, gap_mm: float, host: np.ndarray) -> Iterator[np.ndarray]:
    """From each field, two discs of 0.3 mm side by side in the `host` tissue."""
    radius = round(150 / MPP)
    for _, square in _squares(tissue, np.random.default_rng(0)):
        rgb, source = mirrored(host, 1152)[:512].copy(), mirrored(square, 2 * radius)
        for side in (-1, 1):
            place = np.array([256, 576 + side * (radius + round(gap_mm * 500 / MPP))])
            paste_disc(rgb, place, source, np.full(2, radius), radius)
        yield rgb


def _squares(tissue: Tissue, rng: np.random.Generator) -> Iterator[tuple[int, np.ndarray]]:
    """The number of each field that has a square of solid tumour, and that square."""
    for field in tissue.fields():
        if len(spots := field.solid_spots(round(_SQUARE_PX * 0.71))):
            yield field.number, field.rgb[Box(*rng.choice(spots)[::-1], 0, 0).grown(_SQUARE_PX // 2).slices]


def _ellipse(
    host: np.ndarray, tumour: np.ndarray, radius_px: float, elongation: float, angle: float
) -> tuple[np.ndarray, shapely.Polygon]:
    side = 2 * (round(radius_px) + _MARGIN_PX)
    y, x = (axis.astype(np.float32) + 0.5 - side / 2 for axis in np.ogrid[:side, :side])
    cos, sin = np.float32([np.cos(angle), np.sin(angle)])
    inside = np.hypot(x * cos + y * sin, elongation * (y * cos - x * sin)) < radius_px
    rgb = np.where(inside[..., None], mirrored(tumour, side), mirrored(host, side))
    ellipse = shapely.affinity.scale(
        shapely.Point(side * MPP / 2, side * MPP / 2).buffer(radius_px * MPP), 1, 1 / elongation
    )
    return rgb, shapely.affinity.rotate(ellipse, angle, use_radians=True)
