"""Asks for, begins and ends the second readings of a case.

A reading under way has a store of its own. When it ends, its reader's opinion joins the case.
"""

import uuid
from collections.abc import Iterable

from napari_histo_anomaly.case import Case, CaseRecord
from napari_histo_anomaly.case.filing.store import CaseStore
from napari_histo_anomaly.case.opinions.concluding import readers_of, with_times
from napari_histo_anomaly.case.opinions.records import MAX_MESSAGE_CHARACTERS, Reading, Readings, entry_of
from napari_histo_anomaly.case.opinions.settling import keep_own_opinion
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.readings.kinds import SHARED, records_on
from napari_histo_anomaly.review import SlideReview, Staining
from napari_histo_anomaly.review.store.blind_copy import BlindCopy, using_copy
from napari_histo_anomaly.review.store.database import ConflictError, now
from napari_histo_anomaly.review.store.entries import changing_entries, open_entries
from napari_histo_anomaly.review.store.readers import current_reader, is_same_reader, require_reader
from napari_histo_anomaly.review.store.records import Record, Sections, Settings
from napari_histo_anomaly.schemes import Procedure


def new_request(question: str) -> Reading:
    """Make the present reader's request for a second reading, without storing it."""
    require_reader()
    return Reading(key=uuid.uuid4().hex, at=now(), asked_by=current_reader(), question=_checked(question))


@using_copy(None)
def ask_for_reading(case: Case, question: str = "") -> Reading:
    """Ask for a second reading. The next colleague who opens the case reads it blind."""
    if asked := next((each for each in case.readings.open if not each.reader), None):
        raise DataError(f"{asked.asked_by} has asked for a second reading already, and nobody has begun it yet.")
    return _store(_key_of(case), None, new_request(question))


@using_copy(None)
def withdraw_readings(case: Case) -> None:
    """Give up the case's second readings that have not ended."""
    require_reader()
    with changing_entries() as entries:
        if not (readings := Readings.read(entries, key := case.key).open):
            raise DataError("No second reading of this case is asked for or under way.")
        entries.append({entry_of(key, each): None for each in readings})


@using_copy(None)
def reading_due(case: Case) -> Reading | None:
    """Find the reading that the present reader has begun, or else one that was asked for of anyone but them."""
    reader, readings = current_reader(), case.readings
    if begun := next((each for each in readings.open if is_same_reader(each.reader, reader)), None):
        return begun
    read_at = [each.opinion.at for each in readings.all if each.opinion and is_same_reader(each.reader, reader)]
    asked = [each for each in readings.open if not each.reader and not is_same_reader(each.asked_by, reader)]
    asked = [each for each in asked if all(at < each.at for at in read_at)]
    first_readers = readers_of(case.summary(align=False).slides) if asked else ()
    return asked[0] if asked and not any(is_same_reader(each, reader) for each in first_readers) else None


@using_copy(None)
def begin_reading(case: Case, hides_models: bool = False) -> Reading:
    """Begin the present reader's blind reading of a case, or find the one that they have begun.

    Read it inside `using_copy(reading.store)`, like any other case, and then call `end_reading`.

    Parameters
    ----------
    case : Case
        A stored case with an accession.
    hides_models : bool
        Whether the reader sees no heatmaps and no findings.

    Returns
    -------
    Reading
        The reading under way. Its `store` has the case's slides and nodes, and none of its verdicts.

    Raises
    ------
    DataError
        If the slide is in no case.

    Examples
    --------
    >>> from napari_histo_anomaly.case import Case, Placement, place_slides
    >>> from napari_histo_anomaly.readings import begin_reading
    >>> from napari_histo_anomaly.review import reading_as
    >>> _ = place_slides([Placement(path=slide_path, case="S27-101")])
    >>> with reading_as("Dr Li"):
    ...     reading = begin_reading(Case.named("S27-101"), hides_models=True)
    >>> reading.reader, reading.opinion
    ('Dr Li', None)
    """
    require_reader()
    key, reader = _key_of(case), current_reader()
    fitting = [each for each in case.readings.open if each.hides_models == hides_models]
    reading = next((each for each in fitting if is_same_reader(each.reader, reader)), None)
    if reading is None:
        asked = next((each for each in fitting if not each.reader and not is_same_reader(each.asked_by, reader)), None)
        new = asked or Reading(key=uuid.uuid4().hex, at=now(), hides_models=hides_models)
        reading = _store(key, asked, new.with_changes(reader=reader))
    _fill(reading.store, case.record)
    _share_paths(key, source=None, target=reading.store)
    return reading


