"""Decides which sections match, and follows each match down to fine detail."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from napari_histo_anomaly.alignment.alignment import Alignment, Ring
from napari_histo_anomaly.alignment.capsule import fitted_to_capsule
from napari_histo_anomaly.alignment.poses import Pose, PoseSearch
from napari_histo_anomaly.alignment.section_image import Frame, Piece, PointMap, SectionImage, Territory
from napari_histo_anomaly.alignment.squares import CELL_PX, Squares, match_squares
from napari_histo_anomaly.alignment.warp import Warp, straight_fit
from napari_histo_anomaly.errors import NoMatchError, SlideError
from napari_histo_anomaly.slide import Slide

MAX_NODES = 100
_FAILED_POSES = 5
_TEST_SIDES_PX = (70, 120)
_FINEST_SIDE_PX = 320
_LEAST_CORRELATION = 0.3
_AGREEING_PX = 1.5
_STIFF = 0.5
_FEWEST_SQUARES = 5
_FEWEST_COMPARED = 50
LEAST_EVIDENCE = 0.3
"""The share of squares that must agree. By chance, up to a fifth of those of two unrelated nodes do."""
_BEYOND_DOUBT = 0.65
_CLEAR_LEAD = 0.25
"""The share of the squares that a wrong pose leaves unexplained, which a match must explain."""


@dataclass(frozen=True)
class SectionMatch:
    """Two sections that match, and the rough warp from one to the other."""

    source: Piece
    target: Piece
    warp: Warp
    evidence: float
    """The share of its squares that agree."""

    @property
    def reversed(self) -> "SectionMatch":
        return SectionMatch(self.target, self.source, self.warp.inverse, self.evidence)


def align(a: Slide, b: Slide) -> Alignment:
    """Match the sections on two slides, whatever their rotation, mirroring, stain and pixel size.

    Parameters
    ----------
    a, b : Slide
        Two open slides. Given one slide twice, each section maps to another level of the same node beside it. A slide
        that holds no such levels maps onto itself.

    Returns
    -------
    Alignment
        The mapping from `a` to `b`.

    Raises
    ------
    NoMatchError
        If no section of `a` matches one of `b`.

    Examples
    --------
    >>> with histo.open_slide(slide_path) as a, histo.open_slide(next_level_path) as b:
    ...     alignment = histo.align(a, b)
    >>> alignment.map_um([(500, 500)]).round(-2).tolist()
    [[1500.0, 900.0]]
    """
    if alignment := match_sections(a, b):
        return alignment
    if a.fingerprint == b.fingerprint:
        corners = np.array([(0, 0), (1, 0), (0, 1)])
        return Alignment(warps=(Warp.through(corners * a.size_um, corners * b.size_um, mirrored=False),))
    raise NoMatchError(
        f"No section on {a.name} matches one on {b.name}. If they are levels of one block, check their pixel sizes, "
        "or click two or three pairs of points on them in the window."
    )


def match_sections(a: Slide, b: Slide) -> Alignment:
    """Align two slides. The result is empty if nothing matches. On one slide, no section is matched with itself."""
    for slide in (a, b):
        if (nodes := len(SectionImage.of(slide).pieces)) > MAX_NODES:
            raise SlideError(f"{slide.name} seems to hold {nodes} nodes, and at most {MAX_NODES} can be aligned.")
    first = SectionImage.of(a)
    second = first if (a.fingerprint, a.pixel_size) == (b.fingerprint, b.pixel_size) else SectionImage.of(b)
    matches = list(_matches(first.pieces, second.pieces, ties=True))
    matches += [each.reversed for each in (matches if first is second else _matches(second.pieces, first.pieces))]
    matches.sort(key=lambda each: -each.evidence)
    sources, targets = (
        _territories(first, [each.source for each in matches]),
        _territories(second, [each.target for each in matches]),
    )
    warps = [fitted_to_capsule(each.source, each.target, refined(each, sources[each.source])) for each in matches]
    return Alignment(warps=tuple(warps), unmatched=(_outside(first, sources), _outside(second, targets)))


def tested(source: Piece, target: Piece, mapping: PointMap, mirrored: bool) -> SectionMatch | None:
    """Follow a rough mapping, and measure how far the two sections' detail bears it out.

    Return None if hardly at all.
    """
    territory = source.image.own_territory[source]
    agreeing = compared = 0
    for side_px in _TEST_SIDES_PX:
        frame = Frame.over(source.view, source.view_um / side_px, CELL_PX)
        squares = match_squares(source.image, target.image, frame, territory, mapping, reach_px=5)
        agrees = _agreeing(squares, mirrored, frame.step_um)
        agreeing, compared = agreeing + int(agrees.sum()), compared + len(agrees)
        if agrees.sum() < max(_FEWEST_SQUARES, 0.1 * len(agrees)):
            return None
        mapping = warp = Warp.through(squares.source[agrees], squares.target[agrees], mirrored, _STIFF)
    return SectionMatch(source, target, warp, agreeing / max(compared, _FEWEST_COMPARED))


def leads(match: SectionMatch, poses: Iterable[Pose]) -> bool:
    """Return whether a match is clearly better than those that other poses give.

    Two nodes of one shape agree along their edges, but then they do so in other poses too.
    """
    if match.evidence >= _BEYOND_DOUBT:
        return True
    rim = shapely.get_coordinates(match.source.outline)
    for pose in poses:
        rival = tested(match.source, pose.target, pose.mapping, pose.mirrored)
        if rival and match.evidence - rival.evidence < _CLEAR_LEAD * (1 - rival.evidence):
            apart_um = np.linalg.norm(rival.warp(rim) - match.warp(rim), axis=1).mean()
            if apart_um > 0.05 * match.source.view_um:
                return False
    return True


def refined(match: SectionMatch, territory: Territory) -> Warp:
    """Follow a match outwards over its territory, and down to finer squares wherever those still agree."""
    left, top, right, bottom = bounds = territory.bounds
    finest_um = max(match.source.image.step_um, np.sqrt((right - left) * (bottom - top)) / _FINEST_SIDE_PX)
    warp = match.warp
    for step_um, rounds in ((3.4 * finest_um, 6), (2 * finest_um, 3), (finest_um, 1)):
        frame, reached = Frame.over(bounds, step_um, CELL_PX), _FEWEST_SQUARES
        for _ in range(rounds):  # on a section that is much bent, each round reaches a little further
            squares = match_squares(match.source.image, match.target.image, frame, territory, warp, reach_px=5)
            agrees = _agreeing_with_neighbours(squares, warp, step_um)
            if agrees.sum() <= reached:
                break
            source, target, reached = squares.source[agrees], squares.target[agrees], int(agrees.sum())
            kept = KDTree(source).query(warp.source)[0] > 1.5 * CELL_PX * step_um
            pairs = np.vstack([source, warp.source[kept]]), np.vstack([target, warp.target[kept]])
            warp = Warp.through(*pairs, warp.mirrored)
    return warp


def _matches(sources: Sequence[Piece], targets: Sequence[Piece], ties: bool = False) -> Iterator[SectionMatch]:
    """Yield the matches of each source with the targets that are larger, so that each pair is tried once.

    With `ties`, targets of the same size are tried too.
    """
    for index, source in enumerate(sources):
        if sources is targets:
            larger = [each for i, each in enumerate(targets) if (each.view_um, i) > (source.view_um, index)]
        else:
            larger = [
                each for each in targets if each.view_um > source.view_um or (ties and each.view_um == source.view_um)
            ]
        if not larger:
            continue
        search = PoseSearch(source)
        poses = sorted((pose for target in larger for pose in search.poses_on(target)), key=lambda pose: -pose.score)
        done: list[Piece] = []
        failures = 0
        for pose in poses:
            if pose.target in done:
                continue
            if match := _convincing(source, pose, [each for each in poses if each.target is pose.target]):
                done.append(pose.target)
                yield match
            elif (failures := failures + 1) == _FAILED_POSES:
                break


def _convincing(source: Piece, pose: Pose, all_poses: Sequence[Pose]) -> SectionMatch | None:
    """Return the match that a pose gives, if enough squares agree and it leads the other poses."""
    match = tested(source, pose.target, pose.mapping, pose.mirrored)
    others = [each for each in all_poses if each is not pose]
    return match if match and match.evidence >= LEAST_EVIDENCE and leads(match, others) else None


def _agreeing(squares: Squares, mirrored: bool, step_um: float) -> np.ndarray:
    """Mark the squares that fit one gently bent mapping."""
    agrees = found = squares.correlation > _LEAST_CORRELATION
    for limit_px, smoothing in ((4, None), (3, None), (2, _STIFF), (_AGREEING_PX, _STIFF)):
        if agrees.sum() < 4:
            return np.zeros_like(agrees)
        pairs = squares.source[agrees], squares.target[agrees], mirrored
        fit = straight_fit(*pairs) if smoothing is None else Warp.through(*pairs, smoothing)
        agrees = found & (np.linalg.norm(fit(squares.source) - squares.target, axis=1) < limit_px * step_um)
    return agrees


def _agreeing_with_neighbours(squares: Squares, warp: Warp, step_um: float) -> np.ndarray:
    """Mark the squares that have moved as most of those around them have. Chance matches move every which way."""
    if len(squares.source) < 9:
        return np.zeros(len(squares.source), bool)
    found = squares.correlation > _LEAST_CORRELATION
    moves = (squares.target - warp(squares.source)) / step_um
    _, around = KDTree(squares.source).query(squares.source, min(21, len(found)))
    alike = found[around] & (np.linalg.norm(moves[around] - moves[:, None], axis=-1) < 2)
    return found & (alike.mean(axis=1) >= 0.4)


def _territories(image: SectionImage, matched: Sequence[Piece]) -> dict[Piece, Territory]:
    """Share out the tissue among the matched pieces. An unmatched node goes with one that it hangs together with."""
    pieces = list(dict.fromkeys(matched))
    return dict(zip(pieces, image.territories(pieces), strict=True))


def _outside(image: SectionImage, territories: dict[Piece, Territory]) -> tuple[Ring, ...]:
    """Outline the nodes that lie in none of these territories."""
    alone = [
        piece.outline.convex_hull.simplify(50)
        for piece in image.pieces
        if not any(
            each.holds(shapely.get_coordinates(piece.outline.point_on_surface())).all() for each in territories.values()
        )
    ]
    return tuple(tuple(map(tuple, shapely.get_coordinates(each).round().tolist())) for each in alone)
