"""Reopens a signed case, and closes it again if nothing came of that."""

import json

from napari_histo_anomaly.case.filing.store import CaseStore, as_signed
from napari_histo_anomaly.case.layout import CaseRecord
from napari_histo_anomaly.case.signing.versions import subjects_of_slides
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.store.database import now, parse
from napari_histo_anomaly.review.store.entries import Entries, Entry, changing_entries
from napari_histo_anomaly.review.store.readers import current_reader, require_reader
from napari_histo_anomaly.review.store.records import CASE_SUBJECT, Amendment, Settings, SignedVersion, Signing

MAX_REASON_CHARACTERS = 1000
_NO_DECISIONS = (
    *("alignment", "familiarity", "filing", "proposal", "quality"),
    *("recognised stain", "remeasurement", "settings", "sightings", "viewed"),
)
"""The kinds of entry that the program writes by itself, whether or not a case is signed."""


def amend(case_key: str, reason: str) -> None:
    """Reopen a signed case, and store the reason and who gave it."""
    if not (reason := " ".join(reason.split())):
        raise DataError("An amendment needs a reason. It is printed on the next version.")
    if len(reason) > MAX_REASON_CHARACTERS:
        raise DataError(f"The reason for an amendment has at most {MAX_REASON_CHARACTERS} characters.")
    require_reader()
    with changing_entries() as entries:
        if not (signing := CaseStore(entries).signing(case_key)).standing:
            raise DataError(f"This case is {signing.status or 'not signed'}, and can be changed as it is.")
        amendment = Amendment(reason=reason, reviewer=current_reader(), at=now())
        entries.append({Entry(CASE_SUBJECT + case_key, Signing.kind): signing.with_changes(amendment=amendment)})


def abandon_amendment(case_key: str) -> None:
    """Let the last signed version stand again. This is refused while any change has not been undone."""
    require_reader()
    with changing_entries() as entries:
        store = CaseStore(entries)
        signing, record = store.signing(case_key), store.get(case_key)
        if not (record and signing.amendment and signing.latest):
            raise DataError("This case is not being amended.")
        if _has_changed(record, signing.latest, entries):
            raise DataError(
                f"{record.title} has been changed since version {signing.latest.number} was signed. "
                f"Undo those changes first, or sign them as version {signing.next_number}."
            )
        entries.append({Entry(CASE_SUBJECT + case_key, Signing.kind): signing.with_changes(amendment=None)})


def _has_changed(record: CaseRecord, signed: SignedVersion, entries: Entries) -> bool:
    """Return whether anything that a reader decides or states differs from when the amendment began."""
    subject = CASE_SUBJECT + record.key
    ((began,),) = entries.query("SELECT MAX(id) FROM entries WHERE subject=? AND kind=?", subject, Signing.kind)
    query = "SELECT body FROM entries WHERE subject=? AND kind=? AND id<? ORDER BY id DESC LIMIT 1"
    ((body,),) = entries.query(query, subject, CaseRecord.kind, began)
    settings = ((slide, entries.get(slide.fingerprint, Settings)) for slide in signed.slides if slide.pixel_size)
    return (
        as_signed(parse(CaseRecord, body), signed) != as_signed(record, signed)
        or any(its and its.slide.pixel_size != slide.pixel_size for slide, its in settings)
        or _have_decisions_changed(record, began, entries)
    )


def _have_decisions_changed(record: CaseRecord, since: int, entries: Entries) -> bool:
    rows = entries.read(
        "SELECT id, subject, kind, key, body FROM entries WHERE subject IN (SELECT value FROM json_each(?))"
        " AND kind NOT IN (SELECT value FROM json_each(?)) ORDER BY id",
        json.dumps(subjects_of_slides(record)),
        json.dumps(_NO_DECISIONS),
    )
    before = {Entry(*where): body for number, *where, body in rows if number < since}
    after = {Entry(*where): body for number, *where, body in rows if number > since}
    return any(body != before.get(entry) for entry, body in after.items())
