"""Samples of a slide's content, from which its fingerprint is made.

Verdicts are stored under the fingerprint, so nothing here may change what it returns for a file that it already reads.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel, tile_cache
from napari_histo_anomaly.slide.pyramid.sampling import spread

WHOLE_PX = 4_000_000
WHOLE_COARSEST_PX = 16_000_000
SPREAD_TILES = 64
TISSUE_TILES = 8


def digest_of(parts: Iterable[bytes | np.ndarray]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else np.ascontiguousarray(part).data)
    return digest.digest()


def fingerprint_of(base: Box, digest: bytes) -> str:
    """Make a fingerprint of level 0's size and a digest of the content."""
    return digest_of([b"%dx%d" % (base.width, base.height), digest]).hex()[:32]


def pixel_fingerprint(levels: Sequence[PyramidLevel], extra: bytes = b"") -> str:
    """Hash decoded pixels: all of one small level, and some level-0 tiles where that level shows tissue."""
    digest = _pixel_digest(levels, extra)
    tile_cache.forget({level.cache_id for level in levels})
    return fingerprint_of(levels[0].box, digest)


def sample_digest(planes: list[Sequence[PyramidLevel]]) -> bytes:
    """Hash the size of each plane, and a few tiles of its coarsest level."""
    parts: list[bytes | np.ndarray] = []
    for levels in planes:
        chosen = levels[-1].spread_tiles(max(2, SPREAD_TILES // len(planes)))
        pixels = digest_of(_tiles(levels[-1], chosen))
        parts.append(fingerprint_of(levels[0].box, pixels).encode())
    return digest_of(parts)


def _tiles(level: PyramidLevel, chosen: list[tuple[int, int]]) -> Iterator[np.ndarray]:
    for tile in chosen:
        level.prefetch(level.tile_box(*tile))
    return (level.make_tile(*tile).rgb for tile in chosen)


def _pixel_digest(levels: Sequence[PyramidLevel], extra: bytes) -> bytes:
    base = levels[0]
    small = next((level for level in levels if level.box.area <= WHOLE_PX), levels[-1])
    if small.box.area > WHOLE_COARSEST_PX:
        return digest_of([extra, *_tiles(small, small.spread_tiles(SPREAD_TILES))])
    overview = small.read(small.box).rgb
    sparse = overview[::8, ::8].astype(np.int16)
    rows, cols = np.nonzero(sparse[..., 0] - sparse[..., 1] > 15)
    places = [
        (cols[i] * 8 * small.scale[0], rows[i] * 8 * small.scale[1]) for i in spread(range(len(rows)), TISSUE_TILES)
    ]
    chosen = sorted({(int(x) // base.tile_width, int(y) // base.tile_height) for x, y in places})
    return digest_of([extra, overview, *_tiles(base, chosen)])
