"""Makes one picture of a file's scanned regions and focal planes."""

import math
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from napari_histo_anomaly.geometry import Box, PixelSize
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel, Scale, tile_cache
from napari_histo_anomaly.slide.pyramid.pyramid import Pyramid, size_at
from napari_histo_anomaly.slide.pyramid.region import Region
from napari_histo_anomaly.slide.pyramid.resample import TILE_PX

FOCUS_PX = 128
"""The side of the squares that each choose their own plane: about 0.12 mm for the models."""
USUAL_PIXEL_SIZE = PixelSize(0.5, 0.5)
SCENE_GAP_PX = 4096
"""1 mm at 40x, so that no deposit or node is measured across two scenes."""


@dataclass(frozen=True, eq=False)
class Scene:
    """One separately scanned region of a file, with all its focal planes and their levels."""

    planes: Sequence[Sequence[PyramidLevel]]
    """The levels of each focal plane, finest first."""
    pixel_size: PixelSize | None = None
    """As the file states it, plausible or not."""
    thumbnail: PyramidLevel | None = None
    origin_px: tuple[int, int] | None = None
    """Its corner on the glass, in the main scene's pixels. Scenes without one are laid out side by side."""
    regions: Sequence[Box] = ()
    """The separately scanned parts of a picture that already has them at their places."""

    @property
    def box(self) -> Box:
        return self.planes[0][0].box


class Mosaic:
    """All the scenes of a file, laid out in one picture in the main scene's pixels. `boxes` are their places."""

    def __init__(self, scenes: list[Scene], size_px: tuple[int, int], pixel_size: PixelSize | None) -> None:
        self._steps = [_step(scene, scenes[0]) for scene in scenes]
        sizes = [size_at(scene.box, step) for scene, step in zip(scenes, self._steps, strict=True)]
        origins = [scene.origin_px for scene in scenes if scene.origin_px is not None]
        origins = origins if len(origins) == len(scenes) else _side_by_side(sizes)
        self.boxes = [Box(*origin, *size) for origin, size in zip(origins, sizes, strict=True)]
        right, bottom = max(box.right for box in self.boxes), max(box.bottom for box in self.boxes)
        self.box = Box(0, 0, max(right, size_px[0]), max(bottom, size_px[1]))
        self._pyramids = [
            _pyramids(*each, pixel_size or USUAL_PIXEL_SIZE) for each in zip(scenes, self._steps, strict=True)
        ]
        self._made: dict[Hashable, PyramidLevel] = {}
        self._cache_ids: set[int] = set()
        self._lock = threading.Lock()

    @property
    def has_lost_data(self) -> bool:
        return any(pyramid.has_lost_data for planes in self._pyramids for pyramid in planes)

    @property
    def has_wrong_pixels(self) -> bool:
        return any(pyramid.has_wrong_pixels for planes in self._pyramids for pyramid in planes)

    def level(
        self, derive: Callable[[Pyramid, Scale], PyramidLevel], scale: Scale, focal_plane: int | None = None
    ) -> PyramidLevel:
        """Return the whole slide at a scale, in one focal plane or the sharpest. `derive` scales each plane."""
        with self._lock:
            if (key := (derive, scale, focal_plane)) not in self._made:
                self._made[key] = self._joined(derive, scale, focal_plane)
            return self._made[key]

    def forget(self) -> None:
        """Drop all of this slide's tiles from the cache."""
        for planes in self._pyramids:
            for pyramid in planes:
                pyramid.forget()
        with self._lock:
            tile_cache.forget(self._cache_ids | {level.cache_id for level in self._made.values()})

    def _joined(
        self, derive: Callable[[Pyramid, Scale], PyramidLevel], scale: Scale, focal_plane: int | None
    ) -> PyramidLevel:
        parts = []
        for box, step, planes in zip(self.boxes, self._steps, self._pyramids, strict=True):
            shown = planes if focal_plane is None else [planes[min(focal_plane, len(planes) - 1)]]
            levels = [derive(plane, (scale[0] * step[0], scale[1] * step[1])) for plane in shown]
            level = levels[0] if len(levels) == 1 else FocusedLevel(levels)
            self._cache_ids.add(level.cache_id)
            parts.append((Box(round(box.x / scale[0]), round(box.y / scale[1]), *size_at(box, scale)), level))
        return parts[0][1] if self.boxes == [self.box] else MosaicLevel(parts, size_at(self.box, scale), scale)


