"""The scanners' own formats that are read through OpenSlide."""

import re
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

import numpy as np
from openslide import OpenSlide, OpenSlideError, OpenSlideUnsupportedFormatError
from PIL import Image

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.geometry import Box, PixelSize
from napari_histo_anomaly.slide.formats.common.digests import pixel_fingerprint
from napari_histo_anomaly.slide.formats.common.downsamples import level_scales, place
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.common.photos import vendor_photos
from napari_histo_anomaly.slide.formats.common.refusals import (
    CONVERT,
    check_piece,
    check_size,
    closed,
    incomplete,
    unsupported,
    vanished,
)
from napari_histo_anomaly.slide.formats.common.samples import to_rgb
from napari_histo_anomaly.slide.formats.kinds import head_of, is_tiff
from napari_histo_anomaly.slide.pixel_size import stated_pixel_size
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel
from napari_histo_anomaly.slide.pyramid.mosaic import Scene
from napari_histo_anomaly.slide.pyramid.region import Region

TILE_PX = 512
IO_FAILURES = ("Couldn't open", "I/O error", "Input/output error", "Couldn't seek")
CUT_SHORT = re.compile(
    r"short read|(couldn't|can't|cannot) (read|open|seek)|end of file|\bEOF\b|truncat", re.IGNORECASE
)
STACK_WARNING = "holds several focal planes, and in its format only one can be read. The others were not scanned."


class RegionSupplier(Protocol):
    """What a `VendorLevel` gets its pixels from."""

    def read(self, corner: tuple[int, int], level: int, size: tuple[int, int]) -> Image.Image | None:
        """Read a region as OpenSlide gives it, or return None if it is damaged."""


class OpenSlideHandle:
    """An OpenSlide object that is replaced whenever a read fails, since it fails for good after one bad tile.

    An old object is not closed, since another thread may still read from it. It closes with its last reference.
    """

    def __init__(self, path: Path, alias: Path, slide: OpenSlide) -> None:
        self._path = path
        self._alias = alias
        self._size = alias.stat().st_size
        self._slide: OpenSlide | None = slide
        self._lock = threading.Lock()

    def read(self, corner: tuple[int, int], level: int, size: tuple[int, int]) -> Image.Image | None:
        if (slide := self._slide) is None:
            raise closed(self._path)
        try:
            return slide.read_region(corner, level, size)
        except OpenSlideError:
            pass
        # The failure may have been another thread's, so try once more where nobody else can interfere.
        with self._lock:
            if self._slide is None:
                raise closed(self._path)
            slide = self._reopened()
            try:
                image = slide.read_region(corner, level, size)
            except OpenSlideError as error:
                if any(failure in str(error) for failure in IO_FAILURES):
                    raise vanished(self._path, error) from None
                image, slide = None, self._reopened()
            self._slide = slide
            return image

    def close(self) -> None:
        with self._lock:
            self._slide = None

    def _reopened(self) -> OpenSlide:
        try:
            if self._alias.stat().st_size != self._size:
                raise vanished(self._path, "it has changed")
            return OpenSlide(self._alias)
        except (OpenSlideError, OSError) as error:
            raise vanished(self._path, getattr(error, "strerror", error)) from None


class VendorLevel(PyramidLevel):
    """A level that OpenSlide decodes."""

    may_be_ycbcr = True

    def __init__(self, handle: RegionSupplier, slide: OpenSlide, index: int) -> None:
        # Following the file's own tiles keeps a damaged one from spoiling its neighbours.
        width, height = _stored_tile(slide, index)
        tile_size = (width, height) if min(width, height) >= 128 and max(width, height) <= 2048 else (TILE_PX, TILE_PX)
        super().__init__(slide.level_dimensions[index], tile_size)
        self._handle = handle
        self._index = index
        self._downsample = slide.level_downsamples[index]

    def make_tile(self, col: int, row: int) -> Region:
        box = self.tile_box(col, row)
        corner = round(box.x * self._downsample), round(box.y * self._downsample)
        image = self._handle.read(corner, self._index, (box.width, box.height))
        if image is None:
            return Region.damaged(box)
        is_opaque = image.getchannel("A").getextrema()[0] == 255
        return Region(np.asarray(image.convert("RGB")) if is_opaque else to_rgb(np.asarray(image)))


