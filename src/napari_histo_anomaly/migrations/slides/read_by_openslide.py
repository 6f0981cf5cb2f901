"""Files that release 0.1.0 left to OpenSlide, which reads them only in part, and that now have readers of their own.

They are CZI files that are not plain 8-bit, Leica's focal stacks, and YCbCr TIFFs that are turned or hold
several images.
"""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.vendor import open_vendor


def with_its_fingerprint(opened: OpenedFile, path: Path) -> OpenedFile:
    """Give an opened file the fingerprint of OpenSlide's reading. If OpenSlide refuses it, it keeps its own."""

    def fingerprint() -> str:
        try:
            released = open_vendor(path)
        except SlideError:
            return opened.fingerprint()
        with closing(released):
            return released.fingerprint()

    return replace(opened, fingerprint=fingerprint)
