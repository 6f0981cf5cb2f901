"""Finds the coarse levels that do not show what level 0 does, because they are blank in places, shifted or mirrored.

Each level is compared with the next finer one in a few windows. Those are chosen where a fault would show: where the
level has detail, and where it has none although the finer level's tile is long.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel
from napari_histo_anomaly.slide.pyramid.neighbours import contrast, erode, grow
from napari_histo_anomaly.slide.pyramid.sampling import side_by_side, spread

WHOLE_PX = 2_000_000
"""A level of up to this size is searched whole for its windows, and a larger one in a few tiles."""
WINDOWS = 4
"""Of each kind. Where tile lengths are no guide, blank windows are tried up to `BLIND_PX`."""
BLIND_PX = 1_500_000
MATCHED_CELLS = 44

# In grey levels.
FLAT = 6
DETAIL = 12
DARKER = 24
PURE = 4

HIDDEN_PX = 12
SAME_CORRELATION = 0.45

_Outcome = Literal["same", "moved", "hidden", "painted", "unclear"]
_Point = tuple[float, float]
"""A point's x and y in level-0 pixels."""


class _Comparison(NamedTuple):
    """What one window shows, and where. "hidden" is tissue that the coarse level lacks, and "painted" the reverse."""

    outcome: _Outcome
    place: _Point


@dataclass(frozen=True)
class Agreement:
    """What the comparison of a pyramid's levels has shown."""

    wrong: list[PyramidLevel]
    """The levels and thumbnails that do not show what level 0 does."""
    is_painted: bool
    """Whether a level was seen to be pure white or black where a coarser one shows tissue."""


def compare_levels(levels: list[PyramidLevel], thumbnails: list[PyramidLevel], tolerance_px: float) -> Agreement:
    """Check each level and thumbnail against a finer level that is sound.

    `levels` come finest first. A shift of up to `tolerance_px` of level 0, or two pixels of a level's own, is allowed.
    """
    found: dict[tuple[PyramidLevel, PyramidLevel], list[_Comparison]] = {}
    leads: list[_Comparison] = []
    for coarse, fine in pairwise(reversed(levels)):  # downwards, so that the tiles of one step serve the next
        leads = found[fine, coarse] = _Pair(fine, coarse, tolerance_px).comparisons(leads)
    sound, wrong = levels[:1], list[PyramidLevel]()
    for coarse in [*levels[1:], *thumbnails]:
        fine = next(level for level in reversed(sound) if level.scale <= coarse.scale)
        if (fine, coarse) not in found:
            leads = [comparison for level in wrong for comparison in found.get((fine, level), ())]
            found[fine, coarse] = _Pair(fine, coarse, tolerance_px).comparisons(leads)
        outcomes = [comparison.outcome for comparison in found[fine, coarse]]
        # A seam in the stitching can spoil one window.
        if "hidden" in outcomes or 2 * outcomes.count("moved") > outcomes.count("same"):
            wrong.append(coarse)
        elif coarse in levels:
            sound.append(coarse)
    return Agreement(wrong, any(comparison.outcome == "painted" for each in found.values() for comparison in each))


class _Window(NamedTuple):
    """A square of the finer level, mostly one of its tiles, and how it looks in the coarser level."""

    box: Box
    detail: float
    flat_share: float
    pure_share: float


