"""The alignments between a case's slides, and the user's word on which sections are one node.

They are kept in the verdict store, under the two slides, and so follow those from one case to another.
"""

from __future__ import annotations

import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.alignment import Alignment, Warp, corrected, match_sections
from napari_histo_anomaly.alignment.alignment import share
from napari_histo_anomaly.alignment.section_image import SectionImage
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.review import ReviewState, Section, SlideInfo, SlideReview
from napari_histo_anomaly.review.history import Titled
from napari_histo_anomaly.review.store.record_store import RecordStore, Undo
from napari_histo_anomaly.review.store.records import LEVELS_SUBJECT, Record
from napari_histo_anomaly.slide import Slide

_SAME_SECTION = 0.5

_aligning = threading.Lock()

SectionOn = tuple[ReviewState, Section]
"""A section, with the state of the slide that it is on."""


class StoredAlignment(Record):
    """The alignment of two slides, as it is stored.

    It maps from the slide with the lower fingerprint to the other, whose fingerprint is its key.
    """

    kind = "alignment"

    alignment: Alignment
    pixel_sizes: tuple[PixelSize, PixelSize]
    editions: tuple[str, str]


class Decision(Record):
    """The user's word on whether two sections are one node.

    Each section is given by a point in it, which outlasts merging and splitting, as its number does not.
    """

    kind = "same node"

    other_slide: str
    points_px: tuple[tuple[float, float], tuple[float, float]]
    is_same: bool


@dataclass(frozen=True)
class Link:
    """Two sections that match, or that the user has decided on."""

    first: SectionOn
    second: SectionOn
    is_same: bool | None
    """Whether they are one node, or None until the user has confirmed or refused that."""
    key: str = ""
    """The key of the stored `Decision`, if there is one."""

    @property
    def ends(self) -> frozenset[tuple[str, int]]:
        """The fingerprint and the number of each section. They identify the link, whichever way round it is."""
        return frozenset((slide.info.fingerprint, section.number) for slide, section in (self.first, self.second))

    def text_among(self, title_of: Callable[[ReviewState, Section], str]) -> str:
        """Name the two sections as their case does, such as "A1, node 1 of a.svs and A1, node 2 of b.svs"."""
        return " and ".join(f"{title_of(*end)} of {end[0].info.name}" for end in (self.first, self.second))


