"""Slides with 16-bit samples as release 0.1.0 read them, when a single hot pixel could decide the bit depth."""

from collections.abc import Iterable

import numpy as np


def first_release_bits(pieces: Iterable[np.ndarray]) -> int:
    """Give the depth that release 0.1.0 took these samples to have. Fingerprints and stored maps were made with it."""
    brightest = max((int(piece[..., :3].max()) for piece in pieces), default=0)
    return next(bits for bits in (8, 10, 12, 14, 16) if brightest < 2**bits) if brightest else 16
