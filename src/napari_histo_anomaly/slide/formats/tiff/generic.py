"""Opens Aperio, Philips, OME, ImageJ and plain TIFF. tifffile parses the header, and `tiles` reads the pixels."""

from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from napari_histo_anomaly.address import Address, Url
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.migrations.slides import bit_depth, read_by_openslide
from napari_histo_anomaly.slide.formats.common.digests import digest_of, fingerprint_of
from napari_histo_anomaly.slide.formats.common.handles import SharedFile
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.common.photos import level_photos, vendor_photos
from napari_histo_anomaly.slide.formats.common.refusals import CONVERT, incomplete, needs_a_disk, not_colour
from napari_histo_anomaly.slide.formats.common.samples import is_brightfield, to_rgb, used_bits
from napari_histo_anomaly.slide.formats.tiff.images import TiffImage, described_series, images_of
from napari_histo_anomaly.slide.formats.tiff.pages import (
    HEADER_ERRORS,
    PageList,
    area_of,
    check_kind,
    codec_of,
    is_colour,
    reading_pages,
    side_name_of,
)
from napari_histo_anomaly.slide.formats.tiff.pixel_size import tiff_pixel_size
from napari_histo_anomaly.slide.formats.tiff.scenes import SceneFinder
from napari_histo_anomaly.slide.formats.tiff.tiles import JPEG_FAMILY, Sheet, TiffLevel, stored_level
from napari_histo_anomaly.slide.formats.vendor import bounds_offset, open_vendor

LARGE_PX = 50_000_000
MICROSCOPE_MPP = 10
SAMPLED_TILES = 16


def open_tiff(place: Path | SharedFile) -> OpenedFile:
    """Open a TIFF on a disk or a server. A plain one in YCbCr that is not JPEG is left to OpenSlide."""
    with reading_pages(place) as pages:
        path = pages.path
        finder = SceneFinder(pages, images := images_of(pages))
        base, levels = finder.main.page, finder.fingerprinted_levels()
        if is_ycbcr := _is_plain_ycbcr(base):
            on_disk = _for_openslide(path)
        else:
            check_decodes(path, base, levels)
        pieces = (
            list(levels[-1].some_samples(SAMPLED_TILES)) if base.samplesperpixel == 1 or base.bitspersample > 8 else []
        )
        finder.bits = used_bits(pieces) if base.bitspersample > 8 else 8
        if base.samplesperpixel == 1 and not is_brightfield(to_rgb(piece, finder.bits) for piece in pieces):
            raise not_colour(path, "a multichannel image, not RGB")
        scenes = finder.scenes()
        orientation = int(base.tags.valueof("Orientation", 1))
        # OpenSlide would turn each tile by itself.
        if is_ycbcr and orientation == 1 and len(scenes) == len(scenes[0].planes) == 1:
            pages.file.close()
            return open_vendor(on_disk)
        photos = _photo_levels(pages, images)
        opened = OpenedFile(
            scenes,
            lambda: stored_fingerprint(levels),
            bounds_offset_px=(0, 0) if len(scenes) > 1 else _bounds_offset(pages, levels[0]),
            icc_profile=base.iccprofile,
            orientation=orientation,
            photos=lambda: level_photos(photos) or (vendor_photos(path) if isinstance(path, Path) else {}),
            close=pages.file.close,
            is_corrected=(is_ycbcr and orientation != 1)
            or (base.bitspersample > 8 and finder.bits != bit_depth.first_release_bits(pieces)),
            warnings=[*finder.warnings, *_absent_images(pages, sum(len(scene.planes) for scene in scenes))],
        )
        return read_by_openslide.with_its_fingerprint(opened, on_disk) if is_ycbcr else opened


