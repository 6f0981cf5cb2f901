"""Opens a CZI file through Zeiss's own library.

OpenSlide keeps the plain 8-bit files, which it read in the first release. It refuses JPEG XR and any file with a Z or T
dimension, and shows 12 bits as nearly black.
"""

import io
import math
import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from pylibCZIrw import czi

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.geometry import Box, PixelSize
from napari_histo_anomaly.migrations.slides import read_by_openslide
from napari_histo_anomaly.slide.formats.common.digests import pixel_fingerprint
from napari_histo_anomaly.slide.formats.common.handles import LibraryFile, LibraryLevel, learn_bits
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.common.photos import MAX_PHOTO_PX, PhotosByKind
from napari_histo_anomaly.slide.formats.common.refusals import (
    check_counts,
    check_piece,
    incomplete,
    not_colour,
    several_images,
    unsupported,
)
from napari_histo_anomaly.slide.formats.common.samples import to_rgb, used_bits
from napari_histo_anomaly.slide.formats.czi.display import as_displayed
from napari_histo_anomaly.slide.formats.czi.subblocks import CziLevel, RgbJpegXr, Subblock, subblocks_of
from napari_histo_anomaly.slide.formats.tiff.pixel_size import parse_xml
from napari_histo_anomaly.slide.formats.vendor import open_vendor
from napari_histo_anomaly.slide.pixel_size import stated_pixel_size
from napari_histo_anomaly.slide.pyramid.mosaic import Scene

CACHE_BYTES = 192 * 2**20
"""How much the library keeps of decoded subblocks, each of which lies under several of our tiles."""
OPENSLIDE_CODECS = {"UnCompressed", "Zstd0", "Zstd1"}
CODECS = {*OPENSLIDE_CODECS, "JpgXr"}
ERRORS = (RuntimeError, ValueError, IndexError)
PHOTOS = {"Label": "label", "SlidePreview": "macro"}


def open_czi(path: Path) -> OpenedFile:
    """Open a CZI file's first colour channel, in the colours that its display settings give."""
    try:
        cache, options = (
            czi.CacheOptions(czi.CacheType.Standard, CACHE_BYTES),
            czi.ReaderOptions(enable_mask_awareness=True),
        )
        reader = czi.CziReader(str(path), cache_options=cache, reader_options=options)
        subblocks, metadata = subblocks_of(reader), parse_xml(reader.raw_metadata)
    except ERRORS as error:
        raise incomplete(path, f"its list of tiles cannot be read ({error})") from error
    colour = _first_colour_channel(path, subblocks)
    opened = _opened(path, reader, subblocks, colour, _pixel_size(metadata))
    base = opened.scenes[0].planes[0][0]
    used_range = 2 ** (base.bits - 16) if isinstance(base, CziLevel) and colour[0].pixel_type == "Bgr48" else 1
    if (
        len(opened.scenes) == 1
        and len(boxes := list(_scene_boxes([each for each in subblocks if each.zoom >= 1]).values())) > 1
    ):
        regions = [box.relative_to(_around([each.box for each in subblocks])) for box in boxes]
        opened = replace(opened, scenes=[replace(opened.scenes[0], regions=regions)])
    return as_displayed(opened, metadata, colour[0].indices.get("C", 0), used_range)


def _opened(
    path: Path, reader: czi.CziReader, subblocks: list[Subblock], colour: list[Subblock], size: PixelSize | None
) -> OpenedFile:
    """Read the scenes with OpenSlide if it can, and otherwise with Zeiss's library or its stand-in."""
    areas = _areas(subblocks)
    suits_openslide = all(
        subblock.codec in OPENSLIDE_CODECS and not {"Z", "T"} & subblock.indices.keys() for subblock in subblocks
    )
    if suits_openslide and len(colour) == len(subblocks) and len(areas) == 1 and colour[0].pixel_type == "Bgr24":
        with suppress(SlideError):
            return open_vendor(path)
    if RgbJpegXr.is_needed(reader, colour[0]):
        file = LibraryFile(path, RgbJpegXr(path), ERRORS, is_thread_safe=False)
    else:
        file = LibraryFile(path, reader, ERRORS, is_thread_safe=True)
    scenes = [_scene(file, area, colour, scene, size) for scene, area in areas.items()]
    opened = OpenedFile(
        scenes,
        lambda: pixel_fingerprint(scenes[0].planes[0]),
        photos=lambda: _photos(path),
        close=file.close,
        is_corrected=True,
        warnings=["holds several channels, and only the first in colour was scanned."]
        if len(colour) < len(subblocks)
        else [],
    )
    return read_by_openslide.with_its_fingerprint(opened, path) if suits_openslide else opened


