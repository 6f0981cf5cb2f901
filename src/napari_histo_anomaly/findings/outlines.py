"""A region's outline in micrometres, finer than the map's cells."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry
from skimage import measure, morphology

from napari_histo_anomaly.findings.measure import Heatmap


def greatest_dimension_mm(outline_um: BaseGeometry) -> float:
    return longest_line(outline_um).length / 1000


def longest_line(shape: BaseGeometry) -> shapely.LineString:
    """Find the longest straight line between two points of a shape."""
    corners = shapely.get_coordinates(shape.convex_hull.simplify(0.05))
    if not len(corners):
        return shapely.LineString()
    start = max(corners, key=lambda corner: np.hypot(*(corners - corner).T).max())
    return shapely.LineString([start, corners[np.hypot(*(corners - start).T).argmax()]])


def piece_at(outline_um: BaseGeometry, point: BaseGeometry) -> BaseGeometry:
    """Give the unbroken piece of a shape that is nearest to a point. A gap narrower than a nucleus is no break."""
    pieces = shapely.get_parts(outline_um.buffer(5, quad_segs=2))
    return outline_um & min(pieces, key=point.distance)


def contour(heatmap: Heatmap, cells: np.ndarray) -> BaseGeometry:
    """Trace the curve on which the map equals the threshold, around one region and around its holes."""
    own, corner = _cut_out(heatmap, cells)
    values = heatmap.at(*(np.indices(own.shape) + corner[:, None, None])).astype(float)
    # Hide other regions. The margin keeps a cell that equals the threshold from pinching the curve.
    margin = 1e-7
    values = np.where(
        own, np.maximum(values, heatmap.threshold + margin), np.minimum(values, heatmap.threshold - margin)
    )
    curves = measure.find_contours(values, heatmap.threshold, fully_connected="high")
    rings = [_to_um(curve + corner, heatmap) for curve in curves]
    shell, *holes = sorted(rings, key=lambda ring: ring[:, 0].min())
    return shapely.make_valid(shapely.Polygon(shell, holes), method="structure", keep_collapsed=False)


def corrected(traced: BaseGeometry, heatmap: Heatmap, cells: np.ndarray, peak_um: tuple[float, float]) -> BaseGeometry:
    """Move a contour inwards by the offset, without losing a thin strand, a small region or the peak."""
    radius_um = heatmap.least_width_um / 2
    peak = shapely.Point(peak_um)
    outline = traced.buffer(-heatmap.offset_um, quad_segs=4)
    if heatmap.offset_um > 0 and not _is_whole(outline, traced, heatmap):
        outline = outline.union(_spine(heatmap, cells).buffer(radius_um, quad_segs=2))
    link = peak if outline.is_empty else shapely.shortest_line(peak, outline)
    return outline.union(link.buffer(radius_um, quad_segs=4)).simplify(heatmap.cell_um / 50)


def _is_whole(shrunk: BaseGeometry, traced: BaseGeometry, heatmap: Heatmap) -> bool:
    """Whether a shrunken contour is still one piece that reaches all of the original's ends."""
    if shrunk.is_empty or shapely.get_num_geometries(shrunk) > 1:
        return False
    return bool(shrunk.buffer(heatmap.offset_um + heatmap.least_width_um, quad_segs=4).covers(traced))


def _spine(heatmap: Heatmap, cells: np.ndarray) -> BaseGeometry:
    """Trace the region's centre lines. They keep it in one piece where shrinking would break it up."""
    own, corner = _cut_out(heatmap, cells)
    spine = morphology.skeletonize(own)
    points = np.argwhere(spine)
    links: list[BaseGeometry] = []
    for step in ((0, 1), (1, -1), (1, 0), (1, 1)):
        linked = points[spine[tuple((points + step).T)]] + corner
        links.extend(shapely.linestrings(_to_um(np.stack([linked, linked + step], axis=1), heatmap)))
    if not links:
        return shapely.multipoints(_to_um(points + corner, heatmap))
    return shapely.line_merge(shapely.multilinestrings(links))


def _cut_out(heatmap: Heatmap, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the region as a mask with a rim of one cell, and the (row, col) of that mask's corner."""
    places = np.stack(np.divmod(cells, heatmap.values.shape[1]), axis=1)
    corner = places.min(axis=0) - 1
    own = np.zeros(places.max(axis=0) - corner + 2, bool)
    own[tuple((places - corner).T)] = True
    return own, corner


def _to_um(rows_cols: np.ndarray, heatmap: Heatmap) -> np.ndarray:
    return (rows_cols[..., ::-1] + 0.5) * heatmap.cell_um
