"""A slide's stain, and what the user states about it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from napari_histo_anomaly.address import Url
from napari_histo_anomaly.errors import DataError, SlideError, StorageError
from napari_histo_anomaly.map_kinds import STAIN_TITLES, Stain
from napari_histo_anomaly.review.editing.editor import Editor, ReviewAccess
from napari_histo_anomaly.review.store.database import now
from napari_histo_anomaly.review.store.record_store import RecordStore
from napari_histo_anomaly.review.store.records import (
    Examination,
    Filing,
    RecognisedStain,
    Settings,
    SlideInfo,
    Staining,
)
from napari_histo_anomaly.slide import Slide
from napari_histo_anomaly.slide.stain import RULES, recognise_stain

MAX_ANTIBODY_LETTERS = 60
_WEAK_EVIDENCE = ("colours", "little eosin", "red")


def staining_of(slide: Slide | SlideInfo) -> Staining:
    """Return a slide's stain: the user's answer, or else what its case states, or else what the colours say."""
    store = RecordStore(slide.fingerprint)
    return _staining(store, found_stain(slide, store))


def found_stain(slide: Slide | SlideInfo, store: RecordStore, scanned_as: Sequence[Stain] = ()) -> Staining:
    """Return the stain that a scan was made as, or else what the colours say.

    They are not read once the user has said.
    """
    stated, filing = store.get(Staining), store.get(Filing)
    if stated and stated.basis == "user":
        return stated
    known = _recognised(slide, store)
    if named := (filing and filing.stain) or (stated and stated.stain):
        return known or Staining(stain=named)
    if scanned_as and (known.stain if known else "he") not in scanned_as:
        return _doubting(known, scanned_as[0]) if known else RecognisedStain(stain=scanned_as[0])
    # A closed slide of which nothing is known is H&E, unless its scan was unsure and read it both ways.
    return known or RecognisedStain(basis="guess" if len(set(scanned_as)) > 1 else "colours")


def _staining(store: RecordStore, found: Staining) -> Staining:
    """Weigh what was found against what the user, a scan's option and the case have stated."""
    stated, filing, given_to_a_scan = store.get(Staining), store.get(Filing), store.get(RecognisedStain)
    if given_to_a_scan and given_to_a_scan.basis == "user":
        found = given_to_a_scan
    if filing and filing.stain:
        return _as_filed(filing, filing.stain, stated, found)
    return _checked(stated, found) if stated else found


def _as_filed(filing: Filing, stain: Stain, stated: Staining | None, found: Staining) -> Staining:
    """Return the stain that the case states. It is a question while the colours, or an earlier answer, disagree."""
    other = stated if stated and stated.basis == "user" else found
    is_answer = other.basis == "user" and (other.named, other.named_as) == (filing.stain_name, filing.stain)
    if is_answer and not filing.rules_out(other.stain):
        return other
    doubt: Literal["disputed", "unknown name"] | None = None
    if other.basis == "user":
        doubt = None if other.stain == filing.stain else "disputed"
    elif (other.stain == "he") != (filing.stain == "he") and other.doubt not in _WEAK_EVIDENCE:
        doubt = "disputed"
    elif not filing.is_stain_known:
        doubt = "unknown name"
    kept = stated if stated and stated.stain == filing.stain and stated.named in ("", filing.stain_name) else Staining()
    return Staining(
        stain=stain,
        basis="guess" if doubt else "case",
        doubt=doubt,
        named=filing.stain_name,
        named_as=filing.stain,
        antibody=kept.antibody or filing.antibody,
        control=kept.control,
    )


def _recognised(slide: Slide | SlideInfo, store: RecordStore) -> RecognisedStain | None:
    """Return what a scan was told, or what today's rules read. A closed slide is opened once, if it is at hand."""
    known = store.get(RecognisedStain)
    is_final = known and (known.basis == "user" or known.doubt == "changed")
    if is_final or (isinstance(slide, SlideInfo) and known and known.rules == RULES):
        return known
    if isinstance(slide, Slide):
        return _read(slide, known, store)
    if isinstance(slide.path, Url):  # listing the cases makes no request
        return known
    with suppress(SlideError, StorageError), slide.open() as opened:
        known = _read(opened, known, store)
        if store.get(Settings):
            store.overwrite({(RecognisedStain, ""): known})
    return known


