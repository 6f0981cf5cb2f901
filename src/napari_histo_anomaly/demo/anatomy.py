"""The outlines of a lymph node in its fat, in micrometres."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from shapely import Point, Polygon, affinity

from napari_histo_anomaly.demo.scale import MPP

CAPSULE_UM = 34
_HILUM_TURN = 0.22  # places on the node's rim are given in turns, clockwise from the right
_NEST_TURNS = (0.61, 0.93, 0.39)


@dataclass(frozen=True)
class Nest:
    """A deposit of tumour: a point inside it, its greatest dimension and its outline in micrometres."""

    x_um: float
    y_um: float
    size_mm: float
    outline: Polygon


@dataclass(frozen=True)
class Anatomy:
    """The outlines of everything on one demo slide, in micrometres."""

    size_px: tuple[int, int]
    section: Polygon
    """All the tissue on the glass."""
    node: Polygon
    """The node up to the outside of its capsule."""
    hilum: Point
    nests: tuple[Nest, ...]
    lobules: list[Polygon]
    """The islands of tumour within the nests, separated by thin septa."""
    follicles: list[Polygon]
    vessel_walls: list[Polygon]
    vessel_lumens: list[Polygon]
    clear_spaces: list[Polygon]
    """Fat droplets, and the lumens of glands that the tumour forms."""
    clusters: tuple[Polygon, ...] = ()
    """Small groups of tumour cells, apart from the nests."""


def greatest_dimension_mm(outline: Polygon) -> float:
    return float(pdist(shapely.get_coordinates(outline.convex_hull)).max() / 1000)


def grow_anatomy(size_px: tuple[int, int], nests_mm: tuple[float, ...], rng: np.random.Generator) -> Anatomy:
    """Outline a bean-shaped node in fat that fills the slide, with a nest of tumour of each of the given sizes."""
    size_um = np.array(size_px) * MPP
    centre = size_um * (0.5, 0.49)
    bean = _blob(centre, size_um * (0.41, 0.375), rng.uniform(-0.12, 0), 0.04, rng)
    hilum = _on_rim(bean, _HILUM_TURN)
    notch = _blob(hilum, size_um * (0.075, 0.14), 0, 0.08, rng)
    rounding_um = 0.08 * size_um[1]
    node = bean.difference(notch).buffer(-rounding_um).buffer(rounding_um)
    apron = _blob(centre + size_um * (0, 0.025), size_um * (0.43, 0.41), 0.1, 0.045, rng, finest=14)
    section = apron.union(node.buffer(70)).buffer(150).buffer(-150)

    nests = tuple(
        _nest(node, turn + rng.uniform(-0.02, 0.02), size_mm, rng)
        for size_mm, turn in zip(nests_mm, _NEST_TURNS, strict=False)
    )
    tumour = shapely.union_all([nest.outline for nest in nests])
    follicles = _follicles(node, tumour.union(notch.buffer(rounding_um)), rng)
    fat = section.difference(node)
    large = _vessels(fat.buffer(-55), per_mm2=7, radius_um=(8, 30), wall=0.55, rng=rng)
    for side, radius, wall in ((-1, 0.009, 0.8), (1, 0.016, 0.12)):  # the artery and the vein of the hilum
        place = hilum + size_um * (0.02 * side, -0.045 + 0.022 * side)
        large.append(_vessel(place, radius * size_um[1], 1.3, wall, rng))
    lymphoid = node.buffer(-150).difference(shapely.union_all([tumour, *follicles]).buffer(40))
    vessels = large + _vessels(lymphoid, per_mm2=14, radius_um=(3.5, 15), wall=0.3, rng=rng)
    walls, lumens = [wall for wall, _ in vessels], [lumen for _, lumen in vessels]
    fat_cells = _pack(fat.difference(shapely.union_all(walls[: len(large)])), 66, (1, 3), rng)
    lobules = _pack(tumour.buffer(60), 175, (4, 16), rng)
    glands = [
        _blob(centre, rng.uniform(3, 9, 2), rng.uniform(0, np.pi), 0.08, rng)
        for centre in _scatter(tumour.buffer(-40), 35, rng)
    ]
    return Anatomy(size_px, section, node, Point(hilum), nests, lobules, follicles, walls, lumens, fat_cells + glands)


def _blob(
    centre: NDArray, radii_um: NDArray, tilt: float, roughness: float, rng: np.random.Generator, finest: int = 6
) -> Polygon:
    """Draw an ellipse whose radius wanders, with up to `finest` lobes."""
    angle = np.linspace(0, 2 * np.pi, 20 * finest, endpoint=False)
    lobes = np.arange(3, finest + 1)[:, None]
    waves = np.cos(lobes * angle + rng.uniform(0, 2 * np.pi, lobes.shape)) * 2 / lobes
    radius = 1 + roughness * waves.sum(axis=0)
    points = radius * (radii_um[0] * np.cos(angle) + 1j * radii_um[1] * np.sin(angle)) * np.exp(1j * tilt)
    return Polygon(np.column_stack([points.real, points.imag]) + centre)


def _on_rim(outline: Polygon, turn: float) -> NDArray:
    """Find the point of an outline that lies in a direction from its centre, given in turns."""
    rim = shapely.get_coordinates(outline.segmentize(20))
    x, y = (rim - outline.centroid.coords[0]).T
    return rim[np.argmax(np.cos(np.arctan2(y, x) - 2 * np.pi * turn))]


def _nest(node: Polygon, turn: float, size_mm: float, rng: np.random.Generator) -> Nest:
    """Grow a nest inwards from the sinus under the capsule, where tumour arrives in a real node."""
    room = node.buffer(-CAPSULE_UM)
    entry = _on_rim(room, turn)
    along = _on_rim(room, turn + 0.04) - _on_rim(room, turn - 0.04)
    inwards = np.array([-along[1], along[0]]) / np.hypot(*along)
    radii_um = np.array([500, 290]) * size_mm
    grown = _blob(entry + 0.72 * radii_um[1] * inwards, radii_um, np.arctan2(along[1], along[0]), 0.085, rng, finest=22)
    for _ in range(6):  # the capsule trims the nest, so its size settles over a few rounds
        outline = max(shapely.get_parts(grown.intersection(room)), key=shapely.area)
        reached_mm = greatest_dimension_mm(outline)
        grown = affinity.scale(grown, size_mm / reached_mm, size_mm / reached_mm, origin=tuple(entry))
    return Nest(outline.centroid.x, outline.centroid.y, round(reached_mm, 2), outline)


def _follicles(node: Polygon, taken: Polygon, rng: np.random.Generator) -> list[Polygon]:
    """Place follicles where nothing is `taken`. Most line the capsule, and a few lie deeper."""
    follicles = []
    for depth_um, tries in ((60, 160), (430, 14)):
        for _ in range(tries):
            radius_um = rng.uniform(105, 215)
            track = node.buffer(-depth_um - radius_um * rng.uniform(1, 1.3)).boundary
            if track.is_empty:
                continue
            centre = track.interpolate(rng.random(), normalized=True)
            if taken.distance(centre) > radius_um + 45:
                radii_um = radius_um * np.array([1.1, 0.9])
                follicles.append(_blob(np.array(centre.coords[0]), radii_um, rng.uniform(0, np.pi), 0.03, rng))
                taken = taken.union(follicles[-1])
    return follicles


def _scatter(region: Polygon, per_mm2: float, rng: np.random.Generator) -> NDArray:
    """Pick random points in a region, at the given density."""
    if region.is_empty:
        return np.empty((0, 2))
    count = round(region.envelope.area / 1e6 * per_mm2)
    points = rng.uniform(region.bounds[:2], region.bounds[2:], (count, 2))
    return points[shapely.contains_xy(region, points)]


def _vessels(
    region: Polygon, per_mm2: float, radius_um: tuple[float, float], wall: float, rng: np.random.Generator
) -> list[tuple[Polygon, Polygon]]:
    """Scatter vessels that are cut at every angle, each as its outer wall and its lumen. Most are small."""
    return [
        _vessel(centre, float(np.interp(rng.random() ** 2, (0, 1), radius_um)), rng.uniform(1, 2.8), wall, rng)
        for centre in _scatter(region, per_mm2, rng)
    ]


def _vessel(
    centre: NDArray, radius_um: float, stretch: float, wall: float, rng: np.random.Generator
) -> tuple[Polygon, Polygon]:
    lumen = _blob(centre, radius_um * np.array([stretch, 0.75]), rng.uniform(0, np.pi), 0.09, rng)
    return lumen.buffer(5 + wall * radius_um), lumen


def _pack(region: Polygon, size_um: float, gap_um: tuple[float, float], rng: np.random.Generator) -> list[Polygon]:
    """Fill a region with rounded shapes that press against each other and leave thin walls between them."""
    points = shapely.points(_scatter(region.buffer(2 * size_um), 1e6 / size_um**2, rng))
    for _ in range(2):  # moving each seed to its cell's centre evens out the sizes
        cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(points), ordered=True))
        cells = shapely.intersection(cells, shapely.buffer(points, 1.2 * size_um, quad_segs=2))
        points = shapely.centroid(cells)
    shapely.prepare(region)
    cells = cells[shapely.intersects(region, cells)]
    cut = ~shapely.contains(region, cells)
    cells[cut] = shapely.intersection(cells[cut], region.simplify(2))
    rounding_um = 0.28 * np.sqrt(shapely.area(cells)).clip(0.2 * size_um, 0.9 * size_um)
    cores = shapely.buffer(cells, -rounding_um - rng.uniform(*gap_um, len(cells)) / 2)
    return [cell for cell in shapely.get_parts(shapely.buffer(cores, rounding_um)) if not cell.is_empty]
