"""Lists the cases without staging them. Each row is cached, with the version of the case that it holds for."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from napari_histo_anomaly.case.cache import Cache
from napari_histo_anomaly.case.filing import case_keys, entry_spans
from napari_histo_anomaly.case.layout import natural_order
from napari_histo_anomaly.case.listing.briefs import CaseBrief, briefs_of_cases, briefs_of_slides, times_of
from napari_histo_anomaly.case.listing.results import result_folders
from napari_histo_anomaly.case.listing.row import Asked, BlindReader, CaseRow
from napari_histo_anomaly.case.listing.standing import with_signing, with_standing
from napari_histo_anomaly.errors import HistoError

_Spans = Mapping[str, tuple[int, int]]
_FINGERPRINT = re.compile(r"[0-9a-f]{32}")
_STAGING_PACKAGES = ("alignment", "case", "findings", "migrations", "review", "schemes")
_cache = Cache("rows")


def list_cases() -> list[CaseRow]:
    """List every case, and every opened slide that is in none: the latest day first, and then by name.

    This is quick, since it stages nothing. A case that has changed is "checking", until `checked_rows` has seen it.
    """
    spans, keys = entry_spans(), case_keys()  # The versions come first, so that a change in between outdates them.
    rows = _cached(keys, spans)
    briefs = briefs_of_cases([key for key in keys if key not in rows])
    in_cases = set(
        chain(*(each.fingerprints for each in rows.values()), *(each.fingerprints for each in briefs.values()))
    )
    loose = [each for each in spans if each not in in_cases and _FINGERPRINT.fullmatch(each)]
    rows |= _cached(loose, spans)
    briefs |= briefs_of_slides([each for each in loose if each not in rows])
    listed = _with_results([*rows.values(), *_unchecked(briefs, spans)])
    return sorted(listed, key=lambda row: (-row.added.astimezone().toordinal(), natural_order(row.title)))


def checked_rows(rows: Iterable[CaseRow]) -> Iterator[CaseRow]:
    """Stage the cases that are "checking", and yield their rows. One that cannot be staged says why."""
    for row in (each for each in rows if each.status == "checking"):
        try:
            row = with_standing(row, row.case().summary(align=False))
        except HistoError as error:
            row = replace(row, status="to read", open_work=str(error), open_count=1)
            with suppress(HistoError):
                row = with_signing(row, row.case().signing, [str(error)])
            yield row
        else:
            _cache.put({row.key: vars(row) | {"added": row.added.isoformat()}})
            yield from _with_results([row])


def current_rows() -> list[CaseRow]:
    """List the cases as `list_cases` does, but first stage those that are "checking"."""
    rows = {row.key: row for row in list_cases()}
    return list((rows | {row.key: row for row in checked_rows(rows.values())}).values())


def _cached(keys: list[str], spans: _Spans) -> dict[str, CaseRow]:
    """Return the cached rows of those cases that have not changed since, by key."""
    current = (
        each
        for each in _cache.get(keys).values()
        if each["version"] == _version(each["key"], each["fingerprints"], spans)
    )
    return {each["key"]: _row(each) for each in current}


def _row(cached: dict[str, Any]) -> CaseRow:
    """Rebuild a row from its JSON in the cache."""
    cached.update(
        added=datetime.fromisoformat(cached["added"]),
        fingerprints=tuple(cached["fingerprints"]),
        unscanned=tuple(cached["unscanned"]),
        asked=tuple(Asked(*each) for each in cached["asked"]),
        blind_readers=tuple(BlindReader(*each) for each in cached["blind_readers"]),
    )
    return CaseRow(**cached)


def _unchecked(briefs: Mapping[str, CaseBrief], spans: _Spans) -> list[CaseRow]:
    """Make a "checking" row for each of these cases."""
    added = times_of({key: spans[key][0] for key in briefs if key in spans})
    return [
        CaseRow(key, title, added[key], slides, _version(key, slides, spans))
        for key, (title, slides) in briefs.items()
        if key in added
    ]


def _with_results(rows: list[CaseRow]) -> list[CaseRow]:
    """Change "scanning" to "to read" where all of a case's slides were scanned from the command line."""
    scanned = result_folders(each for row in rows if row.status == "scanning" for each in row.unscanned).keys()
    return [
        replace(row, status="to read") if row.status == "scanning" and scanned >= set(row.unscanned) else row
        for row in rows
    ]


def _version(key: str, fingerprints: Iterable[str], spans: _Spans) -> str:
    """Return a text that changes with the rules, and with each new entry on a case or its slides."""
    return f"{_rules()} {[spans.get(each) for each in (key, *fingerprints)]}"


@cache
def _rules() -> str:
    """Return a digest of the code that stages a case, so that no upgrade shows a result of other rules."""
    package = Path(__file__).parents[2]
    files = sorted(file for name in _STAGING_PACKAGES for file in (package / name).rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]
