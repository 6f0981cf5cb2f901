"""A case: what is stated about it, the reviews of its slides, and the ways to change it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.case.choices import Choice
from napari_histo_anomaly.case.filing import place_slides
from napari_histo_anomaly.case.filing.draft import CaseDraft, checking
from napari_histo_anomaly.case.filing.restating import Statement, restate, topic_of
from napari_histo_anomaly.case.filing.store import CaseStore, open_cases
from napari_histo_anomaly.case.layout import CaseRecord, Part, Placement, checked_accession
from napari_histo_anomaly.case.levels import SectionMatcher
from napari_histo_anomaly.case.opinions.records import Readings, readings_of
from napari_histo_anomaly.case.opinions.settling import keep_own_opinion, note_settlement
from napari_histo_anomaly.case.reviews import CaseReviews
from napari_histo_anomaly.case.signing import amending
from napari_histo_anomaly.case.signing.versions import Signable, changed_meanwhile, last_entry_on
from napari_histo_anomaly.case.staging import share_largest_deposits
from napari_histo_anomaly.case.summary import CaseSummary, summarise
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review import Signing, SlideReview, stored_info
from napari_histo_anomaly.review.history import Titled, together
from napari_histo_anomaly.review.store.blind_copy import current_copy
from napari_histo_anomaly.review.store.entries import open_entries
from napari_histo_anomaly.review.store.readers import require_reader
from napari_histo_anomaly.review.store.record_store import Undo
from napari_histo_anomaly.schemes import Procedure

_TRIES = 3


class Case:
    """A patient's slides under one accession: what is stated about them, their reviews, and the ways to change that.

    Find one with `named`, `with_key` or `of`; `place_slides` makes them. A slide is in one case at most, and until it
    joins one it is a case of its own.

    It always gives what is stored now, and looking at it writes nothing to it. Each change returns a function that
    takes it back. While the case is signed, a change to it or its slides raises a `SignedError`: see `amend`.

    Attributes
    ----------
    accession : str
        The accession number. It is empty for a slide that is in no case.
    parts : tuple of Part
        Its specimens, each with its blocks and their slides.
    reviews : list of SlideReview
        The reviews of those of its slides that have ever been opened.
    matcher : SectionMatcher
        Aligns its sections, and keeps the user's word on which are one node.

    Examples
    --------
    >>> from napari_histo_anomaly.case import Case, Placement, place_slides
    >>> placed = place_slides([Placement(case="S27-101", part="A", block="A1", path=slide_path)])
    >>> [block.name for part in Case.named("S27-101").parts for block in part.blocks]
    ['A1']
    """

    def __init__(
        self, find_key: Callable[[CaseStore], str], unsaved: CaseRecord, open_reviews: Iterable[SlideReview] = ()
    ) -> None:
        self._find_key, self._unsaved = find_key, unsaved
        self._reviews = CaseReviews(open_reviews)
        self.matcher = SectionMatcher()

    @classmethod
    def with_key(cls, key: str, open_reviews: Iterable[SlideReview] = ()) -> Case:
        """Find the stored case with this key. It has no slides if there is none."""
        return cls(lambda _: key, CaseRecord(), open_reviews)

    @classmethod
    def named(cls, accession: str, open_reviews: Iterable[SlideReview] = ()) -> Case:
        """Find the case with an accession, in any letter case.

        Parameters
        ----------
        accession : str
            Its accession number, or whatever else it is called.
        open_reviews : iterable of SlideReview, optional
            The reviews on screen. The other slides are staged from the store, without their files.

        Returns
        -------
        Case
            It has no slides if there is no such case.

        Examples
        --------
        >>> from napari_histo_anomaly.case import Case, Placement, place_slides
        >>> placed = place_slides([Placement(case="S27-101", part="A", block="A1", path=slide_path)])
        >>> Case.named("s27-101").accession
        'S27-101'
        """
        unsaved = CaseRecord(accession=checked_accession(accession))
        return cls(lambda store: store.key_of_accession(accession), unsaved, open_reviews)

    @classmethod
    def of(cls, review: SlideReview, open_reviews: Iterable[SlideReview] = ()) -> Case:
        """Find the case that a review's slide is in. If the slide is moved to another, this follows it."""
        return cls._following(review.info.fingerprint, review.info.path, [*open_reviews, review])

    @classmethod
    def of_slide(cls, fingerprint: str, open_reviews: Iterable[SlideReview] = ()) -> Case | None:
        """Find the case that a slide is in now. Return None if nothing at all is stored about the slide."""
        with open_cases() as store:
            if key := store.key_of_slide(fingerprint):
                return cls.with_key(key, open_reviews)
        return cls._following(fingerprint, info.path, open_reviews) if (info := stored_info(fingerprint)) else None

    @classmethod
    def _following(cls, fingerprint: str, path: Address, open_reviews: Iterable[SlideReview]) -> Case:
        """Find whichever case a slide is in at the time of asking, or else its case of one."""
        loose = CaseRecord.of_loose_slide(fingerprint, path)
        return cls(lambda store: store.key_of_slide(fingerprint), loose, open_reviews)

    @property
    def record(self) -> CaseRecord:
        """All that is stated about the case, as it is stored now."""
        with open_cases() as store:
            return self._read(store)

    @property
    def key(self) -> str:
        """The key that the case is stored under. It is empty if the case is not stored."""
        return self.record.key

    @property
    def accession(self) -> str:
        """The accession number. It is empty for a slide that is in no case."""
        return self.record.accession

    @property
    def parts(self) -> tuple[Part, ...]:
        """Its specimens, each with its blocks and their slides."""
        return self.record.parts

    @property
    def procedure(self) -> Procedure:
        """The staging scheme, and the user's answers to its questions."""
        return self.record.procedure

    @property
    def signing(self) -> Signing:
        """Its signed versions, and any amendment that is under way."""
        with open_cases() as store:
            return store.signing(self._find_key(store))

    @property
    def readings(self) -> Readings:
        """Its second readings, and how their differences were settled."""
        return readings_of(self.key)

    @property
    def placements(self) -> list[Placement]:
        """A row for each slide. One that has moved has the path at which it was last opened."""
        return [replace(each, path=_found_at(each)) for each in self.record.placements()]

    @property
    def reviews(self) -> list[SlideReview]:
        """The reviews of those of its slides that have ever been opened, whatever their role."""
        return list(self._reviews.of(self.record).values())

    def reuse_reviews(self, earlier: Case) -> None:
        """Take over the closed slides' reviews from an earlier `Case` of the same store, which saves remaking them."""
        self._reviews.reuse(earlier._reviews)

    def block_mates(self, fingerprint: str) -> list[SlideReview]:
        """List the reviews of the slides that a slide is compared with, itself among them."""
        record = self.record
        return list(self._reviews.of(record, record.block_mates(fingerprint)).values())

    def summary(self, align: bool = True) -> CaseSummary:
        """Count the case's nodes and stage it. Closed slides count as the store has them now.

        Parameters
        ----------
        align : bool, default True
            Whether to align the sections on which the count depends. That is slow, so it waits until all else is done.

        Returns
        -------
        CaseSummary
            Its `nodes`, its `stage`, its open `steps`, and its `differences` from any second readings.

        Examples
        --------
        >>> from napari_histo_anomaly.case import Case, Placement, place_slides
        >>> placed = place_slides([Placement(case="S27-101", part="A", block="A1", path=slide_path)])
        >>> summary = Case.named("S27-101").summary()
        >>> summary.stage.text, summary.open_work
        ('not staged, 1 open', ('1 slide not yet read',))
        """
        record = self.record
        reviews = self._reviews.of(record)
        summary = self._summarise(record, reviews)
        if any(not step.is_about_count for step in summary.steps):
            return summary
        for review in reviews.values():  # this is slow, so it waits until the stage would be final
            review.refresh(read_stored_maps=True)
        has_aligned = align and self._align(record, {each: reviews[each] for each in summary.to_compare})
        is_stale = any(review.state is not summary.states[each] for each, review in reviews.items())
        return self._summarise(record, reviews) if has_aligned or is_stale else summary

    def signable(self) -> Signable:
        """Take the case as it is now, to show and then to sign. Raises a `DataError` that says what is left to do."""
        if current_copy():
            raise DataError("A second reading is finished, not signed. The case's own reader signs.")
        if not (record := self.record).slides:
            raise DataError(f'There is no case "{record.accession}" to sign. It may have been renamed or removed.')
        for _ in range(_TRIES):  # staging a case may itself store something, such as an alignment
            before = self._last_entry()
            for review in self._reviews.open_in(self.record):
                review.refresh()
                review.save()
            summary = self.summary()
            if signed := summary.signing.standing:
                raise DataError(f"{record.title} is signed already, as version {signed.number}.")
            if left := summary.before_signing:
                raise DataError(f"{record.title} cannot be signed yet: {', '.join(left)}.")
            if self._last_entry() == before:
                return Signable(summary, before)
        raise changed_meanwhile(record)

    def amend(self, reason: str) -> None:
        """Reopen a signed case. Signing it again makes the next version, which gives this reason."""
        amending.amend(self.key, reason)

    def abandon_amendment(self) -> None:
        """Let the last signed version stand again. This is refused while any change has not been undone."""
        amending.abandon_amendment(self.key)

    def align(self) -> bool:
        """Compare all sections of each block, as far as their files are at hand. Returns whether any were."""
        record = self.record
        return self._align(record, self._reviews.of(record))

    def set_procedure(self, **changes: Any) -> Undo:
        """Change any fields of `Procedure`."""
        require_reader()
        return self._state(None, changes)

    def change_part(self, name: str, /, **changes: Any) -> Undo:
        """Change a part's `site`, `side` or `sentinel`."""
        return self._state(name, changes)

    def change_slide(self, fingerprint: str, **changes: Any) -> Undo:
        """Change any fields of a slide's `Placement`, such as its `stain`, or move it to another `block` or `case`."""
        record = self.record
        part, block, slide = CaseDraft(record).place_of(fingerprint)
        row = Placement(
            case=record.accession,
            part=part.name,
            block=block.name,
            **slide.model_dump(include={"fingerprint", "path", "level", "stain", "role"}),
        )
        return self._reviews.showing(place_slides([replace(row, **changes)], may_move=True, seen=[record]).undo)

    def remove_slide(self, fingerprint: str) -> Undo:
        """Take a slide out of the case. It keeps its verdicts."""
        return self._change("The case's", lambda draft: draft.take(fingerprint))

    def answer(self, choice: Choice) -> Undo:
        """Settle a step with one of the choices that `CaseSummary.answers` gives."""
        require_reader()
        topic = f" on “{topic_of(dict(choice.stated))}”" if choice.stated else ""
        return Titled(self._answer(choice), f"the answer{topic} ({choice.title})")

    def _answer(self, choice: Choice) -> Undo:
        fingerprint = choice.fingerprint
        if choice.action == "state":
            stated = dict(choice.stated)
            return self.set_procedure(**stated) if choice.part is None else self.change_part(choice.part, **stated)
        if choice.difference:
            return self._settle(choice)
        if choice.action == "remove":
            return self.remove_slide(fingerprint)
        if choice.action == "count as a node":
            return self.change_slide(fingerprint, role="node")
        if choice.action == "look again":
            return self._look_again(fingerprint)

        def change(draft: CaseDraft) -> None:
            part, block, _ = draft.place_of(fingerprint)
            if count := choice.count:
                others = [each for each in block.counts if each.of != count.of]
                draft.change_block(part.name, block.name, counts=[*others, count])
            else:
                draft.change_slide(fingerprint, tumour_left_out=choice.verdicts)

        return self._change("The block's", change)

    def _settle(self, choice: Choice) -> Undo:
        """Keep or take one side of a difference between two readings, or between two verdicts on one finding."""
        summary, is_taken = self.summary(align=False), choice.action == "take"
        if (difference := summary.difference_at(choice)) is None:
            raise DataError("That difference has just changed, or has been settled. Look at the list again.")
        review = self._reviews.of(summary.record)[choice.fingerprint]
        if not difference.reading:
            review.verdicts.discard(difference.own_verdicts if is_taken else difference.other_verdicts)
            return review.take_undo_step()
        keep_own_opinion(summary.key, summary.opinion())
        if not is_taken:
            return note_settlement(summary.key, difference, is_taken)
        if difference.other_answer:
            undo = self.set_procedure(**dict([difference.other_answer]))
        else:
            review.verdicts.adopt(difference.other_verdicts, difference.own_verdicts)
            undo = review.take_undo_step()
        return together(note_settlement(summary.key, difference, is_taken), undo)

    def _look_again(self, fingerprint: str) -> Undo:
        """Place a missing slide again, which opens its file if that has come."""
        slide = CaseDraft(self.record).place_of(fingerprint).slide
        undo = self.change_slide(fingerprint)
        if self.record.place_of(fingerprint) and (slide.is_awaited or not slide.path.exists()):
            raise DataError(f"{slide.path} still cannot be opened. Put it there, or add it from where it is now.")
        return undo

    def _read(self, store: CaseStore) -> CaseRecord:
        return store.get(self._find_key(store)) or self._unsaved

    def _last_entry(self) -> int:
        with open_entries() as entries:
            return last_entry_on(self._read(CaseStore(entries)), entries)

    def _summarise(self, record: CaseRecord, reviews: dict[str, SlideReview]) -> CaseSummary:
        def as_they_stand() -> CaseSummary:
            states = {key: review.state for key, review in reviews.items()}
            return summarise(record, states, self.matcher, signing, readings)

        signing, readings = self.signing, readings_of(record.key)
        summary = as_they_stand()
        return as_they_stand() if share_largest_deposits(list(reviews.values()), summary.nodes) else summary

    def _align(self, record: CaseRecord, reviews: dict[str, SlideReview]) -> bool:
        has_aligned = False
        for block in (block for part in record.parts for block in part.blocks):
            with_nodes = (reviews.get(slide.fingerprint) for slide in block.slides if slide.role == "node")
            has_aligned |= self.matcher.align_all(list(filter(None, with_nodes)))
        return has_aligned

    def _state(self, part: str | None, changes: Statement) -> Undo:
        """Store a statement on a part or, with None, on the procedure. It can be undone after others were made."""
        undo: Undo

        def change(draft: CaseDraft) -> None:
            nonlocal undo
            before = draft.stated(part, changes)
            draft.state(part, changes)
            undo = partial(restate, draft.key, part, draft.stated(part, changes), before)

        self._change("The case's" if part is None else "The part's", change)
        return self._reviews.showing(undo)

    def _change(self, whose: str, change: Callable[[CaseDraft], object]) -> Undo:
        """Apply a change to a draft of the case, and store it. `whose` begins the message about a refused value."""
        for review in self._reviews.open_in(self.record):
            review.save()  # a stored case must be able to stage its open slides from the store
        with open_cases() as store:
            if not (record := self._read(store)).parts:
                raise DataError(f'There is no case "{record.accession}". It may have been renamed or removed.')
            draft = CaseDraft(record)
            with checking(whose):
                change(draft)
            return self._reviews.showing(store.commit({draft.key: draft.finished()}))


def _found_at(placement: Placement) -> Address:
    """Return a slide's path or, if its file has gone from there, the path at which it was last opened."""
    info = None if placement.path.exists() else stored_info(placement.fingerprint)
    return info.path if info and info.path.exists() else placement.path
