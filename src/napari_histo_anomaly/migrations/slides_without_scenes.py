"""Records of a slide as release 0.1.0 stored them, in verdict stores and in result folders.

They list no scenes and no edition, and that release may have read only a part of the file.
"""

from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.geometry import Box, PixelSize


class _SlideInfo(Protocol):
    path: Address
    pixel_size: PixelSize
    scenes: tuple[Box, ...]

    def model_copy(self, *, update: dict[str, Any]) -> Self: ...


Info = TypeVar("Info", bound=_SlideInfo)


def with_scenes(info: Info, newer: Info | None, read_file: Callable[[], Info]) -> Info:
    """Bring a record up to date, from a newer record of its slide or else from the file, if that is at hand."""
    if info.scenes:
        return info
    try:
        whole = newer if newer and newer.scenes else read_file()
    except SlideError:
        return info
    return whole.model_copy(update={"path": info.path, "pixel_size": info.pixel_size})
