"""The errors with which the readers refuse a file, and the limits of size that they check."""

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.errors import SlideError

MAX_SIDE_PX = 1_000_000
MAX_AREA_PX = 100_000_000_000
MAX_PIECE_PX = 150_000_000
"""The most that is decoded in one piece: a snapshot, or one strip, tile or chunk."""
CONVERT = "Export it again as a tiled, pyramidal RGB TIFF with JPEG or Deflate compression."
MAX_SCENES = 256
MAX_PLANES = 128


class NotColourError(SlideError):
    """The image is grey or multichannel."""


def not_colour(path: Address, what: str) -> SlideError:
    return NotColourError(
        f"{path} is {what}, and the models need a colour brightfield image. Use the RGB scan of the H&E slide."
    )


def other_depth(path: Address, dtype: object) -> SlideError:
    return SlideError(f"{path} holds {dtype} samples, and only 8-bit and 16-bit colour is read. {CONVERT}")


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
