"""Takes a `.histocase` file in. It only ever adds to what this computer has."""

import hashlib
import itertools
import shutil
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.case import Case, CaseRecord, place_slides
from napari_histo_anomaly.case.filing.draft import CaseDraft
from napari_histo_anomaly.case.filing.store import CaseStore, open_cases
from napari_histo_anomaly.case.layout import MAX_NAME_CHARACTERS
from napari_histo_anomaly.case.opinions.records import Opinion, Reading, Readings
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.readings.blind import keep_own_result
from napari_histo_anomaly.readings.case_file.checking import read_contents, refusing
from napari_histo_anomaly.readings.case_file.contents import safe_name
from napari_histo_anomaly.readings.kinds import DECIDED, records_on
from napari_histo_anomaly.review import Verdict, count, stored_info
from napari_histo_anomaly.review.store.blind_copy import using_copy
from napari_histo_anomaly.review.store.entries import Entries, changing_entries
from napari_histo_anomaly.review.store.readers import MAX_READER_CHARACTERS
from napari_histo_anomaly.review.store.record_store import RecordStore
from napari_histo_anomaly.review.store.records import Sections, Settings
from napari_histo_anomaly.storage import data_folder, replacing_folder


class Received(NamedTuple):
    """The case that a file has gone into, and what it brought."""

    key: str
    text: str


