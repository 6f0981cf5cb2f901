"""The same place on another section, and how a finding that waits for an immunostain is settled there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike

from napari_histo_anomaly.alignment import Alignment, Warp
from napari_histo_anomaly.alignment.alignment import share
from napari_histo_anomaly.case.levels.matcher import SectionMatcher
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review import Call, Item, ReviewState, SlideReview

_SAME_PLACE_UM = 70
"""About how far out an alignment can be."""
_REACH_UM = 500
"""How far a match is trusted beyond the tissue that it was fitted on."""
_FITTED_SHARE = 0.5


@dataclass(frozen=True)
class Counterpart:
    """Another slide that holds the same place, and the warp that takes points there."""

    slide: ReviewState
    warp: Warp


def counterparts(
    matcher: SectionMatcher, slide: ReviewState, point_um: tuple[float, float], others: Sequence[ReviewState]
) -> list[Counterpart]:
    """List the sections that a place is aligned with, those of another stain first."""
    found = [
        Counterpart(other, warp)
        for other in others
        if (alignment := matcher.stored(slide.info, other.info))
        for warp in matches_at(alignment, slide, point_um, other)
    ]
    return sorted(found, key=lambda each: each.slide.staining.stain == slide.staining.stain)


def matches_at(alignment: Alignment, slide: ReviewState, point_um: ArrayLike, other: ReviewState) -> list[Warp]:
    """List the warps that take a place to the same tissue on another slide. There are none if that slide lacks it."""
    return [warp for warp in alignment.warps_at(*np.asarray(point_um)) if _is_matched(warp, slide, point_um, other)]


def can_settle(stain: ReviewState) -> bool:
    """Return whether a slide is known to be a stain for tumour cells."""
    return stain.staining.stain == "immunostain" and stain.staining.is_certain and stain.shows_tumour


def stained_at(item: Item, warp: Warp, stain: ReviewState) -> list[Item]:
    """List the findings on an immunostain that lie where an item of another section does, unless they are benign."""
    place = shapely.transform(item.outline.simplify(5).buffer(_SAME_PLACE_UM), warp).buffer(0)
    return [each for each in stain.items if each.call != "benign" and place.intersects(each.outline)]


def settle(
    review: SlideReview,
    item: Item,
    call: Call,
    stain: SlideReview,
    warp: Warp,
    reason: str = "",
    size_mm: float | None = None,
) -> Item | None:
    """Give a waiting finding the verdict that the user has reached on the stain, and move on.

    Tumour also confirms the stain's own findings there. Benign leaves them open, since they are stained all the same.
    `size_mm`, from the stain, replaces the finding's own. All of it is one step to undo.

    It raises DataError for a slide that is no such stain, or does not hold the place.
    """
    if not can_settle(stain.state):
        raise DataError(f"{stain.info.name} is not known to be an immunostain, so it cannot settle a finding.")
    if not _is_matched(warp, review.state, (item.x_um, item.y_um), stain.state):
        raise DataError(f"{stain.info.name} does not hold the place of finding {item.label}, so it cannot settle it.")
    there = [each for each in stained_at(item, warp, stain.state) if each.needs_verdict]
    title = f"{stain.info.name} ({stain.state.staining.title})"
    following = review.verdicts.judge_all([item], call, reason, title)
    if size_mm is not None:
        review.verdicts.set_size(review.queue.find(item.key) or item, size_mm, stain=title)
        review.queue.select(following)
        review.extend_undo_step(review.take_undo_step())
    if call == "tumour" and there:
        selected = stain.state.selected
        stain.verdicts.judge_all(there, call)
        stain.queue.select(selected)
        review.extend_undo_step(stain.take_undo_step())
    return following


def _is_matched(warp: Warp, slide: ReviewState, point_um: ArrayLike, other: ReviewState) -> bool:
    """Return whether a warp can be trusted at a place.

    A warp takes every place somewhere, even one in a neighbouring node that the other slide does not hold.
    """
    here, there = shapely.Point(point_um), shapely.Point(warp(np.array([point_um], float))[0])
    fitted = shapely.multipoints(warp.source).convex_hull
    if not (fitted.dwithin(here, _REACH_UM) and shapely.box(0, 0, *other.info.size_um).contains(there)):
        return False
    if (node := next((each for each in slide.sections if each.outline.contains(here)), None)) is None:
        return True
    is_in_a_node_there = not other.sections or any(each.outline.dwithin(there, _REACH_UM) for each in other.sections)
    return is_in_a_node_there and share(node.outline, fitted) > _FITTED_SHARE
