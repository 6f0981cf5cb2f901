"""Measures which dyes a slide shows, and over how much of it.

Colours are absorbances: the base-10 logarithm of how much darker than glass a pixel is in red, green and blue.
"""

from functools import cached_property

import numpy as np
from scipy import ndimage

from napari_histo_anomaly.geometry import Box, Grid
from napari_histo_anomaly.slide.slide import Slide

SMALL_NODE_MM2 = 0.3
_CELL_UM, _MAX_SIDE_CELLS = 32, 700
_FINE_CELL_UM, _MAX_SIDE_FINE_CELLS = 10, 2400
_CLOSE_UP_MPP, _CLOSE_UP_PX, _CLOSE_UPS = 2.0, 48, 12
_DARKEST_GLASS = 215
_STAINED = 0.05
_STRONG, _OPAQUE = 0.25, 2.0
# The absorbances of haematoxylin and of DAB (Ruifrok and Johnston 2001) span a plane. Eosin lies far off it.
_ACROSS_THE_PLANE = np.cross((0.27, 0.57, 0.78), (0.65, 0.70, 0.29))
_TOWARDS_EOSIN = (_ACROSS_THE_PLANE / np.linalg.norm(_ACROSS_THE_PLANE)).astype(np.float32)
# As sines of the angle between a colour and that plane.
_PLAINLY_PINK, _PINK, _GREEN = 0.10, 0.05, -0.22


def glass_colour(rgb: np.ndarray) -> np.ndarray:
    """Measure the colour of bare glass in a picture of a whole slide, passing over unscanned white."""
    pixels = rgb[::3, ::3].reshape(-1, 3)
    darkest = pixels.min(axis=1)
    bright = pixels[(darkest >= _DARKEST_GLASS - 30) & (darkest < 254)]
    if len(bright) < 0.02 * len(pixels):
        return np.full(3, 255, np.float32)
    return np.maximum(np.percentile(bright, 90, axis=0), _DARKEST_GLASS).astype(np.float32)


def absorbance(rgb: np.ndarray, glass: np.ndarray | None = None) -> np.ndarray:
    """Measure how much each pixel absorbs: 0 on glass and in unscanned areas.

    `glass` is measured in the picture by default, so give it for a part of a slide.
    """
    glass = glass_colour(rgb) if glass is None else glass
    table = np.maximum(np.log10(glass[:, None] / np.arange(256, dtype=np.float32).clip(8)), 0)
    absorbed = np.stack([table[channel].take(rgb[..., channel]) for channel in range(3)], axis=-1)
    absorbed[(rgb[..., 0] | rgb[..., 1] | rgb[..., 2]) < 8] = 0
    return absorbed