@using_copy(None)
def end_reading(
    case: Case, reading: Reading, answer: str = "", may_stop_early: bool = False, reviews: Iterable[SlideReview] = ()
) -> Reading:
    """End a second reading, and give the case its reader's opinion, which nothing changes afterwards.

    Parameters
    ----------
    case : Case
        The case that was read.
    reading : Reading
        What `begin_reading` gave.
    answer : str
        The reader's reply to the question, or any remark.
    may_stop_early : bool
        Whether to end it with open work. Only the places that have a verdict are then compared.
    reviews : iterable of SlideReview
        Those of the reading's reviews that are open. They are saved first.

    Returns
    -------
    Reading
        The ended reading, with its `opinion`.

    Raises
    ------
    DataError
        If work is open, unless `may_stop_early`.

    Examples
    --------
    >>> from napari_histo_anomaly.case import Case, Placement, place_slides
    >>> from napari_histo_anomaly.readings import begin_reading, end_reading
    >>> from napari_histo_anomaly.review import reading_as
    >>> _ = place_slides([Placement(path=slide_path, case="S27-101")])
    >>> case = Case.named("S27-101")
    >>> with reading_as("Dr Li"):
    ...     ended = end_reading(case, begin_reading(case), answer="Histiocytes", may_stop_early=True)
    >>> ended.answer, ended.opinion.is_complete
    ('Histiocytes', False)
    """
    key, reviews = case.key, list(reviews)
    with using_copy(reading.store):
        for review in reviews:
            review.save()
        summary = Case.with_key(key, reviews).summary()
        if not (summary.is_read or may_stop_early):
            raise DataError(f"This reading is not finished: {', '.join(summary.open_work)}.")
        opinion = with_times(summary.opinion()).with_changes(reader=reading.reader, at=now())
    ended = _store(key, reading, reading.with_changes(opinion=opinion, answer=_checked(answer)))
    _share_paths(key, source=reading.store, target=None)
    keep_own_result(case)
    return ended


def keep_own_result(case: Case) -> None:
    """Once a case has another reader's opinion and is read, note its own result from before they are compared."""
    if (readings := case.readings).ended and not readings.own and (summary := case.summary(align=False)).is_read:
        keep_own_opinion(summary.key, summary.opinion())


def _key_of(case: Case) -> str:
    if not (record := case.record).accession or not record.key:
        raise DataError("A second reading is of a case. Put this slide into one first.")
    return record.key


def _checked(message: str) -> str:
    if len(message := " ".join(message.split())) > MAX_MESSAGE_CHARACTERS:
        raise DataError(f"A question or an answer has at most {MAX_MESSAGE_CHARACTERS} characters.")
    return message


def _store(case_key: str, before: Reading | None, after: Reading) -> Reading:
    """Store a reading's next state, unless another window has changed it since `before`."""
    with changing_entries() as entries:
        entry = entry_of(case_key, after)
        stored = entries.get(entry.subject, Reading, entry.key)
        if stored and stored != before:  # one that was withdrawn meanwhile may still end
            raise ConflictError("Another window has just begun or ended this reading. Open the case again.")
        entries.append({entry: after})
    return after


def _fill(copy: BlindCopy, record: CaseRecord) -> None:
    """Give a new copy the case and its nodes. One that is in use gets the slides that have come since."""
    with using_copy(copy), changing_entries() as its_entries:
        known = (store := CaseStore(its_entries)).get(record.key)
        had = {slide.fingerprint for slide in known.slides} if known else set()
        if not (new := [slide.fingerprint for slide in record.slides if slide.fingerprint not in had]):
            return
        with using_copy(None), open_entries() as entries:
            shared = [each for fingerprint in new for each in records_on(entries, fingerprint, SHARED).items()]
        blind = _blind_case(record).with_changes(**({"procedure": known.procedure} if known else {}))
        its_entries.append({entry: _blind(each) for entry, each in shared} | store.changes_for({record.key: blind}))


def _blind(record: Record) -> Record:
    """Take out of a shared record whatever hints at the first reader's verdicts."""
    if isinstance(record, Sections):
        return record.with_changes(sections=[each.with_changes(examined=None) for each in record.sections])
    if isinstance(record, Staining):
        return record.with_changes(control=None)
    return record.with_changes(criteria={}) if isinstance(record, Settings) else record


def _blind_case(record: CaseRecord) -> CaseRecord:
    """Keep what the laboratory knows of a case, and the counts of nodes that say nothing of tumour."""
    parts = [
        part.with_changes(
            blocks=[
                block.with_changes(
                    counts=[each for each in block.counts if each.of == "nodes" and not each.has_one_positive],
                    slides=[each.with_changes(tumour_left_out=()) for each in block.slides],
                )
                for block in part.blocks
            ]
        )
        for part in record.parts
    ]
    stated = record.procedure
    return record.with_changes(
        parts=parts, procedure=Procedure(scheme=stated.scheme, prior_treatment=stated.prior_treatment)
    )


def _share_paths(case_key: str, source: BlindCopy | None, target: BlindCopy | None) -> None:
    """Tell one store where the other has found a case's moved files, so that nobody looks for them twice."""
    with using_copy(source):
        paths = {each.fingerprint: each.path for each in Case.with_key(case_key).placements if each.path.exists()}
    with using_copy(target):
        case = Case.with_key(case_key)
        for row in case.placements:
            if row.fingerprint in paths and not row.path.exists():
                case.change_slide(row.fingerprint, path=paths[row.fingerprint])
