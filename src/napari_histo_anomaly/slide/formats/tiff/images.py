"""Groups a TIFF's pages into the images that its OME, ImageJ or tifffile metadata describes."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np
from tifffile import TiffFile, TiffPage, TiffPageSeries

from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.slide.formats.common.samples import named_rgb_order
from napari_histo_anomaly.slide.formats.common.side_pictures import is_side_name
from napari_histo_anomaly.slide.formats.tiff.pages import HEADER_ERRORS, PageList, side_name_of
from napari_histo_anomaly.slide.formats.tiff.pixel_size import parse_xml, tiff_pixel_size
from napari_histo_anomaly.slide.formats.tiff.tiles import ChannelSheets, Sheet

RGB_COLOURS = [0xFF0000, 0x00FF00, 0x0000FF]
FLUOROPHORE = re.compile(r"dapi|hoechst|fitc|tritc|\bcy\d|alexa|\baf\d|gfp|opal", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class TiffImage:
    """The pictures of a TIFF that its metadata describes as one image, such as the focal planes of a stack."""

    pictures: list[ChannelSheets]
    """Its pictures, which all have one size."""
    pixel_size: PixelSize | None
    is_stack: bool = False
    """Whether the metadata leaves no doubt that the pictures are focal planes."""
    side_name: str = ""
    """Its name, if that says that it is a label or a photograph of the glass."""

    @property
    def page(self) -> TiffPage:
        """The page of its first picture."""
        return self.pictures[0][0].page


def images_of(pages: PageList) -> list[TiffImage]:
    """List the images in the file's order. A page that the metadata does not mention is an image of its own."""
    tiff, images, used = pages.tiff, [], set()
    described = _ome_pixels(pages.top[0].description)
    for series in described_series(tiff):
        if sheets := _sheets(pages, series):
            images.append(_image(pages, series, sheets, _take(described, sheets[0].page)))
            used |= {sheet.page.offset for sheet in sheets}
    for page in pages.top:
        if page.offset not in used:
            size = tiff_pixel_size(tiff, page, _take(described, page))
            images.append(TiffImage([(sheet,) for sheet in _depths(page)], size, True, side_name_of(page)))
    return sorted(images, key=lambda image: image.page.index)


def described_series(tiff: TiffFile) -> list[TiffPageSeries]:
    """List the series of pages that OME, ImageJ or tifffile metadata describes, if the file has such."""
    if tiff.is_ome:
        return list(tiff.series)
    with suppress(*HEADER_ERRORS):  # a converter may have copied a description that no longer fits the pages
        return list(tiff.series) if tiff.is_imagej or tiff.is_shaped else []
    return []


def _sheets(pages: PageList, series: TiffPageSeries) -> list[Sheet]:
    """List the sheets of a series that are in this file.

    OME can refer to other files, which are slides of their own.
    """
    by_offset = {page.offset: page for page in pages.top}
    if series.kind == "ome":
        ours = (page for page in series.pages if page is not None and page.parent is pages.tiff)
        return [sheet for page in ours if page.offset in by_offset for sheet in _depths(by_offset[page.offset])]
    if series.kind not in ("imagej", "shaped") or (first := by_offset.get(series.keyframe.offset)) is None:
        return []
    count = series.size // first.size
    following = [page for page in pages.top[first.index : first.index + count] if page.shape == first.shape]
    if len(following) < count and first.is_contiguous and series.is_truncated:
        return [Sheet(first, depth) for depth in range(count)]
    return [sheet for page in following for sheet in _depths(page)]


def _image(pages: PageList, series: TiffPageSeries, sheets: list[Sheet], pixels: Element | None) -> TiffImage:
    page = sheets[0].page
    sizes = {axis: size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS"}
    pictures: list[ChannelSheets] = [(sheet,) for sheet in sheets]
    is_three_greys = page.samplesperpixel == 1 and sizes.get("C") == 3 and math.prod(sizes.values()) == len(sheets)
    if is_three_greys and (order := _rgb_order(pixels)):
        indices = np.moveaxis(np.arange(len(sheets)).reshape(*sizes.values()), list(sizes).index("C"), -1)
        pictures = [tuple(sheets[index] for index in row[order]) for row in indices.reshape(-1, 3)]
    # ImageJ calls any pile of pictures a Z stack.
    is_stack = series.kind == "ome" and sizes.get("Z") == len(pictures)
    side_name = series.name if series.kind == "ome" and is_side_name(series.name) else side_name_of(page)
    return TiffImage(pictures, tiff_pixel_size(pages.tiff, page, pixels), is_stack, side_name)


def _rgb_order(pixels: Element | None) -> list[int] | None:
    """Find which of three channels are red, green and blue, or return None if they are something else."""
    channels = [] if pixels is None else pixels.findall("{*}Channel")
    names = [channel.get("Name", "") for channel in channels]
    if order := named_rgb_order(names):
        return order
    colours = [int(channel.get("Color", "-1")) >> 8 & 0xFFFFFF for channel in channels]  # RGBA, as a signed number
    is_fluorescence = any(map(FLUOROPHORE.search, names)) or any(channel.get("Fluor") for channel in channels)
    return None if is_fluorescence or (len(set(colours)) > 1 and colours != RGB_COLOURS) else [0, 1, 2]


def _depths(page: TiffPage) -> Iterator[Sheet]:
    """Yield a sheet for each focal plane that a page holds."""
    # A garbled header can claim any depth, but each sheet needs a tile.
    return (Sheet(page, depth) for depth in range(max(1, min(page.imagedepth, len(page.dataoffsets)))))


def _ome_pixels(description: str) -> list[Element]:
    root = parse_xml(description) if "OME" in description else None
    return [] if root is None else root.findall(".//{*}Pixels")


def _take(described: list[Element], page: TiffPage) -> Element | None:
    """Remove and return the first of OME's image descriptions that has a page's size."""
    for pixels in described:
        if (pixels.get("SizeX"), pixels.get("SizeY")) == (str(page.imagewidth), str(page.imagelength)):
            described.remove(pixels)
            return pixels
    return None
