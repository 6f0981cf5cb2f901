"""Hamamatsu NDPI. OpenSlide reads only the focal plane at offset 0, so a stack is read with tifffile."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from tifffile import TiffFile, TiffPage

from napari_histo_anomaly.slide.formats.common.downsamples import placed_levels
from napari_histo_anomaly.slide.formats.common.handles import SharedFile
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.common.refusals import check_counts
from napari_histo_anomaly.slide.formats.tiff.pages import HEADER_ERRORS, MAX_PAGES, area_of
from napari_histo_anomaly.slide.formats.tiff.tiles import Sheet, stored_level
from napari_histo_anomaly.slide.formats.vendor import STACK_WARNING, open_vendor
from napari_histo_anomaly.slide.pyramid.mosaic import Scene

MAGNIFICATION = 65421
"""The tag of a page's magnification, which is negative for the photograph of the glass and the scan's map."""
Z_OFFSET = 65424


def open_ndpi(path: Path) -> OpenedFile:
    """Open an NDPI file with OpenSlide, and read its focal planes with tifffile if it has several that decode."""
    opened = open_vendor(path)
    planes: dict[int, list[TiffPage]] = {}
    with ExitStack() as cleanup:
        cleanup.callback(opened.close)
        with suppress(*HEADER_ERRORS), TiffFile(path, is_ndpi=True) as tiff:
            for page in sorted((page.aspage() for page in tiff.pages[:MAX_PAGES]), key=area_of, reverse=True):
                if page.tags.valueof(MAGNIFICATION, 0) > 0:
                    planes.setdefault(page.tags.valueof(Z_OFFSET, 0), []).append(page)
            check_counts(path, 1, len(planes))
            if len(planes) > 1:
                file = SharedFile(path)
                cleanup.callback(file.close)
                levels = [[stored_level(file, (Sheet(page),)) for page in planes[z]] for z in sorted(planes)]
                if all(
                    plane[0].box == opened.scenes[0].box and any(map(len, plane[0].some_samples(4))) for plane in levels
                ):
                    opened = replace(opened, scenes=[Scene(list(map(placed_levels, levels)), opened.pixel_size)])
        warnings = [STACK_WARNING] if len(planes) > len(opened.scenes[0].planes) else []
        return replace(opened, warnings=warnings, close=cleanup.pop_all().close)
