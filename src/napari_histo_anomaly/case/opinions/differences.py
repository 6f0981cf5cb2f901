"""Finds where another reader's opinion, or another window's verdict, differs from the case's own reading."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.case.opinions.records import Judged, Opinion, PositiveSection, Reading
from napari_histo_anomaly.review import CALL_TITLES, Item, ReviewState, Verdict, size_text
from napari_histo_anomaly.review.deposits import foci
from napari_histo_anomaly.review.store.readers import is_same_reader
from napari_histo_anomaly.review.store.records import GRAVEST_FIRST, kind_of
from napari_histo_anomaly.schemes import Scheme

_SAME_SIZE_SHARE, _SAME_SIZE_MM = 0.2, 0.1
"""Two sizes of one class count as the same if they are as close as either of these."""
_PLACES = {"extension": "extranodal extension", "nodule": "a separate nodule", "vessel": "in a vessel"}
_WITH_PART = ", with another part "


@dataclass(frozen=True, eq=False)
class Difference:
    """One point on which two readings differ. It is about a place on a slide, or else about the whole case."""

    about: str
    own: str
    other: str
    other_reader: str
    slide: ReviewState
    reading: str = ""
    """The other reading's key. It is empty for two verdicts on one finding, which are both the case's own."""
    outline: BaseGeometry | None = None
    """The outline of the place, as the other reader has it, or as this reading has it if they marked nothing there."""
    own_verdicts: tuple[Verdict, ...] = ()
    other_verdicts: tuple[Verdict, ...] = ()
    other_parts: tuple[Judged, ...] = ()
    """The parts of this reading's outline to which the other reader has given a milder call than to the rest."""
    other_answer: tuple[str, bool | str] | None = None
    """A question's key, and the other reader's answer to it."""

    @property
    def key(self) -> str:
        """A key that changes with what either side says, so that a settlement holds for that alone."""
        place = (self.slide.info.fingerprint, self.outline.bounds) if self.outline else self.about
        # The keys of stored settlements have no milder parts in them, and those settlements must hold.
        sides = (each.partition(_WITH_PART)[0] for each in (self.own, self.other))
        return hashlib.sha256(repr((self.reading, place, *sides)).encode()).hexdigest()[:32]

    @property
    def sides(self) -> str:
        """What each side says, such as "benign here; Dr Li: tumour, 0.42 mm"."""
        notes = "".join(f" (“{note}”)" for note in dict.fromkeys(each.note for each in self.other_verdicts) if note)
        return f"{self.own}{' here' if self.reading else ''}; {self.other_reader}: {self.other}{notes}"

    def is_with(self, reader: str) -> bool:
        """Return whether the other side is this reader's second reading."""
        return bool(self.reading) and is_same_reader(self.other_reader, reader)

    def lies_at(self, x_um: float, y_um: float) -> bool:
        """Return whether a point lies in the place, as either side has outlined it."""
        outlines = [self.outline, *(each.outline for each in self.own_verdicts)]
        return bool(shapely.intersects_xy(outlines, x_um, y_um).any())

    @property
    def can_be_taken(self) -> bool:
        """Whether one action takes the other side. A count of nodes, say, has to be changed where it is made."""
        return bool(self.outline or self.other_answer)

    @property
    def item(self) -> Item | None:
        """This reading's row at the place, if it has one."""
        keys = {each.id for each in self.own_verdicts}
        return next((each for each in self.slide.items if each.key in keys), None)


def two_calls(slide: ReviewState) -> Iterator[Difference]:
    """Yield a difference for each finding of a slide that was given two different calls."""
    for graver, milder in slide.contradictions:
        assert graver.verdict and milder.verdict
        yield Difference(
            about=f"Finding {graver.label}",
            own=f"{graver.verdict.reviewer}: {CALL_TITLES[graver.call].lower()}",
            other=CALL_TITLES[milder.call].lower(),
            other_reader=milder.verdict.reviewer,
            slide=slide,
            outline=milder.outline,
            own_verdicts=(graver.verdict,),
            other_verdicts=(milder.verdict,),
        )


def differences(own: Opinion, reading: Reading, slides: Sequence[ReviewState], scheme: Scheme) -> list[Difference]:
    """Compare an ended reading with the case's own, place by place and then as a whole."""
    other = reading.opinion
    assert other is not None
    shared = [each for each in slides if each.info.fingerprint in other.slides]
    found = [difference for slide in shared for difference in _on_slide(own, other, reading, slide)]
    if not (shared and other.is_complete):
        return found

    def of_case(about: str, ours: str, theirs: str, answer: tuple[str, bool | str] | None = None) -> Difference:
        return Difference(about, ours, theirs, other.reader, shared[0], reading.key, other_answer=answer)

    for question in scheme.questions:
        ours, theirs = (each.answers.get(question.key) for each in (own, other))
        if ours in question.answers and theirs in question.answers and ours != theirs:
            assert ours is not None and theirs is not None
            found.append(
                of_case(question.title, question.answers[ours], question.answers[theirs], (question.key, theirs))
            )
    if own.slides.keys() == other.slides.keys() and own.nodes != other.nodes:
        found.append(of_case("Number of nodes", str(own.nodes), str(other.nodes)))
    for slide in shared:
        ours_there, theirs_there = (each.slides[slide.info.fingerprint].other_findings for each in (own, other))
        if set(ours_there) != set(theirs_there):
            texts = ("; ".join(each) or "none" for each in (ours_there, theirs_there))
            found.append(of_case(f"Other findings on {slide.info.name}", next(texts), next(texts)))
    return found


