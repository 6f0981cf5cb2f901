"""A first guess at a slide's lymph nodes, for the user to correct."""

import numpy as np
import shapely
from scipy import ndimage
from shapely.geometry.base import BaseGeometry
from skimage import filters, measure

from napari_histo_anomaly.slide import Slide

_CELL_UM = 40
_MAX_SIDE_PX = 1400
_SMOOTHING_UM = 80
_BRIDGE_UM = 300
_CAPSULE_UM = 80
_SMALLEST_MM2 = 0.4
_FAINTEST_STAIN = 0.06


def propose_nodes(slide: Slide) -> list[BaseGeometry]:
    """The solid, stained bodies of tissue, from left to right. Fat is too pale to join two of them."""
    width_um, height_um = slide.size_um
    rgb = slide.thumbnail(min(_MAX_SIDE_PX, max(16, round(max(slide.size_um) / _CELL_UM))))
    cell_um = np.array([height_um, width_um]) / rgb.shape[:2]
    # Both dyes absorb green. The floor keeps ink and pigment from drawing the threshold up to themselves.
    green = np.maximum(rgb[..., 1], 40)
    stain = ndimage.gaussian_filter(np.log10(255 / green), _SMOOTHING_UM / cell_um)
    stain = np.maximum(stain - min(np.percentile(stain, 2), 0.1), 0)
    level = max(0.8 * float(filters.threshold_otsu(stain)), _FAINTEST_STAIN)

    curves = measure.find_contours(np.pad(stain, 1), level)
    solid = shapely.union_all(
        [shapely.Polygon(((curve - 0.5) * cell_um)[:, ::-1]).buffer(0) for curve in curves if len(curve) > 3]
    )
    # Shrinking breaks the strands of connective tissue between nodes; growing again takes in the capsule.
    cores = shapely.get_parts(solid.simplify(10).buffer(-_BRIDGE_UM / 2, quad_segs=3))
    bodies = [core.buffer(_BRIDGE_UM / 2 + _CAPSULE_UM, quad_segs=3) for core in cores if not core.is_empty]
    on_slide = shapely.box(0, 0, width_um, height_um)
    nodes = [shapely.Polygon(body.exterior).simplify(15) & on_slide for body in bodies]
    nodes = [node for node in nodes if node.area >= _SMALLEST_MM2 * 1e6]
    return sorted(nodes, key=lambda node: node.centroid.x)
