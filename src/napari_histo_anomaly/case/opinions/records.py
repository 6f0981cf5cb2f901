"""What is stored of a case's second readings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import Field

from napari_histo_anomaly.review.store.blind_copy import BlindCopy
from napari_histo_anomaly.review.store.entries import Entries, Entry, changing_entries, open_entries
from napari_histo_anomaly.review.store.readers import MAX_READER_CHARACTERS
from napari_histo_anomaly.review.store.records import CASE_SUBJECT, Call, Record, ShapeRecord, Verdict
from napari_histo_anomaly.schemes import SizeClass
from napari_histo_anomaly.schemes.procedure import MAX_COMMENT_CHARACTERS
from napari_histo_anomaly.shape_field import Shape

MAX_MESSAGE_CHARACTERS = 2000


class Judged(ShapeRecord):
    """A place with a reader's call: one deposit, or one finding that is not tumour."""

    call: Call
    outline: Shape
    size_mm: float
    size_class: SizeClass
    place: str = ""
    """What a deposit is, if it is not simply in a node."""
    verdicts: tuple[Verdict, ...] = Field(min_length=1)


class PositiveSection(ShapeRecord):
    """A section of a positive node, in which a reader may pass over what is smaller than its largest deposit."""

    outline: Shape
    largest_mm: float


class SlideOpinion(Record):
    """What one reader has concluded of one slide."""

    judged: tuple[Judged, ...] = ()
    positive: tuple[PositiveSection, ...] = ()
    other_findings: tuple[str, ...] = ()
    seconds: float = 0


class Opinion(Record):
    """What one reader has concluded of a case. Stored by itself, it is the case's own, from before any was compared."""

    kind = "own opinion"

    reader: str
    at: datetime
    """When a second reading ended. For the case's own, when its last verdict was given or its last node examined."""
    is_complete: bool = True
    """Whether the reader finished. If they stopped early, a place without a verdict says nothing."""
    category: str
    nodes: int
    positive_nodes: int
    largest_mm: float | None = None
    answers: dict[str, bool | str] = Field(default_factory=dict)
    """The answers to the scheme's questions, by the questions' keys."""
    comment: str = Field(default="", max_length=MAX_COMMENT_CHARACTERS)
    """What they wrote for the report."""
    slides: dict[str, SlideOpinion]
    """What they concluded of each slide, by its fingerprint."""

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.slides.values())

    @property
    def result(self) -> str:
        return (
            f"{self.category}, {self.positive_nodes} of {self.nodes} positive" if self.is_complete else "stopped early"
        )


class Reading(Record):
    """A second reading of a case: asked for, under way, or ended with the reader's opinion."""

    kind = "reading"

    key: str = Field(pattern="^[0-9a-f]{32}$")
    at: datetime
    asked_by: str = Field(default="", max_length=MAX_READER_CHARACTERS)
    question: str = Field(default="", max_length=MAX_MESSAGE_CHARACTERS)
    reader: str = Field(default="", max_length=MAX_READER_CHARACTERS)
    """Who reads it. It is empty until somebody begins."""
    hides_models: bool = False
    is_blind: bool = True
    """Whether the reader could not see the verdicts. It is False for those from another computer's copy of the case."""
    is_asked_from_afar: bool = False
    """Whether its question came in a file, so that its answer has to go back in one."""
    opinion: Opinion | None = None
    answer: str = Field(default="", max_length=MAX_MESSAGE_CHARACTERS)

    @property
    def store(self) -> BlindCopy:
        """Where its verdicts are while it is under way."""
        return BlindCopy(self.key, self.hides_models)

    @property
    def words(self) -> str:
        """The reader's answer, and the comment that they wrote for the report."""
        return "\n".join(filter(None, (self.answer, self.opinion.comment.strip() if self.opinion else "")))

    @property
    def manner(self) -> str:
        """How it is read, such as "blind, without the models"."""
        return ("blind" if self.is_blind else "not blind") + ", without the models" * self.hides_models


class Settlement(Record):
    """The signer's word on one difference. It is stored under that difference's key."""

    kind = "settlement"

    reading: str
    about: str
    own: str
    other: str
    """What each side said at the time."""
    outcome: Literal["kept", "taken"]
    reviewer: str
    at: datetime

    @property
    def text(self) -> str:
        """The settlement as a sentence, such as 'Dr Ås took “tumour, 0.42 mm” in place of “benign”.'"""
        if self.outcome == "taken":
            return f"{self.reviewer} took “{self.other}” in place of “{self.own}”."
        return f"{self.reviewer} kept “{self.own}” against “{self.other}”."


@dataclass(frozen=True)
class Readings:
    """All that is stored of one case's second readings."""

    all: tuple[Reading, ...] = ()
    settlements: Mapping[str, Settlement] = field(default_factory=dict)
    own: Opinion | None = None
    """The case's own opinion, as it was before any other was compared with it."""

    @classmethod
    def read(cls, entries: Entries, case_key: str) -> Readings:
        subject = CASE_SUBJECT + case_key
        if not (readings := sorted(entries.all(subject, Reading).values(), key=lambda each: each.at)):
            return cls()
        return cls(tuple(readings), entries.all(subject, Settlement), entries.get(subject, Opinion))

    def as_entries(self, case_key: str) -> dict[Entry, Record]:
        """Return all these records by their place in the store, under the case with this key."""
        subject = CASE_SUBJECT + case_key
        return {
            **{entry_of(case_key, each): each for each in self.all},
            **{Entry(subject, Settlement.kind, key): each for key, each in self.settlements.items()},
            **({Entry(subject, Opinion.kind): self.own} if self.own else {}),
        }

    @property
    def ended(self) -> list[Reading]:
        """The readings that have an opinion."""
        return [each for each in self.all if each.opinion]

    @property
    def open(self) -> list[Reading]:
        """The readings that are asked for or under way."""
        return [each for each in self.all if not each.opinion]


def readings_of(case_key: str) -> Readings:
    with open_entries() as entries:
        return Readings.read(entries, case_key)


def entry_of(case_key: str, reading: Reading) -> Entry:
    """Return where in the store one reading of a case is kept."""
    return Entry(CASE_SUBJECT + case_key, Reading.kind, reading.key)


def pass_on_readings(old_key: str, new_key: str) -> None:
    """Let a case's readings follow its slides into another case."""
    if (readings := readings_of(old_key)).all:
        with changing_entries() as entries:
            entries.append(readings.as_entries(new_key) | Readings.read(entries, new_key).as_entries(new_key))
