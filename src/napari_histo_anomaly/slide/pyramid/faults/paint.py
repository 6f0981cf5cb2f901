"""Finds the blots of pure white or black that a converter has written in place of tissue.

Where a coarser level still shows the tissue, that gives a blot away. Where none does, its edges do: tissue never ends
in a line that is straight to the pixel and runs along a row or a column. Scanners also fill what they did not scan, but
that lies around the scanned area, and not within it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.pyramid.faults.lost_tiles import is_stained
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel, Scale, WrappedLevel, spanning
from napari_histo_anomaly.slide.pyramid.neighbours import erode, grow
from napari_histo_anomaly.slide.pyramid.region import Region
from napari_histo_anomaly.slide.pyramid.resample import resample
from napari_histo_anomaly.slide.pyramid.sampling import side_by_side

# In grey levels from white or from black. JPEG leaves ripples along an edge.
PURE = 5
RIPPLED = 25
PALEST_TISSUE = 215

# In pixels of the overview.
SHORT_CUT = 6
"""The shortest cut that counts. It is enough for the side of a blot that is a rectangle."""
CUT_IN_ALL = 24
"""How long a rectangle's cuts must be in all, unless they are half of its outline.

Scanners skip fields that a vessel in the fat reaches into.
"""
LONG_CUT = 16
DEEPEST = 64

BOX_SHARE = 0.9
CUTS_CHECKED = 48
STRAIGHT_SHARE = 0.7


class _Cut(NamedTuple):
    """A stretch along which tissue meets the fill. After `turns` quarter turns the fill is above, and ends in `row`."""

    turns: int
    row: int
    start: int
    stop: int

    @property
    def length(self) -> int:
        return self.stop - self.start

    def box(self, picture: Box, first: int, last: int) -> Box:
        """Return its middle part in the unturned picture, from `first` to `last` rows below the fill's end."""
        spare = max(0, self.length - 2 * LONG_CUT) // 2
        part = np.s_[max(0, self.row + first) : self.row + last + 1, self.start + spare : self.stop - spare]
        rows, cols = (np.rot90(grid, self.turns)[part] for grid in np.broadcast_arrays(*np.ogrid[picture.slices]))
        return spanning(cols, rows)


