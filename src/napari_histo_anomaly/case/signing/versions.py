"""Signs a case, and reads its signed documents back."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from napari_histo_anomaly.case.filing.store import CaseStore, keyed
from napari_histo_anomaly.case.layout import CaseRecord, CaseSlide
from napari_histo_anomaly.case.summary import CaseSummary
from napari_histo_anomaly.errors import DataError, StorageError
from napari_histo_anomaly.review import ReviewState
from napari_histo_anomaly.review.store.database import ConflictError
from napari_histo_anomaly.review.store.entries import Entries, Entry, changing_entries, open_entries
from napari_histo_anomaly.review.store.readers import checked_reader, reading_as
from napari_histo_anomaly.review.store.records import CASE_SUBJECT, LEVELS_SUBJECT, SignedSlide, SignedVersion, Signing
from napari_histo_anomaly.review.viewed import ViewedRecord

# A table of their own keeps the documents out of every query on the entries.
_DOCUMENTS = (
    "CREATE TABLE IF NOT EXISTS documents (case_key TEXT NOT NULL, version INTEGER NOT NULL, name TEXT NOT NULL,"
    " content BLOB NOT NULL, PRIMARY KEY (case_key, version, name))"
)


@dataclass(frozen=True, eq=False)
class Signable:
    """A case with nothing left to do, from `Case.signable`. It can be signed for as long as nothing changes."""

    summary: CaseSummary
    last_entry: int
    """The id of the latest entry on the case when the summary was made."""

    @property
    def number(self) -> int:
        """The number of the version that signing makes."""
        return self.summary.signing.next_number

    @property
    def reason(self) -> str:
        """Why the case is being amended. It is empty for the first version."""
        amendment = self.summary.signing.amendment
        return amendment.reason if amendment else ""

    def sign(
        self, signer: str, at: datetime, documents: Mapping[str, bytes], changes: Sequence[str] = ()
    ) -> SignedVersion:
        """Store the version with its documents, all or nothing, and close the case to changes.

        Raises a `ConflictError` if any window or program has changed the case since the summary was made.
        """
        summary, record = self.summary, keyed(self.summary.record)
        version = SignedVersion(
            number=self.number,
            signer=checked_reader(signer),
            at=at,
            title=record.title,
            category=summary.stage.category,
            result=summary.result,
            positive_nodes=summary.stage.positive,
            reason=self.reason,
            changes=tuple(changes),
            slides=tuple(_as_signed(slide, summary.states.get(slide.fingerprint)) for slide in record.slides),
            documents={name: _digest(content) for name, content in documents.items()},
        )
        signing = Signing(versions=(*summary.signing.versions, version))
        with reading_as(version.signer), changing_entries() as entries:
            if last_entry_on(summary.record, entries) != self.last_entry:
                raise changed_meanwhile(record)
            its_entry = Entry(CASE_SUBJECT + record.key, Signing.kind)
            entries.append({**CaseStore(entries).changes_for({record.key: record}), its_entry: signing})
            entries.query(_DOCUMENTS)
            for name, content in documents.items():
                entries.query("INSERT INTO documents VALUES (?, ?, ?, ?)", record.key, version.number, name, content)
        return version


def signed_document(case_key: str, number: int, name: str) -> bytes:
    """Read one document of a signed version, exactly as it was stored."""
    with open_entries() as entries:
        versions = CaseStore(entries).signing(case_key).versions
        if not 1 <= number <= len(versions):
            instead = f"The latest is version {len(versions)}." if versions else "It has never been signed."
            raise DataError(f"This case has no signed version {number}. {instead}")
        query = "SELECT content FROM documents WHERE case_key=? AND version=? AND name=?"
        rows, version = entries.query(query, case_key, number, name), versions[number - 1]
        if not rows or _digest(rows[0][0]) != version.documents.get(name):
            raise StorageError(
                f"Version {number} of {version.title} is damaged in {entries.file.path}. Put a backup in its place."
            )
        return bytes(rows[0][0])


def subjects_of_slides(record: CaseRecord) -> list[str]:
    """List the subjects in the store that a case's slides and their alignments are kept under."""
    return [prefix + slide.fingerprint for slide in record.slides for prefix in ("", LEVELS_SUBJECT)]


def last_entry_on(record: CaseRecord, entries: Entries) -> int:
    """Return the id of the latest entry on a case or its slides. It grows with anything but looking around."""
    subjects = json.dumps([CASE_SUBJECT + record.key, *subjects_of_slides(record)])
    query = "SELECT MAX(id) FROM entries WHERE subject IN (SELECT value FROM json_each(?)) AND kind != ?"
    return next((last or 0 for (last,) in entries.query(query, subjects, ViewedRecord.kind)), 0)


def changed_meanwhile(record: CaseRecord) -> ConflictError:
    """Make the error for a case that has changed between being shown and being signed."""
    return ConflictError(f"{record.title} has just changed, so it was not signed. Read its report again, then sign.")


def _as_signed(slide: CaseSlide, state: ReviewState | None) -> SignedSlide:
    """Record a slide for a signed version, with its pixel size and the models that scanned it."""
    if state is None:
        return SignedSlide(fingerprint=slide.fingerprint, name=slide.name, pixel_size=None, models=())
    maps = filter(None, (*(each.map for each in state.maps.values()), state.quality_map))
    models = [f"{each.card.name} {each.model.identity}" for each in maps]
    models += [f"{each.record.card.name} {each.scores.name.split()[0]}" for each in state.other_scans]
    return SignedSlide(
        fingerprint=slide.fingerprint,
        name=slide.name,
        pixel_size=state.info.pixel_size,
        models=tuple(dict.fromkeys(models)),
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
