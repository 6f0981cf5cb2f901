"""What every format's reader returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.slide.pyramid.mosaic import Scene


@dataclass(frozen=True)
class OpenedFile:
    """A slide's file as its format's reader has opened it: the stored levels, and what the header says of them."""

    scenes: list[Scene]
    """The scanned regions, the main one first. Its pixels are the slide's level-0 pixels."""
    fingerprint: Callable[[], str]
    """Computes the hash under which the slide's verdicts and maps are stored."""
    size_px: tuple[int, int] = (0, 0)
    """The size of the glass, if the scenes state their places on it."""
    bounds_offset_px: tuple[int, int] = (0, 0)
    icc_profile: bytes | None = None
    close: Callable[[], None] = lambda: None
    is_corrected: bool = False
    """Whether the main scene has other pixels than in the first release."""
    is_recoloured: bool = False
    """Whether a stated gamma, profile or order of colours is applied to the stored pixels."""
    orientation: int = 1
    """TIFF's number for how the stored picture is to be turned or mirrored on screen."""
    warnings: Sequence[str] = ()
    """What is left unread, each as the rest of a sentence that begins "This file"."""
    photos: Callable[[], dict[str, np.ndarray]] = dict
    from_glass_nm: tuple[float, ...] | None = None
    pixel_size_doubt: str = ""
    """Why the stated pixel size is not believed, as the rest of a sentence that begins with the file's name."""

    @property
    def pixel_size(self) -> PixelSize | None:
        return None if self.pixel_size_doubt else self.scenes[0].pixel_size