class Receiving:
    """A `.histocase` file that has been checked. Nothing is stored until `store` is called."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        with refusing(path), zipfile.ZipFile(path) as archive:
            self._contents = read_contents(archive)
            self._included = {name.split("/")[1] for name in archive.namelist() if "/" in name}

    @property
    def text(self) -> str:
        """What the file holds, in a few sentences that give away no verdict."""
        case, request = self._contents.case, self._contents.request
        ended = [each.reader for each in self._contents.readings if each.opinion]
        sentences = [
            f"{case.accession} has {count(len(case.slides), 'slide')}, {'' if self._included else 'not '}included."
        ]
        sentences += [f"It has a second reading by {reader}." for reader in ended]
        return " ".join([*sentences, *([f"{request.asked_by} asks: {request.question}"] if request else [])])

    @using_copy(None)
    def store(self) -> Received:
        """Add the case or, if its slides are in one here, whatever is new: readings, a question and its slides."""
        with open_cases() as store:
            known, loose = self._cases_here(store)
        had = {each.fingerprint for each in known.slides} if known else set()
        # An answer may still list a slide that has since been taken out here.
        is_whole = known is None or self._contents.request is not None
        paths = self._find_slides(set(self._contents.slides) if is_whole else had & self._contents.slides.keys(), known)
        with changing_entries() as entries:
            for fingerprint in paths.keys() - had:
                self._add_records(entries, fingerprint, paths[fingerprint])
            record = known or self._add_case(entries, paths, loose)
        if known:
            self._place_slides(known, paths)
        is_news = self._add_readings(record.key, is_new_case=known is None)
        keep_own_result(Case.with_key(record.key))
        outcome = "is stored" if not known else "has a new reading or question" if is_news else "has all this already"
        return Received(record.key, f"{record.title} {outcome}.")

    def _cases_here(self, store: CaseStore) -> tuple[CaseRecord | None, list[CaseRecord]]:
        """Find the case that the file's slides are in here, if any, and the records of those that are in none.

        The slides tell which case it is, since another laboratory's accession may be one of this one's too.
        """
        keys = dict.fromkeys(filter(None, map(store.key_of_slide, self._contents.slides)))
        records = list(filter(None, map(store.get, keys)))
        named = [each for each in records if each.accession or store.signing(each.key).versions]
        if len(named) > 1 or (named and not named[0].accession):
            titles = " and ".join(each.title for each in named[:3])
            raise DataError(f"The slides of {self._path.name} belong to {titles} here. Put them into one case first.")
        return next(iter(named), None), [each for each in records if each not in named]

    def _find_slides(self, fingerprints: set[str], known: CaseRecord | None) -> dict[str, Address]:
        """Give each slide's path: where this computer has it, or else unpacked, or else expected beside the file."""
        here = {each.fingerprint: each.path for each in Case.with_key(known.key).placements} if known else {}
        paths = {}
        for slide in (each for each in self._contents.case.slides if each.fingerprint in fingerprints):
            path = here.get(slide.fingerprint) or ((info := stored_info(slide.fingerprint)) and info.path)
            if not (path and path.exists()) and slide.fingerprint in self._included:
                path = self._unpack(slide.fingerprint) / slide.name
            paths[slide.fingerprint] = path or self._path.with_name(slide.name)
        return paths

    def _unpack(self, fingerprint: str) -> Path:
        """Unpack one slide's files into the data folder, and return their folder."""
        folder = data_folder() / "slides" / fingerprint
        with refusing(self._path), zipfile.ZipFile(self._path) as archive, replacing_folder(folder) as new:
            for name in archive.namelist():
                if name.startswith(f"slides/{fingerprint}/"):
                    (file := new.joinpath(*map(safe_name, name.split("/")[2:]))).parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    with archive.open(name) as packed, file.open("wb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
        return folder

    def _add_records(self, entries: Entries, fingerprint: str, path: Address) -> None:
        """Store a slide's records, unless somebody has worked on it here.

        The sender's verdicts then come as a reading.
        """
        if records_on(entries, fingerprint, (*DECIDED, Sections)):
            return
        for entry, record in self._contents.records[fingerprint].items():
            if isinstance(record, Settings):
                record = record.with_changes(slide=record.slide.model_copy(update={"path": path}))
            if not entries.get(entry.subject, type(record), entry.key):
                entries.append({entry: record})

    def _add_case(self, entries: Entries, paths: Mapping[str, Address], loose: list[CaseRecord]) -> CaseRecord:
        """Store the case as a new one, under a free accession. It takes in the slides that were loose here."""
        store, draft = CaseStore(entries), CaseDraft(self._contents.case.with_changes(key=""))
        for fingerprint, path in paths.items():
            draft.change_slide(fingerprint, path=path)
        for each in loose:
            draft.procedure = draft.procedure.joined(each.procedure)
        draft.accession = next(each for each in _accessions(draft.accession) if not store.key_of_accession(each))
        record = draft.finished()
        assert record is not None
        entries.append(store.changes_for({**{each.key: None for each in loose}, record.key: record}))
        return record

    def _place_slides(self, known: CaseRecord, paths: Mapping[str, Address]) -> None:
        """Add the slides that are new to the case, and note where lost ones have been unpacked."""
        sent = {
            each.fingerprint: replace(each, site=None, side=None, sentinel=None, gross=None, scheme=None)
            for each in self._contents.case.placements()
        }
        rows = sent | {each.fingerprint: each for each in known.placements()}
        place_slides(replace(rows[key], case=known.accession, path=path) for key, path in paths.items())

    def _add_readings(self, key: str, is_new_case: bool) -> bool:
        """Store the readings and questions that are new here, and return whether there were any."""
        contents, own = self._contents, self._senders_own()
        with changing_entries() as entries:
            stored = {each.key: each for each in Readings.read(entries, key).all}
            new = [each for sent in (*contents.readings, *own) if (each := _unless_known(sent, stored))]
            entries.append(Readings(tuple(new), contents.settlements if is_new_case else {}).as_entries(key))
        return bool(new)

    def _senders_own(self) -> list[Reading]:
        """Make a reading of the sender's own opinion, if that has verdicts that this computer has never seen."""
        own = self._contents.own
        seen = {_identity(each) for slide in own.slides for each in RecordStore(slide).history(Verdict)}
        if not (unseen := sorted({_identity(each) for each in _verdicts(own)} - seen)):
            return []
        key = hashlib.sha256(repr(unseen).encode()).hexdigest()[:32]
        return [Reading(key=key, at=own.at, reader=own.reader[:MAX_READER_CHARACTERS], is_blind=False, opinion=own)]


def _accessions(accession: str) -> Iterator[str]:
    """Yield an accession, and then the names to try if it is taken."""
    yield accession
    for number in itertools.count(1):
        yield f"{accession[: MAX_NAME_CHARACTERS - 20]} (received{f' {number}' * (number > 1)})"


def _unless_known(sent: Reading, stored: Mapping[str, Reading]) -> Reading | None:
    """Give a sent reading as it is to be stored, or None if it is stored already.

    Two colleagues may answer the same question, so an ended reading is known by its opinion and not by its key.
    """
    if not sent.opinion:
        return None if sent.key in stored else sent.with_changes(reader="", is_asked_from_afar=True)
    if any(each.opinion == sent.opinion or (each.key == sent.key and not sent.is_blind) for each in stored.values()):
        return None
    is_taken = sent.key in stored and bool(stored[sent.key].reader)
    return sent.with_changes(key=uuid.uuid4().hex if is_taken else sent.key, is_asked_from_afar=False)


def _verdicts(opinion: Opinion) -> Iterator[Verdict]:
    return (verdict for slide in opinion.slides.values() for each in slide.judged for verdict in each.verdicts)


def _identity(verdict: Verdict) -> str:
    return repr((verdict.id, verdict.call, verdict.at, verdict.corrected))