class SectionMatcher:
    """Aligns slides, and keeps the user's word on their sections. Any thread may use it.

    Aligning takes a second or two for each pair of slides.
    """

    def __init__(self) -> None:
        self._stores: dict[str, RecordStore] = {}

    def stored(self, a: SlideInfo, b: SlideInfo) -> Alignment | None:
        """Return the stored alignment from `a` to `b`, or None if they have not been compared as they are read now."""
        return _stored(self._store(_ordered(a, b)[0]), a, b)

    def align(self, a: Slide, b: Slide, afresh: bool = False) -> Alignment:
        """Return the alignment from `a` to `b`, which is made and stored if there is none.

        It is empty if nothing matches. `afresh` makes it again, and so drops the user's corrections.
        """
        known = None if afresh else self.stored(SlideInfo.of(a), SlideInfo.of(b))
        return self._save(a, b, match_sections(a, b)) if known is None else known

    def correct(self, a: Slide, b: Slide, on_a: np.ndarray, on_b: np.ndarray) -> Alignment:
        """Make one node's alignment pass through two or three pairs of points, in micrometres."""
        return self._save(a, b, corrected(self.align(a, b), a, b, on_a, on_b))

    def align_all(self, reviews: Sequence[SlideReview]) -> bool:
        """Compare all these slides with each other, as far as their files are at hand. Returns whether any were."""
        has_aligned = False
        with _aligning, ExitStack() as closing:
            # A slide with a file is opened anew, since its review's may be closed meanwhile.
            opened = {
                each.info.fingerprint: each.slide for each in reviews if each.slide and not each.info.path.exists()
            }
            for first, pairs in groupby(self.not_compared([each.state for each in reviews]), itemgetter(0)):
                for pair in pairs:
                    with suppress(SlideError):
                        for info in pair:
                            if info.fingerprint not in opened:
                                opened[info.fingerprint] = closing.enter_context(info.open())
                        self.align(opened[first.fingerprint], opened[pair[1].fingerprint])
                        has_aligned = True
                if done := opened.pop(first.fingerprint, None):  # no later pair needs it
                    SectionImage.forget(done)
        return has_aligned

    def not_compared(self, slides: Sequence[ReviewState]) -> list[tuple[SlideInfo, SlideInfo]]:
        """List the pairs of slides that have yet to be aligned. One with several sections pairs with itself too."""
        slides = [each for each in slides if each.sections]
        stores = {each.info.fingerprint: self._store(each.info) for each in slides}
        return [
            (a.info, b.info)
            for index, a in enumerate(slides)
            for b in slides[index + (len(a.sections) < 2) :]
            if _stored(stores[min(a.info.fingerprint, b.info.fingerprint)], a.info, b.info) is None
        ]

    def links(self, slides: Sequence[ReviewState]) -> list[Link]:
        """List the pairs of sections on these slides that match, or that the user has decided on."""
        by_fingerprint = {each.info.fingerprint: each for each in slides}
        links: dict[frozenset[tuple[str, int]], Link] = {}
        for a in slides:
            store = self._store(a.info)
            for other in sorted(store.all(StoredAlignment).keys() & by_fingerprint.keys()):
                b = by_fingerprint[other]
                for link in _matched(a, b, _stored(store, a.info, b.info) or Alignment()):
                    links[link.ends] = link
            for key, decision in store.all(Decision).items():
                if decision.other_slide in by_fingerprint:
                    ends = map(_section_at, (a, by_fingerprint[decision.other_slide]), decision.points_px)
                    first, second = ends
                    if first and second:
                        link = Link(first, second, decision.is_same, key)
                        links[link.ends] = link
        return [link for ends, link in links.items() if len(ends) == 2]

    def decide(self, link: Link, is_same: bool) -> Undo:
        """Confirm that two sections are one node, or refuse it."""
        ends = sorted((link.first, link.second), key=lambda end: end[0].info.fingerprint)
        points_px = [slide.info.to_px(section.outline.point_on_surface()).coords[0] for slide, section in ends]
        decision = Decision(other_slide=ends[1][0].info.fingerprint, points_px=tuple(points_px), is_same=is_same)
        undo = self._store(ends[0][0].info).commit({(Decision, link.key or str(uuid.uuid4())): decision})
        return Titled(undo, f"counting two sections as {'one node' if is_same else 'different nodes'}")

    def _save(self, a: Slide, b: Slide, alignment: Alignment) -> Alignment:
        first, second = _ordered(info := SlideInfo.of(a), SlideInfo.of(b))
        record = StoredAlignment(
            alignment=alignment if first is info else alignment.inverse,
            pixel_sizes=(first.pixel_size, second.pixel_size),
            editions=(first.edition, second.edition),
        )
        self._store(first).overwrite({(StoredAlignment, second.fingerprint): record})
        return alignment

    def _store(self, slide: SlideInfo) -> RecordStore:
        if store := self._stores.get(slide.fingerprint):
            store.sync()
            return store
        return self._stores.setdefault(slide.fingerprint, RecordStore(LEVELS_SUBJECT + slide.fingerprint))


def _stored(store: RecordStore, a: SlideInfo, b: SlideInfo) -> Alignment | None:
    first, second = _ordered(a, b)
    record = store.get(StoredAlignment, second.fingerprint)
    if record is None or record.pixel_sizes != (first.pixel_size, second.pixel_size):
        return None
    if record.editions != (first.edition, second.edition):
        return None
    return record.alignment if first is a else record.alignment.inverse


def _ordered(a: SlideInfo, b: SlideInfo) -> tuple[SlideInfo, SlideInfo]:
    return (a, b) if a.fingerprint <= b.fingerprint else (b, a)


def _matched(a: ReviewState, b: ReviewState, alignment: Alignment) -> Iterator[Link]:
    """Yield a link for each pair of sections that an alignment lays on each other.

    The user's own outlines are what is compared, so they can be corrected without aligning again.
    """
    for warp in alignment.warps:
        for section in a.sections:
            if moved := _moved(warp, section.outline):
                for other in b.sections:
                    if share(moved, other.outline) > _SAME_SECTION:
                        yield Link((a, section), (b, other), None)


@lru_cache(256)
def _moved(warp: Warp, outline: BaseGeometry) -> BaseGeometry | None:
    """Warp a section's outline to the other slide. Return None if the warp was not fitted on that section."""
    if share(outline, shapely.multipoints(warp.source).convex_hull) <= _SAME_SECTION:
        return None
    return shapely.transform(outline, warp).buffer(0)


def _section_at(slide: ReviewState, point_px: tuple[float, float]) -> SectionOn | None:
    point = slide.info.to_um(shapely.Point(point_px))
    return next(((slide, each) for each in slide.sections if each.outline.intersects(point)), None)
