"""Philips iSyntax and KFB, whose libraries both describe a slide as one pyramid."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.formats.common.digests import pixel_fingerprint
from napari_histo_anomaly.slide.formats.common.downsamples import place
from napari_histo_anomaly.slide.formats.common.handles import LibraryFile, LibraryLevel
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.extras.isyntax_thread import ISyntaxSlide
from napari_histo_anomaly.slide.formats.extras.libraries import refusal, require
from napari_histo_anomaly.slide.formats.vendor import check_last_row
from napari_histo_anomaly.slide.pixel_size import stated_pixel_size
from napari_histo_anomaly.slide.pyramid.mosaic import Scene


def open_isyntax(path: Path) -> OpenedFile:
    require(path, "isyntax", "Philips iSyntax")
    from isyntax.lowlevel.libisyntax import LibISyntaxError

    try:
        slide = ISyntaxSlide(path)
    except LibISyntaxError as error:
        raise refusal(path, "its header cannot be read") from error
    file = LibraryFile(path, slide, (LibISyntaxError,), is_thread_safe=False)
    return _pyramid(file, slide, lambda index, slide, box: slide.read(box, index), slide.mpp, slide.icc_profile)


def open_kfb(path: Path) -> OpenedFile:
    require(path, "kfbslide", "KFB")
    import kfbslide

    try:
        slide = kfbslide.OpenSlide(str(path))
    except kfbslide.OpenSlideError as error:
        raise refusal(path, error) from error

    def fetch(index: int, slide: Any, box: Box) -> np.ndarray:
        step = slide.level_downsamples[index]
        return np.asarray(
            slide.read_region(((box.x + 0.5) * step, (box.y + 0.5) * step), index, (box.width, box.height))
        )

    file = LibraryFile(path, slide, (kfbslide.OpenSlideError, OSError, ValueError), is_thread_safe=False)
    return _pyramid(file, slide, fetch, (slide.properties["openslide.mpp-x"], slide.properties["openslide.mpp-y"]))


def _pyramid(
    file: LibraryFile, slide: Any, fetch: Any, mpp: tuple[Any, Any], profile: bytes | None = None
) -> OpenedFile:
    """Make one scene of a library's levels. `fetch(index, slide, box)` reads a box of one of them."""
    try:
        if not slide.level_dimensions:
            raise refusal(file.path, "it holds no pixels")
        base = Box(0, 0, *slide.level_dimensions[0])
        levels = [
            place(LibraryLevel(file, size, partial(fetch, index)), base, (step, step))
            for index, (size, step) in enumerate(zip(slide.level_dimensions, slide.level_downsamples, strict=True))
            if min(size) > 0
        ]
        check_last_row(file.path, levels[0])
    except SlideError:
        file.close()
        raise
    scene = Scene([levels], stated_pixel_size(*mpp))
    return OpenedFile([scene], lambda: pixel_fingerprint(scene.planes[0]), icc_profile=profile, close=file.close)
