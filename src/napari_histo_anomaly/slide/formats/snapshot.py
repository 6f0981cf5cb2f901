"""PNG and JPEG snapshots, and pixels in memory. Their dpi describes a screen or a printer, so it is ignored."""

from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import simplejpeg
from PIL import ImageOps
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from napari_histo_anomaly.slide.formats.common.digests import digest_of, fingerprint_of
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.common.refusals import check_piece, incomplete, not_colour
from napari_histo_anomaly.slide.formats.common.samples import to_rgb, used_bits
from napari_histo_anomaly.slide.pyramid.level import ArrayLevel
from napari_histo_anomaly.slide.pyramid.mosaic import Scene

PNG_BIT_DEPTH = 24
"""The position of the byte in a PNG file that holds its bits per sample."""


def opened_array(rgb: np.ndarray, icc_profile: bytes | None = None) -> OpenedFile:
    level = ArrayLevel(rgb)
    return OpenedFile([Scene([[level]])], lambda: fingerprint_of(level.box, digest_of([rgb])), icc_profile=icc_profile)


def open_snapshot(path: Path, is_png: bool) -> OpenedFile:
    try:
        # Not Image.open, whose own size limit would warn or refuse before ours can explain.
        with (PngImageFile if is_png else JpegImageFile)(path) as image:
            check_piece(path, *image.size)
            if image.mode not in ("RGB", "RGBA", "P", "CMYK"):
                raise not_colour(path, "a grey image")
            if not is_png:
                # Pillow paints over damage, and this decoder raises. An eighth of the size is enough for that.
                simplejpeg.decode_jpeg(path.read_bytes(), min_height=1, min_width=1)
            ImageOps.exif_transpose(image, in_place=True)
            samples = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
            opened = opened_array(to_rgb(samples), image.info.get("icc_profile"))
            return _with_all_bits(opened, path.read_bytes()) if is_png else opened
    except (OSError, SyntaxError, ValueError, RuntimeError) as error:
        raise incomplete(path, f"its pixels cannot be decoded ({error})") from error


def _with_all_bits(opened: OpenedFile, png: bytes) -> OpenedFile:
    """Decode a 16-bit PNG again if its camera fills fewer bits.

    Pillow keeps only the upper 8, which are nearly empty if the camera has 12.
    """
    if png[PNG_BIT_DEPTH] != 16 or (bits := used_bits([samples := imagecodecs.png_decode(png)])) == 16:
        return opened
    return replace(opened, scenes=[Scene([[ArrayLevel(to_rgb(samples, bits))]])], is_corrected=True)