def open_vendor(path: Path) -> OpenedFile:
    """Open a file with OpenSlide, as one scene with one focal plane."""
    with ExitStack() as cleanup:
        alias = _mirax_alias(path, cleanup) if path.suffix.lower() == ".mrxs" else path
        try:
            slide = OpenSlide(alias)
        except OpenSlideError as error:
            raise _refusal(path, error) from None
        handle = OpenSlideHandle(path, alias, slide)
        cleanup.callback(handle.close)
        stated = slide.properties
        levels = _levels(path, handle, slide)
        check_last_row(path, levels[0])
        size = stated_pixel_size(stated.get("openslide.mpp-x"), stated.get("openslide.mpp-y"))
        return OpenedFile(
            [Scene([levels], size)],
            lambda: pixel_fingerprint(levels),
            bounds_offset_px=bounds_offset(slide),
            icc_profile=_icc_profile(slide),
            warnings=[STACK_WARNING] if _has_unread_planes(stated) else [],
            from_glass_nm=_from_glass_nm(stated, size, levels[0].box),
            photos=lambda: vendor_photos(alias),
            close=cleanup.pop_all().close,
        )


def bounds_offset(slide: OpenSlide) -> tuple[int, int]:
    return int(slide.properties.get("openslide.bounds-x", 0)), int(slide.properties.get("openslide.bounds-y", 0))


def _has_unread_planes(stated: Mapping[str, str]) -> bool:
    """Tell whether a Ventana, Hamamatsu VMS, Argos or MIRAX file is a stack. OpenSlide reads one plane of those."""
    mirax = [key.removesuffix("NAME") + "COUNT" for key in stated if stated[key] == "Microscope focus level"]
    counts = (stated.get(key, "1") for key in ("ventana.Z-layers", "hamamatsu.NoLayers", *mirax))
    return any(count not in ("", "0", "1") for count in counts) or stated.get("argos.MinZ") != stated.get("argos.MaxZ")


def _from_glass_nm(stated: Mapping[str, str], size: PixelSize | None, base: Box) -> tuple[float, ...] | None:
    """Make the matrix for `Slide.from_glass_nm`, from how far Hamamatsu says that the scan lies off centre."""
    try:
        x_nm, y_nm = (float(stated[f"hamamatsu.{axis}OffsetFromSlideCentre"]) for axis in "XY")
    except (KeyError, ValueError):
        return None
    if size is None:
        return None
    x_px, y_px = size.to_px(0.001, 0.001)
    return x_px, 0, 0, y_px, base.width / 2 - x_nm * x_px, base.height / 2 - y_nm * y_px


def _levels(path: Path, handle: OpenSlideHandle, slide: OpenSlide) -> list[PyramidLevel]:
    check_size(path, *slide.dimensions)
    base = Box(0, 0, *slide.dimensions)
    levels: list[PyramidLevel] = []
    for index, downsample in enumerate(slide.level_downsamples):
        check_piece(path, *_stored_tile(slide, index))
        level = VendorLevel(handle, slide, index)
        scales = level_scales(base, level.box)
        levels.append(place(level, base, scales[0] if scales else (downsample, downsample)))
    return levels


def _mirax_alias(path: Path, cleanup: ExitStack) -> Path:
    """Find or make a name for a MIRAX file that OpenSlide accepts. It knows them only by a lower-case suffix."""
    folder = path.with_suffix("")
    if not (folder / "Slidedat.ini").is_file():
        raise SlideError(
            f"{path} holds no pixels: they are in a folder named '{folder.name}' beside it, which is missing or "
            "lacks Slidedat.ini. Copy the whole folder along with the file."
        )
    if path.with_suffix(".mrxs").exists():
        return path.with_suffix(".mrxs")
    links = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    (links / "slide").symlink_to(folder)
    (links / "slide.mrxs").symlink_to(path)
    return links / "slide.mrxs"


def _refusal(path: Path, error: OpenSlideError) -> SlideError:
    reason = str(error).replace(f"Reading {path}: ", "")
    # A TIFF's own tables tell better whether it is whole, and `open_file` checks those.
    if CUT_SHORT.search(reason) and not is_tiff(head_of(path)):
        return incomplete(path, f"a part of it is missing ({reason})")
    if isinstance(error, OpenSlideUnsupportedFormatError):
        return SlideError(
            f"{path} does not hold what its suffix says, or is a variant that is not supported. {CONVERT}"
        )
    return unsupported(path, f"a compression codec or a layout ({reason})")


def check_last_row(path: Path, level: PyramidLevel) -> None:
    """Refuse a file as cut short if both ends of its last row are unreadable. OpenSlide opens many such files."""
    last = level.tile_grid
    try:
        corners = (level.make_tile(col, last.bottom - 1) for col in (0, last.right - 1))
        is_cut = all(corner.unreadable is not None for corner in corners)
    except SlideError as error:
        raise incomplete(path, "one of its files is missing") from error
    if is_cut:
        raise incomplete(path, "its last tiles cannot be decoded")


def _stored_tile(slide: OpenSlide, index: int) -> tuple[int, int]:
    width, height = (slide.properties.get(f"openslide.level[{index}].tile-{side}", 0) for side in ("width", "height"))
    return int(width), int(height)


def _icc_profile(slide: OpenSlide) -> bytes | None:
    try:
        profile = slide.color_profile
    except OSError:
        return None
    return None if profile is None else profile.tobytes()
