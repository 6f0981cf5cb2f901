"""An open slide, which gives RGB pixels at any resolution for every file format."""

import math
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from napari_histo_anomaly.address import Address, AddressLike, Url, address_of
from napari_histo_anomaly.errors import PixelSizeError, SlideError
from napari_histo_anomaly.geometry import Box, Grid, PixelSize
from napari_histo_anomaly.slide.display import DisplayLevel, ScreenColours, turn_of
from napari_histo_anomaly.slide.formats import open_file
from napari_histo_anomaly.slide.formats.common.colours import without_linear_light
from napari_histo_anomaly.slide.formats.common.digests import digest_of, sample_digest
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.snapshot import opened_array
from napari_histo_anomaly.slide.pixel_size import EXAMPLES, PLAUSIBLE, given_pixel_size
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel, Scale
from napari_histo_anomaly.slide.pyramid.mosaic import Mosaic
from napari_histo_anomaly.slide.pyramid.pyramid import MAX_SIDE_MM, Pyramid
from napari_histo_anomaly.slide.pyramid.region import Region
from napari_histo_anomaly.slide.pyramid.resample import UnresizedRegion, before_resampling

MAX_UPSAMPLING = 2
MAX_OVERVIEW_ENLARGEMENT = 4
COARSEST_DISPLAY_PX = 1024
GIVE_PIXEL_SIZE = f"in the pixel size field or with --mpp ({EXAMPLES})"


