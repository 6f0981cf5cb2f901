"""Several slides of one patient, their nodes and their stage."""

from __future__ import annotations

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.deposits import Deposit
from napari_histo_anomaly.review.ledger import Ledger
from napari_histo_anomaly.review.records import Record, Section
from napari_histo_anomaly.review.slide_info import SlideInfo
from napari_histo_anomaly.review.slide_review import SlideReview
from napari_histo_anomaly.review.staging import SIZE_CLASSES, Procedure, SizeClass, Stage, stage
from napari_histo_anomaly.review.stored import chosen_models, note_stored_scan, stored_info
from napari_histo_anomaly.review.wording import count

_SUBJECT = "cases"


class CaseRecord(Record):
    kind = "case"

    name: str = ""
    slides: tuple[str, ...] = ()
    """Fingerprints."""
    procedure: Procedure = Procedure()


@dataclass
class Node:
    """A lymph node, which may have sections on several slides."""

    title: str
    sections: list[tuple[SlideReview, Section]] = field(default_factory=list)
    deposits: list[tuple[SlideReview, Deposit]] = field(default_factory=list)

    @property
    def examined(self) -> bool:
        return bool(self.sections) and all(section.examined for _, section in self.sections)

    @property
    def is_settled(self) -> bool:
        """Whether it is examined, and no finding on its slides is open."""
        return self.examined and not any(review.open_items for review, _ in self.sections)

    @property
    def size_class(self) -> SizeClass | None:
        return max((deposit.size_class for _, deposit in self.deposits), key=SIZE_CLASSES.index, default=None)

    @property
    def largest_mm(self) -> float | None:
        return max((deposit.size_mm for _, deposit in self.deposits), default=None)


