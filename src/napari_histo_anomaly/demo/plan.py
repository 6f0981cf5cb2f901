"""Coarse maps of the whole slide that say which cells are present where."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from napari_histo_anomaly.demo.anatomy import CAPSULE_UM, Anatomy
from napari_histo_anomaly.demo.scale import FIBRE_DIRECTIONS, PLAN_PX, PLAN_UM, Field, ramp


@dataclass(frozen=True)
class Plan:
    """Coarse maps of what to paint where, with one element for each square of `PLAN_PX` pixels."""

    fibres: list[NDArray[np.bool_]]
    """Where collagen runs in each direction."""
    cells: dict[str, NDArray[np.bool_]]
    """For each kind of cell, the places where a cell centred there is drawn."""
    ground: Field
    """How strongly the matrix between the cells is stained."""
    stain: Field
    """The haematoxylin and eosin taken up, which vary as they do across a real section."""


class _Sketch:
    """Makes coarse arrays over the whole slide: noise, masks and distances."""

    def __init__(self, size_px: tuple[int, int], rng: np.random.Generator) -> None:
        self.size = (size_px[0] // PLAN_PX, size_px[1] // PLAN_PX)
        self._rng = rng

    def noise(self, scale_um: float) -> Field:
        """Make smooth noise with a deviation of about 1."""
        width, height = (round(side * PLAN_UM / scale_um) + 2 for side in self.size)
        coarse = Image.fromarray(1.2 * self._rng.standard_normal((height, width), np.float32))
        return np.asarray(coarse.resize(self.size, Image.Resampling.BICUBIC))

    def mask(self, outlines: Iterable[shapely.Polygon]) -> NDArray[np.bool_]:
        image = Image.new("1", self.size)
        for outline in outlines:
            ImageDraw.Draw(image).polygon((shapely.get_coordinates(outline.exterior) / PLAN_UM).ravel().tolist(), 1)
        return np.asarray(image)

    def depth_um(self, outlines: Iterable[shapely.Polygon], smoothing: float = 1) -> Field:
        """Map the distance from some outlines, positive inside them. Half the resolution is enough, and quicker."""
        inside = self.mask(outlines)[::2, ::2]
        depth = np.where(inside, ndimage.distance_transform_edt(inside), 1 - ndimage.distance_transform_edt(~inside))
        coarse = ndimage.gaussian_filter((depth - 0.5).astype(np.float32), smoothing) * (2 * PLAN_UM)
        return np.asarray(Image.fromarray(coarse).resize(self.size, Image.Resampling.BILINEAR))

    def channels(self, scale_um: float) -> Field:
        """Map the signed distance, in micrometres, from winding lines that lie about `scale_um` apart."""
        waves = self.noise(scale_um) + 0.35 * self.noise(0.43 * scale_um)
        return waves / (np.hypot(*np.gradient(waves, PLAN_UM)) + 0.4 / scale_um)

    def sprinkle(self, share: Field) -> NDArray[np.bool_]:
        """Choose elements at random, each with its own probability."""
        return self._rng.random(share.shape, np.float32) < share


def draw_plan(anatomy: Anatomy, rng: np.random.Generator) -> Plan:
    """Decide from the outlines which cells and fibres lie where, and how strongly they are stained."""
    sketch = _Sketch(anatomy.size_px, rng)
    fine, medium, broad = sketch.noise(22), sketch.noise(90), sketch.noise(420)
    node_um = sketch.depth_um([anatomy.node], smoothing=6)
    follicle_um = sketch.depth_um(anatomy.follicles) + 4 * fine
    nest_um = sketch.depth_um(nest.outline for nest in anatomy.nests)
    vessel_um = sketch.depth_um(anatomy.vessel_walls)

    under_capsule_um = node_um - CAPSULE_UM * (1 + 0.15 * broad) + 2 * medium
    lymphoid = (under_capsule_um > 0) & (vessel_um < 0)
    rows, cols = np.indices(node_um.shape, np.float32) * PLAN_UM
    from_hilum = np.hypot(0.7 * (cols - anatomy.hilum.x), rows - anatomy.hilum.y) / rows.max()
    medulla = ramp(from_hilum + 0.025 * broad, 0.52, 0.25)
    open_to_lymph = ramp(follicle_um, 0, -70) * ramp(nest_um, -30, -140)
    sinus_um = sketch.channels(170)
    sinus_width_um = (32 * medulla + 6 * medium + 4 * broad - 2) * open_to_lymph - 4
    sinus = np.maximum(
        ramp(np.abs(sinus_um) - sinus_width_um + 3 * fine, 7, -7),
        ramp(under_capsule_um - 7 * medium + 3 * fine, 30, 16),
    )
    mantle = ramp(follicle_um, -25, 10)
    germinal = ramp(follicle_um + 9 * broad, 42, 66)

    lobule_um = sketch.depth_um(anatomy.lobules)
    septum = lobule_um + 3 * fine + 6 * medium + 3 * broad < 8 - 30 * ramp(nest_um, 130, 20)
    tumour = (nest_um + 4 * fine > 0) & ~septum
    outside_tumour = ramp(nest_um + 4 * fine, 2, -6)
    trabecula = (np.abs(sinus_um) < 0.45 * sinus_width_um - 7) & lymphoid
    capsule = (node_um > -14) & (under_capsule_um <= 0)
    fibrous = [
        (septum & (nest_um > 0), lobule_um),
        (trabecula, sinus_um),
        ((np.abs(nest_um + 6) < 3 + 4 * medium) & lymphoid, nest_um),
        (capsule, node_um),
        (vessel_um > -2, vessel_um),
    ]
    lymphocytes = (0.85 + 0.03 * medium + 0.03 * fine + 0.2 * mantle) * (1 - 0.72 * sinus) * (1 - 0.8 * germinal)
    lymphocytes = lymphoid * np.where(trabecula, 0.05, lymphocytes) * outside_tumour
    infiltrate = (nest_um > 0) * (0.2 + 0.2 * sketch.noise(130))
    histiocytes = 0.5 * sinus + 0.25 * (1 - mantle)
    cells = {
        "histiocyte": sketch.sprinkle(lymphoid * ~trabecula * outside_tumour * histiocytes),
        "centrocyte": sketch.sprinkle(0.95 * germinal),
        "lymphocyte": sketch.sprinkle(lymphocytes + septum * infiltrate + 0.006 * (node_um < CAPSULE_UM)),
        "macrophage": sketch.sprinkle(0.07 * germinal),
        "carcinoma": tumour | sketch.mask(anatomy.clusters),
        "red cell": sketch.mask(anatomy.vessel_lumens) & sketch.sprinkle(0.75 + 0.3 * medium),
    }
    ground = ndimage.gaussian_filter(1 - 0.55 * sinus * lymphoid * outside_tumour, 1) * (1 + 0.08 * fine)
    haematoxylin = (0.93 + 0.035 * broad + 0.02 * medium + 0.2 * mantle - 0.32 * germinal) * (
        0.7 + 0.3 * ramp(node_um, 0, CAPSULE_UM)
    )
    eosin = 1 + 0.05 * sketch.noise(300) + 0.04 * sketch.noise(45) - 0.15 * mantle
    return Plan(_by_direction(fibrous), cells, ground, np.stack([haematoxylin, eosin]).astype(np.float32))


def _by_direction(fibrous: list[tuple[NDArray[np.bool_], Field]]) -> list[NDArray[np.bool_]]:
    """Sort the fibrous places by direction. Collagen runs parallel to its outline, across the distance's gradient."""
    direction = np.full(fibrous[0][0].shape, -1, np.int8)
    for where, distance_um in fibrous:
        down, right = np.array(np.gradient(distance_um))[:, where]
        direction[where] = np.round(np.arctan2(right, -down) / np.pi * FIBRE_DIRECTIONS) % FIBRE_DIRECTIONS
    return [direction == index for index in range(FIBRE_DIRECTIONS)]
