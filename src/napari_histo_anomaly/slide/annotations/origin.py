"""Finds out where a GeoJSON file's coordinates start.

QuPath crops a slide that has bounds to its scanned area, and measures from there, unless the project imported it with
`--no-crop`. It opens each region of a file as an image of its own, and measures from that region's corner. The GeoJSON
does not say which it was.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.annotations.shapes import DrawnShape
from napari_histo_anomaly.slide.pyramid.sampling import spread
from napari_histo_anomaly.slide.slide import Slide
from napari_histo_anomaly.slide.tissue import tissue_mask

CoordinateOrigin = str
"""Where coordinates start: "cropped", "uncropped", or a region such as "region-2", counted from 1."""
ORIGIN = re.compile(r"cropped|uncropped|region-[1-9]\d*")
ORIGIN_MEMBER = "histo_anomaly_origin"
"""The member of the GeoJSON in which our own exports record their origin."""

SHAPES_SAMPLED = 200
GRID_POINTS = 12
LEAST_SHARE = 0.5
"""The share of the outlines that the chosen origin must put on tissue."""
RIVAL_SHARE = 0.6
"""Each other origin must put less than this fraction of the chosen one's share on tissue."""


class UnclearOriginError(DataError):
    """The outlines fit the tissue in several ways, or in none, so the user has to say which is meant."""

    def __init__(self, path: Path, choices: dict[CoordinateOrigin, Box]) -> None:
        super().__init__(path, choices)
        self.path, self.choices = path, choices

    def __str__(self) -> str:
        return f"{self.question} Say which with {' or '.join(f'--geojson-origin {each}' for each in self.choices)}."

    @property
    def question(self) -> str:
        """What to ask the user, without the options of the command line."""
        unclear = f"The tissue does not show where the outlines in {self.path} belong."
        if region_origin(1) in self.choices:
            sizes = ", ".join(f"{origin} ({box.width} x {box.height} px)" for origin, box in self.choices.items())
            return f"{unclear} Which of this slide's images were they drawn on: {sizes}?"
        return (
            f"{unclear} Did QuPath crop this slide to its scanned area, as it does by default, or was it imported "
            "uncropped (--no-crop)?"
        )


def region_origin(number: int) -> CoordinateOrigin:
    return f"region-{number}"


def origins_of(slide: Slide) -> dict[CoordinateOrigin, Box]:
    """List the pictures that QuPath may have shown of a slide, by their origins. No two have the same corner."""
    whole = Box(0, 0, slide.width_px, slide.height_px)
    if len(slide.scenes) > 1:
        pictures = {region_origin(number): box for number, box in enumerate(slide.scenes, 1)}
    else:
        pictures = {"cropped": Box(*slide.bounds_offset_px, whole.width, whole.height).clipped_to(whole)}
    return pictures if any(box.x == box.y == 0 for box in pictures.values()) else pictures | {"uncropped": whole}


def origin_on_tissue(slide: Slide, shapes: Sequence[DrawnShape]) -> CoordinateOrigin | None:
    """Find the origin that puts the shapes on tissue, or return None if that is unclear."""
    pictures = origins_of(slide)
    if not shapes or len(pictures) == 1:
        return next(iter(pictures))
    if slide.pixel_size is None:
        return None
    samples = [_points_in(shape.geometry) for shape in spread(shapes, SHAPES_SAMPLED)]
    shares = {
        origin: float(np.mean([_share_on_tissue(slide, points, box) for points in samples]))
        for origin, box in pictures.items()
    }
    *_, rival, best = sorted(shares, key=shares.__getitem__)
    return best if shares[best] >= LEAST_SHARE and shares[rival] < RIVAL_SHARE * shares[best] else None


def _points_in(geometry: shapely.Geometry) -> np.ndarray:
    """Spread points evenly over an area. A line or a thin area gives its own corners."""
    left, top, right, bottom = geometry.bounds
    steps = (np.arange(GRID_POINTS) + 0.5) / GRID_POINTS
    grid = np.stack(np.meshgrid(left + steps * (right - left), top + steps * (bottom - top)), axis=-1).reshape(-1, 2)
    inside = grid[shapely.contains_xy(geometry, grid)]
    return inside if len(inside) >= GRID_POINTS else shapely.get_coordinates(geometry)


def _share_on_tissue(slide: Slide, points_px: np.ndarray, picture: Box) -> float:
    tissue, pixel_um = tissue_mask(slide), slide.require_pixel_size().to_um(1, 1)
    # Earlier releases exported all regions in one file, which counts from the corner of the whole slide.
    size = (picture.width, picture.height) if picture.x or picture.y else (slide.width_px, slide.height_px)
    inside = points_px[((points_px >= 0) & (points_px < size)).all(axis=1)] + (picture.x, picture.y)
    cols, rows = (inside * pixel_um / tissue.grid.cell_um).astype(int).T
    return float(
        tissue.mask[rows.clip(max=tissue.grid.rows - 1), cols.clip(max=tissue.grid.cols - 1)].sum() / len(points_px)
    )
