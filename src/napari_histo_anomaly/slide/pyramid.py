"""The cheapest honest way from the levels in a file to the scale that a caller wants."""

import math
import threading
from collections.abc import Callable, Hashable

from napari_histo_anomaly.slide.gaps import mended
from napari_histo_anomaly.slide.levels import Level, Scale, tiles
from napari_histo_anomaly.slide.resample import ResampledLevel, ShrunkLevel

COARSER_ALLOWED = 1.08
"""Scanners' 10x levels run from 0.9 to 1.05 um/px. One that is slightly too coarse beats decoding 16 times as much."""
MAX_SHRINK = 8
"""JPEG's limit, and also the most that one resampling step takes, so that a tile's source stays small."""
QUICK_PX = 64_000_000
"""Decoding more than this for one overview would keep the user waiting."""


class Pyramid:
    def __init__(self, stored: list[Level]) -> None:
        self._stored = stored
        self._levels = mended(stored)
        self._derived: dict[Hashable, Level] = {}
        self._lock = threading.Lock()

    def at(self, scale: Scale, rough: float = 1) -> Level:
        """The slide at a scale. An overview may come from a level `rough` times coarser, if that saves a long wait."""
        base = self._levels[0].box
        size = _count(base.width, scale[0]), _count(base.height, scale[1])
        with self._lock:
            level = self._shrunk(self._starting_level(scale, rough), scale)
            while _headroom(level, scale) > MAX_SHRINK:
                level = self._quartered(level)
            drift_px = max(abs(scale[axis] / level.scale[axis] - 1) * size[axis] for axis in (0, 1))
            if drift_px < 0.5:
                return level
            return self._once((level.owner, scale), lambda: ResampledLevel(level, size, scale))

    def forget(self) -> None:
        with self._lock:
            tiles.forget({level.owner for level in (*self._stored, *self._levels, *self._derived.values())})

    def _starting_level(self, scale: Scale, rough: float) -> Level:
        fine_enough = [level for level in self._levels if _headroom(level, scale) >= 1] or self._levels[:1]
        level, coarser = fine_enough[-1], self._levels[len(fine_enough) :]
        is_slow = level.box.width * level.box.height > QUICK_PX and _headroom(level, scale) >= 2 * MAX_SHRINK
        if is_slow and coarser and _headroom(coarser[0], scale) * rough >= 1:
            return coarser[0]
        return level

    def _shrunk(self, level: Level, scale: Scale) -> Level:
        most = min(_headroom(level, scale), MAX_SHRINK, level.box.width, level.box.height)
        if most < 2:
            return level
        factor = 2 ** int(math.log2(most))
        return self._once((level.owner, factor), lambda: ShrunkLevel(level, factor))

    def _quartered(self, level: Level) -> Level:
        size = _count(level.box.width, 4), _count(level.box.height, 4)
        scale = level.scale[0] * 4, level.scale[1] * 4
        return self._once((level.owner, scale), lambda: ResampledLevel(level, size, scale))

    def _once(self, key: Hashable, make: Callable[[], Level]) -> Level:
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]


def _headroom(level: Level, scale: Scale) -> float:
    """How many times a level can be shrunk and still be fine enough."""
    return COARSER_ALLOWED * min(scale[0] / level.scale[0], scale[1] / level.scale[1])


def _count(length_px: int, scale: float) -> int:
    return max(1, math.ceil(round(length_px / scale, 6)))
