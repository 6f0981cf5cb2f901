"""What every format's reader returns, and the errors and size checks that the readers share."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.geometry import Box, PixelSize
from napari_histo_anomaly.slide.levels.canvas import Scene
from napari_histo_anomaly.slide.levels.level import PyramidLevel, Scale

MAX_SIDE_PX = 1_000_000
MAX_AREA_PX = 100_000_000_000
MAX_PIECE_PX = 150_000_000
"""The most that is decoded in one piece: a snapshot, or one strip, tile or chunk."""
CONVERT = "Export it again as a tiled, pyramidal RGB TIFF with JPEG or Deflate compression."
MAX_SCENES = 256
MAX_PLANES = 128
COARSEST_SCAN_MPP = 2.0

# "macro" alone can also mean a macrometastasis, and a name with a dot in it begins with that of a file.
_SIDE_WORD = "(?:label|overview|thumbnail|preview|macro(?: mask)? image)"
_SIDE_NAME = re.compile(
    rf"^{_SIDE_WORD}\b(?!.*\.)|(?:\b|_){_SIDE_WORD}(?: image)?[])]?$|(?:^|- |[(\[])macro[])]?$", re.IGNORECASE
)

Stored = TypeVar("Stored", bound=PyramidLevel)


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


class NotColourError(SlideError):
    """The image is grey or multichannel."""


def not_colour(path: Address, what: str) -> SlideError:
    return NotColourError(
        f"{path} is {what}, and the models need a colour brightfield image. Use the RGB scan of the H&E slide."
    )


def incomplete(path: Address, why: str) -> SlideError:
    return SlideError(f"{path} is incomplete or damaged: {why}. Copy it again, or wait until the copy has finished.")


def vanished(path: Address, why: object) -> SlideError:
    return SlideError(
        f"{path} can no longer be read: {why}. Check that its drive or network share is connected, and open it again."
    )


def closed(path: Address) -> SlideError:
    return SlideError(f"{path} has been closed. Open it again.")


def unsupported(path: Address, what: str) -> SlideError:
    return SlideError(f"{path} uses {what} that is not supported. {CONVERT}")


def needs_a_disk(url: Address, what: str) -> SlideError:
    return SlideError(
        f"{url} is {what}, which is not read from a server. Download it and give its path, or convert it to a "
        "tiled TIFF, OME-Zarr or DICOMweb."
    )


def several_images(path: Address, what: str) -> SlideError:
    return SlideError(f"{path} holds {what}. Export each scanned region as a file of its own.")


def is_overview(size: PixelSize | None, others: Iterable[PixelSize | None]) -> bool:
    """Tell whether a picture is a photograph of the glass or label: too coarse to scan, and coarser than another."""
    finest = min((other.mpp for other in others if other and other.is_plausible), default=math.inf)
    return size is not None and size.mpp > max(COARSEST_SCAN_MPP, 1.5 * finest)


def is_side_name(name: str) -> bool:
    """Tell whether a name, such as "label image" or "a.vsi - overview", says that a picture is no tissue scan."""
    return _SIDE_NAME.search(name.strip()) is not None


def tissue_scenes(path: Address, scenes: list[Scene]) -> list[Scene]:
    """Leave out the scenes that are overviews, and move the largest to the front."""
    scenes = [scene for scene in scenes if not is_overview(scene.pixel_size, (each.pixel_size for each in scenes))]
    check_counts(path, len(scenes), max(len(scene.planes) for scene in scenes))
    main = max(scenes, key=lambda scene: scene.box.width * scene.box.height)
    return [main, *(scene for scene in scenes if scene is not main)]


def check_counts(path: Address, scenes: int, planes: int) -> None:
    """Refuse a file with more scenes or focal planes than the limits allow."""
    if scenes > MAX_SCENES or planes > MAX_PLANES:
        raise several_images(path, f"more than {MAX_SCENES} scanned regions or {MAX_PLANES} focal planes")


def check_size(path: Address, width: int, height: int) -> None:
    """Refuse a level whose size no slide has."""
    if min(width, height) < 1 or max(width, height) > MAX_SIDE_PX or width * height > MAX_AREA_PX:
        raise SlideError(
            f"{path} claims a size of {width:,} x {height:,} pixels, which no slide has (the limits are "
            f"{MAX_SIDE_PX:,} a side and {MAX_AREA_PX // 10**9} gigapixels). Its header is damaged: export it again."
        )


def check_piece(path: Address, width: int, height: int) -> None:
    """Refuse a picture, strip, tile or chunk that is too large to decode in one piece."""
    if width * height > MAX_PIECE_PX:
        raise SlideError(
            f"{path} claims a size of {width:,} x {height:,} pixels in one piece, and the limit is "
            f"{MAX_PIECE_PX // 10**6} megapixels. {CONVERT}"
        )


def level_scales(base: Box, level: Box, tile_size: tuple[int, int] | None = None) -> list[Scale]:
    """List the downsamples that could have made a level. Only a level with exactly one can be placed.

    The ratio of the sizes is inexact: a level is cut or padded to whole pixels, which gives ratios such as 4.0003, and
    some writers pad it to whole tiles.
    """
    if level == base:
        return [(1, 1)]
    ratio = max(base.width, base.height) / max(level.width, level.height)
    sides = (base.width, level.width), (base.height, level.height)
    nearest = [whole for whole in (2 ** round(math.log2(ratio)), round(ratio)) if whole >= 1]
    exact = [whole for whole in nearest if all(abs(full / whole - side) <= 1 for full, side in sides)]
    padded = [2**power for power in range(1, 12) if tile_size and _padded(base, 2**power, tile_size) == level]
    if exact or padded:
        return [(whole, whole) for whole in {*exact[:1], *padded}]
    is_stretched = all(abs(full / ratio - side) <= 2 for full, side in sides)
    return [(base.width / level.width, base.height / level.height)] if is_stretched else []


def _padded(base: Box, downsample: int, tile_size: tuple[int, int]) -> Box:
    width, height = tile_size
    return Box(
        0, 0, math.ceil(base.width / downsample / width) * width, math.ceil(base.height / downsample / height) * height
    )


def placed_levels(levels: list[Stored]) -> list[Stored]:
    """Give each level, finest first, its scale. One whose scale is in doubt is left out."""
    base = levels[0].box
    found = ((level, level_scales(base, level.box)) for level in levels)
    return [place(level, base, scales[0]) for level, scales in found if len(scales) == 1]


def place(level: Stored, base: Box, scale: Scale) -> Stored:
    """Give a stored level its scale, and cut off any padding."""
    level.scale = scale
    used = Box(0, 0, math.ceil(round(base.width / scale[0], 6)), math.ceil(round(base.height / scale[1], 6)))
    level.box = level.box.clipped_to(used)
    return level
