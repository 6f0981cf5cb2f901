"""Deeper sections of the demo's node: the same anatomy, a little changed, and lying another way on its glass."""

import math
from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon, affinity

from napari_histo_anomaly.demo.anatomy import CAPSULE_UM, Anatomy, Nest, greatest_dimension_mm
from napari_histo_anomaly.demo.scale import MPP, TILE_PX
from napari_histo_anomaly.map_kinds import Stain

_CLUSTERS_UM = (110, 70, 45, 30, 30, 18)
_BEND_UM = 35


@dataclass(frozen=True)
class DemoLevel:
    """How a deeper level of the demo's block is stained, and how it lies on its glass."""

    number: int
    stain: Stain
    degrees: float
    mirrored: bool
    nest_scale: float
    """How large the nests are here, against the first level."""


LEVELS = {2: DemoLevel(2, "he", 172, False, 0.8), 3: DemoLevel(3, "immunostain", 14, True, 0.7)}


def place_on_level(first: Anatomy, level: DemoLevel, points_um: NDArray) -> NDArray:
    """Map points of the first level to their places on a deeper one."""
    return _turned(level, points_um) - _turned(level, shapely.get_coordinates(first.section)).min(axis=0) + 100


def cut_level(first: Anatomy, level: DemoLevel) -> Anatomy:
    """Make the anatomy of a deeper level from that of the first.

    On the immunostain, small clusters of tumour cells show as well, which the other levels lack.
    """

    def placed(shapes: list[Polygon]) -> list[Polygon]:
        return list(shapely.transform(shapes, lambda points: place_on_level(first, level, points)))

    scale = level.nest_scale
    shrunk = [affinity.scale(each.outline, scale, scale, origin=(each.x_um, each.y_um)) for each in first.nests]
    nests = [
        Nest(each.centroid.x, each.centroid.y, round(greatest_dimension_mm(each), 2), each) for each in placed(shrunk)
    ]
    section, node, hilum = placed([first.section, first.node, first.hilum])
    tumour = shapely.union_all([each.outline for each in nests])
    width_px, height_px = (TILE_PX * math.ceil((side + 100) / MPP / TILE_PX) for side in section.bounds[2:])
    return replace(
        first,
        size_px=(width_px, height_px),
        section=section,
        node=node,
        hilum=hilum,
        nests=tuple(nests),
        lobules=placed(first.lobules),
        follicles=placed(first.follicles),
        vessel_walls=placed(first.vessel_walls),
        vessel_lumens=placed(first.vessel_lumens),
        clear_spaces=placed(first.clear_spaces),
        clusters=_clusters(node, tumour) if level.stain == "immunostain" else (),
    )


def _turned(level: DemoLevel, points_um: NDArray) -> NDArray:
    """Bend, mirror and turn points as a level's section is, without moving them onto the glass."""
    bent = points_um + _BEND_UM * np.sin(points_um[:, ::-1] / 600 + level.number)
    turned = (bent * (-1 if level.mirrored else 1, 1)) @ (1, 1j) * np.exp(1j * np.radians(level.degrees))
    return np.column_stack([turned.real, turned.imag])


def _clusters(node: Polygon, tumour: Polygon) -> tuple[Polygon, ...]:
    """Place small clusters of tumour cells in the sinus under the capsule, away from the nests."""
    free = node.buffer(-CAPSULE_UM - 80).exterior.difference(tumour.buffer(250))
    places = shapely.line_interpolate_point(free, np.linspace(0.05, 0.9, len(_CLUSTERS_UM)), normalized=True)
    return tuple(shapely.buffer(places, np.array(_CLUSTERS_UM) / 2))
