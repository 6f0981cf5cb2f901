"""Paints a tile: it layers the cells that the plan asks for, and converts their amounts of stain to colours."""

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from napari_histo_anomaly.demo.anatomy import Anatomy
from napari_histo_anomaly.demo.plan import draw_plan
from napari_histo_anomaly.demo.scale import MPP, PLAN_MARGIN, PLAN_PX, PLAN_WINDOW, TILE_PX, Field
from napari_histo_anomaly.demo.swatches import CELL_KINDS, KERATIN_POSITIVE, Swatch, SwatchMaker
from napari_histo_anomaly.map_kinds import Stain

_GLASS_RGB = (243, 241, 245)
_ABSORBANCE = {  # of red, green and blue, by haematoxylin and by eosin or DAB
    "he": ((0.72, 0.1), (0.92, 1.0), (0.31, 0.38)),
    "immunostain": ((0.5, 0.85), (0.48, 1.4), (0.2, 1.85)),
}
_OVERSAMPLING = 2


class Painter:
    """Paints the tiles of one demo slide, in H&E or as a keratin immunostain."""

    def __init__(self, anatomy: Anatomy, rng: np.random.Generator, stain: Stain = "he") -> None:
        self._absorbance = _ABSORBANCE[stain]
        self._plan = plan = draw_plan(anatomy, rng)
        self._section = anatomy.section
        self._spaces = shapely.STRtree(anatomy.clear_spaces + anatomy.vessel_lumens)
        maker = SwatchMaker(rng)
        self._ground = maker.ground()
        turn = np.pi / len(plan.fibres)
        self._layers = [(_padded(where), maker.fibres(index * turn)) for index, where in enumerate(plan.fibres)]
        kinds = CELL_KINDS if stain == "he" else CELL_KINDS | {"carcinoma": KERATIN_POSITIVE}
        cells = {name: maker.cells(kind) for name, kind in kinds.items()}
        self._layers += [(_padded(plan.cells[name]), swatch) for name, swatch in cells.items()]
        if stain == "immunostain":  # there is no eosin, and only carcinoma takes DAB
            for sheet in (self._ground, *(each.stain for _, each in self._layers if each is not cells["carcinoma"])):
                sheet[1] = 0

    def paint(self, x_px: int, y_px: int) -> Image.Image:
        """Paint the tile whose top left corner this is."""
        square = shapely.box(x_px * MPP, y_px * MPP, (x_px + TILE_PX) * MPP, (y_px + TILE_PX) * MPP)
        if not self._section.intersects(square):
            return Image.new("RGB", (TILE_PX, TILE_PX), _GLASS_RGB)
        stain = self._ground * _enlarged(self._plan.ground, x_px, y_px)
        *solid, blood = self._layers
        for presence, swatch in solid:
            _lay(stain, presence, swatch, x_px, y_px)
        stain *= self._solid_share(square)
        _lay(stain, *blood, x_px, y_px)
        haematoxylin, eosin = stain * _enlarged(self._plan.stain, x_px, y_px)
        bands = [
            (light * np.exp(-by_haematoxylin * haematoxylin - by_eosin * eosin)).clip(0, 255).astype(np.uint8)
            for light, (by_haematoxylin, by_eosin) in zip(_GLASS_RGB, self._absorbance, strict=True)
        ]
        return Image.merge("RGB", [Image.fromarray(band) for band in bands])

    def _solid_share(self, square: shapely.Polygon) -> Field:
        """Measure how much of each pixel is neither glass, nor a fat cell's droplet, nor a vessel's lumen."""
        image = Image.new("L", (_OVERSAMPLING * TILE_PX, _OVERSAMPLING * TILE_PX))
        draw = ImageDraw.Draw(image)
        spaces = self._spaces.geometries[self._spaces.query(square)]
        for outline, solid in [(self._section, 255), *((space, 5) for space in spaces)]:
            points = (shapely.get_coordinates(outline.exterior) - square.bounds[:2]) * (_OVERSAMPLING / MPP)
            draw.polygon(points.ravel().tolist(), solid)
        return np.asarray(image.reduce(_OVERSAMPLING)) * np.float32(1 / 255)


def _padded(presence: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.pad(presence, PLAN_MARGIN)


def _lay(stain: Field, presence: NDArray[np.bool_], swatch: Swatch, x_px: int, y_px: int) -> None:
    """Draw those cells of a swatch that the plan has as present over a tile's `stain`, in place."""
    window = presence[y_px // PLAN_PX :, x_px // PLAN_PX :][:PLAN_WINDOW, :PLAN_WINDOW]
    rows, cols = np.nonzero(window)
    if not rows.size:
        return
    # Only the part of the tile that the present cells can reach is touched.
    down, across = (
        slice(max(0, at.min() - 2 * PLAN_MARGIN) * PLAN_PX, (at.max() + 1) * PLAN_PX) for at in (rows, cols)
    )
    top, left = y_px % len(swatch.cover), x_px % len(swatch.cover)

    def part(sheet: NDArray) -> NDArray:
        return sheet[..., top : top + TILE_PX, left : left + TILE_PX][..., down, across]

    under = stain[:, down, across]
    under += window.astype(np.float32).take(part(swatch.anchor)) * (part(swatch.stain) - part(swatch.cover) * under)


def _enlarged(field: Field, x_px: int, y_px: int) -> Field:
    """Cut one tile out of a map of the plan, and enlarge it to pixels."""
    rows, cols = (slice(start // PLAN_PX, (start + TILE_PX) // PLAN_PX) for start in (y_px, x_px))
    return field[..., rows, cols].astype(np.float32).repeat(PLAN_PX, -1).repeat(PLAN_PX, -2)