def _first_colour_channel(path: Path, subblocks: list[Subblock]) -> list[Subblock]:
    """Keep the subblocks of the first colour channel. Refuse a file with none, or with several time points."""
    if not subblocks:
        raise incomplete(path, "it holds no pixels")
    if not (colour := [subblock for subblock in subblocks if subblock.pixel_type in ("Bgr24", "Bgr48")]):
        raise not_colour(path, "a grey or multichannel image")
    channel = min(subblock.indices.get("C", 0) for subblock in colour)
    colour = [subblock for subblock in colour if subblock.indices.get("C", 0) == channel]
    if len({tuple(index for name, index in subblock.indices.items() if name not in "SZ") for subblock in colour}) > 1:
        raise several_images(path, "several time points or views")
    for subblock in colour:
        check_piece(path, *subblock.stored_size)
        if subblock.codec not in CODECS:
            raise unsupported(path, f"a compression codec ({subblock.codec})")
    return colour


def _scene_boxes(subblocks: list[Subblock]) -> dict[int | None, Box]:
    by_scene = defaultdict(list)
    for subblock in subblocks:
        by_scene[subblock.indices.get("S", 0)].append(subblock.box)
    return {scene: _around(by_scene[scene]) for scene in sorted(by_scene)}


def _areas(subblocks: list[Subblock]) -> dict[int | None, Box]:
    """Find the areas to read, by scene. Scenes at their true places make one area, under None.

    But scenes that share a corner would hide each other, so each then has its own.
    """
    areas = _scene_boxes(subblocks)
    is_piled = len({(area.x, area.y) for area in areas.values()}) < len(areas)
    return areas if is_piled else {None: _around(list(areas.values()))}


def _scene(file: LibraryFile, area: Box, subblocks: list[Subblock], scene: int | None, size: PixelSize | None) -> Scene:
    subblocks = [subblock for subblock in subblocks if scene in (None, subblock.indices.get("S", 0))]
    # A small subblock at the pyramid's edge is rounded too much to tell its level.
    factors = {1} | {
        round(1 / subblock.zoom) for subblock in subblocks if 0 < subblock.zoom < 1 and max(subblock.stored_size) >= 64
    }
    layers: dict[int, dict[int, list[Subblock]]] = defaultdict(lambda: defaultdict(list))
    for subblock in subblocks:
        factor = min(factors, key=lambda factor: abs(math.log(max(subblock.zoom, 1e-9) * factor)))
        layers[subblock.indices.get("Z", 0)][factor].append(subblock)
    check_counts(file.path, 1, len(layers))
    if not layers or any(1 not in plane for plane in layers.values()):
        raise incomplete(file.path, "it holds no pixels at full resolution")
    planes: list[list[LibraryLevel]] = [
        [CziLevel(file, area, layers[z][factor], factor, scene) for factor in sorted(layers[z])] for z in sorted(layers)
    ]
    if subblocks[0].pixel_type == "Bgr48":
        learn_bits(planes)
    return Scene(planes, size)


def _photos(path: Path) -> PhotosByKind:
    """Read the label and the preview. Each is a small CZI file within the file, which Zeiss's library does not list."""
    import czifile

    photos = {}
    with suppress(Exception), warnings.catch_warnings(action="ignore"), czifile.CziFile(str(path)) as file:
        for attachment in file.attachments():
            if (kind := PHOTOS.get(attachment.attachment_entry.name)) and attachment.data_size <= 3 * MAX_PHOTO_PX:
                with czifile.CziFile(io.BytesIO(attachment.data(raw=True))) as inner:
                    samples = np.squeeze(inner.asarray())
                if samples.ndim == 3:
                    photos[kind] = to_rgb(samples, 8 if samples.dtype == np.uint8 else used_bits([samples]))
    return photos


def _around(boxes: list[Box]) -> Box:
    x, y = min(box.x for box in boxes), min(box.y for box in boxes)
    return Box(x, y, max(box.right for box in boxes) - x, max(box.bottom for box in boxes) - y)


def _pixel_size(root: Element | None) -> PixelSize | None:
    if root is None:
        return None
    x, y = (root.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XY")
    return stated_pixel_size(x, y, ("m", "m"))
