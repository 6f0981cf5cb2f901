"""Tells whether two pictures in a file show the same tissue, where the header does not say.

If they do, one is a level or a focal plane of the other. If not, each is a scanned region of its own.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide.pyramid.level import PyramidLevel
from napari_histo_anomaly.slide.pyramid.sampling import spread

WINDOW_PX = 512
WINDOWS_TRIED = 24
WINDOWS_USED = 3
GRIDS = (32, 16)
"""Windows are compared as grids of means. The coarser grid survives more blur."""
LEAST_CONTRAST = 5
SAME_SHARE = 0.7
"""Unrelated pictures get brighter in the same direction about half the time."""
DARKEST_GLASS = 225
LEAST_VOTES = 60
SAME_RESIDUAL = 0.3
"""In a tiny level most slopes are noise, but the steep ones match closely."""


def show_the_same(fine: PyramidLevel, other: PyramidLevel, step: float = 1) -> bool | None:
    """Tell whether two levels show the same tissue, or return None if `other` shows too little to tell.

    `step` pixels of `fine` span one of `other`.
    """
    side = min(int(WINDOW_PX / step), other.box.width, other.box.height)
    if side < min(GRIDS):
        return None
    cols, rows = other.box.width // side, other.box.height // side
    boxes = [Box(i % cols, i // cols, 1, 1).scaled(side) for i in spread(range(cols * rows), WINDOWS_TRIED)]
    contrast = {box: other.read(box).rgb[::2, ::2, 1].std() for box in boxes}
    chosen = [box for box in sorted(boxes, key=contrast.__getitem__) if contrast[box] > LEAST_CONTRAST][-WINDOWS_USED:]
    if not chosen:
        return None
    pairs = [
        (fine.read(Box(*(round(px * step) for px in (box.x, box.y, side, side)))).rgb, other.read(box).rgb)
        for box in chosen
    ]
    return any(_agree(pairs, min(cells, side), step > 1) for cells in GRIDS)


def _agree(pairs: list[tuple[np.ndarray, np.ndarray]], cells: int, is_level: bool) -> bool:
    """Tell whether pairs of windows, shrunk to `cells` a side, get brighter and darker in the same places."""
    means = np.array([[_means(rgb, cells) for rgb in pair] for pair in pairs])
    # Two sections of one block have much the same outline, so only the inside of the tissue has a vote.
    is_tissue = np.pad(means.min(axis=1) < DARKEST_GLASS, [(0, 0), (1, 1), (1, 1)], mode="edge")
    is_inside = np.asarray(sliding_window_view(is_tissue, (3, 3), axis=(1, 2)).all(axis=(3, 4)))
    votes = np.concatenate(
        [(is_inside[:, 1:] & is_inside[:, :-1]).ravel(), (is_inside[..., 1:] & is_inside[..., :-1]).ravel()]
    )
    one, other = (np.concatenate([np.diff(means[:, i], axis=axis).ravel() for axis in (1, 2)]) for i in (0, 1))
    votes &= np.maximum(abs(one), abs(other)) > 1
    if is_level and np.linalg.norm(one - other) < SAME_RESIDUAL * np.linalg.norm(one):
        return True
    return bool(votes.sum() >= LEAST_VOTES and (one * other > 0)[votes].mean() >= SAME_SHARE)


def _means(rgb: np.ndarray, cells: int) -> np.ndarray:
    return np.asarray(Image.fromarray(rgb[..., 1].astype(np.float32)).resize((cells, cells), Image.Resampling.BOX))
