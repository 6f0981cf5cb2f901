"""Tries a network on a GPU before it is trusted, since a driver's wrong answer would look like any other."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from napari_histo_anomaly.scan.engines.devices import Device

T = TypeVar("T")

_TOLERANCE = 0.1
"""The mean error that passes, as a share of how much an output varies between the trial's patches."""
_DYES = ((170, 120, 180), (230, 150, 190), (90, 60, 150), (130, 85, 50))
"""Nuclei, stroma, lymphocytes and a brown stain."""
_logger = logging.getLogger(__name__)


def trial_patches(side_px: int) -> np.ndarray:
    """Draw a few patches of blotches, each in another colour and grain, as N x side x side x 3 bytes."""
    rows, cols = np.ogrid[:side_px, :side_px]
    grains = (np.sin(rows / step + cols**2 / (30 * step)) * np.cos(cols / (step - 1)) for step in (3, 5, 2, 7))
    patches = [np.add(dye, 55 * grain[..., None]) for dye, grain in zip(_DYES, grains, strict=True)]
    return np.clip(patches, 0, 255).astype(np.uint8)


def agrees(outputs: np.ndarray, expected: np.ndarray) -> bool:
    """Whether each channel of N x channels x rows x columns is as on the CPU, up to rounding."""
    if outputs.shape != expected.shape:
        return False
    cells = (0, 2, 3)
    variation = np.abs(expected - expected.mean(cells, keepdims=True)).mean(cells)
    allowed = _TOLERANCE * variation + 0.002 * np.abs(expected).mean(cells) + 1e-7
    return bool((np.abs(outputs - expected).mean(cells) <= allowed).all())


def first_that_passes(name: str, device: Device, load: Callable[[Device], T], is_right: Callable[[T], bool]) -> T | str:
    """Load a network on a GPU in its own precision or else in float32, or say why the CPU has to run it."""
    for each in dict.fromkeys((device, replace(device, precision="float32"))):
        try:
            if is_right(loaded := load(each)):
                return loaded
            why = "its answers differ from the CPU's"
        except (RuntimeError, TypeError) as error:  # MPS lacks some operators, and float64
            why = str(error).partition("\n")[0]
    _logger.warning(notice := f"{device.title} cannot run {name}, so the CPU does: {why}")
    return notice
