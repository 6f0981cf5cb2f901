"""Reads the list of a TIFF's pages with tifffile, and checks that the file holds all of them."""

import logging
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile, TiffPage, TiffPages

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.formats.common.handles import SharedFile
from napari_histo_anomaly.slide.formats.common.refusals import (
    check_size,
    incomplete,
    not_colour,
    other_depth,
    several_images,
    unsupported,
)
from napari_histo_anomaly.slide.formats.tiff.tiles import ChannelSheets

MAX_PAGES = 1000
SIDE_PICTURE = re.compile(r"(?:^|\n|<ImageType>)(?:label|macro|overview)\b", re.IGNORECASE)
# What tifffile raises on a header that is cut short or makes no sense.
HEADER_ERRORS = (ValueError, KeyError, IndexError, TypeError, ArithmeticError, RuntimeError, struct.error)

# Its remarks on an odd header quote it, and a header may name the patient. napari prints what reaches the root logger.
logging.getLogger("tifffile").addHandler(logging.NullHandler())
logging.getLogger("tifffile").propagate = False


class PageList:
    """The pages of an open TIFF, checked to be whole. `top` lists those that are not nested in another."""

    def __init__(self, tiff: TiffFile, file: SharedFile) -> None:
        self.path, self.tiff, self.file = file.path, tiff, file
        self.top = [with_text_description(page.aspage()) for page in tiff.pages[: MAX_PAGES + 1]]
        self._check_list()
        self.nested = {page.offset: self._nested_in(page) for page in self.top}
        """The levels that each page holds within it, by the page's offset."""
        for page in [*self.top, *(page for nested in self.nested.values() for page in nested)]:
            backwards = zip(reversed(page.dataoffsets), reversed(page.databytecounts), strict=False)
            if not page.dataoffsets or next((offset + count for offset, count in backwards if count), 0) > file.size:
                raise incomplete(self.path, "it ends before its last tile")

    def _check_list(self) -> None:
        """Refuse a list of pages that is too long or cut off. tifffile would quietly stop where a copy ends."""
        if len(self.top) > MAX_PAGES:
            raise several_images(self.path, f"more than {MAX_PAGES} images")
        tiff, file = self.tiff, self.file
        link, link_bytes = tiff.pages.next_page_offset, tiff.tiff.offsetsize
        if not self.top or link is None or link + link_bytes > file.size or any(file.read(link, link_bytes)):
            raise incomplete(self.path, "it ends before its last image")
        first = self.top[0]
        (tag_count,) = struct.unpack(tiff.tiff.tagnoformat, file.read(first.offset, tiff.tiff.tagnosize))
        if len(first.tags) < tag_count and not first.description:  # OME keeps its metadata at the very end
            raise incomplete(self.path, "its description is cut off")

    def _nested_in(self, page: TiffPage) -> list[TiffPage]:
        if not all(0 < offset < self.file.size for offset in page.subifds or ()):
            raise incomplete(self.path, "it ends before its last level")
        return [nested.aspage() for nested in TiffPages(page)] if page.subifds else []


@contextmanager
def reading_pages(place: Path | SharedFile) -> Iterator[PageList]:
    """Yield a file's pages while its header is read. Their `file` stays open afterwards, unless that fails."""
    file = place if isinstance(place, SharedFile) else SharedFile(place)
    try:
        with ExitStack() as on_failure:
            on_failure.callback(file.close)
            with file.header() as header, TiffFile(header) as tiff:
                yield PageList(tiff, file)
            on_failure.pop_all()
    except HEADER_ERRORS as error:
        raise incomplete(file.path, f"its TIFF header cannot be read ({error})") from error


def check_whole(path: Path) -> None:
    """Raise `SlideError` if a TIFF's own tables show that it is cut short."""
    with reading_pages(path) as pages:
        pages.file.close()


def with_text_description(page: TiffPage) -> TiffPage:
    """Restore a description in a local code page, such as GBK, which tifffile drops. Only its ASCII matters here."""
    if isinstance(description := page.tags.valueof("ImageDescription"), bytes):
        page.description = description.decode(errors="replace")
    return page


def check_kind(path: Address, picture: ChannelSheets) -> None:
    """Refuse a picture unless it is in colour, of 8 to 16 bits, of a possible size and in a known codec."""
    page = picture[0].page
    check_size(path, page.imagewidth, page.imagelength)
    if not is_colour(picture):
        is_grey = page.samplesperpixel <= 2 and page.photometric != PHOTOMETRIC.PALETTE
        raise not_colour(path, "a grey or multichannel image" if is_grey else "a multichannel image, not RGB")
    if page.dtype is None or page.dtype.kind != "u" or not 8 <= page.bitspersample <= 16:
        raise other_depth(path, page.dtype)
    if page.compression != COMPRESSION.NONE and page.compression not in TIFF.DECOMPRESSORS:
        raise unsupported(path, f"a compression codec ({codec_of(page)})")


def is_colour(picture: ChannelSheets) -> bool:
    page = picture[0].page
    if len(picture) == 3:
        return page.photometric == PHOTOMETRIC.MINISBLACK and page.samplesperpixel == 1
    return page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and page.samplesperpixel in (3, 4)


def side_name_of(page: TiffPage) -> str:
    """Find the word by which a page's description calls it a label or a photograph of the glass, if it does."""
    return match[0] if not page.is_tiled and (match := SIDE_PICTURE.search(page.description)) else ""


def codec_of(page: TiffPage) -> str:
    return str(getattr(page.compression, "name", page.compression))


def box_of(page: TiffPage) -> Box:
    return Box(0, 0, page.imagewidth, page.imagelength)


def area_of(page: TiffPage) -> int:
    return page.imagewidth * page.imagelength
