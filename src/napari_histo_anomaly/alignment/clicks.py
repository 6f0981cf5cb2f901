"""The user's correction of an alignment, by clicking the same two or three places on both sections."""

import numpy as np
import shapely
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist, pdist

from napari_histo_anomaly.alignment.alignment import Alignment, Ring, as_points
from napari_histo_anomaly.alignment.capsule import fitted_to_capsule
from napari_histo_anomaly.alignment.matching import LEAST_EVIDENCE, leads, refined, tested
from napari_histo_anomaly.alignment.poses import PoseSearch
from napari_histo_anomaly.alignment.section_image import Frame, Piece, PointMap, SectionImage
from napari_histo_anomaly.alignment.warp import BEND_UM, Warp, rigid_fit
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.slide import Slide

_LEAST_APART_UM = 100
_MOST_RESIZED = 2
_CLICK_ERROR_UM = 200
_ALL_BUT_EXACT = 1e-4


def corrected(alignment: Alignment, a: Slide, b: Slide, on_a: ArrayLike, on_b: ArrayLike) -> Alignment:
    """Replace one node's match by one that passes through two or three given pairs of points.

    Between those it follows the tissue, if the two sections are alike enough for that.

    Parameters
    ----------
    alignment : Alignment
        The alignment so far, which may be empty. Its matches of other nodes are kept.
    a, b : Slide
        The two open slides.
    on_a, on_b : array-like
        The same places on each slide, as rows of x and y in micrometres.

    Returns
    -------
    Alignment
        A new alignment from `a` to `b`.

    Raises
    ------
    DataError
        If there are too few points, or they lie too close together, or much further apart on one slide.

    Examples
    --------
    >>> from napari_histo_anomaly.alignment import Alignment, corrected
    >>> on_a, on_b = [(500, 500), (1600, 500)], [(1520, 920), (440, 1110)]
    >>> with histo.open_slide(slide_path) as a, histo.open_slide(next_level_path) as b:
    ...     alignment = corrected(Alignment(), a, b, on_a, on_b)
    >>> alignment.map_um(on_a).round(-1).tolist()
    [[1520.0, 920.0], [440.0, 1110.0]]
    """
    on_a, on_b = as_points(on_a), as_points(on_b)
    _check(on_a, on_b)
    source, target = _clicked_piece(a, on_a), _clicked_piece(b, on_b)
    mirrored = _is_mirrored(source, target, on_a, on_b)
    rough: PointMap = rigid_fit(on_a, on_b, mirrored)
    match = tested(source, target, rough, mirrored)
    if match and match.evidence >= LEAST_EVIDENCE and _error_um(match.warp, on_a, on_b) < _CLICK_ERROR_UM:
        warp = refined(match, source.image.own_territory[source])
        if leads(match, PoseSearch(source).poses_on(target)):  # or a close fit would follow chance likenesses
            warp = fitted_to_capsule(source, target, warp)
        rough, places, bend_um = warp, warp.source, warp.bend_um
    else:
        places, bend_um = Frame.over(source.view, source.view_um / 16).points().reshape(-1, 2), BEND_UM
        places = places[shapely.dwithin(source.outline, shapely.points(places), source.view_um / 16)]
    places = np.vstack([on_a, places[cdist(places, on_a).min(axis=1) > _LEAST_APART_UM]])
    # Each place is moved as the nearest clicks had to be.
    weights = 1 / (cdist(places, on_a, "sqeuclidean") + 1e-6)
    moves = weights @ (on_b - rough(on_a)) / weights.sum(axis=1, keepdims=True)
    new = [Warp.through(places, rough(places) + moves, mirrored, _ALL_BUT_EXACT, bend_um)]

    firsts, seconds = [source], [target]
    if a.fingerprint == b.fingerprint:
        new, firsts, seconds = [*new, new[0].inverse], [source, target], [source, target]
    kept = [warp for warp in alignment.warps if not any(_starts_on(warp, piece) for piece in firsts)]
    unmatched = _without(alignment.unmatched[0], firsts), _without(alignment.unmatched[1], seconds)
    return Alignment(warps=(*new, *kept), unmatched=unmatched)


def _check(on_a: np.ndarray, on_b: np.ndarray) -> None:
    """Refuse clicks that are too few, too close together, or much further apart on one section than on the other."""
    if len(on_a) != len(on_b) or len(on_a) < 2 or not np.isfinite([on_a, on_b]).all():
        raise DataError("Click two or three places, each on both sections.")
    if min(pdist(on_a).min(), pdist(on_b).min()) < _LEAST_APART_UM:
        raise DataError("Two of these places are too close together. Click places that lie far apart on the node.")
    if not 1 / _MOST_RESIZED < (factor := pdist(on_b).sum() / pdist(on_a).sum()) < _MOST_RESIZED:
        raise DataError(
            f"These places lie {max(factor, 1 / factor):.1f} times as far apart on one section as on the other. "
            "Click them again, or check the slides' pixel sizes."
        )


def _clicked_piece(slide: Slide, clicks: np.ndarray) -> Piece:
    image, around = SectionImage.of(slide), shapely.multipoints(clicks)
    if not image.pieces:
        raise DataError(f"No tissue was found on {slide.name}, so there is nothing to align.")
    return min(image.pieces, key=lambda piece: piece.outline.distance(around.centroid))


def _is_mirrored(source: Piece, target: Piece, on_a: np.ndarray, on_b: np.ndarray) -> bool:
    """Return whether one section mirrors the other. Three clicks in a triangle settle it, and else the images do."""
    fits = [rigid_fit(on_a, on_b, mirrored) for mirrored in (False, True)]
    plain_um, mirrored_um = (_error_um(fit, on_a, on_b) for fit in fits)
    if abs(plain_um - mirrored_um) > _CLICK_ERROR_UM / 2:
        return mirrored_um < plain_um
    frame = Frame.over(source.view, source.view_um / 32)
    fixed = source.image.texture(frame.points(), frame.step_um)
    plain, mirrored = (np.vdot(fixed, target.image.texture(frame.mapped(fit), frame.step_um)) for fit in fits)
    return bool(mirrored > plain)


def _error_um(mapping: PointMap, on_a: np.ndarray, on_b: np.ndarray) -> float:
    return float(np.linalg.norm(mapping(on_a) - on_b, axis=1).max())


def _starts_on(warp: Warp, piece: Piece) -> bool:
    return bool(piece.image.own_territory[piece].holds(warp.source).mean() > 0.5)


def _without(rings: tuple[Ring, ...], pieces: list[Piece]) -> tuple[Ring, ...]:
    """Drop the outlines that belong to these pieces."""
    inside = shapely.multipoints([piece.outline.point_on_surface() for piece in pieces])
    return tuple(ring for ring in rings if not shapely.Polygon(ring).intersects(inside))
