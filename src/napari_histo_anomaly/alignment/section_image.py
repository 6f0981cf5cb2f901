"""A slide as alignment sees it: the density of nuclei, which is much the same on H&E and on an immunostain."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import shapely
from scipy import ndimage
from shapely.geometry.base import BaseGeometry
from skimage import draw, segmentation, transform

from napari_histo_anomaly.geometry import Grid
from napari_histo_anomaly.slide import Slide, tissue_mask
from napari_histo_anomaly.slide.dyes import absorbance
from napari_histo_anomaly.slide.nodes import propose_nodes

FINEST_UM = 12.0
_MAX_SIDE_PX = 3000
_TERRITORY_UM = 100
_SMALLEST_VIEW_UM = 2400
_FAINTEST_TEXTURE = 0.02
_ASKED_EVERY_PX = 8

PointMap = Callable[[np.ndarray], np.ndarray]
"""A function that takes N x 2 points in micrometres to other such points."""


@dataclass(frozen=True)
class Frame:
    """A grid of square pixels, laid over a slide."""

    left_um: float
    top_um: float
    step_um: float
    rows: int
    cols: int

    @classmethod
    def over(cls, bounds: Sequence[float], step_um: float, multiple: int = 1) -> "Frame":
        """Lay a grid over a box, with a number of rows and of columns that is a multiple of `multiple`."""
        left, top, right, bottom = bounds
        rows, cols = (
            multiple * max(2, math.ceil(side / step_um / multiple - 1e-6)) for side in (bottom - top, right - left)
        )
        return cls((left + right - cols * step_um) / 2, (top + bottom - rows * step_um) / 2, step_um, rows, cols)

    def grown(self, margin: int) -> "Frame":
        """Add a margin of so many pixels on each side."""
        left, top = self.left_um - margin * self.step_um, self.top_um - margin * self.step_um
        return Frame(left, top, self.step_um, self.rows + 2 * margin, self.cols + 2 * margin)

    def points(self) -> np.ndarray:
        """Return the x and y of each pixel's centre."""
        rows, cols = np.indices((self.rows, self.cols))
        return (np.stack([cols, rows], axis=-1) + 0.5) * self.step_um + (self.left_um, self.top_um)

    def mapped(self, mapping: PointMap) -> np.ndarray:
        """Return where a smooth mapping takes each pixel.

        It is only asked about a few, and the rest are interpolated.
        """
        at = [np.linspace(0, side - 1, side // _ASKED_EVERY_PX + 2) for side in (self.rows, self.cols)]
        lattice = (np.stack(np.meshgrid(at[1], at[0]), axis=-1) + 0.5) * self.step_um + (self.left_um, self.top_um)
        moved = mapping(lattice.reshape(-1, 2)).reshape(lattice.shape)
        down, across = (np.maximum(1 - np.abs(np.arange(each[-1] + 1)[:, None] - each) / each[1], 0) for each in at)
        return np.stack([down @ moved[..., axis] @ across.T for axis in (0, 1)], axis=-1)


@dataclass(frozen=True, eq=False)
class Piece:
    """One section of one node."""

    image: "SectionImage"
    outline: BaseGeometry

    @cached_property
    def centre(self) -> np.ndarray:
        return np.array(self.outline.centroid.coords[0])

    @cached_property
    def view_um(self) -> float:
        """The side of a square that holds it with some of its surroundings, which tell round nodes apart."""
        return max(2.5 * float(shapely.minimum_bounding_radius(self.outline)), _SMALLEST_VIEW_UM)

    @property
    def view(self) -> tuple[float, ...]:
        """The left, top, right and bottom of the square whose side is `view_um`."""
        return (*(self.centre - self.view_um / 2), *(self.centre + self.view_um / 2))


class SectionImage:
    """A slide's density of nuclei at several resolutions, and the pieces of tissue that lie on it."""

    def __init__(self, slide: Slide) -> None:
        self.size_um = slide.size_um
        self.step_um = max(FINEST_UM, max(slide.size_um) / _MAX_SIDE_PX)
        red, _, blue = np.moveaxis(absorbance(slide.overview(Grid.covering(*slide.size_um, self.step_um)).rgb), -1, 0)
        # Haematoxylin absorbs more red than blue. DAB does the opposite, and would turn a deposit's contrast round.
        density = np.maximum(red - 0.5 * blue, 0.2 * red)
        stained = density[::3, ::3][density[::3, ::3] > 0.02]
        self._levels = [density / np.float32(np.percentile(stained, 90) if stained.size else 1)]
        while min(self._levels[-1].shape) >= 16:
            self._levels.append(transform.downscale_local_mean(self._levels[-1], (2, 2)))
        self._grid = Grid.covering(*slide.size_um, _TERRITORY_UM)
        self._tissue = tissue_mask(slide).on(self._grid)
        self.pieces = [Piece(self, outline) for outline in propose_nodes(slide) or self._all_tissue()]

    @classmethod
    def of(cls, slide: Slide) -> "SectionImage":
        """Return a slide's image, which is computed once for each open slide."""
        if slide not in _images:
            _images[slide] = cls(slide)
        return _images[slide]

    @staticmethod
    def forget(slide: Slide) -> None:
        """Free the memory of a slide's image."""
        _images.pop(slide, None)

    def holds(self, points_um: np.ndarray) -> np.ndarray:
        """Mark the points that lie on the slide."""
        x, y = np.moveaxis(points_um, -1, 0)
        return (x >= 0) & (y >= 0) & (x <= self.size_um[0]) & (y <= self.size_um[1])

    def density(self, points_um: np.ndarray, step_um: float) -> np.ndarray:
        """Sample the density of nuclei at a grid of points that lie `step_um` apart."""
        level = int(np.clip(math.floor(math.log2(step_um / self.step_um) + 0.3), 0, len(self._levels) - 1))
        at = np.moveaxis(points_um[..., ::-1], -1, 0) / (self.step_um * 2**level) - 0.5
        return ndimage.map_coordinates(self._levels[level], at, order=1, mode="nearest")

    def texture(self, points_um: np.ndarray, step_um: float) -> np.ndarray:
        """Sample the fine pattern at a grid of points, with its contrast evened out. It is 0 off the slide.

        Without that evening out a node's edge would outweigh all else, and any two round nodes would match.
        """
        density = self.density(points_um, step_um)
        detail = ndimage.gaussian_filter(density, 0.7) - ndimage.gaussian_filter(density, 2.5, truncate=3)
        contrast = np.sqrt(ndimage.gaussian_filter(detail**2, 3, truncate=3) + np.float32(_FAINTEST_TEXTURE**2))
        return detail / contrast * self.holds(points_um)

    def territories(self, pieces: Sequence[Piece]) -> list["Territory"]:
        """Share out the tissue that hangs together with these pieces, each part to the nearest of them."""
        seeds = np.zeros(self._grid.shape, np.int32)
        for number, piece in enumerate(pieces, 1):
            for part in shapely.get_parts(piece.outline):
                x, y = shapely.get_coordinates(part).T / _TERRITORY_UM - 0.5
                seeds[draw.polygon(y, x, seeds.shape)] = number
        owners = segmentation.watershed(np.zeros(seeds.shape), seeds, mask=self._tissue | (seeds > 0))
        return [Territory(owners == number) for number in range(1, len(pieces) + 1)]

    @cached_property
    def own_territory(self) -> dict[Piece, "Territory"]:
        """Each piece's territory, when the tissue is shared out among them all."""
        return dict(zip(self.pieces, self.territories(self.pieces), strict=True))

    def _all_tissue(self) -> list[BaseGeometry]:
        """Outline all the tissue as one piece, for a slide on which no node is found."""
        rows, cols = np.nonzero(self._tissue)
        hull = shapely.multipoints((np.column_stack([cols, rows]) + 0.5) * _TERRITORY_UM).convex_hull
        return [hull] if hull.area > (4 * _TERRITORY_UM) ** 2 else []


@dataclass(frozen=True, eq=False)
class Territory:
    """The tissue that moves with a piece."""

    cells: np.ndarray

    @property
    def bounds(self) -> tuple[float, ...]:
        rows, cols = np.nonzero(self.cells)
        return tuple(_TERRITORY_UM * float(each) for each in (cols.min(), rows.min(), cols.max() + 1, rows.max() + 1))

    def holds(self, points_um: np.ndarray) -> np.ndarray:
        """Mark the points that lie in it."""
        at = np.moveaxis(points_um[..., ::-1], -1, 0) / _TERRITORY_UM - 0.5
        return ndimage.map_coordinates(self.cells, at, order=0, mode="grid-constant")


_images: WeakKeyDictionary[Slide, SectionImage] = WeakKeyDictionary()
