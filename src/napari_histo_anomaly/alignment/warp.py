"""A smooth mapping through pairs of points. The pairs are all that needs storing."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree
from skimage.transform import AffineTransform, SimilarityTransform

BEND_UM = 1000.0
_SMOOTHING = 0.02
_FEWEST_FOR_STRETCH = 12


def rigid_fit(source: np.ndarray, target: np.ndarray, mirrored: bool) -> AffineTransform:
    """Fit a turn, a shift and a change of size to pairs of points."""
    flip = np.diag([-1.0 if mirrored else 1.0, 1, 1])
    a, b = (source * flip.diagonal()[:2]) @ (1, 1j), target @ (1, 1j)
    factor = np.vdot(a - a.mean(), b - b.mean()) / max(np.vdot(a - a.mean(), a - a.mean()).real, 1e-9)
    shift = b.mean() - factor * a.mean()
    fit = SimilarityTransform(scale=abs(factor), rotation=np.angle(factor), translation=(shift.real, shift.imag))
    return AffineTransform(fit.params @ flip)


def straight_fit(source: np.ndarray, target: np.ndarray, mirrored: bool) -> AffineTransform:
    """Fit a mapping that keeps lines straight. With enough points, spread widely, it takes in the knife's squeeze."""
    spread = np.linalg.svd(source - source.mean(axis=0), compute_uv=False)
    if len(source) < _FEWEST_FOR_STRETCH or spread[1] < 0.2 * spread[0]:
        return rigid_fit(source, target, mirrored)
    solved = np.linalg.lstsq(np.column_stack([source, np.ones(len(source))]), target)[0]
    return AffineTransform(np.vstack([solved.T, (0, 0, 1)]))


class Warp(BaseModel):
    """A smooth mapping of one section, and the tissue around it, to another.

    Call it with N x 2 points in micrometres.
    """

    model_config = ConfigDict(frozen=True)

    pairs: tuple[tuple[float, float, float, float], ...]
    """The x and y of a place on the first section, and of the same place on the second."""
    mirrored: bool
    smoothing: float = _SMOOTHING
    """How loosely it follows the pairs. With 0 it passes exactly through them."""
    bend_um: float = BEND_UM
    """Roughly the distance over which it can bend."""

    @classmethod
    def through(
        cls,
        source: np.ndarray,
        target: np.ndarray,
        mirrored: bool,
        smoothing: float = _SMOOTHING,
        bend_um: float = BEND_UM,
    ) -> Warp:
        """Make a warp from places on the first section and the same places on the second."""
        pairs = np.hstack([source, target]).round(1).tolist()
        return cls(pairs=pairs, mirrored=mirrored, smoothing=smoothing, bend_um=bend_um)

    @cached_property
    def source(self) -> np.ndarray:
        return np.array(self.pairs)[:, :2]

    @cached_property
    def target(self) -> np.ndarray:
        return np.array(self.pairs)[:, 2:]

    @cached_property
    def inverse(self) -> Warp:
        return Warp.through(self(self.source), self.source, self.mirrored, self.smoothing / 10, self.bend_um)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self._straight(points) + self._bend(points)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Warp) and self.model_dump() == other.model_dump()

    def __hash__(self) -> int:
        return hash(self.pairs)

    def distance_um(self, points: np.ndarray) -> np.ndarray:
        """Return how far each point is from the nearest place that was matched."""
        return self._tree.query(points)[0]

    def flat_around(self, point: np.ndarray) -> np.ndarray:
        """Return the 3 x 3 matrix of a turn, mirroring and change of size that is exact at one point, and close around
        it.
        """
        ring = point + 500 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
        matrix = rigid_fit(ring, self._straight(ring), self.mirrored).params
        matrix[:2, 2] = self(point[None])[0] - matrix[:2, :2] @ point
        return matrix

    @cached_property
    def _straight(self) -> AffineTransform:
        return straight_fit(self.source, self.target, self.mirrored)

    @cached_property
    def _bend(self) -> RBFInterpolator:
        # This kernel fades with distance, so that far from the pairs only the straight fit is left.
        left_over = self.target - self._straight(self.source)
        options = {"kernel": "inverse_multiquadric", "epsilon": 1 / self.bend_um, "degree": -1}
        return RBFInterpolator(self.source, left_over, smoothing=self.smoothing + 1e-9, **options)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.source)
