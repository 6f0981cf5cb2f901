"""Joins the strokes of an outline that was drawn with the pen lifted in between."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from napari_histo_anomaly.slide.annotations.shapes import CLOSING_SHARE, line, polygon

WIDE_OPEN = 0.5
"""A stroke that ends this far from its start, for its length, encloses nothing. A half circle has 0.64."""
_CANDIDATES = 6


def is_open(points: np.ndarray) -> bool:
    """Tell whether a stroke stops short of its start. A polygon of a few corners does not repeat its first."""
    if len(points) < 3:
        return len(np.unique(points, axis=0)) == 2
    steps = _steps(points)
    return bool(_gap(points) > max(CLOSING_SHARE * steps.sum(), 1.2 * steps.max()))


def outlines(strokes: Sequence[np.ndarray]) -> Iterator[tuple[int, shapely.Geometry]]:
    """Join open strokes, and yield each outline with the index of one of its strokes. A wide open one is a line."""
    partners, done = _partners(strokes), set()
    # End 2i is the start of stroke i, and 2i + 1 its end. A chain with loose ends is followed from one of those.
    for first in sorted(range(2 * len(strokes)), key=partners.__contains__):
        chain, end = [], first
        while end >= 0 and end // 2 not in done:
            done.add(end // 2)
            chain.append(strokes[end // 2][:: -1 if end % 2 else 1])
            end = partners.get(end ^ 1, -1)
        if chain:
            points = np.concatenate(chain)
            yield first // 2, line(points) if _gap(points) > WIDE_OPEN * _steps(points).sum() else polygon([points])


def _partners(strokes: Sequence[np.ndarray]) -> dict[int, int]:
    """Pair each end of a stroke with the end of another that it meets. The nearest pairs are taken first."""
    from scipy.spatial import KDTree  # slow to import

    ends = np.concatenate([stroke[[0, -1]] for stroke in strokes])
    reach = [CLOSING_SHARE * _steps(stroke).sum() for stroke in strokes]
    distances, others = KDTree(ends).query(ends, min(_CANDIDATES, len(ends)))
    pairs = zip(
        distances.ravel().tolist(), np.indices(others.shape)[0].ravel().tolist(), others.ravel().tolist(), strict=True
    )
    partners: dict[int, int] = {}
    for distance, one, other in sorted(pairs):
        is_free = one // 2 != other // 2 and one not in partners and other not in partners
        if is_free and distance <= max(reach[one // 2], reach[other // 2]):
            partners |= {one: other, other: one}
    return partners


def _steps(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.diff(points, axis=0), axis=1)


def _gap(points: np.ndarray) -> float:
    return float(np.linalg.norm(points[-1] - points[0]))