class Paint:
    """The blots that an overview shows. `close_up` is the same slide at a power that shows cells.

    If the file lists its scanned `regions`, in level-0 pixels, blots are looked for only within them.
    """

    def __init__(self, overview: PyramidLevel, close_up: PyramidLevel, regions: Sequence[Box]) -> None:
        self._overview, self._close_up = overview, close_up
        side_by_side(lambda tile: overview.tile(*tile), list(overview.each_tile(overview.box)))
        region = overview.read(overview.box)
        grey = Image.fromarray(region.rgb).convert("L")
        light, smooth = np.asarray(grey), np.asarray(grey.filter(ImageFilter.BoxBlur(1)))
        is_tissue = (light > RIPPLED) & (light < PALEST_TISSUE)
        self._solid = erode(is_tissue & is_stained(region.rgb), 2)
        blots, is_scanned = np.zeros(light.shape, bool), np.full(light.shape, not regions)
        for box in regions:
            is_scanned[_scaled(box, np.divide(1, overview.scale)).slices] = True
        if region.unreadable is not None:
            is_scanned &= ~region.unreadable
        for value in 0, 255:
            if (core := _is_near(smooth, value, PURE) & is_scanned).any():
                blots |= self._blots(grow(core, 2) & _is_near(light, value, RIPPLED) & is_scanned, is_tissue, value)
        self.blots = grow(blots, 1) if blots.any() else None
        """The pixels of the overview that are painted over, or None."""

    def marked(self, region: Region, box: Box, scale: Scale) -> Region:
        """Mark a box's pixels as unreadable where they are painted over."""
        if self.blots is None:
            return region
        return region.unreadable_at(self.blots[self._at(np.arange(box.height), np.arange(box.width), box, scale)])

    def hides_tissue(self, rgb: np.ndarray, box: Box, scale: Scale) -> bool:
        """Tell whether a box holds a blank square, two overview pixels wide, where the overview has solid tissue."""
        step = math.ceil(self._overview.scale[0] / scale[0] / 2)
        rows, cols = box.height // (4 * step), box.width // (4 * step)
        is_blank = _is_blank(rgb[::step, ::step][: 4 * rows, : 4 * cols]).reshape(rows, 4, cols, 4).all(axis=(1, 3))
        if not is_blank.any():
            return False
        middles = ((np.arange(count) + 0.5) * 4 * step for count in (rows, cols))
        return bool((is_blank & self._solid[self._at(next(middles), next(middles), box, scale)]).any())

    def _at(self, rows: np.ndarray, cols: np.ndarray, box: Box, scale: Scale) -> tuple[np.ndarray, ...]:
        """Make the index of the overview's pixels at some rows and columns of a box."""
        overview = self._overview
        y = ((box.y + rows + 0.5) * scale[1] / overview.scale[1]).clip(max=overview.box.height - 1)
        x = ((box.x + cols + 0.5) * scale[0] / overview.scale[0]).clip(max=overview.box.width - 1)
        return np.ix_(y.astype(int), x.astype(int))

    def _blots(self, fill: np.ndarray, is_tissue: np.ndarray, value: int) -> np.ndarray:
        """Mark the parts of the `fill`, whose grey level is `value`, that cut tissue off along straight lines."""
        if not (cuts := sorted(_cuts(fill, is_tissue), key=lambda cut: -cut.length)):
            return np.zeros_like(fill)
        picture = self._overview.box
        padding = self._close_up.tile_width * self._close_up.scale[0] / self._overview.scale[0]
        (blots, boxes), (regions, region_boxes) = _rectangles(fill), _rectangles(~fill)
        sides, others = defaultdict(list), []
        for cut in cuts:
            blot, region = (
                np.rot90(labels, cut.turns)[cut.row + down, cut.start] for labels, down in ((blots, 0), (regions, 2))
            )
            if blot and not _is_margin(boxes[blot - 1], picture, padding):
                sides[blot].append(cut)
            elif cut.length >= LONG_CUT:
                beyond = cut.box(picture, -3, 0)
                if not region or beyond.clipped_to(region_boxes[region - 1]) == beyond:  # or a scanned region ends here
                    others.append(cut)
        suspects = {
            found[0]: blot
            for blot, found in sides.items()
            if sum(cut.length for cut in found) >= min(boxes[blot - 1].width + boxes[blot - 1].height, CUT_IN_ALL)
        }
        whole = np.isin(blots, [suspects[cut] for cut in self._straight(list(suspects), value)])
        return whole | _enclosed_by(self._straight(others, value), fill)

    def _straight(self, cuts: list[_Cut], value: int) -> set[_Cut]:
        """Keep the cuts that are straight in the close-up too. Of very many, the rest are taken to be like the last."""
        checked = side_by_side(lambda cut: self._is_straight(cut, value), cuts[:CUTS_CHECKED])
        rest = cuts[CUTS_CHECKED:] if sum(checked[-8:]) > 4 else []
        return {*(cut for cut, is_straight in zip(cuts, checked, strict=False) if is_straight), *rest}

    def _is_straight(self, cut: _Cut, value: int) -> bool:
        step = np.divide(self._overview.scale, self._close_up.scale)
        rgb = self._close_up.read(_scaled(cut.box(self._overview.box, -1, 3), step)).rgb
        is_fill = _is_near(np.rot90(np.asarray(Image.fromarray(rgb).convert("L")), cut.turns), value, RIPPLED)
        ends = np.bincount(np.logical_and.accumulate(is_fill).sum(axis=0), minlength=len(is_fill) + 1)[1:-1]
        return bool((ends[1:] + ends[:-1]).max(initial=0) >= STRAIGHT_SHARE * is_fill.shape[1])


