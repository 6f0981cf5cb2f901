"""A training patch becomes an example: another laboratory's view of it, with known faults or none."""

from itertools import permutations

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from napari_histo_anomaly.models.faults import CHANNELS
from napari_histo_anomaly.training.data.augment import STAINS, UNMIXING
from napari_histo_anomaly.training.fitting.quality import faults
from napari_histo_anomaly.training.fitting.quality.faults import SIMULATED, as_bytes, clouds

_MARGIN_PX = 8
_SHARES = {
    "glass": 0.1,
    "painted": 0.02,
    "pigment": 0.07,
    "blood": 0.03,
    "wrong size": 0.25,
    "swapped": 0.1,
    "coarse": 0.1,
}
_FAULTS_AT_ONCE = (0.36, 0.54, 0.1)
_HAS_EDGES = ("ink", "fold", "air", "blur")
_OTHER_ORDERS = list(permutations(range(3)))[1:]
_BLACK = 28
_THICK_INK = 0.4
_DRY = 0.45


def make_example(patch: np.ndarray, side_px: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Spoil a patch at random. Return its pixels, and the right value of each of the quality network's channels."""
    has = {name: rng.random() < share for name, share in _SHARES.items()}
    truth, canvas_px = dict.fromkeys(CHANNELS, 0.0), side_px + _MARGIN_PX
    if has["glass"]:
        rgb = _bare_glass(canvas_px, rng)
    else:
        wrong_size = rng.choice((-2, -1, 1, 2), p=(0.07, 0.5, 0.37, 0.06)) if has["wrong size"] else 0
        truth["cell_size"] = wrong_size + rng.uniform(-0.3, 0.3)
        rgb = _zoomed(patch, 2 ** truth["cell_size"], canvas_px, rng)
        truth["solid"] = _solidity(rgb)
        if truth["solid"] and (has["pigment"] or has["blood"]):
            rgb = _with_pigment(rgb, rng) if has["pigment"] else _with_blood(rgb, rng)
        rgb = _restained(rgb, rng)

    chosen = rng.choice(list(SIMULATED), rng.choice(len(_FAULTS_AT_ONCE), p=_FAULTS_AT_ONCE), replace=False)
    if has["glass"] and rng.random() < 0.5:
        chosen = np.array(["ink"])
    elif abs(truth["cell_size"]) > 0.5 and rng.random() < 0.5:
        chosen = chosen[:0]
    for fault in (each for each in SIMULATED if each in chosen):
        severity = rng.uniform(0.03, 1) * (1 if len(chosen) == 1 else 0.7)
        cover = _cover(canvas_px, rng) if fault in _HAS_EDGES and rng.random() < 0.2 else np.ones(1, np.float32)
        rgb = rgb + cover * (SIMULATED[fault](rgb, severity, rng) - rgb)
        truth[fault] = severity * float(cover.mean())
    if has["painted"]:
        rgb = _paint(canvas_px, rng)
        truth = dict.fromkeys(CHANNELS, 0.0) | {"ink": 1.0}
    elif has["swapped"] and not truth["ink"]:
        rgb = rgb[..., _OTHER_ORDERS[-1] if rng.random() < 0.7 else rng.choice(_OTHER_ORDERS)]
        truth["swapped"] = 1
    # Thick ink on glass looks just like ink that hides tissue. Nor can dry tissue be told from dry fat.
    is_plain_ink = (has["painted"] or has["glass"]) and truth["ink"] > _THICK_INK
    is_dry_tissue = not has["glass"] and truth["air"] > _DRY and truth["solid"] < 0.5
    truth["opaque"] = float(is_plain_ink or is_dry_tissue or (_brightest(rgb) < _BLACK).mean() > 0.9)
    truth["solid"] *= 1 - truth["opaque"]

    if has["coarse"] and not truth["compression"]:
        coarseness = rng.uniform(1.15, 2.1)
        coarse = faults.as_jpeg(faults.resized(rgb, round(canvas_px / coarseness)), rng.uniform(65, 95))
        rgb, truth["blur"] = faults.resized(coarse, canvas_px), max(truth["blur"], 0.22 * (coarseness - 1))
    elif not truth["compression"]:
        rgb = _scanned(rgb, rng)
    top, left = rng.integers(_MARGIN_PX + 1, size=2)
    return as_bytes(rgb[top : top + side_px, left : left + side_px]), np.array([*truth.values()], np.float32)


def _zoomed(patch: np.ndarray, zoom: float, side_px: int, rng: Generator) -> np.ndarray:
    """Cut a view of a patch at another scale.

    Sharpness must not give the zoom away, so what is enlarged gets fine grain and what is reduced is softened.
    """
    wanted_px = side_px / zoom
    short_px = max(0, int(np.ceil(wanted_px)) - len(patch))
    source = np.pad(patch, ((0, short_px), (0, short_px), (0, 0)), "symmetric") if short_px else patch
    left, top = rng.uniform(0, len(source) - wanted_px, 2)
    box = (left, top, left + wanted_px, top + wanted_px)
    image = Image.fromarray(source).resize((side_px, side_px), Image.Resampling.LANCZOS, box)
    if zoom < 0.8 and rng.random() < 0.8:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.85)))
    elif rng.random() < 0.35:
        image = image.filter(ImageFilter.UnsharpMask(0.6 * zoom, round(rng.uniform(20, 110) * zoom), 0))
    rgb = np.asarray(image, np.float32)
    if zoom > 1.3 and rng.random() < 0.7:
        grain = np.pad(patch, ((0, max(0, side_px - len(patch))),) * 2 + ((0, 0),), "symmetric")[:side_px, :side_px]
        rgb = rgb + rng.uniform(0.3, 1) * (grain - faults.resized(faults.resized(grain, side_px // 2), side_px))
    return rgb.clip(0, 255)


def _solidity(rgb: np.ndarray) -> float:
    """Rate a view as 1 if it could be a deposit, and as 0 for fat, glass, loose strands and lymph.

    Tumour always has nuclei.
    """
    brightest, green = _brightest(rgb), rgb[..., 1]
    stained = ((brightest - green > 16) | (brightest < 170)).mean()
    measures = (stained, (0.35, 0.6)), ((green < 175).mean(), (0.05, 0.2)), (rgb[..., 0].std(), (10, 20))
    return float(min(np.interp(value, rising, (0, 1)) for value, rising in measures))


def _brightest(rgb: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])


def _restained(rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """Change the hues and amounts of dye by as much as ordinary laboratories differ."""
    spread = rng.uniform(0.2, 1.1)
    amounts = np.exp(spread * rng.normal(0, (0.16, 0.25, 0.25)))[:, None]
    mixing = UNMIXING @ (amounts * (STAINS + spread * rng.normal(0, 0.055, (3, 3))))
    tint = spread * rng.normal(0, 0.025, 3)
    return faults.light_through(faults.density_of(rgb) @ mixing.astype(np.float32) + tint.astype(np.float32))


def _with_pigment(rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """Add clumps of black or brown granules, which are no fault."""
    side = len(rgb)
    granules = clouds(side, rng.uniform(1.5, 4), rng) + clouds(side, rng.uniform(8, 25), rng) - rng.uniform(0.2, 1.8)
    colour = np.array([1, 1, 1] if rng.random() < 0.6 else [0.35, 0.65, 1], np.float32)
    return rgb * np.exp(-3 * granules.clip(0, 1) * colour)


def _with_blood(rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """Add a pool of red cells, which is no fault."""
    side = len(rgb)
    cells = (1 + rng.uniform(0.25, 0.6) * clouds(side, rng.uniform(2.5, 4.5), rng)).clip(0, 1.6)
    colour = rng.uniform((0.08, 0.8, 0.45), (0.45, 1.7, 1.1)).astype(np.float32)
    pool = (3 * (clouds(side, 40, rng) + rng.uniform(-0.3, 1.5))).clip(0, 1)
    return rgb + pool * (faults.light_through(cells * colour) - rgb)


def _bare_glass(side_px: int, rng: Generator) -> np.ndarray:
    """Draw glass or a paper label, with dust, fibres, print or bar codes on it."""
    is_paper = rng.random() < 0.4
    ground = rng.uniform(130 if is_paper else 215, 255) - rng.uniform(0, 50 if is_paper else 8, 3) * rng.random()
    image = Image.new("RGB", (side_px, side_px), tuple(ground.astype(int)))
    draw = ImageDraw.Draw(image)
    colour = tuple((rng.uniform(0, 120) + rng.uniform(0, 110, 3) * (rng.random() < 0.3)).astype(int))
    widest_px, is_upright = rng.choice((3, 8, 30)), rng.random() < 0.5
    for _ in range(rng.choice((0, 2, 5, 12))):
        x, y, other_x, other_y = rng.uniform(-10, side_px + 10, 4)
        width = int(rng.integers(1, widest_px + 1))
        if is_paper and is_upright:
            draw.rectangle((x, y, x + width, y + rng.choice((width, side_px))), colour)
        elif rng.random() < 0.5:
            draw.line((x, y, other_x, other_y), colour, width)
        else:
            draw.ellipse((x, y, x + width, y + width * rng.uniform(0.6, 1.5)), colour)
    rgb = np.asarray(image.filter(ImageFilter.GaussianBlur(4 * rng.random() ** 2)), np.float32)
    return rgb * (1 + rng.uniform(0, 0.06 if is_paper else 0.008) * clouds(side_px, rng.uniform(1, 20), rng))


def _paint(side_px: int, rng: Generator) -> np.ndarray:
    """Draw ink so thick that nothing shows through it."""
    colour = rng.uniform(0, 60) + rng.uniform(0, 170, 3) * (rng.random(3) < 0.3)
    return colour.astype(np.float32) * (1 + rng.uniform(0, 0.1) * clouds(side_px, rng.uniform(10, 60), rng))


def _cover(side_px: int, rng: Generator) -> np.ndarray:
    """Make a mask, from 0 to 1, of the part of a patch that a fault reaches."""
    return (0.5 + rng.uniform(1, 8) * (clouds(side_px, 50, rng) + 0.3)).clip(0, 1)


def _scanned(rgb: np.ndarray, rng: Generator) -> np.ndarray:
    """Add a camera's noise and ordinary compression, which come after any fault."""
    if rng.random() < 0.4:
        rgb = rgb + 4 * rng.random() ** 2 * rng.standard_normal((*rgb.shape[:2], rng.choice((1, 3))), np.float32)
    return faults.as_jpeg(rgb, rng.uniform(60, 96)) if rng.random() < 0.6 else rgb
