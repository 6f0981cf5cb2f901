"""Reads only what the list needs of many cases at once. Reading them as whole records would take too long."""

import json
from collections.abc import Mapping
from datetime import datetime
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from napari_histo_anomaly.case.filing import read_cases
from napari_histo_anomaly.case.layout import CaseRecord
from napari_histo_anomaly.review.store.database import StoreFile
from napari_histo_anomaly.review.store.records import Settings


class CaseBrief(NamedTuple):
    """What a case is called, and which slides it has."""

    title: str
    fingerprints: tuple[str, ...]


def briefs_of_cases(keys: list[str]) -> dict[str, CaseBrief]:
    """Read the title and the slides of each of these cases, by its key."""
    cases = _latest([f"case {key}" for key in keys], CaseRecord.kind)
    by_key = {case["key"]: case for case in cases.values()}
    by_key |= {each.key: each.model_dump() for each in read_cases(key for key in keys if key not in by_key)}
    return {key: _brief(case) for key, case in by_key.items()}


def briefs_of_slides(fingerprints: list[str]) -> dict[str, CaseBrief]:
    """Read a brief for each of these slides that has a review, as a case of its own."""
    settings = _latest(fingerprints, Settings.kind)
    return {key: CaseBrief(PureWindowsPath(each["slide"]["path"]).name, (key,)) for key, each in settings.items()}


def times_of(entry_ids: Mapping[str, int]) -> dict[str, datetime]:
    """Read when each of these entries was written."""
    query = "SELECT id, at FROM entries WHERE id IN (SELECT value FROM json_each(?))"
    times = dict(StoreFile().query(query, json.dumps([*entry_ids.values()])))
    return {key: datetime.fromisoformat(times[each]) for key, each in entry_ids.items() if each in times}


def _latest(subjects: list[str], kind: str) -> dict[str, Any]:
    """Read the latest entry of one kind on each subject, as plain JSON."""
    query = (
        "SELECT subject, body, json_valid(body), MAX(id) FROM entries "
        "WHERE subject IN (SELECT value FROM json_each(?)) AND kind=? GROUP BY subject"
    )
    rows = StoreFile().query(query, json.dumps(subjects), kind)
    return {subject: json.loads(body) for subject, body, is_valid, _ in rows if is_valid}


def _brief(case: Mapping[str, Any]) -> CaseBrief:
    slides = [slide for part in case["parts"] for block in part["blocks"] for slide in block["slides"]]
    title = case["accession"] or PureWindowsPath(slides[0]["path"]).name
    return CaseBrief(title, tuple(slide["fingerprint"] for slide in slides))
