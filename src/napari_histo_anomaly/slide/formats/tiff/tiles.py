"""Tiles and strips of a TIFF page, read and decoded without holding the GIL or a lock on the decoder."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import simplejpeg
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffPage

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.formats.common.handles import SharedFile
from napari_histo_anomaly.slide.formats.common.refusals import check_piece, incomplete, unsupported
from napari_histo_anomaly.slide.formats.common.samples import to_rgb
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel
from napari_histo_anomaly.slide.pyramid.region import Region
from napari_histo_anomaly.slide.pyramid.sampling import spread

ADOBE_RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
JPEG_FAMILY = {COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY}
COLOUR_CODECS = JPEG_FAMILY | {
    COMPRESSION.JPEG2000,
    COMPRESSION.JPEG_2000_LOSSY,
    COMPRESSION.APERIO_JP2000_RGB,
    COMPRESSION.APERIO_JP2000_YCBC,
}
"""Codecs whose data can be in another colour space than the TIFF header states."""
RAW_TILE_SIZE = (2048, 128)
"""The tiles into which uncompressed strips are cut. They are wide, because each row needs a read of its own."""
PIECE_BYTES = 64 * 2**10
SAMPLED_PIECES = 64
WHOLE_PIECES = 1024

# Every codec has an error class of its own, and all derive from these.
DECODING_ERRORS = (ValueError, RuntimeError, IndexError, ImportError)


class Sheet(NamedTuple):
    """One two-dimensional image of a page. ImageJ and a few scanners store a whole stack in one page."""

    page: TiffPage
    depth: int = 0


ChannelSheets = tuple[Sheet, ...]
"""One colour sheet, or three grey ones for red, green and blue."""


class TiffLevel(PyramidLevel):
    """A level that is stored as any TIFF page that tifffile can decode."""

    def __init__(self, file: SharedFile, page: TiffPage, depth: int = 0) -> None:
        super().__init__((page.imagewidth, page.imagelength), segment_size(page))
        self.bits = 8
        if page.photometric == PHOTOMETRIC.YCBCR:
            self.may_be_ycbcr = page.compression not in JPEG_FAMILY
        else:
            self.may_be_ycbcr = page.photometric == PHOTOMETRIC.RGB and page.compression in COLOUR_CODECS
        self._file = file
        self._decode = partial(page.decode, jpegtables=page.jpegtables, jpegheader=page.jpegheader)
        self._is_uncompressed = page.compression == COMPRESSION.NONE
        offsets, counts = (
            np.array(table, np.uint64).reshape(segment_grid(page)) for table in (page.dataoffsets, page.databytecounts)
        )
        if page.imagedepth > 1:
            self._offsets, self._counts = offsets[:, depth], counts[:, depth]
        else:  # the further images of the stack follow the first, with no header
            self._offsets, self._counts = offsets[:, 0] + np.uint64(depth * page.nbytes), counts[:, 0]
        self._counts[self._offsets == 0] = 0
        self._stored = None if self._counts.any(axis=0).all() else np.asarray(self._counts.any(axis=0))
        self._premultiplied = page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,)
        # A fourth sample of unstated meaning may be padding that is all zero, which as alpha would erase the slide.
        self._kept = 4 if self._premultiplied or page.extrasamples[:1] == (EXTRASAMPLE.UNASSALPHA,) else 3

    def stored_tiles(self) -> np.ndarray | None:
        return self._stored

    def tile_bytes(self) -> np.ndarray | None:
        return None if self._is_uncompressed else np.asarray(self._counts.sum(axis=0))

    def prefetch(self, box: Box) -> None:
        self._file.prefetch(lambda: () if (inside := box.clipped_to(self.box)).is_empty else self._spans(inside))

    def zeros(self, col: int, row: int) -> np.ndarray | None:
        if self._is_uncompressed:
            with suppress(*DECODING_ERRORS):
                samples = self.samples(col, row)
                # Of separate colour planes, the last in the file is lost first.
                return samples[..., -1] == 0 if len(self._counts) > 1 else np.asarray(~samples.any(axis=2))
        return None

    def make_tile(self, col: int, row: int) -> Region:
        box = self.tile_box(col, row)
        if not self.stores(box):
            return Region.blank(box)
        try:
            return Region(to_rgb(self.samples(col, row)[..., : self._kept], self.bits, self._premultiplied))
        except DECODING_ERRORS:
            return Region.damaged(box)

    def samples(self, col: int, row: int) -> np.ndarray:
        """Decode a tile as it is stored, rows x columns x samples."""
        planes = []
        for plane in range(len(self._counts)):
            index = int(np.ravel_multi_index((plane, row, col), self._counts.shape))
            decoded = self._decode(self._segment(plane, col, row), index)[0]
            planes.append(cropped(np.asarray(decoded)[0], self.tile_box(col, row)))
        return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)

    def some_samples(self, count: int) -> Iterator[np.ndarray]:
        """Yield the stored samples of up to `count` tiles from all over the level, skipping damaged ones."""
        for tile in self.spread_tiles(count, stored_only=True):
            with suppress(*DECODING_ERRORS):
                yield self.samples(*tile)

    def stored_bytes(self, is_coarsest: bool) -> Iterator[bytes | np.ndarray]:
        """Yield what the fingerprint hashes: every tile's length, which almost any change alters, and some bytes."""
        yield self._counts.astype("<u8")
        whole = (
            (self._counts > 0) & (self._counts <= self._file.size) & (self._offsets <= self._file.size - self._counts)
        )
        offsets, counts = self._offsets[whole].astype(np.int64), self._counts[whole].astype(np.int64)
        ends = np.cumsum(counts)
        # Positions count bytes, so they fall mostly on tissue, whose tiles are much longer than those of glass.
        pieces = range(0, int(counts.sum()), PIECE_BYTES)
        # Uncompressed tiles all have the same length, so at least one level is hashed whole.
        is_taken_whole = self._is_uncompressed and (is_coarsest or len(pieces) <= WHOLE_PIECES)
        spans = []
        for position in pieces if is_taken_whole else spread(pieces, SAMPLED_PIECES):
            stop, segment = position + PIECE_BYTES, int(np.searchsorted(ends, position, side="right"))
            while position < stop and segment < len(ends):
                left = int(ends[segment]) - position
                spans.append((int(offsets[segment] + counts[segment]) - left, min(left, stop - position)))
                position, segment = position + left, segment + 1
        self._file.prefetch(lambda: spans)
        yield from (self._file.read(*span) for span in spans)

    def _spans(self, box: Box) -> Iterable[tuple[int, int]]:
        """Find the offset and length in the file of each tile under a box, row by row."""
        offsets, counts = (
            np.moveaxis(table[:, *self.tiles_under(box).slices], 0, -1).ravel().tolist()
            for table in (self._offsets, self._counts)
        )
        return (span for span in zip(offsets, counts, strict=True) if self._is_sound(*span))

    def _is_sound(self, offset: int, count: int) -> bool:
        """Tell whether a tile's offset and length are possible."""
        return 0 < count <= min(self._file.size - offset, 2**20 + 32 * self.tile_width * self.tile_height)

    def _segment(self, plane: int, col: int, row: int) -> bytes:
        offset, count = int(self._offsets[plane, row, col]), int(self._counts[plane, row, col])
        if not self._is_sound(offset, count):
            raise ValueError("the table of tiles is damaged")
        return self._file.read(offset, count)