def _read(slide: Slide, known: RecognisedStain | None, store: RecordStore) -> RecognisedStain:
    """Recognise a slide's stain from its colours. If that differs from what was known, it becomes a question."""
    proposed = recognise_stain(slide)
    basis: Literal["colours", "guess"] = "guess" if proposed.doubt else "colours"
    found = RecognisedStain(stain=proposed.stain, basis=basis, doubt=proposed.doubt, rules=RULES)
    # Earlier releases stored nothing for H&E. Work that was done on another stain never changes its meaning unasked.
    before = known.stain if known else "he" if store.get(Settings) else found.stain
    return found if before == found.stain else _doubting(found, found.stain)


def _doubting(known: RecognisedStain, stain: Stain) -> RecognisedStain:
    return known.with_changes(stain=stain, basis="guess", doubt=known.doubt or "changed")


def _checked(stated: Staining, found: Staining) -> Staining:
    """Make a stored stain a question again if the colours now disagree with it.

    Naming an antibody or confirming a control answers no question that the colours raise later.
    """
    if stated.basis in ("user", "guess"):
        return stated
    if found.stain == stated.stain and found.doubt in (None, "no chromogen"):
        return stated
    return stated.with_changes(basis="guess", doubt=found.doubt or "changed")


def note_guess(fingerprint: str, guess: Staining) -> None:
    """Remember that a scan was unsure of the stain, so that its results ask even without the slide's file."""
    if isinstance(guess, RecognisedStain) and not guess.is_certain:
        RecordStore(fingerprint).overwrite({(RecognisedStain, ""): guess})


def note_stain(fingerprint: str, stain: Stain) -> None:
    """Remember the stain that a scan was told, so that the review and later scans take it to be that too.

    If the slide's case states another, the user is asked.
    """
    store = RecordStore(fingerprint)
    if (stated := store.get(Staining)) is None:
        store.overwrite({(RecognisedStain, ""): RecognisedStain(stain=stain, basis="user")})
    elif (stated.stain, stated.basis) != (stain, "user"):
        control = stated.control if stated.stain == stain else None
        told = stated.with_changes(stain=stain, basis="user", doubt=None, named="", named_as=None, control=control)
        store.commit({(Staining, ""): told})


class StainStatements(Editor):
    """Stores what the user states of a slide's stain: which it is, its antibody, and its control."""

    def __init__(self, review: ReviewAccess, found: Staining) -> None:
        super().__init__(review)
        self._found = found

    def set(self, stain: Stain) -> None:
        """Confirm the stain, or overrule it. Verdicts stay. The slide then needs the maps of that stain."""
        if stain not in STAIN_TITLES:
            raise DataError(f'There is no stain "{stain}". Choose {" or ".join(STAIN_TITLES)}.')
        with self._editing() as state:
            if (filing := self._store.get(Filing)) and filing.rules_out(stain):
                raise DataError(
                    f"{filing.stain_name} does not mark this case's tumour. If the slide has another stain, "
                    "correct that in its case."
                )
            self._state(
                stain=stain,
                basis="user",
                doubt=None,
                control=state.staining.control if stain == state.staining.stain else None,
            )

    def name_antibody(self, antibody: str) -> None:
        if len(antibody := " ".join(antibody.split())) > MAX_ANTIBODY_LETTERS:
            raise DataError(f"An antibody's name has at most {MAX_ANTIBODY_LETTERS} letters.")
        with self._editing() as state:
            if antibody != state.staining.antibody:
                self._state(antibody=antibody)

    def confirm_control(self, has_stained: bool = True) -> None:
        """State that an immunostain's control has stained, or take that back.

        A stain that failed looks negative, so a negative one is not done without this.
        """
        with self._editing() as state:
            if state.staining.stain != "immunostain":
                raise DataError("Only an immunostain has a control.")
            mark = Examination(reviewer=self._store.reviewer, at=now(), caveats=())
            self._state(control=mark if has_stained else None)

    # The review calls these two, with its lock held.

    def current(self) -> Staining:
        return _staining(self._store, self._found)

    def save(self) -> None:
        """Store the stain that was found, so that the slide has it once it is closed."""
        stored = self._store.get(RecognisedStain)
        found = stored if self._store.get(Staining) or (stored and stored.basis == "user") else self._found
        if isinstance(found, RecognisedStain) and found != (self._store.get(RecognisedStain) or RecognisedStain()):
            self._store.overwrite({(RecognisedStain, ""): found})

    def _state(self, **changes: object) -> None:
        self._commit({(Staining, ""): Staining.model_validate({**dict(self.current()), **changes})})
