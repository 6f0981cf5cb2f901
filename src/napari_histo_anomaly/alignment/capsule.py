"""Lays one section's capsule on the other's, once squares have matched the two.

Squares leave the capsule loose. One that lies on an edge slides along it and is dropped, and the few that remain are
as large as the fat around the node makes them. Here every pixel of the node pulls on an elastic net: an edge pulls
only across itself, and the net carries the rest. This is Lucas and Kanade's optical flow, with a smoothness term.
"""

import numpy as np
import shapely
from scipy import linalg, ndimage, sparse
from skimage.transform import downscale_local_mean

from napari_histo_anomaly.alignment.section_image import Frame, Piece
from napari_histo_anomaly.alignment.warp import Warp

_FINEST_UM, _SIDE_PX = 16, 300
_MESH_PX = 8
_COARSENESS, _ROUNDS = (4, 2, 1), 4
# Distances from the node's outline.
_PAIRS_UM, _PULLS_UM, _FRAME_UM, _COUNTERPART_UM = 150, 250, 400, 600

_SOLID = 0.4
"""Tissue counts as solid from this share of the node's usual density, so that a pale deposit makes no hole."""
_EDGE_WEIGHT, _PATTERN_WEIGHT = 500, 30
_UNLIKE = 0.3
"""Where solidity differs by more than this, as at a tear, it pulls less."""
_STRETCH_COST, _BEND_COST, _SHIFT_COST = 0.3, 1.0, 0.006
_FAINTEST_PATTERN = 0.02
_SMOOTHING = 0.002


