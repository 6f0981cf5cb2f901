"""Pixel sizes as files state them and as people type them."""

import math
import re

from napari_histo_anomaly.errors import PixelSizeError
from napari_histo_anomaly.geometry import PLAUSIBLE_MPP, PixelSize

_UNITS = {
    1e-6: "pm picometer",
    1e-4: "Å angstrom",
    1e-3: "nm nanometer nanometre",
    1.0: "um µm μm micron microns micrometer micrometre",
    1e3: "mm millimeter millimetre",
    1e4: "cm centimeter centimetre",
    25400.0: "in inch",
    1e6: "m meter metre",
}
UM_PER_UNIT = {name: um for um, names in _UNITS.items() for name in names.split()}
PLAUSIBLE = f"{PLAUSIBLE_MPP[0]:g} to {PLAUSIBLE_MPP[1]:g} µm"
EXAMPLES = "about 0.25 for a 40x scan, 0.5 for 20x"
_TYPED = re.compile(
    r"(\d*[.,]?\d+|\d+[.,])\s*(?:mpp|(?:[uµμ]m|microns?)(?:\s*(?:/|per)\s*(?:px|pixel))?)?", re.IGNORECASE
)


def parse_mpp(text: str) -> float:
    """Read micrometres per pixel as typed: with a decimal point or comma, and with or without the unit."""
    match = _TYPED.fullmatch(text.strip())
    if match is None:
        raise PixelSizeError(f"'{text}' is not a pixel size. Give it in micrometres: {EXAMPLES}.")
    return given_pixel_size(float(match[1].replace(",", "."))).mpp


def given_pixel_size(mpp: float) -> PixelSize:
    """Make a pixel size of the user's number. Raise `PixelSizeError` if it is not plausible."""
    size = PixelSize(float(mpp), float(mpp))
    if not size.is_plausible:
        raise PixelSizeError(f"A pixel size of {mpp:g} µm is not plausible. Give one from {PLAUSIBLE}: {EXAMPLES}.")
    return size


def stated_pixel_size(x: object, y: object, units: tuple[str, str] = ("um", "um")) -> PixelSize | None:
    """Make a pixel size of values from a file's metadata, or return None if they are absent or make no sense."""
    try:
        sides = [
            float(str(side).replace(",", ".")) * UM_PER_UNIT[unit] for side, unit in zip((x, y), units, strict=True)
        ]
    except (ValueError, KeyError):
        return None
    # Units and rationals leave noise in the last digits, which would make square pixels oblong.
    return PixelSize(*(round(side, 9) for side in sides)) if all(0 < side < math.inf for side in sides) else None
