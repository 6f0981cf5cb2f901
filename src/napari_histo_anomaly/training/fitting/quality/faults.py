"""Simulated faults. Each takes a square of RGB floats from 0 to 255 and a severity from 0 to 1."""

from collections.abc import Callable

import imagecodecs
import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import fft

from napari_histo_anomaly.training.data.augment import STAINS, UNMIXING

_GLASS = 246
_PENS = ((1, 1, 1), (0, 1, 1), (1, 0.1, 0.4), (1, 0.6, 0))
"""How much red, green and blue light is absorbed by a black, a red, a green and a blue pen."""


def blurred(rgb: np.ndarray, severity: float, rng: Generator) -> np.ndarray:
    """Blur as a lens, a moving stage or too few pixels do. Sigma is 1 px at a severity of a third, and 7 px at 1."""
    sigma, side = 8**severity - 1, len(rgb)
    down, across = fft.fftfreq(side)[:, None], fft.rfftfreq(side)
    kind = rng.choice(("soft", "disc", "motion", "coarse"), p=(0.5, 0.25, 0.1, 0.15))
    if kind == "coarse":
        return resized(resized(rgb, max(3, round(side / np.hypot(1, 2.4 * sigma)))), side)
    if kind == "motion":
        angle = rng.uniform(0, np.pi)
        passed = np.sinc(5 * sigma * (down * np.sin(angle) + across * np.cos(angle)))
    elif kind == "disc":
        passed = np.sinc(3.4 * sigma * np.hypot(down, across))
    else:
        passed = np.exp(-2 * (np.pi * sigma) ** 2 * (down**2 + across**2))
    return fft.irfft2(fft.rfft2(rgb, axes=(0, 1)) * passed.astype(np.float32)[..., None], (side, side), axes=(0, 1))


def inked(rgb: np.ndarray, severity: float, rng: Generator) -> np.ndarray:
    """Cover with ink of any colour. Dyes only absorb, while pigments also scatter and so hide what lies under them."""
    absorbs = rng.uniform(0, 1, 3) ** 1.5 if rng.random() < 0.5 else rng.choice(_PENS) + rng.uniform(0, 0.25, 3)
    absorbs = (absorbs / absorbs.max()).astype(np.float32)
    thickness = 1 + rng.uniform(0, 0.3) * clouds(len(rgb), rng.uniform(10, 60), rng, rng.uniform(1, 4))
    passed = np.exp(-3.5 * severity**1.3 * absorbs * thickness)
    scattered = severity * rng.uniform(0, 0.85) if rng.random() < 0.4 else 0
    return passed * (rgb + scattered * (_GLASS - rgb))


def folded(rgb: np.ndarray, severity: float, rng: Generator) -> np.ndarray:
    """Add up to three more layers of the section, which lie a little out of focus."""
    density, layers = density_of(rgb), 3 * severity
    total = density.copy()
    for turn in rng.permutation(3)[: int(np.ceil(layers))]:
        layer = np.roll(np.rot90(density, turn + 1), rng.integers(len(rgb), size=2), (0, 1))
        total += min(layers, 1) * layer
        layers -= 1
    stray_light = rng.uniform(0, 25)
    light = light_through(total) * (1 - stray_light / 255) + stray_light
    return blurred(light, rng.uniform(0, 0.35), rng) if rng.random() < 0.5 else light


def under_air(rgb: np.ndarray, severity: float, rng: Generator) -> np.ndarray:
    """Imitate air under the coverslip.

    Without mountant, tissue refracts: it turns grey or brown, mottled and soft, and a bubble has a dark rim.
    """
    side, density = len(rgb), density_of(rgb)
    grey = density.mean(axis=2, keepdims=True)
    density += severity * rng.uniform(0.2, 1) * (grey - density)
    edges = np.hypot(*np.gradient(grey[..., 0]))[..., None]
    mottle = np.maximum(0.6 + 0.5 * clouds(side, rng.uniform(3, 14), rng), 0)
    refracted = rng.uniform(0, 3) * edges + rng.uniform(0, 1) ** 2 * 1.3 * mottle + rng.uniform(0, 0.4)
    brown = 1 + rng.uniform(0, 0.25) * np.array([-1, 0, 0.7], np.float32)
    light = light_through(density + severity * refracted * brown)
    light += severity * rng.uniform(0, 0.6) * (rng.uniform(120, 230) - light)
    if rng.random() < 0.3:
        rims = np.abs(clouds(side, rng.uniform(15, 90), rng)) < rng.uniform(0.1, 0.5) * severity
        light *= 1 - np.float32(rng.uniform(0.5, 0.85)) * rims
    return blurred(light, severity * rng.uniform(0.2, 0.75), rng)


