"""The search for how one section lies against another: every turn, mirrored or not, on a very coarse image."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import shapely
from scipy import fft, ndimage
from skimage.transform import AffineTransform

from napari_histo_anomaly.alignment.alignment import share
from napari_histo_anomaly.alignment.section_image import Frame, Piece

_SIDE_PX = 40
_TURNS = 48
_SCALES = (0.87, 1.0, 1.15)
"""The sizes to try. Sections shrink, a node's girth changes with the level, and stated pixel sizes can be off."""
_MOST_LARGER = 2.5
_POSES_KEPT = 4
_SAME_TURNS = 2
_LEAST_OVERLAP = 0.3


@dataclass(frozen=True)
class Pose:
    """One way in which a piece may lie on a target: turned, mirrored, resized and shifted."""

    score: float
    target: Piece
    mapping: AffineTransform
    mirrored: bool


def _linear(mirrored: bool, turn: int, scale: float) -> np.ndarray:
    """Return the 2 x 2 matrix of a mirroring, a turn and a change of size."""
    angle = 2 * np.pi * turn / _TURNS
    return (
        scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * (-1 if mirrored else 1, 1)
    )


_LINEAR = np.array([_linear(*each) for each in product((False, True), range(_TURNS), _SCALES)])


class PoseSearch:
    """Looks for one piece on others that are at least as large."""

    def __init__(self, piece: Piece) -> None:
        self._piece = piece
        self._step_um = piece.view_um / _SIDE_PX
        points = Frame.over(piece.view, self._step_um).grown(4).points()
        texture = piece.image.texture(points, self._step_um) * piece.image.own_territory[piece].holds(points)
        offsets = np.stack(np.meshgrid(*[np.arange(_SIDE_PX) - (_SIDE_PX - 1) / 2] * 2), axis=-1)
        at = offsets.reshape(-1, 2) @ np.linalg.inv(_LINEAR).transpose(0, 2, 1) + (len(texture) - 1) / 2
        turned = ndimage.map_coordinates(texture, [at[..., 1], at[..., 0]], order=1).reshape(-1, _SIDE_PX, _SIDE_PX)
        turned *= np.linalg.norm(offsets, axis=-1) <= _SIDE_PX / 2
        self._turned = turned / (np.linalg.norm(turned, axis=(1, 2), keepdims=True) + np.float32(1e-6))
        self._spectra: dict[int, np.ndarray] = {}

    def poses_on(self, target: Piece) -> Iterator[Pose]:
        """Yield the best few poses of the piece on a target, no two of them alike."""
        if (larger := target.view_um / self._piece.view_um) > _MOST_LARGER:
            return
        side = 64 if larger < 1.3 else 96 if larger < 2 else 128
        half_um = side * self._step_um / 2
        frame = Frame.over((*(target.centre - half_um), *(target.centre + half_um)), self._step_um)
        if side not in self._spectra:
            self._spectra[side] = fft.rfft2(self._turned, (side, side)).conj()
        spectrum = fft.rfft2(target.image.texture(frame.points(), self._step_um))
        shifts = side - _SIDE_PX + 1
        scores = fft.irfft2(self._spectra[side] * spectrum)[:, :shifts, :shifts].reshape(len(_LINEAR), -1)
        best = scores.max(axis=1).reshape(2, _TURNS, len(_SCALES))
        for _ in range(_POSES_KEPT):
            index = int(best.argmax())
            row, col = divmod(int(scores[index].argmax()), shifts)
            centre = (np.array([col, row]) + _SIDE_PX / 2) * self._step_um + (frame.left_um, frame.top_um)
            matrix = np.vstack(
                [np.column_stack([_LINEAR[index], centre - _LINEAR[index] @ self._piece.centre]), (0, 0, 1)]
            )
            mapping = AffineTransform(matrix)
            mirrored, turn, _ = np.unravel_index(index, best.shape)
            # The image around the target may also show its neighbours, or the piece itself.
            if share(shapely.transform(self._piece.outline, mapping), target.outline) > _LEAST_OVERLAP:
                yield Pose(float(best.max()), target, mapping, bool(mirrored))
            best[mirrored, (turn + np.arange(-_SAME_TURNS, _SAME_TURNS + 1)) % _TURNS] = -np.inf
