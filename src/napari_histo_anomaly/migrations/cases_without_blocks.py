"""Cases without parts or blocks, as releases 0.1.0 and 0.2.0 stored them: a name, a list of slides and a procedure.

All of them are under one subject. Such a case is stored in today's form when it is first changed. Until then the file
stays as those releases left it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.migrations.login_authors import Query
from napari_histo_anomaly.storage import folded

_SUBJECT, _KIND = "cases", "case"


class _Procedure(BaseModel):
    """The two answers that have changed their form. The others are passed on as they are."""

    model_config = ConfigDict(extra="allow")

    breast_axilla: bool = True
    sentinel: bool = False


class _Case(BaseModel):
    name: str = ""
    slides: tuple[str, ...] = ()
    procedure: _Procedure = _Procedure()


class OldCases:
    """The cases of a verdict store that are still in the old form. Get them with `old_cases`."""

    def __init__(self, cases: dict[str, _Case]) -> None:
        self._cases = cases
        self.keys = frozenset(cases)
        self.key_by_slide = {fingerprint: key for key, case in cases.items() for fingerprint in case.slides}
        self.key_by_accession = {folded(" ".join(case.name.split())): key for key, case in cases.items() if case.name}

    def fields_of(self, key: str, query: Query) -> dict[str, Any]:
        """Give the fields of today's `CaseRecord`. All slides are in one part and one block, which have no names."""
        case = self._cases[key]
        slides = [
            {"fingerprint": each, "path": _last_path(each, query), "predates_blocks": True} for each in case.slides
        ]
        scheme = "breast" if case.procedure.breast_axilla else "other"
        return {
            "key": key,
            "accession": case.name,
            "parts": [{"sentinel": case.procedure.sentinel or None, "blocks": [{"slides": slides}]}],
            "procedure": {**(case.procedure.model_extra or {}), "scheme": scheme},
        }

    @staticmethod
    def entry_of(key: str) -> tuple[str, str, str]:
        """Give the subject, kind and key of a case's old entry, which is deleted when the case is stored anew."""
        return _SUBJECT, _KIND, key


def old_cases(store: Path, query: Query) -> OldCases:
    """Read a store's old cases. They have no index of their own, so all are read, and cached until one changes."""
    latest = query("SELECT id, key, at FROM entries WHERE subject=? ORDER BY id DESC LIMIT 1", _SUBJECT)
    return _read(_Snapshot(store, latest[0], query)) if latest else OldCases({})


def old_entry_spans(query: Query) -> list[tuple[str, int, int]]:
    """List the key of each case that ever had the old form, with the ids of its first and its last such entry."""
    return query("SELECT key, MIN(id), MAX(id) FROM entries WHERE subject=? GROUP BY key", _SUBJECT)


@dataclass(frozen=True)
class _Snapshot:
    """One state of a store's old cases, as a key of the cache."""

    store: Path
    latest_entry: tuple[int, str, str]
    query: Query = field(compare=False)


@lru_cache(1)
def _read(snapshot: _Snapshot) -> OldCases:
    bodies = dict(snapshot.query("SELECT key, body FROM entries WHERE subject=? ORDER BY id", _SUBJECT))
    try:
        return OldCases({key: _Case.model_validate_json(body) for key, body in bodies.items() if body is not None})
    except ValidationError as error:
        raise StorageError(f"A case entry in {snapshot.store} is damaged. Put a backup in the file's place.") from error


def _last_path(fingerprint: str, query: Query) -> str:
    """Find where a slide was last seen. One that was never opened goes by its fingerprint."""
    sql = "SELECT json_extract(body, '$.slide.path') FROM entries WHERE subject=? AND kind='settings' ORDER BY id DESC"
    paths = query(sql, fingerprint)
    return (paths and paths[0][0]) or fingerprint