def paled(rgb: np.ndarray, severity: float, rng: Generator) -> np.ndarray:
    """Fade both dyes, the haematoxylin alone or the scanner's contrast, down to a twelfth."""
    left, kind = 12**-severity, rng.random()
    if kind < 0.35:
        white = rng.uniform(235, 255)
        return white + left * (rgb - white)
    amounts = np.array([left, left ** rng.uniform(0, 1) if kind < 0.6 else left, left], np.float32)
    return light_through(density_of(rgb) @ (UNMIXING * amounts) @ STAINS)


def darkened(rgb: np.ndarray, severity: float, rng: Generator) -> np.ndarray:
    """Strengthen both dyes or mostly one, up to five times, or dim the light."""
    if rng.random() < 0.2:
        return rgb * 8**-severity
    powers = rng.permutation([1, rng.uniform(0.3, 1) if rng.random() < 0.4 else 1])
    amounts = (5 ** (severity * np.append(powers, powers.mean()))).astype(np.float32)
    return light_through(density_of(rgb) @ (UNMIXING * amounts) @ STAINS)


def compressed(rgb: np.ndarray, severity: float, rng: Generator) -> np.ndarray:
    """Compress as JPEG, of quality 50 at a severity of 0, 12 at a half and 3 at 1.

    Some scanners compress finer pixels, so some patches are enlarged first.
    """
    quality = 50 * 17**-severity
    if rng.random() < 0.2:
        return resized(as_jpeg(resized(rgb, 2 * len(rgb)), quality / 2.5), len(rgb))
    return as_jpeg(rgb, quality)


SIMULATED: dict[str, Callable[[np.ndarray, float, Generator], np.ndarray]] = {
    "fold": folded,
    "pale": paled,
    "dark": darkened,
    "air": under_air,
    "blur": blurred,
    "ink": inked,
    "compression": compressed,
}
"""Each fault's simulation, in the order in which the faults befall a slide."""


def density_of(rgb: np.ndarray) -> np.ndarray:
    """Turn RGB into optical densities, of which bare glass has none."""
    return -np.log(np.maximum(rgb, 1) / _GLASS)


def light_through(density: np.ndarray) -> np.ndarray:
    """Turn optical densities into RGB."""
    return np.minimum(_GLASS * np.exp(-density), 255)


def as_bytes(rgb: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray((rgb + 0.5).clip(0, 255), np.uint8)


def as_jpeg(rgb: np.ndarray, quality: float) -> np.ndarray:
    """Compress pixels as JPEG, and decode them again."""
    encoded = imagecodecs.jpeg8_encode(as_bytes(rgb), level=max(1, round(quality)))
    return imagecodecs.jpeg8_decode(encoded).astype(np.float32)


def resized(rgb: np.ndarray, side_px: int) -> np.ndarray:
    return np.asarray(Image.fromarray(as_bytes(rgb)).resize((side_px, side_px), Image.Resampling.BICUBIC), np.float32)


def clouds(side_px: int, grain_px: float, rng: Generator, stretch: float = 1) -> np.ndarray:
    """Make smooth noise with a spread of about 1, as side x side x 1. `stretch` draws it out into streaks."""
    size = rng.permutation([round(side_px / grain_px * stretch) + 1, round(side_px / grain_px) + 1])
    noise = Image.fromarray(rng.standard_normal(size, np.float32))
    return np.asarray(noise.resize((side_px, side_px), Image.Resampling.BICUBIC))[..., None]
