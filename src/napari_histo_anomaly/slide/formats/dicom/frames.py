"""Lays out the frames of a DICOM image as levels, one for each focal plane and optical path, and decodes them."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from pydicom import uid
from wsidicom.codec import Decoder
from wsidicom.geometry import Size

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.formats.common.refusals import (
    check_counts,
    check_piece,
    check_size,
    incomplete,
    unsupported,
)
from napari_histo_anomaly.slide.formats.common.samples import to_rgb, used_bits
from napari_histo_anomaly.slide.formats.dicom.instance import Instance
from napari_histo_anomaly.slide.formats.tiff.tiles import ADOBE_RGB_MARKER, DECODING_ERRORS, cropped, decode_jpeg
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel
from napari_histo_anomaly.slide.pyramid.region import Region

UNCOMPRESSED = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
MAX_TILES = 50_000_000
WIDE_PX = 600**2
"""The area from which a read is taken for part of a scan, whose neighbours follow, and not for a sample."""

ImageParts = list[Instance]
"""The objects that hold one image. A concatenation spreads its frames over several."""


class DicomLevel(PyramidLevel):
    """One focal plane of one image, in one optical path. `frames` holds each tile's frame number, or -1."""

    def __init__(self, parts: ImageParts, frames: np.ndarray, plane: int, optical_path: str) -> None:
        self.instance = first = parts[0]
        super().__init__(first.size_px, first.tile_px)
        self.height, self.optical_path = (first.height_um, plane), optical_path
        self.bits = 8
        self._is_rgb = first.header.PhotometricInterpretation == "RGB"
        self.may_be_ycbcr = not (self._is_rgb and first.syntax in UNCOMPRESSED)
        self.may_lose_tiles = _may_lack_parts(parts)
        self._decode = _decoder(first)
        self._parts, self._frames = parts, frames
        self._firsts = np.cumsum([0, *(part.frame_count for part in parts)])
        self._stored = None if frames.min() >= 0 else frames >= 0

    def stored_tiles(self) -> np.ndarray | None:
        return self._stored

    def prefetch(self, box: Box) -> None:
        """Start to fetch the frames under a box. A wide box is grown, since its neighbours are wanted next."""
        side = math.isqrt(self.instance.frames_at_once)
        if side == 1 or (box := box.clipped_to(self.box)).is_empty:
            return
        under = self.tiles_under(box)
        if box.area >= WIDE_PX:
            left, top = under.x // side * side, under.y // side * side
            under = Box(left, top, -((left - under.right) // side) * side, -((top - under.bottom) // side) * side)
        frames = self._frames[under.slices]
        for part in np.unique(self._part_of(frames[frames >= 0])).tolist():
            first, stop = self._firsts[part : part + 2]
            self._parts[part].prefetch((frames[(frames >= first) & (frames < stop)] - first).tolist())

    def make_tile(self, col: int, row: int) -> Region:
        box = self.tile_box(col, row)
        if not self.stores(box):
            return Region.blank(box)
        try:
            return Region(to_rgb(self._samples(col, row), self.bits))
        except DECODING_ERRORS:
            return Region.damaged(box)

    def make_shrunk(self, box: Box, factor: int) -> Region:
        under = self.tiles_under(box)
        if self.instance.syntax in JPEG and under.width == under.height == 1 and self.stores(box):
            with suppress(*DECODING_ERRORS):
                return Region(cropped(self._jpeg(self._frame(under.x, under.y), factor), box.shrunk(factor)))
        return super().make_shrunk(box, factor)

    def zeros(self, col: int, row: int) -> np.ndarray | None:
        if self.instance.syntax not in UNCOMPRESSED or not self.stores(self.tile_box(col, row)):
            return None
        return np.asarray(~self._samples(col, row).any(axis=2))

    def some_samples(self, count: int) -> Iterator[np.ndarray]:
        """Yield the stored samples of up to `count` tiles from all over the level, skipping damaged ones."""
        for col, row in self.spread_tiles(count, stored_only=True):
            with suppress(*DECODING_ERRORS):
                yield self._samples(col, row)

    def _samples(self, col: int, row: int) -> np.ndarray:
        return cropped((self._decode or self._jpeg)(self._frame(col, row)), self.tile_box(col, row))

    def _jpeg(self, data: bytes, factor: int = 1) -> np.ndarray:
        """Decode a JPEG frame strictly. wsidicom's decoder would fill in the rest of a damaged one with grey."""
        return decode_jpeg(data[:2] + ADOBE_RGB_MARKER + data[2:] if self._is_rgb else data, self, factor)

    def _frame(self, col: int, row: int) -> bytes:
        part = int(self._part_of(self._frames[row, col]))
        return self._parts[part].frame(int(self._frames[row, col] - self._firsts[part]))

    def _part_of(self, frames: np.ndarray) -> np.ndarray:
        return np.asarray(np.searchsorted(self._firsts, frames, side="right") - 1)


def levels_of(images: list[ImageParts], by_optical_path: bool = True) -> list[DicomLevel]:
    """Lay out every plane of every image as a level, all at the bit depth that the coarsest shows."""
    levels = [plane for parts in images for plane in planes_of(parts, by_optical_path)]
    if levels[0].instance.header.BitsAllocated > 8:
        bits = used_bits(list(levels[-1].some_samples(16)))
        for level in levels:
            level.bits = bits
    return levels


def planes_of(parts: ImageParts, by_optical_path: bool = True) -> list[DicomLevel]:
    """Make a level of each focal plane of an image.

    Without `by_optical_path`, listed frames of all paths are stacked.
    """
    first = parts[0]
    check_size(first.address, *first.size_px)
    check_piece(first.address, *first.tile_px)
    _check_concatenation(parts)
    cols, rows = (-(-side // tile) for side, tile in zip(first.size_px, first.tile_px, strict=True))
    is_listed = all([part.positions for part in parts])  # noqa: C419 (reading them checks that each file is whole)
    grids = _listed_grids(parts, (rows, cols), by_optical_path) if is_listed else _full_grids(parts, (rows, cols))
    return [DicomLevel(parts, grid, plane, path) for path, planes in grids for plane, grid in enumerate(planes)]


def _check_concatenation(parts: ImageParts) -> None:
    """Refuse an image whose headers show that one of its parts is missing."""
    numbers = [int(part.header.get("InConcatenationNumber") or number) for number, part in enumerate(parts, 1)]
    total = int(parts[0].header.get("InConcatenationTotalNumber") or 1)
    starts_late = int(parts[0].header.get("ConcatenationFrameOffsetNumber") or 0) > 1
    if len(parts) < max(total, *numbers) or starts_late:
        raise incomplete(parts[0].address, "one of the files that hold its frames is missing")


def _may_lack_parts(parts: ImageParts) -> bool:
    """Tell whether an image is a concatenation that does not state its number of parts, and so may lack the last."""
    header = parts[0].header
    return "ConcatenationUID" in header and not header.get("InConcatenationTotalNumber")


def _full_grids(parts: ImageParts, shape: tuple[int, int]) -> Iterable[tuple[str, np.ndarray]]:
    """Lay out frames that just follow one another: by column, row, focal plane and optical path.

    Each optical path comes with its frame numbers, by plane, row and column.
    """
    first, count = parts[0], sum(part.frame_count for part in parts)
    planes, paths = (int(first.header.get(key) or 1) for key in ("TotalPixelMatrixFocalPlanes", "NumberOfOpticalPaths"))
    layers, rest = divmod(count, math.prod(shape))
    if rest or layers < planes * paths:
        raise incomplete(first.address, "it holds fewer tiles than its size needs")
    _check_tiles(first, layers, shape)
    names = list(first.optical_paths)
    names += map(str, range(len(names) + 1, paths + 1))
    names = names if layers % (planes * len(names)) == 0 else names[:1]
    return zip(names, np.arange(count).reshape(len(names), -1, *shape), strict=True)


def _listed_grids(parts: ImageParts, shape: tuple[int, int], by_optical_path: bool) -> Iterator[tuple[str, np.ndarray]]:
    """Lay out frames whose places are listed, in the form that `_full_grids` gives.

    The height of one plane varies across a slide, so the frames at each place are ranked by height.
    """
    first = parts[0]
    x, y, z, paths = map(np.concatenate, zip(*(part.frame_places() for part in parts), strict=True))
    (cols, off_x), (rows, off_y) = np.divmod(x, first.tile_px[0]), np.divmod(y, first.tile_px[1])
    if off_x.any() or off_y.any() or min(x.min(), y.min()) < 0:
        raise unsupported(first.address, "a layout (tiles that overlap or lie off the grid)")
    tiles, is_inside = rows * shape[1] + cols, (rows < shape[0]) & (cols < shape[1])
    paths = paths if by_optical_path else np.full(len(x), "")
    names = dict.fromkeys(paths[is_inside].tolist())
    for path in names:
        frames = np.flatnonzero(is_inside & (paths == path))
        frames = frames[np.lexsort((z[frames], tiles[frames]))]
        ranks = np.arange(len(frames)) - np.searchsorted(tiles[frames], tiles[frames])
        _check_tiles(first, int(ranks.max() + 1) * len(names), shape)
        grids = np.full((ranks.max() + 1, *shape), -1, np.int32)
        grids[ranks, rows[frames], cols[frames]] = frames
        yield path, grids


def _check_tiles(first: Instance, planes: int, shape: tuple[int, int]) -> None:
    check_counts(first.address, 1, planes)
    if planes * math.prod(shape) > MAX_TILES:
        raise unsupported(first.address, f"a layout (over {MAX_TILES:,} tiles)")


def _decoder(instance: Instance) -> Callable[[bytes], np.ndarray] | None:
    """Choose the function that decodes an object's frames. JPEG gives None, since the level decodes that itself."""
    header, syntax = instance.header, instance.syntax
    if syntax in UNCOMPRESSED and header.BitsAllocated in (8, 16):
        return partial(_uncompressed, instance)
    if header.BitsAllocated in ((8, 16) if syntax in uid.JPEG2000TransferSyntaxes else (8,)):
        with suppress(ValueError):
            return None if syntax in JPEG else Decoder.create(syntax, 3, 8, Size(*instance.tile_px), "RGB").decode
    raise unsupported(instance.address, f"a compression codec ({syntax.name}, {header.BitsAllocated} bits)")


def _uncompressed(instance: Instance, data: bytes) -> np.ndarray:
    width, height = instance.tile_px
    samples = np.frombuffer(data, f"<u{instance.header.BitsAllocated // 8}", 3 * width * height)
    if instance.header.get("PlanarConfiguration"):
        samples = samples.reshape(3, -1).T
    return samples.reshape(height, width, 3)
