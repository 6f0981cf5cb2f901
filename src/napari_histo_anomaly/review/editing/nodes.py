"""The lymph nodes on one slide, and the user's corrections to them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.findings import Doubts
from napari_histo_anomaly.review.editing.editor import Editor, ReviewAccess
from napari_histo_anomaly.review.editing.shapes import Drawn, as_area, cut
from napari_histo_anomaly.review.state import ReviewState
from napari_histo_anomaly.review.store.database import now
from napari_histo_anomaly.review.store.records import (
    COUNTING_RULES,
    Examination,
    ExaminedElsewhere,
    ProposedNodes,
    Section,
    Sections,
)
from napari_histo_anomaly.review.viewed import Viewed
from napari_histo_anomaly.slide import Slide
from napari_histo_anomaly.slide.nodes import propose_nodes

_SAME_GROUND = 0.02


class Nodes(Editor):
    """Proposes the sections of nodes on a slide, and stores the user's corrections and marks."""

    def __init__(
        self, review: ReviewAccess, slide: Slide | None, viewed: Viewed, doubts: Callable[[], Doubts | None]
    ) -> None:
        super().__init__(review)
        self._slide, self._viewed, self._doubts = slide, viewed, doubts
        self._proposed: ProposedNodes | None = None

    def mark_examined(self, section: Section, examined: bool = True, *, holds_node: bool = False) -> list[str]:
        """Mark a section as examined, or take the mark back, and return the caveats.

        They are stored with the mark, as is how much was seen, and go into the report. `holds_node` says of a stand-in
        that its slide holds a node, even if the gross description has none.
        """
        with self._latest(section) as (section, state):
            caveats, reviewer = state.caveats_for(section) if examined else [], self._store.reviewer
            seen = self._viewed.shares(section)
            mark = Examination(reviewer=reviewer, at=now(), caveats=tuple(caveats), seen=seen, holds_node=holds_node)
            self._replace([section], [section.with_changes(examined=mark if examined else None)])
            return caveats

    def set_sentinel(self, section: Section, is_sentinel: bool) -> None:
        with self._latest(section) as (section, _):
            self._replace([section], [section.with_changes(sentinel=is_sentinel)])

    def mark_examined_elsewhere(self, section: Section | None) -> None:
        """State that a node's unreadable tissue was examined on the glass or on another scan.

        With None, the statement is about the unreadable tissue away from every node.
        """
        with self._editing() as state:
            section = section and _find(section, state)
            if not state.unreadable_mm2(section):
                raise DataError("No unreadable tissue is open there.")
            outline, reviewer = state.unseen.unreadable(section), self._store.reviewer
            record = ExaminedElsewhere(pixel_size=self._info.pixel_size, outline=outline, reviewer=reviewer, at=now())
            self._add(record)

    def rename(self, section: Section, name: str) -> None:
        """Give a node a name of the user's own. Sections of one part of a case that share a name are one node."""
        with self._latest(section) as (section, _):
            if (name := " ".join(name.split())) != section.title:
                self._replace([section], [section.with_changes(name=name)])

    def set_level(self, section: Section, level: str) -> None:
        """Name the level at which a section was cut, for the report."""
        with self._latest(section) as (section, _):
            if (level := " ".join(level.split())) != section.level:
                self._replace([section], [section.with_changes(level=level)])

    def add(self, outline: Drawn) -> None:
        """Draw a node. If the whole slide stood in for one, that now has this outline, or it would count twice."""
        with self._editing() as state:
            if stand_in := next((each for each in state.sections if each.is_stand_in), None):
                self.reshape(stand_in, outline)
            else:
                section = self._new(next(self._free_numbers()), as_area(outline, self._info.size_um))
                self._replace([], [section.with_changes(is_drawn=True)])

    def remove(self, section: Section) -> None:
        with self._latest(section) as (section, _):
            self._replace([section], [])

    def reshape(self, section: Section, outline: Drawn) -> None:
        """Give a section a new outline. If that takes in new ground, it has to be examined again."""
        with self._latest(section) as (section, _):
            area = as_area(outline, self._info.size_um)
            has_grown = area.difference(section.outline).area > _SAME_GROUND * area.area
            self._replace(
                [section],
                [section.with_changes(outline=area, is_drawn=True, examined=None if has_grown else section.examined)],
            )

    def merge(self, sections: Sequence[Section]) -> None:
        """Make several sections one, with the first one's number. It is examined only if all of them were."""
        with self._editing() as state:
            sections = [_find(each, state) for each in sections]
            if len(sections) < 2:
                raise DataError("Choose at least two nodes to merge.")
            whole = sections[0].with_changes(
                outline=shapely.union_all([each.outline for each in sections]),
                is_drawn=all(each.is_drawn for each in sections),
                name=next((each.name for each in sections if each.name), ""),
                level=next((each.level for each in sections if each.level), ""),
                sentinel=next(flag for flag in (True, None, False) if any(each.sentinel is flag for each in sections)),
                examined=sections[0].examined if all(each.examined for each in sections) else None,
            )
            self._replace(sections, [whole])

    def split(self, section: Section, line: Drawn) -> None:
        """Cut a section along a line. The largest piece keeps its number and its name."""
        with self._latest(section) as (section, _):
            largest, *others = cut(section.outline, line)
            numbers = self._free_numbers()
            pieces = [section.with_changes(number=next(numbers), name="", outline=piece) for piece in others]
            self._replace([section], [section.with_changes(outline=largest), *pieces])

    # The review calls these two, with its lock held.

    def current(self) -> tuple[Section, ...]:
        """Return the user's sections, or else the proposed ones."""
        record = self._store.get(Sections) or self._proposal()
        sections = tuple(each.at_pixel_size(self._info.pixel_size) for each in record.sections)
        return sections if record.edition == self._info.edition else self._carried_over(sections)

    def has_lapsed_marks(self) -> bool:
        """Return whether sections were marked as examined in another edition of the slide."""
        record = self._store.get(Sections)
        return bool(record and record.edition != self._info.edition and any(each.examined for each in record.sections))

    def save_proposal(self) -> None:
        """Store the proposed sections, so that the slide has the same ones once it is closed."""
        if self._slide and not self._store.get(Sections):
            self._store.overwrite({(ProposedNodes, ""): self._proposal()})

    def _carried_over(self, sections: tuple[Section, ...]) -> tuple[Section, ...]:
        """Bring over the sections of another edition without their marks, and add any on tissue that is new."""
        first_number = max((each.number for each in sections), default=0) + 1
        proposed = (each.outline for each in self._proposal().sections) if self._slide else ()
        known = shapely.union_all([each.outline for each in sections])
        new = [each for each in proposed if not each.intersects(known)]
        return (
            *(each.with_changes(examined=None) for each in sections),
            *(self._new(number, outline) for number, outline in enumerate(new, first_number)),
        )

    def _proposal(self) -> ProposedNodes:
        """Return the proposed sections. They are made again once the quality check has told tissue from pen marks."""
        stored, doubts = self._store.get(ProposedNodes), self._doubts()
        checked = doubts if doubts and doubts.is_complete else None
        if stored and not self._slide:
            return stored
        for known in filter(None, (stored, self._proposed)):
            fits = (known.sections[0].pixel_size, known.edition) == (self._info.pixel_size, self._info.edition)
            if fits and (known.is_checked or not checked):
                return known
        found = self._slide and propose_nodes(self._slide, checked.may_be_tissue if checked else None)
        # If no node is found the whole slide is one, so that there is always something to examine.
        outlines = found or [shapely.box(0, 0, *self._info.size_um)]
        sections = tuple(self._new(number, outline) for number, outline in enumerate(outlines, 1))
        self._proposed = ProposedNodes(sections=sections, edition=self._info.edition, is_checked=bool(checked))
        return self._proposed

    def _new(self, number: int, outline: BaseGeometry) -> Section:
        return Section(number=number, outline=outline, pixel_size=self._info.pixel_size)

    def _free_numbers(self) -> Iterator[int]:
        """Yield numbers for new sections.

        A typed title, such as "Node 3", is skipped, since that would join the two.
        """
        sections = self.current()
        titles = {each.title.casefold() for each in sections}
        return (
            each
            for each in count(max((each.number for each in sections), default=0) + 1)
            if f"node {each}" not in titles
        )

    @contextmanager
    def _latest(self, section: Section) -> Iterator[tuple[Section, ReviewState]]:
        """Begin an edit, and yield the section as it is now, with the review's state."""
        with self._editing() as state:
            yield _find(section, state), state

    def _replace(self, old: Sequence[Section], new: Sequence[Section]) -> None:
        gone = {each.number for each in old}
        kept = [each for each in self.current() if each.number not in gone]
        sections = sorted([*kept, *new], key=lambda each: each.number)
        record = Sections(sections=tuple(sections), rules=COUNTING_RULES, edition=self._info.edition)
        self._commit({(Sections, ""): record})


def _find(section: Section, state: ReviewState) -> Section:
    return state.whole_node(section).section