class Dyes:
    """The evidence on a slide's stain. Most of it comes from an overview, and the rest is read only if asked for."""

    def __init__(self, slide: Slide) -> None:
        self._slide, self._grid = slide, _grid(slide, _CELL_UM, _MAX_SIDE_CELLS)
        rgb = slide.overview(self._grid).rgb
        self._glass = glass_colour(rgb)
        self._absorbed = absorbance(rgb, self._glass)
        red, green, blue = np.moveaxis(self._absorbed, -1, 0)
        self._strength = np.sqrt(red**2 + green**2 + blue**2)
        self._pinkness = np.einsum("...c,c", self._absorbed, _TOWARDS_EOSIN) / self._strength.clip(_STAINED)
        self._stained = self._strength > _STAINED
        is_in_plane = self._stained & (self._pinkness > _GREEN) & (self._pinkness <= _PINK)
        is_scarlet = (blue > 0.75 * green) & (blue > 2.2 * red)  # blood, or a pen
        self._pink = self._stained & (self._pinkness > _PINK) & ~is_scarlet
        self._is_ink = is_scarlet | (self._pinkness <= _GREEN) | (self._strength > 1)
        self._blue = is_in_plane & (red > 1.12 * blue)
        self._brown = is_in_plane & (blue > 1.25 * red) & (self._strength > _STRONG) & (self._strength < _OPAQUE)

    @property
    def stained_mm2(self) -> float:
        return self._mm2(self._stained)

    @property
    def pink_mm2(self) -> float:
        """The area that has the colour of eosin."""
        return self._mm2(self._pink)

    @property
    def is_plainly_pink(self) -> bool:
        """Whether much of the stained area is pink, or else enough tissue for a node, and some of it beyond doubt."""
        if not self._pink.any() or np.percentile(self._pinkness[self._pink], 80) < _PLAINLY_PINK:
            return False
        return self.pink_mm2 > 0.2 * self.stained_mm2 or self._tissue_mm2(self._pink) > SMALL_NODE_MM2

    @property
    def brown_mm2(self) -> float:
        """The area that is strongly brown even at low power. Beside eosin, a brown label must not count."""
        area_mm2 = self._mm2(self._brown)
        return self._tissue_mm2(self._brown) if 0.1 * area_mm2 < self.pink_mm2 < 10 * area_mm2 else area_mm2

    @cached_property
    def blue_mm2(self) -> float:
        """The area of solid tissue that has haematoxylin and no eosin."""
        return self._tissue_mm2(self._solid_blue)

    @cached_property
    def stained_stroma_share(self) -> float:
        """How much of the tissue beside the blue is neither blue, clear nor brown. A counterstain leaves it clear."""
        beside = ndimage.maximum_filter(self._solid_blue, 7) & self._stained
        is_tinted = ~(self._blue | self._brown | self._is_ink) & (self._strength > 0.15)
        return float(is_tinted[beside].mean()) if beside.any() else 0

    @cached_property
    def has_brown_cells(self) -> bool:
        """Whether anything among the blue is as strongly brown as DAB."""
        grid = _grid(self._slide, _FINE_CELL_UM, _MAX_SIDE_FINE_CELLS)
        beside = ndimage.maximum_filter(self._solid_blue, 7)
        rows, cols = (np.arange(new) * old // new for new, old in zip(grid.shape, beside.shape, strict=True))
        absorbed = absorbance(self._slide.overview(grid).rgb[beside[rows][:, cols]], self._glass)
        red, green, blue = absorbed.T
        is_brown = (blue - red > 0.15) & (green > 0.35) & (green > 1.1 * red) & (blue > green)
        return int(np.count_nonzero(is_brown)) >= 3

    @cached_property
    def has_red_among_blue_nuclei(self) -> bool:
        """Whether the dense tissue is red, while the nuclei of much paler tissue are blue. On H&E they are purple."""
        if not self._pink.any():
            return False
        dense = self._pink & (self._strength >= np.percentile(self._strength[self._pink], 80))
        if _warmth(self._absorbed[dense].mean(axis=0)) < 0.1:
            return False
        pale = self._stained & (self._strength < 0.35 * np.median(self._strength[dense]))
        close_ups = self._close_ups(ndimage.minimum_filter(pale, 3))
        if len(close_ups) < _CLOSE_UPS / 2:
            return False
        nuclei = np.median([each[each[:, 0] >= np.percentile(each[:, 0], 97)].mean(axis=0) for each in close_ups], 0)
        return _warmth(nuclei) < -0.02 and bool(nuclei @ _TOWARDS_EOSIN < 0.03 * np.linalg.norm(nuclei))

    @cached_property
    def _solid_blue(self) -> np.ndarray:
        return ndimage.maximum_filter(ndimage.minimum_filter(self._blue, 3), 3) if self._blue.any() else self._blue

    def _tissue_mm2(self, cells: np.ndarray) -> float:
        """Measure the area of these cells, less the share that is ink or a label. Those have no clear gaps."""
        if not cells.any():
            return 0
        inner = ndimage.minimum_filter(cells, 5)
        depths = [each.max(axis=1) for each in self._close_ups(inner if inner.any() else cells)]
        has_gaps = [np.percentile(each, 5) < 0.55 * np.median(each) or np.median(each) < 0.1 for each in depths]
        return self._mm2(cells) * float(np.mean(has_gaps))

    def _close_ups(self, where: np.ndarray) -> list[np.ndarray]:
        """Read the absorbances of a few small fields spread over these cells, at a power that shows nuclei."""
        cells = np.argwhere(where)
        chosen = cells[np.linspace(0, len(cells), min(_CLOSE_UPS, len(cells)) + 2).astype(int)[1:-1]]
        corners = ((chosen + 0.5) * self._grid.cell_um / _CLOSE_UP_MPP - _CLOSE_UP_PX / 2).astype(int).tolist()
        regions = (self._slide.read(Box(x, y, _CLOSE_UP_PX, _CLOSE_UP_PX), _CLOSE_UP_MPP) for y, x in corners)
        # Black is opaque here, and no unscanned area.
        return [absorbance(each.rgb.clip(8), self._glass).reshape(-1, 3) for each in regions]

    def _mm2(self, cells: np.ndarray) -> float:
        return int(np.count_nonzero(cells)) * self._grid.cell_mm2


def _grid(slide: Slide, cell_um: float, max_side_cells: int) -> Grid:
    """Cover a slide with cells of about `cell_um`: finer on a tiny slide, and coarser on a very large one."""
    size_um = slide.size_um
    return Grid.covering(*size_um, max(min(cell_um, min(size_um) / 16), max(size_um) / max_side_cells))


def _warmth(absorbed: np.ndarray) -> float:
    """Rate a colour above 0 if it is red or brown, and below 0 if it is blue."""
    return float((absorbed[2] - absorbed[0]) / max(float(np.linalg.norm(absorbed)), _STAINED))