class _Pair:
    """A coarse level and a finer one, to be compared in a few windows."""

    def __init__(self, fine: PyramidLevel, coarse: PyramidLevel, tolerance_px: float) -> None:
        self._fine, self._coarse = fine, coarse
        self._step = np.divide(coarse.scale, fine.scale)
        self._reach = max(2, round(tolerance_px / coarse.scale[0]))
        tile_px, least_px = min(fine.tile_width, 512), min(max(128, 32 * self._step[0]), 768)
        self._side = tile_px * math.ceil(least_px / tile_px)
        self._lengths = fine.tile_bytes()

    def comparisons(self, leads: list[_Comparison]) -> list[_Comparison]:
        """Compare the two levels. `leads` are earlier comparisons, and where one showed a fault is looked at again."""
        coarse, tiles = self._coarse, self._coarse_tiles([lead.place for lead in leads])
        side_by_side(lambda tile: coarse.tile(*tile), tiles)
        pieces = [coarse.box] if self._is_small else [coarse.tile_box(*tile) for tile in tiles]
        boxes = self._chosen([window for piece in pieces for window in self._windows(piece)])
        for lead in leads:
            if lead.outcome not in ("same", "unclear"):
                boxes.append(self._box(*(np.divide(lead.place, self._fine.scale) // self._side).astype(int).tolist()))
        return side_by_side(self._compare, list(dict.fromkeys(boxes)))

    @property
    def _is_small(self) -> bool:
        return self._coarse.box.area <= WHOLE_PX

    def _coarse_tiles(self, places: list[_Point]) -> list[tuple[int, int]]:
        """Choose the coarse level's tiles in which to look for windows, including those at some places."""
        coarse = self._coarse
        grid = coarse.tile_grid
        indices = range(grid.area)
        chosen = list(indices) if self._is_small else spread(indices, WINDOWS)
        span = np.multiply((coarse.tile_width, coarse.tile_height), coarse.scale)
        if not self._is_small and self._lengths is not None and (own := coarse.tile_bytes()) is not None:
            # The tiles that are shortest for what lies under them.
            under = self._lengths[self._fine.tile_grid.slices]
            rows = (np.arange(len(under)) + 0.5) * self._fine.tile_height * self._fine.scale[1] // span[1]
            cols = (np.arange(under.shape[1]) + 0.5) * self._fine.tile_width * self._fine.scale[0] // span[0]
            owners = rows.clip(max=grid.height - 1)[:, None] * grid.width + cols.clip(max=grid.width - 1)
            sums = np.bincount(owners.astype(int).ravel(), under.ravel(), len(indices))
            lengths = own[grid.slices].ravel()
            chosen += np.argsort(-sums / np.where(lengths > 0, lengths, np.inf))[:WINDOWS].tolist()
        tiles = [(index % grid.width, index // grid.width) for index in chosen]
        tiles += [(int(x // span[0]), int(y // span[1])) for x, y in places]
        return [tile for tile in dict.fromkeys(tiles) if not coarse.tile_box(*tile).is_empty]

    def _windows(self, piece: Box) -> Iterator[_Window]:
        """Cut a piece of the coarse level into windows, and measure how each looks there."""
        green = np.ascontiguousarray(self._coarse.read(piece).rgb[..., 1])
        detail = contrast(green)
        (cols, lefts, widths), (rows, tops, heights) = (
            np.unique((np.arange(start, stop) + 0.5) * step // self._side, return_index=True, return_counts=True)
            for start, stop, step in zip((piece.x, piece.y), (piece.right, piece.bottom), self._step, strict=True)
        )
        sums = [
            np.add.reduceat(np.add.reduceat(layer, lefts, axis=1, dtype=np.int32), tops)
            for layer in (detail, detail <= FLAT, _is_pure(green))
        ]
        means = (np.stack(sums, axis=-1) / np.outer(heights, widths)[..., None]).tolist()
        for row, in_row in zip(rows.astype(int).tolist(), means, strict=True):
            for col, mean in zip(cols.astype(int).tolist(), in_row, strict=True):
                if not (box := self._box(col, row)).is_empty:
                    yield _Window(box, *mean)

    def _chosen(self, windows: list[_Window]) -> list[Box]:
        """Choose the windows in which a fault would show: some with detail, and some that are blank."""
        by_detail = sorted(windows, key=lambda window: -window.detail)
        rich = [window for window in by_detail if window.detail > max(FLAT, by_detail[0].detail / 3)]
        blank = [window for window in windows if window.flat_share > 0.1 or window.pure_share > 0.1]
        chosen = spread(rich, WINDOWS)
        if self._lengths is not None:
            chosen += sorted(blank, key=self._surprise)[-WINDOWS:] + sorted(rich, key=self._surprise)[:1]
        else:
            count = max(WINDOWS, BLIND_PX // max(self._side, 256) ** 2) // 2
            pure = [window for window in blank if window.pure_share > 0.1]
            cut = sorted(pure, key=lambda window: -window.pure_share * window.detail)[:WINDOWS]
            chosen += cut + spread(pure, count) + spread(blank, count if pure else 2 * count)
        return [window.box for window in chosen]

    def _surprise(self, window: _Window) -> float:
        """Rate how long the finer level's tile is, for the detail in the coarser level."""
        assert self._lengths is not None
        return float(self._lengths[self._fine.tiles_under(window.box).slices].sum()) / (window.detail + FLAT)

    def _box(self, col: int, row: int) -> Box:
        return Box(col, row, 1, 1).scaled(self._side).clipped_to(self._fine.box)

    def _compare(self, box: Box) -> _Comparison:
        """Compare the two levels in one box of the finer one."""
        corner = np.ceil(np.divide((box.x, box.y), self._step)).astype(int)
        size = np.floor(np.divide((box.right, box.bottom), self._step)).astype(int) - corner
        inner = Box(*corner.tolist(), *size.tolist()).clipped_to(self._coarse.box)

        def comparison(outcome: _Outcome, at: np.ndarray | None = None) -> _Comparison:
            y, x = (inner.height / 2, inner.width / 2) if at is None else np.argwhere(at)[at.sum() // 2] + 0.5
            return _Comparison(outcome, ((inner.x + x) * self._coarse.scale[0], (inner.y + y) * self._coarse.scale[1]))

        if inner.is_empty or not self._fine.stores(box):
            return comparison("unclear")
        fine, coarse = self._fine.read(box), self._coarse.read(inner)
        if fine.unreadable is not None or coarse.unreadable is not None:
            return comparison("unclear")
        shown = np.ascontiguousarray(coarse.rgb[..., 1])
        true, *sampled = self._shrunk(fine.rgb[..., 1], corner * self._step - (box.x, box.y), shown.shape)
        if (hidden := self._lacks(shown, true)).sum() >= HIDDEN_PX:
            return comparison("hidden", hidden)
        if (lacking := self._lacks(true, shown)).sum() >= HIDDEN_PX:
            return comparison("painted" if _is_pure(true[lacking]).mean() > 0.5 else "moved", lacking)
        return comparison(self._match([true, *sampled], shown))

    def _shrunk(self, green: np.ndarray, start: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
        """Shrink in each way that converters do: by the mean of each square, its first pixel or its middle one."""
        start = start.clip(0)
        stop = np.minimum(start + shape[::-1] * self._step, green.shape[::-1])
        ways = [np.asarray(Image.fromarray(green).resize((shape[1], shape[0]), Image.Resampling.BOX, (*start, *stop)))]
        for phase in 0, 0.5:
            cols, rows = (start[i] + (np.arange(shape[1 - i]) + phase) * self._step[i] for i in (0, 1))
            ways.append(green[np.ix_(rows.astype(int), cols.astype(int))])
        return ways

    def _lacks(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Mark where `one` is blank and `other` shows tissue, further inside than a small shift would explain."""
        is_flat = (contrast(one, 2) <= FLAT) | erode(_is_pure(one, 3 * PURE), 2)
        differs = (abs(other.astype(np.int16) - one) > DARKER) & ~grow(_is_pure(other), 1)
        lacking = erode(is_flat, self._reach - 1) & differs & (contrast(other) > DETAIL)
        rim = self._reach + 1  # what a shift brings in from outside the window
        lacking[:rim] = lacking[-rim:] = lacking[:, :rim] = lacking[:, -rim:] = False
        return lacking

    def _match(self, candidates: list[np.ndarray], shown: np.ndarray) -> _Outcome:
        """Tell whether the slopes of one of the candidates are those of `shown`, at any shift that is allowed."""
        cell = max(1, min(self._reach // 4, min(shown.shape) // 32))
        reach = math.ceil(self._reach / cell)
        seen = _slopes(shown, cell)
        if min(seen.shape[1:]) - 2 * reach < 12:
            return "unclear"
        views = sliding_window_view(seen, np.subtract(seen.shape, (0, 2 * reach, 2 * reach)).tolist())[0]
        norms = np.sqrt(np.einsum("ijkyx,ijkyx->ij", views, views)) + 1
        for candidate in candidates:
            wanted = _slopes(candidate, cell)[:, reach:-reach, reach:-reach]
            if candidate is candidates[0] and abs(wanted).mean() < FLAT / 2:
                return "unclear"
            if (np.einsum("ijkyx,kyx->ij", views, wanted) / norms).max() > SAME_CORRELATION * np.linalg.norm(wanted):
                return "same"
        return "moved"


def _is_pure(green: np.ndarray, within: int = PURE) -> np.ndarray:
    return (green <= within) | (green >= 255 - within)


def _slopes(green: np.ndarray, cell: int) -> np.ndarray:
    """Measure the slopes down and across in a window's middle. They differ between any two pieces of tissue."""
    means = np.asarray(Image.fromarray(green).reduce(cell), np.float32)
    top, left = (max(0, (side - MATCHED_CELLS) // 2) for side in means.shape)
    means = means[top : top + MATCHED_CELLS, left : left + MATCHED_CELLS]
    return np.stack([means[2:, 1:-1] - means[:-2, 1:-1], means[1:-1, 2:] - means[1:-1, :-2]])