class Slide:
    """An open whole-slide image, which gives RGB pixels at any resolution.

    Create one with `open_slide`, and close it after use. It is safe to read from several threads.

    Attributes
    ----------
    path : Path or Url
        Where it is. A `Url` prints without its query and password.
    name : str
        The last part of `path`.
    width_px, height_px : int
        Its size in level-0 pixels, which are those of full resolution.
    pixel_size : PixelSize or None
        The size of a level-0 pixel. None if none was given, and the file states no plausible one.
    scenes : list of Box
        Where each separately scanned region lies, in level-0 pixels. Most files have one.
    focal_planes : int
        The most focal planes that any scene has.
    bounds_offset_px : tuple of int
        The corner of the scanned area. QuPath measures from it; this package measures from level 0's corner.
    warnings : list of str
        Sentences on the parts of the file that are not read.

    Examples
    --------
    >>> with histo.open_slide(slide_path) as slide:
    ...     print(slide.scenes, slide.bounds_offset_px, slide.focal_planes)
    [Box(x=0, y=0, width=4096, height=3072)] (0, 0) 1
    """

    def __init__(self, path: Address, opened: OpenedFile, given: PixelSize | None) -> None:
        self.path = path
        self.name = path.name
        self.is_remote = isinstance(path, Url)
        self._opened = opened = without_linear_light(opened)
        stated = opened.pixel_size
        self.stated_pixel_size = stated if stated is not None and stated.is_plausible else None
        """The file's own pixel size, if it states a plausible one."""
        self.pixel_size = given or self.stated_pixel_size
        self._mosaic = Mosaic(opened.scenes, opened.size_px, self.pixel_size)
        self.width_px, self.height_px = self._mosaic.box.width, self._mosaic.box.height
        self.scenes = list(opened.scenes[0].regions) or self._mosaic.boxes
        self.stored_scenes = opened.scenes
        """The `scenes` as their format's reader gives them, with their stored levels."""
        self.focal_planes = max(len(scene.planes) for scene in opened.scenes)
        self.warnings = [f"This file {warning}" for warning in opened.warnings]
        self.bounds_offset_px = opened.bounds_offset_px
        self.from_glass_nm = opened.from_glass_nm
        """Hamamatsu only: shapely's affine matrix from nanometres off the glass's centre to level-0 pixels."""
        self.turn = turn_of(opened.orientation)
        """The 2 x 2 matrix that takes x and y to the screen, as the file states. Coordinates ignore it."""
        self._colours = ScreenColours(opened.icc_profile)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the pixels. It does not depend on the file's name, label images or stated pixel size."""
        return self._opened.fingerprint()

    @cached_property
    def edition(self) -> str:
        """A hash of what is read of the file beyond its fingerprint. A map holds for one edition only.

        The fingerprint covers one plane of one region, as the first release read it. The edition is empty if that is
        all there is, and otherwise covers the rest: more regions or planes, corrected samples and lost data.
        """
        _, *others = (plane for scene in self._opened.scenes for plane in scene.planes)
        corrections = [self._opened.is_corrected, self._mosaic.has_lost_data]
        if any(rarer := [self._mosaic.has_wrong_pixels, self._opened.is_recoloured]):
            corrections += rarer  # only then, so that other slides keep their editions
        return digest_of([bytes(corrections), sample_digest(others)]).hex()[:16] if others or any(corrections) else ""

    @property
    def size_um(self) -> tuple[float, float]:
        return self.require_pixel_size().to_um(self.width_px, self.height_px)

    @property
    def is_oversized(self) -> bool:
        """Whether it is too long to be scanned. Its header or its pixel size is then wrong."""
        return max(self.size_um) > 1000 * MAX_SIDE_MM

    def require_pixel_size(self) -> PixelSize:
        """Return the pixel size, or raise a `PixelSizeError` that says why there is none and how to give it."""
        if self.pixel_size is not None:
            return self.pixel_size
        if doubt := self._opened.pixel_size_doubt:
            raise PixelSizeError(f"{self.path} {doubt}. Give the true one {GIVE_PIXEL_SIZE}.")
        if (stated := self._opened.pixel_size) is None:
            raise PixelSizeError(f"{self.path} does not state its pixel size. Give it in µm {GIVE_PIXEL_SIZE}.")
        raise PixelSizeError(
            f"{self.path} states an implausible pixel size of {stated.mpp:.4g} µm ({25400 / stated.mpp:.0f} dpi), "
            f"outside {PLAUSIBLE}. Give the true one {GIVE_PIXEL_SIZE}."
        )

    def require_resolution(self, mpp: float) -> None:
        """Refuse a slide that cannot be scanned by a model that works at `mpp`."""
        size = self.require_pixel_size()
        if (coarsest := max(size.x_um, size.y_um)) > MAX_UPSAMPLING * mpp * (1 + 1e-6):
            raise SlideError(
                f"{self.path} is too coarse to scan: its resolution is {coarsest:.3g} µm per pixel, and the model "
                f"needs {MAX_UPSAMPLING * mpp:.3g} or finer. Use a scan at a higher magnification or, if the pixel "
                f"size is wrong, give the true one {GIVE_PIXEL_SIZE}."
            )
        if self.is_oversized:
            raise PixelSizeError(
                f"{self.path} would be {max(self.size_um) / 1000:.0f} mm long at a pixel size of {size.mpp:.3g} µm, "
                f"and the limit is {MAX_SIDE_MM} mm. Give the true pixel size {GIVE_PIXEL_SIZE}."
            )

    def read(self, box: Box, mpp: float) -> Region:
        """Read a rectangle of the slide at any resolution.

        Past its edges the slide is mirrored. Of several focal planes, each place comes from the sharpest.

        Parameters
        ----------
        box : Box
            The rectangle, in square pixels of `mpp` micrometres, counted from the slide's top left corner.
        mpp : float
            The size of those pixels, in micrometres.

        Returns
        -------
        Region
            Its `rgb` is uint8, rows x columns x 3, and white where nothing was scanned or the file is damaged. Its
            `unreadable` is True where the file is damaged, or None if it is nowhere.

        Raises
        ------
        PixelSizeError
            If the slide has no pixel size.

        Examples
        --------
        >>> from napari_histo_anomaly.geometry import Box
        >>> with histo.open_slide(slide_path) as slide:
        ...     region = slide.read(Box(x=800, y=600, width=256, height=128), mpp=0.972)
        >>> region.rgb.shape, region.unreadable
        ((128, 256, 3), None)
        """
        return self._level_at(mpp).read(box)

    def prefetch(self, box: Box, mpp: float) -> None:
        """Say that a box is about to be `read`. A slide on a server starts to fetch it, and this does not wait."""
        self._level_at(mpp).prefetch(box)

    def read_unresized(self, box: Box, mpp: float) -> UnresizedRegion:
        """Read a box as `read` does, but leave the final resize to the caller, for example on a GPU."""
        return before_resampling(self._level_at(mpp), box)

    def overview(self, grid: Grid) -> Region:
        """Read one pixel for each cell of a coarse grid. For speed it may be enlarged from a coarser level."""
        scale = self.require_pixel_size().to_px(grid.cell_um, grid.cell_um)
        return self._mosaic.level(_overview, scale).read(grid.box)

    def for_display(self, region: Region) -> np.ndarray:
        """Convert pixels from `read` to the colours of the file's ICC profile, with unreadable areas grey."""
        return self._colours.show(region)

    def thumbnail(self, max_side_px: int) -> np.ndarray:
        """Make a picture of the whole slide for display, in square pixels and never enlarged."""
        size = self.pixel_size or PixelSize(1, 1)
        width, height = size.to_um(self.width_px, self.height_px)
        step = max(max(width, height) / max_side_px, min(size.x_um, size.y_um))
        return self._display_level(max(1, round(width / step)), max(1, round(height / step)))[:, :]

    def pyramid(self, focal_plane: int | None = None) -> list[DisplayLevel]:
        """Make lazy levels for a viewer, each half the size of the one before and covering exactly the whole slide.

        They show one focal plane, counted from 0, or by default the sharpest of each place.
        """
        halvings = max(0, math.ceil(math.log2(max(self.width_px, self.height_px) / COARSEST_DISPLAY_PX)))
        sizes = [(max(1, self.width_px >> step), max(1, self.height_px >> step)) for step in range(halvings + 1)]
        return [self._display_level(*size, focal_plane) for size in sizes]

    def photos(self) -> dict[str, np.ndarray]:
        """Read the scanner's photographs of the label and of the whole glass.

        They can show a patient's name, so they are for the screen only.

        Returns
        -------
        dict of str to numpy.ndarray
            The RGB pixels under "label" and "macro". A photograph that is absent, damaged or huge is left out.

        Examples
        --------
        >>> with histo.open_slide(slide_path) as slide:
        ...     slide.photos()  # the demo slide has none
        {}
        """
        return self._opened.photos()

    def close(self) -> None:
        self._opened.close()
        self._mosaic.forget()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Slide {self.name}: {self.width_px} x {self.height_px} px>"

    def _level_at(self, mpp: float) -> PyramidLevel:
        return self._mosaic.level(Pyramid.at, self.require_pixel_size().to_px(mpp, mpp))

    def _display_level(self, width: int, height: int, focal_plane: int | None = None) -> DisplayLevel:
        level = self._mosaic.level(Pyramid.on_screen, (self.width_px / width, self.height_px / height), focal_plane)
        return DisplayLevel(width, height, level, self.for_display)