class _Side(NamedTuple):
    """What one reading says of a place: its gravest calls there, the largest first."""

    judged: list[Judged]
    spared_mm: float
    """The largest deposit that it has in the node around the place."""
    milder: list[Judged]
    """Its other calls there."""

    @classmethod
    def at(cls, place: BaseGeometry, marks: list[Judged], positive: Sequence[PositiveSection]) -> _Side:
        gravest = min((each.call for each in marks), key=GRAVEST_FIRST.index, default=None)
        around = (each.largest_mm for each in positive if each.outline.intersects(place))
        judged = sorted((each for each in marks if each.call == gravest), key=lambda each: -each.size_mm)
        return cls(judged, max(around, default=0), [each for each in marks if each.call != gravest])

    def against(self, other: _Side) -> _Side:
        """Keep only the milder calls that lie mostly in what the other side alone has given its gravest."""
        # That a wide unfamiliar region is benign says nothing of the findings in it.
        ours, theirs = (
            [each for each in side.milder if each.call != "benign" or kind_of(each.verdicts[0].source).finds_tumour]
            for side in (self, other)
        )
        disputed = _outline_of(other.judged) - _outline_of(self.judged + theirs)
        return self._replace(milder=[each for each in ours if (each.outline & disputed).area > each.outline.area / 2])

    @property
    def verdicts(self) -> tuple[Verdict, ...]:
        return tuple(verdict for each in self.judged + self.milder for verdict in each.verdicts)

    @property
    def text(self) -> str:
        if not self.judged:
            return "not marked"
        lead = self.judged[0]
        details = (size_text(lead.size_mm), _PLACES.get(lead.place)) if lead.call == "tumour" else ()
        parts = " or ".join(sorted({CALL_TITLES[each.call].lower() for each in self.milder}))
        return ", ".join(filter(None, (CALL_TITLES[lead.call].lower(), *details))) + (parts and _WITH_PART + parts)

    def passes_over(self, other: _Side) -> bool:
        """Return whether this side has no verdict only because the other's finding cannot change the report."""
        return not self.judged and not other.judged[0].place and other.judged[0].size_mm <= self.spared_mm


def _on_slide(own: Opinion, other: Opinion, reading: Reading, slide: ReviewState) -> Iterator[Difference]:
    """Yield the places of a slide that either reader finds suspicious, and on which they differ."""
    pixel_size = slide.info.pixel_size
    opinions = [each.slides[slide.info.fingerprint] for each in (own, other)]
    judged = [[each.at_pixel_size(pixel_size) for each in opinion.judged] for opinion in opinions]
    positive = [[each.at_pixel_size(pixel_size) for each in opinion.positive] for opinion in opinions]
    trees = [shapely.STRtree([each.outline for each in marks]) for marks in judged]
    suspicious = [each.outline for marks in judged for each in marks if each.call != "benign"]
    for group in foci(suspicious) if suspicious else ():
        place = shapely.union_all([suspicious[index] for index in group])
        ours, theirs = (
            _Side.at(place, [marks[index] for index in tree.query(place, "intersects")], sections)
            for marks, tree, sections in zip(judged, trees, positive, strict=True)
        )
        ours, theirs = ours.against(theirs), theirs.against(ours)
        if (theirs.judged or other.is_complete) and _differ(ours, theirs, slide.scheme):
            labels = (item.label for item in slide.items if ours.verdicts and item.key == ours.verdicts[0].id)
            yield Difference(
                about=next((f"Finding {label}" for label in labels), "A place without a verdict"),
                own=ours.text,
                other=theirs.text,
                other_reader=other.reader,
                slide=slide,
                reading=reading.key,
                outline=_outline_of(theirs.judged or ours.judged),
                own_verdicts=ours.verdicts,
                other_verdicts=theirs.verdicts,
                other_parts=tuple(theirs.milder),
            )


def _outline_of(marks: Sequence[Judged]) -> BaseGeometry:
    return shapely.union_all([each.outline for each in marks])


def _differ(ours: _Side, theirs: _Side, scheme: Scheme) -> bool:
    """Return whether two readings of a place differ: in a call or, for tumour, in its size or what it is."""
    if ours.milder or theirs.milder:
        return True
    if not (ours.judged and theirs.judged):
        return bool(ours.judged or theirs.judged) and not (ours.passes_over(theirs) or theirs.passes_over(ours))
    one, other = ours.judged[0], theirs.judged[0]
    if one.call != "tumour" or other.call != "tumour":
        return one.call != other.call
    tolerance_mm = max(_SAME_SIZE_MM, _SAME_SIZE_SHARE * max(one.size_mm, other.size_mm))
    is_other_size = scheme.reports_sizes and abs(one.size_mm - other.size_mm) > tolerance_mm
    return is_other_size or one.place != other.place or scheme.tells_apart(one.size_class, other.size_class)
