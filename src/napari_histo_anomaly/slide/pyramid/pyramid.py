"""Makes any scale from a file's levels, decoding as little as possible without losing detail."""

import math
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from napari_histo_anomaly.geometry import Box, PixelSize
from napari_histo_anomaly.slide.pyramid.faults.agreement import compare_levels
from napari_histo_anomaly.slide.pyramid.faults.gaps import MendedLevel, mended
from napari_histo_anomaly.slide.pyramid.faults.lost_tiles import LostTiles
from napari_histo_anomaly.slide.pyramid.faults.paint import Paint, UnpaintedLevel
from napari_histo_anomaly.slide.pyramid.faults.ycbcr import in_rgb
from napari_histo_anomaly.slide.pyramid.faults.zero_tail import ZeroTailLevel, zero_tails_marked
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel, Scale, tile_cache
from napari_histo_anomaly.slide.pyramid.resample import ResampledLevel, SharpenedLevel, ShrunkLevel

COARSER_ALLOWED = 1.08
"""How many times coarser than the wanted scale a level may be, and still be used.

Scanners' 10x levels have 0.9 to 1.05 um/px. Using a slightly coarse one saves decoding 16 times as much.
"""
MAX_SHRINK = 8
"""The most that JPEG can shrink while decoding. One resampling step has the same limit, to keep its input small."""
OVERVIEW_UM = 16.0
"""The pixel size at which the tissue, and the faults that hide it, are looked for."""
MAX_SIDE_MM = 160
"""The longest slide that is scanned."""


class _Sound(NamedTuple):
    """The levels that can be trusted, with their faults mended or marked."""

    levels: list[PyramidLevel]
    thumbnails: list[PyramidLevel]
    has_lost_data: bool = False
    has_wrong_pixels: bool = False


