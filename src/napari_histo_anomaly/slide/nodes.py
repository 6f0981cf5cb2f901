"""A first guess at a slide's lymph nodes, for the user to correct."""

from weakref import WeakKeyDictionary

import numpy as np
import shapely
from scipy import ndimage
from shapely.geometry.base import BaseGeometry
from skimage import filters, measure

from napari_histo_anomaly.slide.dyes import absorbance
from napari_histo_anomaly.slide.slide import Slide
from napari_histo_anomaly.slide.stain import recognise_stain
from napari_histo_anomaly.slide.tissue import TissueMask

SMALLEST_NODE_MM2 = 0.4
_CELL_UM = 40
_MAX_SIDE_PX = 1400
_SMOOTHING_UM = 80
_BRIDGE_UM = 300
_CAPSULE_UM = 80
_DARKEST_FAT = 0.85
_FAINTEST_STAIN = 0.06
_FAINTEST_COUNTERSTAIN = 0.012
_STRONG_BROWN = 0.15
_LEAST_HAEMATOXYLIN = 0.5
_LEAST_HAEMATOXYLIN_IF_THICK = 0.3
_THICK_UM = 1000

_thumbnails: WeakKeyDictionary[Slide, np.ndarray] = WeakKeyDictionary()
"""Nodes are proposed again after the scan, when a verdict must not depend on a server."""


def propose_nodes(slide: Slide, may_be_tissue: TissueMask | None = None) -> list[BaseGeometry]:
    """Outline the solid bodies of tissue that are rich in nuclei, in micrometres and from left to right.

    Fat is too pale to join two of them. With `may_be_tissue`, dark marks far outside that mask are ignored.
    """
    if slide not in _thumbnails:
        _thumbnails[slide] = slide.thumbnail(min(_MAX_SIDE_PX, max(16, round(max(slide.size_um) / _CELL_UM))))
    rgb = _thumbnails[slide]
    cell_um = np.divide(slide.size_um, rgb.shape[1::-1])
    if may_be_tissue:
        rgb = _without_marks(rgb, may_be_tissue)
    if recognise_stain(slide).stain == "immunostain":
        nuclei = solid = ndimage.gaussian_filter(_cells_on_immunostain(rgb), _SMOOTHING_UM / cell_um[::-1])
        level = max(0.5 * _otsu_level(solid), _FAINTEST_COUNTERSTAIN)
    else:
        # Both dyes absorb green, and red is absorbed mostly by haematoxylin.
        nuclei, solid = (_absorbance(rgb[..., channel], cell_um) for channel in (0, 1))
        level = max(0.8 * _otsu_level(solid), _FAINTEST_STAIN)
    on_slide = shapely.box(0, 0, *slide.size_um)
    bodies = [body & on_slide for body in _solid_bodies(solid, level, cell_um)]
    bodies = [body for body in bodies if body.area >= SMALLEST_NODE_MM2 * 1e6]

    haematoxylin = [np.percentile(_values_in(body, nuclei, cell_um), 90) for body in bodies]
    most = max(haematoxylin, default=0)
    nodes = [body for body, amount in zip(bodies, haematoxylin, strict=True) if amount >= _least_share(body) * most]
    return sorted(nodes, key=lambda node: node.centroid.x)


def _otsu_level(stain: np.ndarray) -> float:
    """Find the amount of stain that best parts the darker places from the paler ones."""
    # In an all but even picture, the values can lie too close together to be sorted into a histogram's bins.
    return float(filters.threshold_otsu(stain.astype(np.float64).round(6)))


def _least_share(body: BaseGeometry) -> float:
    """Return the share of the darkest body's haematoxylin that a body needs to count as a node.

    Vessels and nerves are solid too, but pink. So is a node that is all tumour, but that is thicker than they are.
    """
    return _LEAST_HAEMATOXYLIN if body.buffer(-_THICK_UM / 2).is_empty else _LEAST_HAEMATOXYLIN_IF_THICK


def _without_marks(rgb: np.ndarray, may_be_tissue: TissueMask) -> np.ndarray:
    """Paint what is dark but far from any tissue, such as a label or a pen mark, in the colour of the glass."""
    near_tissue = ndimage.maximum_filter(may_be_tissue.mask, round(_BRIDGE_UM / may_be_tissue.grid.cell_um) | 1)
    rows, cols = (np.arange(new) * old // new for new, old in zip(rgb.shape, near_tissue.shape, strict=False))
    glass = np.percentile(rgb[::4, ::4], 90, axis=(0, 1)).astype(np.uint8)
    is_mark = ~near_tissue[rows][:, cols] & (rgb.min(axis=2) < _DARKEST_FAT * glass.min())
    return np.where(is_mark[..., None], glass, rgb)


def _absorbance(channel: np.ndarray, cell_um: np.ndarray) -> np.ndarray:
    """Map how much more than glass one colour channel absorbs, smoothed."""
    # The floor keeps ink and pigment from drawing the threshold up to themselves.
    absorbed = ndimage.gaussian_filter(np.log10(255 / np.maximum(channel, 40)), _SMOOTHING_UM / cell_um[::-1])
    by_glass = min(np.percentile(absorbed, 2), 0.1)
    return np.maximum(absorbed - by_glass, 0)


def _cells_on_immunostain(rgb: np.ndarray) -> np.ndarray:
    """Map how blue each pixel is, which leaves out ink and a brown wash. Strong brown counts as dense blue."""
    red, _, blue = np.moveaxis(absorbance(rgb), -1, 0)
    blueness = np.maximum(red - blue, 0)
    counterstained = blueness[blueness > _FAINTEST_COUNTERSTAIN]
    dense = np.percentile(counterstained, 90) if counterstained.size else 0.1
    return np.where(blue - red > _STRONG_BROWN, dense, np.minimum(blueness, dense))


def _solid_bodies(stain: np.ndarray, level: float, cell_um: np.ndarray) -> list[BaseGeometry]:
    """Outline the areas where the stain is over a threshold, without holes and cut at thin bridges."""
    rings = [(curve[:, ::-1] - 0.5) * cell_um for curve in measure.find_contours(np.pad(stain, 1), level)]
    solid = shapely.union_all([shapely.Polygon(ring).buffer(0) for ring in rings if len(ring) > 3])
    # Shrinking breaks the strands of connective tissue between nodes; growing again takes in the capsule.
    cores = shapely.get_parts(solid.simplify(10).buffer(-_BRIDGE_UM / 2, quad_segs=3))
    grown = [core.buffer(_BRIDGE_UM / 2 + _CAPSULE_UM, quad_segs=3) for core in cores if not core.is_empty]
    return [shapely.Polygon(body.exterior).simplify(15) for body in grown]


def _values_in(body: BaseGeometry, image: np.ndarray, cell_um: np.ndarray) -> np.ndarray:
    left, top, right, bottom = np.rint(np.divide(body.bounds, np.tile(cell_um, 2))).astype(int)
    rows, cols = np.mgrid[top:bottom, left:right]
    return image[rows, cols][shapely.contains_xy(body, (cols + 0.5) * cell_um[0], (rows + 0.5) * cell_um[1])]