class JpegLevel(TiffLevel):
    """A level that is stored as the usual 8-bit JPEG.

    libjpeg only warns about most damage and fills the rest of the tile with grey or noise. tifffile passes that on as
    pixels, so these tiles go to a decoder that is strict, and that can also shrink while it decodes.
    """

    quick_px = 64_000_000

    def __init__(self, file: SharedFile, page: TiffPage, depth: int = 0) -> None:
        super().__init__(file, page, depth)
        self._colours = "RGB" if page.samplesperpixel == 3 else "GRAY"
        # Aperio stores RGB with no marker to say so, and libjpeg would take it for YCbCr.
        marker = ADOBE_RGB_MARKER if page.photometric == PHOTOMETRIC.RGB else b""
        self._head = b"\xff\xd8" + marker + (page.jpegtables or b"")[2:-2]

    def samples(self, col: int, row: int) -> np.ndarray:
        return cropped(self._decoded(col, row, 1), self.tile_box(col, row))

    def make_shrunk(self, box: Box, factor: int) -> Region:
        under = self.tiles_under(box)
        if under.width == under.height == 1:
            with suppress(*DECODING_ERRORS):
                return Region(cropped(self._decoded(under.x, under.y, factor), box.shrunk(factor)))
        return super().make_shrunk(box, factor)

    def _decoded(self, col: int, row: int, factor: int) -> np.ndarray:
        return decode_jpeg(self._head + self._segment(0, col, row)[2:], self, factor, self._colours)


class RawStripLevel(TiffLevel):
    """A level that is stored as uncompressed strips. It is cut into tiles, because one strip may be the whole image."""

    def __init__(self, file: SharedFile, page: TiffPage, depth: int = 0) -> None:
        super().__init__(file, page, depth)
        self._strip_rows = self.tile_height
        self.tile_width, self.tile_height = RAW_TILE_SIZE
        self._dtype = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
        self._pixel_bytes = page.samplesperpixel // len(self._counts) * self._dtype.itemsize
        self._row_bytes = page.imagewidth * self._pixel_bytes

    def samples(self, col: int, row: int) -> np.ndarray:
        box = self.tile_box(col, row)
        starts, count = self._starts(box), box.width * self._pixel_bytes
        if starts.min() < 0 or starts.max() + count > self._file.size:
            raise ValueError("the table of strips is damaged")
        self.prefetch(box)
        data = b"".join(self._file.read(start, count) for start in starts.ravel().tolist())
        planes = np.frombuffer(data, self._dtype).reshape(len(starts), box.height, box.width, -1)
        return np.concatenate(list(planes), axis=2)

    def _starts(self, box: Box) -> np.ndarray:
        """Find where each row of a box starts in the file, by colour plane."""
        strips, rows = np.divmod(np.arange(box.y, box.bottom), self._strip_rows)
        return self._offsets[:, strips, 0].astype(np.int64) + rows * self._row_bytes + box.x * self._pixel_bytes

    def _spans(self, box: Box) -> Iterable[tuple[int, int]]:
        return ((start, box.width * self._pixel_bytes) for start in self._starts(box).T.ravel().tolist() if start > 0)