class Pyramid:
    """The levels of one focal plane, from which any scale is made. They are checked for faults on first use.

    `thumbnails` serve for overviews where the stored levels are too fine. The models never see them.
    """

    def __init__(
        self,
        stored: Sequence[PyramidLevel],
        thumbnails: list[PyramidLevel],
        pixel_size: PixelSize,
        regions: Sequence[Box],
    ) -> None:
        self._stored = zero_tails_marked([in_rgb(level) for level in stored])
        self._thumbnails = [in_rgb(level) for level in thumbnails]
        self._overview_scale = pixel_size.to_px(OVERVIEW_UM, OVERVIEW_UM)
        self._cache_ids = {level.cache_id for level in (*stored, *thumbnails, *self._stored, *self._thumbnails)}
        self._regions = regions
        self._checked: _Sound | None = None
        self._derived: dict[Hashable, PyramidLevel] = {}
        self._lock, self._checking = threading.Lock(), threading.Lock()

    @property
    def has_lost_data(self) -> bool:
        """Whether the file has lost tiles, or ends in zeros."""
        return self._sound.has_lost_data

    @property
    def has_wrong_pixels(self) -> bool:
        """Whether a level disagrees with level 0, or is painted over."""
        return self._sound.has_wrong_pixels

    def at(self, scale: Scale) -> PyramidLevel:
        """Return the slide at a scale, made from the coarsest level that has the detail."""
        return self._derive(_fine_enough(self._sound, scale), scale)

    def overview(self, scale: Scale, max_enlargement: float) -> PyramidLevel:
        """Return the slide at a scale, from a coarser level or the thumbnail if the right one would be slow."""
        return self._derive(_quick(self._sound, scale, max_enlargement), scale)

    def on_screen(self, scale: Scale) -> PyramidLevel:
        """Return a level for display. It is blurred where a sharp screenful would need most of the file decoded."""
        if _headroom(_fine_enough(self._sound, scale), scale) < 2 * MAX_SHRINK:
            return self.at(scale)
        return self.overview(scale, math.inf)

    def forget(self) -> None:
        """Drop the tiles of all its levels from the cache."""
        with self._lock:
            cache_ids = self._cache_ids | {level.cache_id for level in self._derived.values()}
        tile_cache.forget(cache_ids)

    @property
    def _sound(self) -> _Sound:
        with self._checking:  # an error, such as a lost connection, leaves the check to be made again
            self._checked = self._checked or self._unpainted(self._agreeing())
            return self._checked

    def _agreeing(self) -> _Sound:
        """Fill the gaps in the levels, and leave out those that disagree with level 0."""
        sound = self._mended(self._stored, self._thumbnails)
        found = compare_levels(sound.levels, sound.thumbnails, self._overview_scale[0])
        if wrong := [level.stored for level in found.wrong if isinstance(level, MendedLevel)]:
            sound = self._mended(
                *([each for each in kind if each not in wrong] for kind in (self._stored, self._thumbnails))
            )
        return sound._replace(has_wrong_pixels=bool(wrong) or found.is_painted)

    def _mended(self, stored: list[PyramidLevel], thumbnails: list[PyramidLevel]) -> _Sound:
        lost = LostTiles(stored)
        is_lost = lost.any() or any(isinstance(level, ZeroTailLevel) for level in stored)
        return self._noted(
            _Sound(mended(stored, lost), [MendedLevel(each, None, lost) for each in thumbnails], is_lost)
        )

    def _unpainted(self, sound: _Sound) -> _Sound:
        """Wrap the levels so that blots of white or black are mended or marked."""
        if max(size_at(self._stored[0].box, self._overview_scale)) * OVERVIEW_UM > 1000 * MAX_SIDE_MM:
            return sound
        quick = _quick(sound, self._overview_scale, math.inf)
        overview = quick if _headroom(quick, self._overview_scale) < 1 else self._derive(quick, self._overview_scale)
        close_up = _fine_enough(sound, (overview.scale[0] / 16, overview.scale[1] / 16))
        paint, levels = Paint(overview, close_up, self._regions), list[PyramidLevel]()
        for level in sound.levels:
            # A level that stays as it is keeps its decoded tiles.
            is_plain = paint.blots is None and level.scale >= quick.scale
            levels.append(level if is_plain else UnpaintedLevel(level, levels[-1] if levels else None, paint))
        if paint.blots is None:
            return self._noted(sound._replace(levels=levels))
        thumbnails: list[PyramidLevel] = [UnpaintedLevel(level, None, paint) for level in sound.thumbnails]
        return self._noted(_Sound(levels, thumbnails, sound.has_lost_data, has_wrong_pixels=True))

    def _noted(self, sound: _Sound) -> _Sound:
        """Note these levels for `forget`, and pass them on."""
        with self._lock:
            self._cache_ids |= {level.cache_id for level in (*sound.levels, *sound.thumbnails)}
        return sound

    def _derive(self, start: PyramidLevel, scale: Scale) -> PyramidLevel:
        """Make a level of the given scale from `start`, by averaging as far as possible and then resampling."""
        size = size_at(self._stored[0].box, scale)
        with self._lock:
            level = self._shrunk(start, scale)
            while _headroom(level, scale) > MAX_SHRINK:
                level = self._quartered(level)
            drift_px = max(abs(scale[axis] / level.scale[axis] - 1) * size[axis] for axis in (0, 1))
            if drift_px < 0.5:
                return level
            return self._once((level.cache_id, scale), lambda: ResampledLevel(level, size, scale))

    def _shrunk(self, level: PyramidLevel, scale: Scale) -> PyramidLevel:
        """Average a level by the largest power of two that leaves it fine enough, and sharpen it if that shows."""
        most = min(_headroom(level, scale), MAX_SHRINK, level.box.width, level.box.height)
        if most < 2:
            return level
        factor = 2 ** int(math.log2(most))
        shrunk = self._once((level.cache_id, factor), lambda: ShrunkLevel(level, factor))
        if _headroom(shrunk, scale) >= 2:  # the detail is about to be discarded anyway
            return shrunk
        return self._once((shrunk.cache_id, "sharp"), lambda: SharpenedLevel(shrunk, factor))

    def _quartered(self, level: PyramidLevel) -> PyramidLevel:
        size = size_at(level.box, (4, 4))
        scale = level.scale[0] * 4, level.scale[1] * 4
        return self._once((level.cache_id, scale), lambda: ResampledLevel(level, size, scale))

    def _once(self, key: Hashable, make: Callable[[], PyramidLevel]) -> PyramidLevel:
        """Return the derived level that is kept under a key, so that all reads share its tiles."""
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]


def _fine_enough(sound: _Sound, scale: Scale) -> PyramidLevel:
    """Choose the coarsest level that has the detail of a scale, or else the finest."""
    return next((level for level in reversed(sound.levels) if _headroom(level, scale) >= 1), sound.levels[0])


def _quick(sound: _Sound, scale: Scale, max_enlargement: float) -> PyramidLevel:
    """Choose the level that is fine enough or, if that is slow to read whole, the next coarser one."""
    level = _fine_enough(sound, scale)
    coarser = [other for other in sound.levels + sound.thumbnails if other.scale > level.scale]
    if coarser and level.box.area > level.quick_px:
        nearest = min(coarser, key=lambda other: other.scale)
        return nearest if _headroom(nearest, scale) * max_enlargement >= 1 else level
    return level


def _headroom(level: PyramidLevel, scale: Scale) -> float:
    """Count how many times a level can be shrunk and still be fine enough."""
    return COARSER_ALLOWED * min(scale[0] / level.scale[0], scale[1] / level.scale[1])


def size_at(box: Box, scale: Scale) -> tuple[int, int]:
    """Compute the width and height that cover a box with pixels of the given scale."""
    return max(1, math.ceil(round(box.width / scale[0], 6))), max(1, math.ceil(round(box.height / scale[1], 6)))