class UnpaintedLevel(WrappedLevel):
    """A level whose painted tiles are made from a finer level. Where none has the tissue, they are unreadable."""

    def __init__(self, stored: PyramidLevel, finer: PyramidLevel | None, paint: Paint) -> None:
        super().__init__(stored)
        self._finer, self._paint = finer, paint

    def make_tile(self, col: int, row: int) -> Region:
        return self._unpainted(self.stored.make_tile(col, row), self.tile_box(col, row), self.scale)

    def make_shrunk(self, box: Box, factor: int) -> Region:
        scale = self.scale[0] * factor, self.scale[1] * factor
        return self._unpainted(self.stored.make_shrunk(box, factor), box.shrunk(factor), scale)

    def _unpainted(self, region: Region, box: Box, scale: Scale) -> Region:
        if region.unreadable is None and self._paint.hides_tissue(region.rgb, box, scale):
            if self._finer is not None:
                return resample(self._finer, box, scale)
            region = region.unreadable_at(grow(erode(_is_blank(region.rgb), 1), 1))
        return self._paint.marked(region, box, scale)


def _scaled(box: Box, step: np.ndarray) -> Box:
    return Box(*np.rint(astuple(box) * np.tile(step, 2)).astype(int).tolist())


def _is_near(light: np.ndarray, value: int, within: int) -> np.ndarray:
    return light >= value - within if value else light <= within


def _is_blank(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb, -1, 0)  # NumPy is slow to reduce a short last axis
    darkest, lightest = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    return _is_near(darkest, 255, RIPPLED) | _is_near(lightest, 0, PURE)


def _cuts(fill: np.ndarray, is_tissue: np.ndarray) -> Iterator[_Cut]:
    """Find the stretches along a row or a column where tissue meets the fill."""
    for turns in range(4):
        # The row between the two may show some of each.
        meets = np.rot90(fill, turns)[:-4] & (tissue := np.rot90(is_tissue, turns))[2:-2] & tissue[4:]
        rows, cols = np.nonzero(np.diff(meets, axis=1, prepend=False, append=False))
        runs = np.column_stack([rows[::2], cols[::2], cols[1::2]])
        yield from (_Cut(turns, *run) for run in runs[runs[:, 2] - runs[:, 1] >= SHORT_CUT].tolist())


def _rectangles(mask: np.ndarray) -> tuple[np.ndarray, list[Box]]:
    """Number the parts of a mask from 1, or 0 if they are no rectangles, and return the box of each part too."""
    from scipy import ndimage  # slow to import, and most slides have no fill beside their tissue

    labels, _ = ndimage.label(mask)
    boxes = [Box(x.start, y.start, x.stop - x.start, y.stop - y.start) for y, x in ndimage.find_objects(labels)]
    # Two pixels on each side may be pale glass.
    least = [0, *(BOX_SHARE * (box.width - 4) * (box.height - 4) for box in boxes)]
    return labels * (np.bincount(labels.ravel()) >= least)[labels], boxes


def _is_margin(box: Box, picture: Box, padding: float) -> bool:
    """Tell whether a rectangle of fill is a frame around the picture, or pads one of its sides to whole tiles."""
    sides = sum([box.x == 0, box.y == 0, box.right == picture.right, box.bottom == picture.bottom])
    return sides == 4 or (sides == 3 and min(box.width, box.height) <= padding + 2)


def _enclosed_by(cuts: set[_Cut], fill: np.ndarray) -> np.ndarray:
    """Mark the fill that lies between a cut and scanned pixels opposite it, or in the corner between two cuts."""
    between, shadows = np.zeros_like(fill), np.zeros((2, *fill.shape), bool)
    for cut in cuts:
        top = max(0, cut.row - max(DEEPEST, 2 * cut.length))
        window = np.s_[top : cut.row + 1, cut.start : cut.stop]
        shadow = np.logical_and.accumulate(np.rot90(fill, cut.turns)[window][::-1])[::-1]
        np.rot90(shadows[cut.turns % 2], cut.turns)[window] |= shadow
        np.rot90(between, cut.turns)[window] |= shadow & ~shadow[0]
    return between | shadows.all(axis=0)
