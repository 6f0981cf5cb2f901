"""Converts stored samples of any depth, with or without alpha, to 8-bit RGB."""

from collections.abc import Iterable

import numpy as np

from napari_histo_anomaly.slide.pyramid.region import WHITE

FULL_SCALE = 2**16 - 1
OVERSHOOT = 1.1
"""How far above the camera's own maximum shading correction may lift the glass."""
DARKEST_BRIGHTFIELD = 90


def used_bits(pieces: list[np.ndarray]) -> int:
    """Measure how many bits of 16 the camera filled. Taking 12 for 16 would turn the slide black.

    Hot pixels do not count, nor does the full-scale white with which converters fill unscanned areas.
    """
    values = np.concatenate([piece[::3, ::3, :3].ravel() for piece in pieces] or [np.zeros(1)])
    exposed = values[(values > 0) & (values < FULL_SCALE)]
    if exposed.size < values.size / 1000 + 1:
        return 16
    brightest = np.quantile(exposed, 0.999)
    return next(bits for bits in range(8, 17) if brightest < OVERSHOOT * 2**bits)


def is_brightfield(pieces: Iterable[np.ndarray]) -> bool:
    """Tell whether 8-bit pixels are mostly bright, as on glass, and not dark, as in fluorescence. Black is ignored."""
    brightest = np.concatenate([piece[::4, ::4].max(axis=2).ravel() for piece in pieces] or [np.zeros(1)])
    lit = brightest[brightest > 0]
    return bool(lit.size > brightest.size / 10 and np.median(lit) > DARKEST_BRIGHTFIELD)


def to_rgb(samples: np.ndarray, bits: int = 8, premultiplied: bool = False) -> np.ndarray:
    """Convert three or four samples a pixel to 8-bit RGB on white.

    Left black, unscanned areas would look like tissue.
    """
    if samples.dtype != np.uint8:
        samples = np.minimum(samples >> (bits - 8), WHITE).astype(np.uint8)
    rgb, alpha = samples[..., :3], samples[..., 3:]
    if alpha.size == 0 or alpha.min() == WHITE:
        return np.ascontiguousarray(rgb)
    colour = rgb if premultiplied else (rgb.astype(np.uint16) * alpha + WHITE // 2) // WHITE
    return (np.minimum(colour, alpha) + (WHITE - alpha)).astype(np.uint8)


def named_rgb_order(names: Iterable[str]) -> list[int] | None:
    """Find which of three channels are called red, green and blue, or return None if they are not."""
    plain = [name.strip().lower() for name in names]
    orders = (rgb for rgb in (["red", "green", "blue"], ["r", "g", "b"]) if sorted(rgb) == sorted(plain))
    return [plain.index(name) for name in next(orders, ())] or None