class ChannelsLevel(TiffLevel):
    """A level with red, green and blue in a grey page each, as raw2ometiff writes them by default."""

    def __init__(self, file: SharedFile, picture: ChannelSheets) -> None:
        super().__init__(file, *picture[0])
        self._channels = [stored_level(file, (sheet,)) for sheet in picture]
        self.tile_width, self.tile_height = self._channels[0].tile_width, self._channels[0].tile_height
        grids = [grid for channel in self._channels if (grid := channel.stored_tiles()) is not None]
        self._stored = np.asarray(np.any(grids, axis=0)) if len(grids) == len(picture) else None
        self._last = max(self._channels, key=lambda channel: channel._offsets.max())

    def samples(self, col: int, row: int) -> np.ndarray:
        return np.concatenate([channel.samples(col, row) for channel in self._channels], axis=2)

    def zeros(self, col: int, row: int) -> np.ndarray | None:
        return self._last.zeros(col, row)

    def _spans(self, box: Box) -> Iterable[tuple[int, int]]:
        return sorted(span for channel in self._channels for span in channel._spans(box))

    def stored_bytes(self, is_coarsest: bool) -> Iterator[bytes | np.ndarray]:
        return (part for channel in self._channels for part in channel.stored_bytes(is_coarsest))


def stored_level(file: SharedFile, picture: ChannelSheets) -> TiffLevel:
    """Check a picture's table of tiles, and make the kind of level that reads it."""
    for page, _ in picture:
        _check_segments(file, page)
    if len(picture) > 1:
        return ChannelsLevel(file, picture)
    return _level_kind(picture[0].page)(file, *picture[0])


def decode_jpeg(jpeg: bytes, level: PyramidLevel, factor: int = 1, colours: str = "RGB") -> np.ndarray:
    """Decode one of a level's tiles, `factor` times smaller. Any damage raises ValueError."""
    height, width, *_ = simplejpeg.decode_jpeg_header(jpeg)
    if width * height > 4 * level.tile_width * level.tile_height + 2**16:
        raise ValueError("the tile is larger than the header says")
    size = {"min_width": math.ceil(width / factor), "min_height": math.ceil(height / factor)}
    return simplejpeg.decode_jpeg(jpeg, colorspace=colours, **size)


def _check_segments(file: SharedFile, page: TiffPage) -> None:
    if page.tiledepth > 1:
        raise unsupported(file.path, "a kind of tile, with several focal planes in each,")
    is_raw = _level_kind(page) is RawStripLevel
    has_every_segment = len(page.dataoffsets) == len(page.databytecounts) == math.prod(segment_grid(page))
    if not has_every_segment or (is_raw and page.nbytes > file.size):
        size = f"{page.imagewidth:,} x {page.imagelength:,}"
        raise incomplete(file.path, f"it claims a size of {size} pixels but holds fewer")
    if not is_raw:
        check_piece(file.path, *segment_size(page))


def _level_kind(page: TiffPage) -> type[TiffLevel]:
    is_interleaved = page.samplesperpixel == 1 or (page.samplesperpixel, page.planarconfig) == (3, PLANARCONFIG.CONTIG)
    if page.compression == COMPRESSION.JPEG and page.bitspersample == 8 and is_interleaved and not page.jpegheader:
        return JpegLevel
    is_raw = page.compression == COMPRESSION.NONE and page.bitspersample in (8, 16) and page.predictor == 1
    return RawStripLevel if is_raw and not page.is_tiled and all(page.databytecounts) else TiffLevel


def segment_size(page: TiffPage) -> tuple[int, int]:
    """Return the width and height of a page's tiles, or of its strips."""
    return (page.tilewidth, page.tilelength) if page.is_tiled else (page.imagewidth, page.rowsperstrip)


def segment_grid(page: TiffPage) -> tuple[int, int, int, int]:
    """Count the colour planes, depths, rows and columns of tiles or strips that a page must have."""
    width, height = segment_size(page)
    planes = page.samplesperpixel if page.planarconfig == PLANARCONFIG.SEPARATE else 1
    return planes, page.imagedepth, math.ceil(page.imagelength / height), math.ceil(page.imagewidth / width)


def cropped(samples: np.ndarray, box: Box) -> np.ndarray:
    """Cut a decoded tile to the size of its box. Raise ValueError if it is too small."""
    if samples.shape[0] < box.height or samples.shape[1] < box.width:
        raise ValueError("the tile is smaller than the header says")
    return samples[: box.height, : box.width]
