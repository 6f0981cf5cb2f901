"""The photographs of a slide's label and of its whole glass. They can show a patient's name, so no export uses them."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError

from napari_histo_anomaly.slide.formats.common.samples import to_rgb
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel

PhotosByKind = dict[str, np.ndarray]
KINDS = ("label", "macro")
MAX_PHOTO_PX = 40_000_000


def vendor_photos(path: Path) -> PhotosByKind:
    """Read the photographs that OpenSlide finds in a file."""
    photos = {}
    with suppress(OpenSlideError), OpenSlide(path) as slide:
        for kind in KINDS:
            width, height = (
                int(slide.properties.get(f"openslide.associated.{kind}.{side}", 0)) for side in ("width", "height")
            )
            if 0 < width * height <= MAX_PHOTO_PX:
                photos[kind] = to_rgb(np.asarray(slide.associated_images[kind]))
    return photos


def level_photos(found: Iterable[tuple[str, PyramidLevel]]) -> PhotosByKind:
    """Read the first undamaged photograph of each kind, from levels that come with their names in the file."""
    photos: PhotosByKind = {}
    for name, level in found:
        kind = "label" if "label" in name.lower() else "macro"
        if kind not in photos and level.box.area <= MAX_PHOTO_PX:
            region = level.gather(level.box, level.make_tile)
            photos |= {kind: region.rgb} if region.unreadable is None else {}
    return photos