def is_slide_tiff(path: Path) -> bool:
    """Tell whether a TIFF is in colour and is tiled, very large or from a microscope.

    Photographs, films and fluorescence are for other readers.
    """
    try:
        with TiffFile(path) as tiff:
            pages = [page.aspage() for page in tiff.pages[:8]]
            base = max([page for page in pages if not side_name_of(page)] or pages, key=area_of)
            is_stack = sum(page.shape == base.shape for page in pages) > 1 or "slices=" in base.description
            sizes = next((dict(zip(each.axes, each.shape, strict=True)) for each in described_series(tiff)), {})
            is_rgb = is_colour((Sheet(base),))
            is_large = base.is_tiled or tiff.is_ome or area_of(base) > LARGE_PX
            if is_rgb and not is_stack:
                check_kind(path, (Sheet(base),))
                return is_large or _is_microscopic(tiff_pixel_size(tiff, base))
        if "T" in sizes or not (is_rgb or sizes.get("C") == 3):
            return False
        # A stack or three grey channels: only the pixels tell H&E from fluorescence.
        with closing(open_tiff(path)) as opened:
            small = opened.scenes[0].planes[0][-1]
            tiles = (small.make_tile(*tile).rgb for tile in small.spread_tiles(4))
            return (_is_microscopic(opened.pixel_size) or (is_large and not is_rgb)) and is_brightfield(tiles)
    except (*HEADER_ERRORS, SlideError, OSError):
        return False


def stored_fingerprint(levels: list[TiffLevel]) -> str:
    """Hash the stored bytes of some levels, which come finest first, without decoding them."""
    parts = (part for level in levels for part in level.stored_bytes(level is levels[-1]))
    return fingerprint_of(levels[0].box, digest_of(parts))


def check_decodes(path: Address, base: TiffPage, levels: list[TiffLevel]) -> None:
    """Refuse an image of which no sampled tile can be decoded, in any level."""
    if not any(base.databytecounts):
        raise incomplete(path, "it holds no pixels")
    if all(next(level.some_samples(SAMPLED_TILES), None) is None for level in reversed(levels)):
        raise SlideError(
            f"{path} is damaged, or uses a form of its codec ({codec_of(base)}) that is not supported. {CONVERT}"
        )


def _photo_levels(pages: PageList, images: list[TiffImage]) -> list[tuple[str, TiffLevel]]:
    levels = []
    for image in images:
        if image.side_name and is_colour(image.pictures[0]) and image.page.bitspersample == 8:
            with suppress(SlideError, *HEADER_ERRORS):  # a damaged label is no reason to refuse the slide
                levels.append((image.side_name, stored_level(pages.file, image.pictures[0])))
    return levels


def _is_microscopic(size: PixelSize | None) -> bool:
    return size is not None and size.is_plausible and size.mpp <= MICROSCOPE_MPP


def _is_plain_ycbcr(page: TiffPage) -> bool:
    """Tell whether tifffile would hand over YCbCr as if it were RGB. OpenSlide converts it."""
    if page.compression == COMPRESSION.APERIO_JP2000_YCBC:
        # Bio-Formats and QuPath give RGB the same code. A description that is not text never went to OpenSlide.
        return str(page.tags.valueof("ImageDescription")).startswith("Aperio")
    return page.photometric == PHOTOMETRIC.YCBCR and page.compression not in JPEG_FAMILY


def _for_openslide(path: Address) -> Path:
    if isinstance(path, Url):
        raise needs_a_disk(path, "a TIFF with YCbCr that is not JPEG, such as Aperio's J2K/YUV16")
    return path


def _bounds_offset(pages: PageList, base: TiffLevel) -> tuple[int, int]:
    """Find the corner of the stored tiles, from which QuPath measures in a sparse TIFF of no known scanner.

    It takes those bounds from OpenSlide.
    """
    if (stored := base.stored_tiles()) is None:
        return 0, 0
    if isinstance(pages.path, Url):  # which OpenSlide cannot open
        first, (row, col) = pages.top[0], np.argwhere(stored).min(axis=0).tolist()
        is_plain = first.is_tiled and not (first.is_philips or first.description.startswith("Aperio"))
        return (col * base.tile_width, row * base.tile_height) if is_plain else (0, 0)
    with suppress(OpenSlideError), OpenSlide(pages.path) as slide:
        return bounds_offset(slide)
    return 0, 0


def _absent_images(pages: PageList, found: int) -> list[str]:
    """Warn if an ImageJ stack declares more images than it holds, or refuse it if it was cut short.

    A converter may keep only the first image of a stack. A copy that was cut short has some of the rest.
    """
    stated = pages.tiff.imagej_metadata or {}
    declared = stated.get("slices", 1) * stated.get("frames", 1)
    first = pages.top[0]
    is_alone = len(pages.top) == 1 and first.is_contiguous and not first.subifds
    if declared > found and is_alone and pages.file.size > first.dataoffsets[0] + 1.05 * first.nbytes:
        raise incomplete(pages.path, "it ends before its last image")
    return [f"declares {declared} images, but holds only {found}."] if declared > found else []