class FocusedLevel(PyramidLevel):
    """A level that takes each tile from the focal plane in which it has the most fine detail."""

    def __init__(self, planes: list[PyramidLevel]) -> None:
        super().__init__((planes[0].box.width, planes[0].box.height), (FOCUS_PX, FOCUS_PX), planes[0].scale)
        self._planes = planes

    def prefetch(self, box: Box) -> None:
        for plane in self._planes:
            plane.prefetch(self.whole_tiles(box))

    def make_tile(self, col: int, row: int) -> Region:
        regions = [plane.read(self.tile_box(col, row)) for plane in self._planes]
        sharpest = max(regions, key=lambda region: _detail(region.rgb))
        # A damaged plane may have been the only sharp one.
        damage = [region.unreadable for region in regions if region.unreadable is not None]
        return sharpest.unreadable_at(np.any(damage, axis=0)) if damage else sharpest


class MosaicLevel(PyramidLevel):
    """A level that shows several scenes at their places, on white."""

    def __init__(self, parts: list[tuple[Box, PyramidLevel]], size: tuple[int, int], scale: Scale) -> None:
        super().__init__(size, (TILE_PX, TILE_PX), scale)
        self._parts = parts

    def prefetch(self, box: Box) -> None:
        for place, level in self._parts:
            if not (shared := place.clipped_to(self.whole_tiles(box))).is_empty:
                level.prefetch(shared.relative_to(place))

    def make_tile(self, col: int, row: int) -> Region:
        box = self.tile_box(col, row)
        rgb, unreadable = Region.blank(box).rgb, np.zeros((box.height, box.width), bool)
        for place, level in reversed(self._parts):  # where they overlap, the main scene lies on top
            if not (shared := place.clipped_to(box)).is_empty:
                region, target = level.read(shared.relative_to(place)), shared.relative_to(box).slices
                rgb[target] = region.rgb
                unreadable[target] = False if region.unreadable is None else region.unreadable
        return Region(rgb, unreadable if unreadable.any() else None)


def _detail(rgb: np.ndarray) -> float:
    """Rate sharpness by Brenner's measure. Pixels two apart are compared, because neighbours differ by noise too."""
    green = rgb[..., 1].astype(np.float32)
    return float(np.square(green[2:] - green[:-2]).sum() + np.square(green[:, 2:] - green[:, :-2]).sum())


def _step(scene: Scene, main: Scene) -> Scale:
    """Count how many of a scene's pixels span one of the main scene's."""
    own, wanted = scene.pixel_size, main.pixel_size
    if own is None or wanted is None or not (own.is_plausible and wanted.is_plausible):
        return 1, 1
    return wanted.x_um / own.x_um, wanted.y_um / own.y_um


def _side_by_side(sizes: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Lay scenes out in rows, the first at (0, 0), and return their corners.

    Verdicts are stored in these coordinates, so they must never change.
    """
    widths, heights = ([-(-(size[axis] + SCENE_GAP_PX) // 512) * 512 for size in sizes] for axis in (0, 1))
    row_px = max(sum(widths[:2]), 1.5 * math.sqrt(np.dot(widths, np.array(heights, float))))
    origins, x, y, bottom = [], 0, 0, 0
    for width, height in zip(widths, heights, strict=True):
        if x and x + width > row_px:
            x, y = 0, bottom
        origins.append((x, y))
        x, bottom = x + width, max(bottom, y + height)
    return origins


def _pyramids(scene: Scene, step: Scale, main_size: PixelSize) -> list[Pyramid]:
    size = PixelSize(*main_size.to_um(1 / step[0], 1 / step[1]))
    return [Pyramid(plane, _thumbnails(scene, plane), size, scene.regions) for plane in scene.planes]


def _thumbnails(scene: Scene, plane: Sequence[PyramidLevel]) -> list[PyramidLevel]:
    """List the pictures that may serve for a plane's overviews, beside its own levels.

    Some scanners give only one focal plane its coarse levels, which the others then borrow.
    """
    borrowed = [level for level in max(scene.planes, key=len) if level.scale > plane[-1].scale]
    return borrowed if scene.thumbnail is None else [*borrowed, scene.thumbnail]
