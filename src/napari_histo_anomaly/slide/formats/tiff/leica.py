"""Leica SCN. OpenSlide refuses Versa files and regions of different magnification, and reads one focal plane."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.migrations.slides import read_by_openslide
from napari_histo_anomaly.slide.formats.common.downsamples import placed_levels
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.common.photos import level_photos
from napari_histo_anomaly.slide.formats.common.refusals import check_size, incomplete, not_colour
from napari_histo_anomaly.slide.formats.common.side_pictures import tissue_scenes
from napari_histo_anomaly.slide.formats.tiff.generic import check_decodes, stored_fingerprint
from napari_histo_anomaly.slide.formats.tiff.pages import PageList, check_kind, reading_pages
from napari_histo_anomaly.slide.formats.tiff.pixel_size import parse_xml, tiff_pixel_size
from napari_histo_anomaly.slide.formats.tiff.tiles import ChannelSheets, Sheet, TiffLevel, stored_level
from napari_histo_anomaly.slide.formats.vendor import open_vendor
from napari_histo_anomaly.slide.pixel_size import stated_pixel_size
from napari_histo_anomaly.slide.pyramid.mosaic import Scene

COARSEST_TISSUE_MPP = 5
"""The coarsest pixels of a scan of tissue. Those of the photograph of the whole glass are coarser."""


def open_leica(path: Path) -> OpenedFile:
    """Open a Leica SCN file with OpenSlide if that reads all of it, and otherwise with tifffile."""
    with reading_pages(path) as pages:
        root = parse_xml(pages.top[0].description)
        if root is None or (collection := root.find("{*}collection")) is None:
            raise incomplete(path, "its description cannot be read")
        images = [image for image in collection.findall("{*}image") if _light(image) in (None, "brightfield")]
        # OpenSlide crashes the whole program on a brightfield image that names no objective.
        suits_openslide = all(image.findtext(".//{*}objective") for image in images if _light(image))
        if suits_openslide and len({_index(each, "z") for each in collection.iterfind(".//{*}dimension")}) == 1:
            with suppress(SlideError):
                opened = open_vendor(path)
                pages.file.close()
                return opened
        opened = _opened(pages, collection, images)
        return read_by_openslide.with_its_fingerprint(opened, path) if suits_openslide else opened


def _opened(pages: PageList, collection: Element, images: list[Element]) -> OpenedFile:
    """Read the brightfield images as scenes, at their places on the glass if the file states different ones."""
    views = {_scene(pages, image): image.find("{*}view") for image in images}
    scenes = tissue_scenes(pages.path, list(views)) if views else []
    has_fluorescence = len(images) < len(collection.findall("{*}image"))
    if not scenes or (has_fluorescence and (scenes[0].pixel_size or PixelSize(0, 0)).mpp > COARSEST_TISSUE_MPP):
        raise not_colour(pages.path, "a fluorescence image")
    levels = [level for level in scenes[0].planes[0] if isinstance(level, TiffLevel)]
    photos = [("macro", scene.planes[0][0]) for scene in views if scene not in scenes]
    opened = OpenedFile(
        scenes, lambda: stored_fingerprint(levels), photos=lambda: level_photos(photos), close=pages.file.close
    )
    main = views[scenes[0]]
    corners = [(_index(view, "offsetX"), _index(view, "offsetY")) for view in map(views.get, scenes)]
    if not (nm_per_px := _index(main, "sizeX") / scenes[0].box.width) or len(set(corners)) < len(corners):
        return opened
    origins = [(max(0, int(x / nm_per_px)), max(0, int(y / nm_per_px))) for x, y in corners]
    width, height = (math.ceil(_index(collection, side) / nm_per_px) for side in ("sizeX", "sizeY"))
    check_size(pages.path, max(1, width, *(x for x, _ in origins)), max(1, height, *(y for _, y in origins)))
    return replace(
        opened,
        scenes=[replace(scene, origin_px=origin) for scene, origin in zip(scenes, origins, strict=True)],
        size_px=(width, height),
        bounds_offset_px=(min(x for x, _ in origins), min(y for _, y in origins)),
    )


def _scene(pages: PageList, image: Element) -> Scene:
    entries = image.findall("{*}pixels/{*}dimension")
    entries.sort(key=lambda entry: (_index(entry, "z"), -_index(entry, "sizeX"), _index(entry, "c")))
    planes: dict[int, list[ChannelSheets]] = {}
    for (z, _), channels in groupby(entries, lambda entry: (_index(entry, "z"), _index(entry, "sizeX"))):
        planes.setdefault(z, []).append(tuple(Sheet(pages.top[_index(entry, "ifd")]) for entry in channels))
    base = planes[min(planes)][0]
    check_kind(pages.path, base)
    levels = [[stored_level(pages.file, picture) for picture in pictures] for pictures in planes.values()]
    page, view = base[0].page, image.find("{*}view")
    check_decodes(pages.path, page, levels[0])
    size = stated_pixel_size(
        _index(view, "sizeX") / page.imagewidth, _index(view, "sizeY") / page.imagelength, ("nm", "nm")
    )
    tagged = tiff_pixel_size(pages.tiff, page)
    # OpenSlide uses the tags, so they are preferred where both agree.
    if size is None or (tagged is not None and math.isclose(size.mpp, tagged.mpp, rel_tol=0.02)):
        size = tagged
    return Scene([placed_levels(plane) for plane in levels], size)


def _light(image: Element) -> str | None:
    return image.findtext(".//{*}illuminationSource") or None


def _index(element: Element | None, name: str) -> int:
    """Read an attribute as a whole number, which is 0 if it is absent."""
    return 0 if element is None else int(float(element.get(name, 0)))