def fitted_to_capsule(source: Piece, target: Piece, warp: Warp) -> Warp:
    """Replace a warp's pairs in and beside the node by a close net. Those in the fat further out stay."""
    left, top, right, bottom = bounds = source.outline.buffer(_FRAME_UM).bounds
    frame = Frame.over(bounds, max(_FINEST_UM, np.sqrt((right - left) * (bottom - top)) / _SIDE_PX), _MESH_PX)
    here, there = frame.points(), frame.mapped(warp)
    is_node, is_near = _within(source, here, 0), _within(source, here, _PULLS_UM)
    pulls = is_near & _within(target, there, _COUNTERPART_UM) & source.image.holds(here) & target.image.holds(there)
    if not is_node.any():
        return warp
    fixed, moving = (
        _solidity_and_density(piece.image.density(points, frame.step_um), is_node, ~is_near, frame.step_um)
        for piece, points in ((source, here), (target, there))
    )
    moves_um = _flow(fixed, moving, pulls).reshape(-1, 2) * frame.step_um

    mesh_um = _MESH_PX * frame.step_um
    rows, cols = np.indices((frame.rows // _MESH_PX + 1, frame.cols // _MESH_PX + 1)).reshape(2, -1)
    knots = np.column_stack([cols, rows]) * mesh_um + (frame.left_um, frame.top_um)
    ends = warp(knots + moves_um)
    is_pair = _within(source, knots, _PAIRS_UM) & _within(target, ends, _COUNTERPART_UM)
    is_replaced = _within(source, warp.source, _FRAME_UM) & _within(target, warp.target, _COUNTERPART_UM)
    kept = warp.source[~is_replaced]
    pairs = np.vstack([knots[is_pair], kept]), np.vstack([ends[is_pair], warp(warp.source)[~is_replaced]])
    return Warp.through(*pairs, warp.mirrored, _SMOOTHING, bend_um=3 * mesh_um)


def _within(piece: Piece, points_um: np.ndarray, reach_um: float) -> np.ndarray:
    return shapely.contains_xy(piece.outline.buffer(reach_um), points_um[..., 0], points_um[..., 1])


def _solidity_and_density(
    density: np.ndarray, is_node: np.ndarray, is_around: np.ndarray, step_um: float
) -> np.ndarray:
    """Make two planes that do not depend on the stain's strength. Solidity is 0 in fat and 1 all over the node."""
    smooth = ndimage.gaussian_filter(density, 20 / step_um)
    usual = max(float(np.median(smooth[is_node])), 1e-3)
    fat = min(float(np.median(smooth[is_around])), usual / 2)
    return np.stack([((smooth - fat) / (_SOLID * (usual - fat))).clip(0, 1), density / usual])


def _flow(fixed: np.ndarray, moving: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """Return for each knot of the net the x and y, in pixels, from its place on `fixed` to its tissue on `moving`."""
    rows, cols = (side // _MESH_PX + 1 for side in pulls.shape)
    stiffness, moves = _stiffness(rows, cols), np.zeros((rows, cols, 2))
    bands = np.array([np.pad(stiffness.diagonal(-offset), (0, offset)) for offset in range(4 * cols + 1)])
    for coarseness in _COARSENESS:
        own, other = _features(fixed, coarseness), _features(moving, coarseness)
        weights = downscale_local_mean(pulls, coarseness) * coarseness / _MESH_PX**2
        down, across = (_shares(side, coarseness) for side in weights.shape)
        for _ in range(_ROUNDS):
            at = np.indices(weights.shape) + down @ moves.transpose(2, 0, 1)[::-1] @ across.T / coarseness
            moved = np.stack([ndimage.map_coordinates(plane, at, order=1, mode="nearest") for plane in other])
            xx, xy, yy, *forces = (down.T @ (weights * _pull_of_pixels(own, moved)) @ across).reshape(5, -1)
            system = bands.copy()
            system[0] += np.column_stack([xx, yy]).ravel()
            system[1, ::2] += xy
            unbalanced = coarseness * np.column_stack(forces).ravel() - stiffness @ moves.ravel()
            moves += linalg.solveh_banded(system, unbalanced, lower=True).reshape(moves.shape)
    return moves


def _features(planes: np.ndarray, coarseness: int) -> np.ndarray:
    """Return the node's blurred silhouette, and its pattern with the contrast evened out."""
    solidity, density = downscale_local_mean(planes, (1, coarseness, coarseness))
    detail = ndimage.gaussian_filter(density, 1) - ndimage.gaussian_filter(density, 3.5)
    contrast = np.sqrt(ndimage.gaussian_filter(detail**2, 4) + _FAINTEST_PATTERN**2)
    return np.stack([ndimage.gaussian_filter(solidity, 1.5), detail / contrast])


def _pull_of_pixels(own: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """Compute each pixel's terms of the least-squares equations: xx, xy and yy of its slope, and its force in x, y."""
    (dy, dx), difference = np.gradient((own + moved) / 2, axis=(1, 2)), own - moved
    terms = np.stack([dx * dx, dx * dy, dy * dy, dx * difference, dy * difference])
    trust = 1 / (1 + ndimage.gaussian_filter(difference[0] ** 2, 2) / _UNLIKE**2)
    return _EDGE_WEIGHT * trust * terms[:, 0] + _PATTERN_WEIGHT * terms[:, 1]


def _shares(pixels: int, coarseness: int) -> np.ndarray:
    """Return how much each pixel belongs to each knot, along one axis."""
    places = (np.arange(pixels) + 0.5) * coarseness / _MESH_PX
    return np.maximum(1 - np.abs(places[:, None] - np.arange(pixels * coarseness // _MESH_PX + 1)), 0)


def _stiffness(rows: int, cols: int) -> sparse.csr_array:
    """Return the matrix of what it costs to shift, stretch and bend the net, for the knots' x and y in turn."""

    def cost(down: int, across: int) -> sparse.csr_array:
        differences = (np.diff(np.eye(side), order, axis=0) for side, order in ((rows, down), (cols, across)))
        return sparse.kron(*(sparse.csr_array(each.T @ each) for each in differences), format="csr")

    stretching, bending = cost(1, 0) + cost(0, 1), cost(2, 0) + 2 * cost(1, 1) + cost(0, 2)
    of_one_axis = _SHIFT_COST * cost(0, 0) + _STRETCH_COST * stretching + _BEND_COST * bending
    return sparse.kron(of_one_axis, sparse.eye_array(2), format="csr")