class Case:
    """A slide is in one case at most; until it joins one, it is an unnamed case of its own.

    `open_reviews` are the reviews on screen. The other slides are staged from the store, without their files.
    """

    def __init__(self, ledger: Ledger, key: str, unsaved: CaseRecord, open_reviews: Iterable[SlideReview]) -> None:
        self._ledger, self._key, self._unsaved = ledger, key, unsaved
        self._reviews = {review.info.fingerprint: review for review in open_reviews}
        self._fully_noted: set[tuple[SlideInfo, str]] = set()

    @classmethod
    def of(cls, review: SlideReview, open_reviews: Iterable[SlideReview] = ()) -> Case:
        ledger, fingerprint = Ledger(_SUBJECT), review.info.fingerprint
        key = next((key for key, each in ledger.all(CaseRecord).items() if fingerprint in each.slides), None)
        return cls(ledger, key or str(uuid.uuid4()), CaseRecord(slides=(fingerprint,)), [*open_reviews, review])

    @classmethod
    def named(cls, name: str, open_reviews: Iterable[SlideReview] = ()) -> Case:
        """The case of that name in any letter case, or a new one without slides."""
        ledger, name = Ledger(_SUBJECT), _tidy(name)
        return cls(ledger, _key_of(name, ledger) or str(uuid.uuid4()), CaseRecord(name=name), open_reviews)

    @property
    def name(self) -> str:
        return self._record.name

    @property
    def procedure(self) -> Procedure:
        return self._record.procedure

    @property
    def reviews(self) -> list[SlideReview]:
        slides = self._record.slides
        for fingerprint in set(slides) - self._reviews.keys():
            self._reviews[fingerprint] = SlideReview(_info_of(fingerprint))
        return [self._reviews[fingerprint] for fingerprint in slides]

    def refresh(self) -> None:
        """Take in what scans and other programs have added."""
        self._ledger.sync()
        for review in self.reviews:
            review.refresh()

    def rename(self, name: str) -> None:
        """All its slides stay in it."""
        self._ledger.sync()
        name = _tidy(name)
        if _key_of(name, self._ledger) not in (None, self._key):
            raise DataError(f'A case named "{name}" exists already. Choose another name, or move the slides into it.')
        self._change(name=name)

    def add(self, review: SlideReview) -> None:
        """Bring a slide into this case, and out of any other."""
        review.save()
        self._ledger.sync()
        fingerprint, record = review.info.fingerprint, self._record
        changes: dict = {}
        for key, other in self._ledger.all(CaseRecord).items():
            if key != self._key and fingerprint in other.slides:
                changes[CaseRecord, key] = _without(other, fingerprint)
                if not (record.slides and other.name):  # one patient's history must not pass to another's case
                    record = record.but(procedure=record.procedure.joined(other.procedure))
        changes[CaseRecord, self._key] = record.but(slides=tuple(dict.fromkeys((*record.slides, fingerprint))))
        self._ledger.commit(changes)
        self._reviews[fingerprint] = review

    def remove(self, review: SlideReview) -> None:
        """The slide keeps its verdicts."""
        self._ledger.sync()
        rest = _without(self._record, review.info.fingerprint)
        self._ledger.commit({(CaseRecord, self._key): rest})
        self._unsaved = CaseRecord(name=self._unsaved.name)

    def set_procedure(self, **changes: Any) -> None:
        """Change any fields of `Procedure`."""
        self._ledger.sync()
        self._change(procedure=Procedure(**{**dict(self.procedure), **changes}))

    def nodes(self) -> list[Node]:
        reviews = self.reviews
        nodes: dict[object, Node] = {}
        for review in reviews:
            suffix = f" of {review.info.name}" if len(reviews) > 1 else ""
            by_number = {}
            for section in review.nodes:
                key = section.name.casefold() or (review, section.number)
                node = by_number[section.number] = nodes.setdefault(key, Node(section.name or section.title + suffix))
                node.sections.append((review, section))
            for deposit in review.deposits:
                # Tumour on a slide without nodes must count somewhere; it stays open until a node is drawn.
                home = by_number[deposit.section.number] if deposit.section else None
                node = home or nodes.setdefault(review, Node(f"Outside any node{suffix}"))
                node.deposits.append((review, deposit))
        return list(nodes.values())

    def open_work(self) -> list[tuple[int, str]]:
        """What holds up the stage: how many, and a phrase such as "3 findings without a verdict"."""
        items = [item for review in self.reviews for item in review.open_items]
        stains = sum(item.call == "immunostain" for item in items)
        strays = sum(deposit.is_stray for review in self.reviews for deposit in review.deposits)
        unexamined = sum(bool(node.sections) and not node.examined for node in self.nodes())
        work = (
            (len(items) - stains, "finding", "to review"),
            (stains, "finding", "waiting for an immunostain"),
            (unexamined, "node", "not marked as examined"),
            (strays, "deposit", "outside every node (draw or extend one)"),
        )
        return [(number, f"{count(number, noun)} {what}") for number, noun, what in work if number]

    def stage(self) -> Stage:
        """Closed slides count as the store has them now, since a scan or another window may have added to them."""
        self._ledger.sync()
        for review in self.reviews:
            if not review.slide:
                review.refresh()
        if not self.open_work():  # reading the stored maps is slow, so it waits until the stage would be final
            for review in self.reviews:
                self._catch_up(review)
        open_items = sum(number for number, _ in self.open_work())
        return stage([node.size_class for node in self.nodes()], self.procedure, open_items)

    @property
    def _record(self) -> CaseRecord:
        return self._ledger.get(CaseRecord, self._key) or self._unsaved

    def _catch_up(self, review: SlideReview) -> None:
        own = review.maps.get("detector")
        detector = own.model if own else chosen_models(review.info.fingerprint)["detector"]
        run = review.info, detector.identity
        if not (own and own.complete) and run not in self._fully_noted and note_stored_scan(review, detector):
            self._fully_noted.add(run)
        review.refresh()

    def _change(self, **changes: Any) -> None:
        # A stored case must be able to stage each of its slides from the store.
        for review in self.reviews:
            if review.slide:
                review.save()
        self._ledger.commit({(CaseRecord, self._key): self._record.but(**changes)})


def list_cases() -> list[str]:
    return sorted((each.name for each in Ledger(_SUBJECT).all(CaseRecord).values() if each.name), key=str.casefold)


def _info_of(fingerprint: str) -> SlideInfo:
    if info := stored_info(fingerprint):
        return info
    raise DataError("One of this case's slides is missing from the verdict store. Put a backup in its place.")


def _tidy(name: str) -> str:
    if not name.strip():
        raise DataError("A case needs a name, such as its accession number.")
    return " ".join(name.split())


def _key_of(name: str, ledger: Ledger) -> str | None:
    return next((key for key, each in ledger.all(CaseRecord).items() if each.name.casefold() == name.casefold()), None)


def _without(record: CaseRecord, fingerprint: str) -> CaseRecord | None:
    slides = tuple(each for each in record.slides if each != fingerprint)
    return record.but(slides=slides) if slides else None
