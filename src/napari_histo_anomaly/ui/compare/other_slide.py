"""The slide that the shown one is compared with. All that is here is slow, and runs on a worker's thread."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_histo_anomaly.alignment import Alignment
from napari_histo_anomaly.case import Case, SectionMatcher
from napari_histo_anomaly.case.levels.counterparts import matches_at
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.review import ReviewState, SlideReview
from napari_histo_anomaly.slide import Slide
from napari_histo_anomaly.ui.compare.pane import PlacedPixels
from napari_histo_anomaly.ui.view.camera import View

_MOST_LOOSE_SLIDES = 8  # each takes a second or two to align


@dataclass(frozen=True, eq=False)
class OtherSlide:
    """A slide that is open for comparison, with its alignment to the shown one."""

    review: SlideReview
    slide: Slide
    """Opened for the comparison alone, so that closing a slide in the window does not close this."""
    alignment: Alignment
    """From the shown slide to this one."""
    overview: PlacedPixels

    @classmethod
    def open(cls, matcher: SectionMatcher, shown: ReviewState, review: SlideReview) -> OtherSlide:
        """Open a review's slide, and align the shown one to it unless that is stored."""
        alignment, slide = _aligned(matcher, shown, review), review.info.open()
        return cls(review, slide, _warmed(alignment), (slide.pyramid()[-1][:, :], (0, 0, *slide.size_um)))

    def realigned(self, matcher: SectionMatcher, shown: ReviewState, clicks: Sequence[Sequence] = ()) -> OtherSlide:
        """Align again: through the clicks on the shown slide and on this one or, without any, automatically."""
        with shown.info.open() as slide:
            if clicks:
                alignment = matcher.correct(slide, self.slide, np.array(clicks[0]), np.array(clicks[1]))
            else:
                alignment = matcher.align(slide, self.slide, afresh=True)
        return replace(self, alignment=_warmed(alignment))

    def read(self, view: View, pixel_ratio: float) -> PlacedPixels | None:
        """Read the pixels of a view, or None if it lies off the slide."""
        levels, size_um = self.slide.pyramid(), np.array(self.slide.size_um)
        halvings = math.log2(view.um_per_px / pixel_ratio / self.slide.require_pixel_size().mpp)
        level = levels[int(np.clip(halvings + 0.3, 0, len(levels) - 1))]
        step_um = size_um / level.shape[1::-1]
        near, far = (np.reshape(view.bounds_um, (2, 2)) / step_um + [[-1], [2]]).clip(0, level.shape[1::-1]).astype(int)
        if (far <= near).any():
            return None
        return level[near[1] : far[1], near[0] : far[0]], (*near * step_um, *(far - near) * step_um)


def candidates_for(shown: ReviewState, case: Case, opened: Sequence[SlideReview]) -> list[SlideReview]:
    """List the other slides of the shown one's block, those with another stain first.

    A slide that is in no case has no block, and gets the open slides that are in none either. The shown slide itself
    comes last, if it holds several sections.
    """
    mates = {each.info.fingerprint: each for each in case.block_mates(shown.info.fingerprint)}
    itself = [review] if (review := mates.pop(shown.info.fingerprint, None)) and len(shown.sections) > 1 else []
    others = list(mates.values())
    if not case.accession:
        loose = [each for each in opened if each.info != shown.info and not Case.of(each).accession]
        others = loose[-_MOST_LOOSE_SLIDES:]
    return sorted(others, key=lambda each: each.state.staining.stain == shown.staining.stain) + itself


def best_of(
    matcher: SectionMatcher, shown: ReviewState, point_um: np.ndarray, candidates: Sequence[SlideReview]
) -> SlideReview | None:
    """Choose the first candidate that holds a place of the shown slide, or else the first that matches anywhere."""
    matching = None
    for review in candidates:
        alignment = _alignment_if_readable(matcher, shown, review)
        if matches_at(alignment, shown, point_um, review.state):
            return review
        matching = matching or (review if alignment else None)
    return matching


def _alignment_if_readable(matcher: SectionMatcher, shown: ReviewState, review: SlideReview) -> Alignment:
    try:
        return _aligned(matcher, shown, review)
    except SlideError:
        return Alignment()


def _aligned(matcher: SectionMatcher, shown: ReviewState, review: SlideReview) -> Alignment:
    if (alignment := matcher.stored(shown.info, review.info)) is not None:
        return alignment
    with shown.info.open() as a, review.info.open() as b:
        return matcher.align(a, b)


def _warmed(alignment: Alignment) -> Alignment:
    """Solve an alignment's warps now. That happens on first use, which would stall the window."""
    for warp in alignment.warps:
        warp.inverse(warp.target[:1])
    return alignment
