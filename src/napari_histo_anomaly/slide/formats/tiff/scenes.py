"""Decides what each image of a TIFF is: a level, a focal plane, a scanned region of its own, or a label."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from tifffile import COMPRESSION, TiffPage

from napari_histo_anomaly.slide.formats.common.downsamples import level_scales, place
from napari_histo_anomaly.slide.formats.common.refusals import check_counts, several_images
from napari_histo_anomaly.slide.formats.common.side_pictures import is_overview
from napari_histo_anomaly.slide.formats.tiff.images import TiffImage
from napari_histo_anomaly.slide.formats.tiff.pages import PageList, area_of, box_of, check_kind, is_colour, side_name_of
from napari_histo_anomaly.slide.formats.tiff.pixel_size import APERIO_MPP, philips_downsamples
from napari_histo_anomaly.slide.formats.tiff.tiles import ChannelSheets, Sheet, TiffLevel, segment_size, stored_level
from napari_histo_anomaly.slide.pyramid.level import Scale
from napari_histo_anomaly.slide.pyramid.likeness import show_the_same
from napari_histo_anomaly.slide.pyramid.mosaic import Scene

LABEL_SHARE = 0.01
"""The share of the main picture's area up to which an unexplained one is taken for a label.

A larger one has the file refused.
"""
DRIFT_GREY_LEVELS = 20


@dataclass(eq=False)
class TiffPlane:
    """The levels of one focal plane that have been found so far, and the image that they belong to."""

    image: TiffImage
    levels: list[TiffLevel] = field(default_factory=list)
    thumbnail: TiffLevel | None = None

    def add(self, level: TiffLevel, page: TiffPage, scale: Scale) -> None:
        """Add a level at a scale. In a tiled image, one that is stored in strips can only be the thumbnail."""
        place(level, box_of(self.image.page), scale)
        if page.is_tiled or not self.image.page.is_tiled:
            self.levels = sorted([*self.levels, level], key=lambda level: level.scale)
        elif self.thumbnail is None and page.bitspersample == 8:
            self.thumbnail = level

    def usable_levels(self) -> list[TiffLevel]:
        """Return the levels, or only the finest if the others' colours have drifted.

        libvips 8.14 turns JPEG 2000 into YCbCr once more at each level.
        """
        if self.image.page.compression != COMPRESSION.JPEG_2000_LOSSY or len(self.levels) == 1:
            return self.levels
        sides = [math.ceil(64 / level.scale[0]) for level in self.levels[:2]]
        corners = [level.make_tile(0, 0).rgb[:side, :side] for level, side in zip(self.levels, sides, strict=False)]
        drift = np.ptp([corner.mean(axis=(0, 1)) for corner in corners], axis=0).max()
        return self.levels[:1] if drift > DRIFT_GREY_LEVELS else self.levels


class SceneFinder:
    """Sorts a TIFF's images into scenes. `main` is the largest image that is no overview or label."""

    def __init__(self, pages: PageList, images: list[TiffImage]) -> None:
        self._pages = pages
        images = [image for image in images if not image.side_name] or images
        sizes = [image.pixel_size for image in images if is_colour(image.pictures[0])]
        self._overviews = [image for image in images if is_overview(image.pixel_size, sizes)]
        # A large picture that is coarser than a smaller one is an overview. A level never is.
        finer = [image for image in images if image not in self._overviews] or images
        self.main = max(finer, key=lambda image: area_of(image.page))
        check_kind(pages.path, self.main.pictures[0])
        others = [image for image in images if image is not self.main and is_colour(image.pictures[0])]
        self._is_aperio = self.main.page.description.startswith("Aperio")
        if self._is_aperio:  # its second page is the thumbnail
            others = [
                each for each in others if each.page.is_tiled or (each.page.index, each.page.subfiletype) == (1, 0)
            ]
        self._others = sorted(others, key=lambda image: area_of(image.page), reverse=True)
        tiled = [image for image in others if image.page.is_tiled]
        stated = philips_downsamples(self.main.page.description)[1:]
        self._stated_scales = dict(zip(tiled, stated, strict=True)) if len(stated) == len(tiled) else {}
        self._has_one_region = self._is_aperio or self._stated_scales or APERIO_MPP.search(self.main.page.description)
        self._scenes: list[list[TiffPlane]] = []
        self.bits = 8
        self.warnings: list[str] = []

    def fingerprinted_levels(self) -> list[TiffLevel]:
        """List the main picture, and every page that has the shape of one of its levels, whatever it shows."""
        plane = self._plane(self.main, self.main.pictures[0])
        for image in self._others:
            if len(scales := self._scales(self.main, image)) == 1:
                for picture in image.pictures:
                    plane.add(self._level(picture), image.page, scales[0])
        return plane.usable_levels()

    def scenes(self) -> list[Scene]:
        """Sort all images into scenes, the main one first. `warnings` then names the pictures that were in doubt."""
        for image in [self.main, *self._others]:
            for picture in image.pictures:
                if not self._add_as_level(image, picture) and self._is_tissue(image):
                    check_kind(self._pages.path, picture)
                    self._add_plane(self._plane(image, picture))
        main, *others = self._scenes
        return [
            Scene([plane.usable_levels() for plane in planes], planes[0].image.pixel_size, planes[0].thumbnail)
            for planes in [main, *sorted(others, key=lambda planes: planes[0].image.page.index)]
        ]

    def _level(self, picture: ChannelSheets) -> TiffLevel:
        level = stored_level(self._pages.file, picture)
        level.bits = self.bits
        return level

    def _plane(self, image: TiffImage, picture: ChannelSheets) -> TiffPlane:
        """Start a plane with a picture, and the levels that are nested in its page."""
        plane = TiffPlane(image)
        plane.add(self._level(picture), image.page, (1, 1))
        for nested in self._nested(picture):
            if len(scales := _scales_by_shape(image.page, nested[0].page)) == 1:
                plane.add(self._level(nested), nested[0].page, scales[0])
        return plane

    def _nested(self, picture: ChannelSheets) -> Iterator[ChannelSheets]:
        for pages in zip(*(self._pages.nested[sheet.page.offset] for sheet in picture), strict=False):
            nested = tuple(Sheet(page, min(picture[0].depth, page.imagedepth - 1)) for page in pages)
            if is_colour(nested) and not side_name_of(pages[0]):
                yield nested

    def _scales(self, base: TiffImage, image: TiffImage) -> list[Scale]:
        """List the scales at which the header allows an image to be a level of `base`."""
        if downsample := self._stated_scales.get(image):
            return [(downsample, downsample)]
        # A second region may happen to have the shape of a level, but OME gives it the same pixel size.
        is_region = bool(base.page.subifds) or (_is_sized(image) and image.pixel_size == base.pixel_size)
        if self._stated_scales or (self._pages.tiff.is_ome and is_region and not image.page.is_reduced):
            return []
        return _scales_by_shape(base.page, image.page)

    def _add_as_level(self, image: TiffImage, picture: ChannelSheets) -> bool:
        """Tell whether a picture is a level of a known plane. If so, and its scale is clear, add it."""
        for plane in (plane for planes in self._scenes for plane in planes):
            if len(scales := self._scales(plane.image, image)) > 1:
                return True  # a level, but of no use
            if not scales or any(level.scale == scales[0] for level in plane.levels):
                continue
            level, finer = self._level(picture), plane.levels[-1]
            is_coarser = _is_sized(image) and image.pixel_size != plane.image.pixel_size
            is_declared = self._has_one_region or image.page.is_reduced or is_coarser
            is_certain = is_declared and len(self._scenes) == 1
            if is_certain or show_the_same(finer, level, scales[0][0] / finer.scale[0]) is not False:
                plane.add(level, image.page, scales[0])
                return True
        return False

    def _is_tissue(self, image: TiffImage) -> bool:
        """Tell whether an image that is no level is a scan of tissue."""
        page, main = image.page, self.main.page
        if box_of(page) == box_of(main) and image not in self._overviews:
            return True
        if page.is_reduced or image in self._overviews:
            return False
        is_stored_alike = page.is_tiled == main.is_tiled
        what = f"a picture of {page.imagewidth} x {page.imagelength} pixels that may be tissue or a label"
        if self._is_aperio or self._stated_scales:  # these scanners store one region in a file
            aspects = (each.imagewidth / each.imagelength for each in (page, main))
            if is_stored_alike and not self._stated_scales and not math.isclose(*aspects, rel_tol=0.2):
                self.warnings.append(f"holds {what}. It was not scanned.")
            return False
        if _is_sized(image) and (is_stored_alike or self._pages.tiff.is_ome):
            return not _spans_the_same(image, self.main)
        if is_stored_alike and not _is_sized(self.main):
            return True
        if is_stored_alike and area_of(page) > LABEL_SHARE * area_of(main):
            raise several_images(self._pages.path, f"{what}, since it has no name or pixel size")
        if is_stored_alike or _is_sized(image):
            self.warnings.append(f"holds {what}. It was not scanned.")
        return False

    def _add_plane(self, plane: TiffPlane) -> None:
        """Add a plane to the last scene if it is that scene's next focal plane, or else as a new scene."""
        if self._scenes and self._is_next_plane(self._scenes[-1][-1], plane):
            self._scenes[-1].append(plane)
        else:
            self._scenes.append([plane])
        check_counts(self._pages.path, len(self._scenes), len(self._scenes[-1]))

    def _is_next_plane(self, last: TiffPlane, plane: TiffPlane) -> bool:
        if box_of(last.image.page) != box_of(plane.image.page) or last.image.pixel_size != plane.image.pixel_size:
            return False
        if self._is_aperio or (last.image is plane.image and plane.image.is_stack):
            return True
        if self._pages.tiff.is_ome and last.image is not plane.image:
            return False
        # When in doubt they are separate regions, so that both are scanned.
        one, other = last.levels[0], plane.levels[0]
        return bool(show_the_same(one, other) or show_the_same(other, one))


def _scales_by_shape(base: TiffPage, page: TiffPage) -> list[Scale]:
    if page.dtype != base.dtype or area_of(page) >= area_of(base):
        return []
    return level_scales(box_of(base), box_of(page), segment_size(page) if page.is_tiled else None)


def _is_sized(image: TiffImage) -> bool:
    return image.pixel_size is not None and image.pixel_size.is_plausible


def _spans_the_same(image: TiffImage, main: TiffImage) -> bool:
    """Tell whether an image is a coarser copy of the main one, padded in some way that leaves its scale unknown."""
    if image.pixel_size is None or main.pixel_size is None or image.pixel_size.mpp < 1.5 * main.pixel_size.mpp:
        return False
    own, wanted = (
        each.pixel_size.to_um(each.page.imagewidth, each.page.imagelength) for each in (image, main) if each.pixel_size
    )
    return bool(np.allclose(own, wanted, rtol=0.1))