def _overview(pyramid: Pyramid, scale: Scale) -> PyramidLevel:
    return pyramid.overview(scale, MAX_OVERVIEW_ENLARGEMENT)


def open_slide(path: AddressLike, mpp: float | None = None) -> Slide:
    """Open a whole-slide image in any supported format.

    Parameters
    ----------
    path : str, Path or Url
        The slide's file or folder, or its `https://`, `http://`, `s3://` or DICOMweb address.
    mpp : float, optional
        The size of a full-resolution pixel, in micrometres. It overrides what the file states.

    Returns
    -------
    Slide
        The open slide. Close it, or use it in a `with` statement.

    Raises
    ------
    SlideError
        If the slide is missing, incomplete or not supported, or `mpp` is not plausible.

    Examples
    --------
    >>> with histo.open_slide(slide_path) as slide:
    ...     print(slide.width_px, slide.height_px, round(slide.pixel_size.mpp, 3))
    4096 3072 0.486
    """
    path = address_of(path)
    path = path.resolve() if path.is_dir() else path.absolute()
    given = None if mpp is None else given_pixel_size(mpp)
    try:
        return Slide(path, open_file(path), given)
    except OSError as error:
        raise SlideError(
            f"Cannot open {path}: {error.strerror or error}. Check its name, your permission to read it, and that its "
            "drive or network share is connected."
        ) from error


def array_slide(rgb: np.ndarray, mpp: float | None, name: str = "array") -> Slide:
    """Make a slide of pixels that are in memory (uint8, rows x columns x 3)."""
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
        raise SlideError(f"{name} is {rgb.dtype} with shape {rgb.shape}. Give uint8 with shape (rows, columns, 3).")
    return Slide(Path(name), opened_array(rgb), None if mpp is None else given_pixel_size(mpp))
