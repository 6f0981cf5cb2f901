"""Finds and stores cases. Each has a subject of its own, and its accession and its slides point to it."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

from napari_histo_anomaly.case.layout import CaseRecord, CaseSlide, accession_key
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.migrations.cases_without_blocks import OldCases, old_cases, old_entry_spans
from napari_histo_anomaly.review.store.database import parse
from napari_histo_anomaly.review.store.entries import Entries, Entry, EntryBodies, open_entries
from napari_histo_anomaly.review.store.record_store import Undo
from napari_histo_anomaly.review.store.records import (
    CASE_SUBJECT,
    LEVELS_SUBJECT,
    Filing,
    Record,
    SignedVersion,
    Signing,
)
from napari_histo_anomaly.schemes.stain_names import stain_of, what_it_marks

_ACCESSION = "accession "


class _Accession(Record):
    """Points from an accession to its case."""

    kind = "accession"

    case: str


class CaseStore:
    """One look at the stored cases, which reads only those that are asked for. Make one with `open_cases`."""

    def __init__(self, entries: Entries) -> None:
        self._entries = entries

    def get(self, key: str) -> CaseRecord | None:
        """Read the case with this key, or None if there is none."""
        if key in self._old.keys:
            return CaseRecord.model_validate(self._old.fields_of(key, self._entries.query))
        return self._entries.get(CASE_SUBJECT + key, CaseRecord) if key else None

    def key_of_accession(self, accession: str) -> str:
        """Find the key of the case with this accession in any letter case. It is empty if there is none."""
        pointer = self._entries.get(_ACCESSION + accession_key(accession), _Accession)
        return pointer.case if pointer else self._old.key_by_accession.get(accession_key(accession), "")

    def key_of_slide(self, fingerprint: str) -> str:
        """Find the key of the case that a slide is in. It is empty if there is none."""
        filing = self._entries.get(fingerprint, Filing)
        return filing.case if filing else self._old.key_by_slide.get(fingerprint, "")

    def keys(self) -> list[str]:
        latest = self._entries.query(
            "SELECT subject, body IS NOT NULL, MAX(id) FROM entries WHERE subject GLOB 'case *' AND kind=? "
            "GROUP BY subject",
            CaseRecord.kind,
        )
        keys = (subject.removeprefix(CASE_SUBJECT) for subject, exists, _ in latest if exists)
        return [*sorted(self._old.keys), *keys]

    def signing(self, key: str) -> Signing:
        """Read a case's signed versions, and any amendment that is under way."""
        return self._entries.get(CASE_SUBJECT + key, Signing) or Signing()

    def commit(self, cases: Mapping[str, CaseRecord | None]) -> Undo:
        """Store these cases under their keys, all or none. None removes a case. What is signed cannot be changed."""
        return self._entries.commit(self.changes_for(cases), _protect_signed)

    def changes_for(self, cases: Mapping[str, CaseRecord | None]) -> dict[Entry, Record | None]:
        """List the entries to write and to delete, so that these cases and all that points to them are stored."""
        changes: dict[Entry, Record | None] = {}
        for key in cases:
            if key in self._old.keys:
                changes[Entry(*self._old.entry_of(key))] = None
            elif stored := self.get(key):
                changes |= dict.fromkeys(_entries_of(stored))
        for record in filter(None, cases.values()):
            changes |= _entries_of(record)
        return changes

    @cached_property
    def _old(self) -> OldCases:
        return old_cases(self._entries.file.path, self._entries.query)


@contextmanager
def open_cases() -> Iterator[CaseStore]:
    """Open the verdict store to read and change cases."""
    with open_entries() as entries:
        yield CaseStore(entries)


def case_keys() -> list[str]:
    """List the keys of all stored cases, without reading the cases."""
    with open_cases() as store:
        return store.keys()


def read_cases(keys: Iterable[str]) -> list[CaseRecord]:
    """Read the cases with these keys, and pass over any that has been removed."""
    with open_cases() as store:
        return list(filter(None, map(store.get, keys)))


def entry_spans() -> dict[str, tuple[int, int]]:
    """Find the ids of the first and last entry on each case, by its key, and on each slide, by its fingerprint."""
    with open_entries() as entries:
        rows = old_entry_spans(entries.query)
        rows += entries.query("SELECT subject, MIN(id), MAX(id) FROM entries GROUP BY subject")
    spans: dict[str, tuple[int, int]] = {}
    for subject, first, last in rows:
        about = subject.removeprefix(CASE_SUBJECT).removeprefix(LEVELS_SUBJECT)
        known = spans.get(about, (first, last))
        spans[about] = min(first, known[0]), max(last, known[1])
    return spans


def keyed(record: CaseRecord) -> CaseRecord:
    """Give a case a new key, unless it has one from being stored before."""
    return record if record.key else record.with_changes(key=str(uuid.uuid4()))


def as_signed(record: CaseRecord | None, signed: SignedVersion) -> object:
    """Extract all of a case that a signed version rests on, to compare. Later slides and files' paths are left out."""
    fingerprints = {slide.fingerprint for slide in signed.slides}
    places = {
        slide.fingerprint: (
            part.model_dump(exclude={"blocks"}),
            block.model_dump(exclude={"slides"}),
            slide.model_dump(exclude={"path"}),
        )
        for part, block, slide in (record.places() if record else ())
        if slide.fingerprint in fingerprints
    }
    return record and (record.accession, record.procedure, places)


def _protect_signed(entries: Entries, changes: EntryBodies) -> None:
    """Refuse changes to what a standing signature rests on, and the removal of a case that was ever signed."""
    store = CaseStore(entries)
    for (subject, kind, _), body in changes.items():
        key = subject.removeprefix(CASE_SUBJECT)
        if kind == CaseRecord.kind and (signed := (signing := store.signing(key)).latest):
            after = parse(CaseRecord, body) if body else None
            if as_signed(after, signed) != as_signed(store.get(key), signed):
                signing.refuse_changes(key)
            if after is None:
                raise DataError(f"{signed.title} has a signed report, so it has to keep at least one slide.")


def _entries_of(record: CaseRecord) -> dict[Entry, Record]:
    """Give a case's own entry, and those that point to it from its accession and its slides."""
    entries: dict[Entry, Record] = {Entry(CASE_SUBJECT + record.key, CaseRecord.kind): record}
    if record.accession:
        entries[Entry(_ACCESSION + accession_key(record.accession), _Accession.kind)] = _Accession(case=record.key)
    return entries | {Entry(slide.fingerprint, Filing.kind): _filing(record, slide) for slide in record.slides}


def _filing(record: CaseRecord, slide: CaseSlide) -> Filing:
    if not slide.stain:
        return Filing(case=record.key)
    marks = what_it_marks(slide.stain)
    return Filing(
        case=record.key,
        stain_name=slide.stain,
        stain=stain_of(slide.stain, record.procedure.rules.tumour),
        antibody="" if marks in ("he", "any tumour", "unknown") else slide.stain,
        is_stain_known=marks not in ("unknown", None),
    )
