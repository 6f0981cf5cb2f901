"""Single entries on any subjects, read one by one and changed together."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from napari_histo_anomaly.review.store.database import (
    FORMAT_VERSION,
    ConflictError,
    R,
    StoreFile,
    latest_body,
    parse,
    read_entries,
    run_query,
)
from napari_histo_anomaly.review.store.record_store import Undo
from napari_histo_anomaly.review.store.records import Record


class Entry(NamedTuple):
    """Where a record is stored."""

    subject: str
    kind: str
    key: str = ""


EntryBodies = Mapping[Entry, str | None]
Check = Callable[["Entries", EntryBodies], None]
"""Sees the store as it is and the changes that are about to be made, and raises an error to refuse them."""


class Entries:
    """One connection to the verdict store, which reads single entries and remembers what it has read.

    Make one with `open_entries` or `changing_entries`.
    """

    def __init__(self, file: StoreFile, database: sqlite3.Connection | None) -> None:
        self.file, self._database = file, database
        self._seen: dict[Entry, str | None] = {}

    def get(self, subject: str, kind: type[R], key: str = "") -> R | None:
        """Read one current record, or None if there is none."""
        body = self._body(Entry(subject, kind.kind, key))
        return None if body is None else parse(kind, body)

    def all(self, subject: str, kind: type[R]) -> dict[str, R]:
        """Read the current records of a kind on a subject, by their keys."""
        query = "SELECT MAX(id), key, body FROM entries WHERE subject=? AND kind=? GROUP BY key ORDER BY 1"
        return {key: parse(kind, body) for _, key, body in self.read(query, subject, kind.kind) if body}

    def read(self, sql: str, *values: object) -> list[Any]:
        """Run a query whose rows begin with an entry's id and end with its body."""
        return read_entries(self._database, sql, *values)

    def query(self, sql: str, *values: object) -> list[Any]:
        return run_query(self._database, sql, *values)

    def commit(self, changes: Mapping[Entry, Record | None], check: Check) -> Undo:
        """Store all changes or none, and return a function that takes them back. None deletes.

        They are refused if another program has changed one of those entries since it was read here. Undoing them
        has to pass the check too.
        """
        after = self._differing(changes)
        return _replace({entry: self._seen[entry] for entry in after}, after, check, ConflictError.of_change)

    def append(self, changes: Mapping[Entry, Record | None]) -> None:
        """Add changes to the transaction of `changing_entries`."""
        self._write(self._differing(changes))

    def _differing(self, changes: Mapping[Entry, Record | None]) -> EntryBodies:
        """Give the bodies of those changes that differ from what is stored."""
        bodies = {entry: record.model_dump_json() if record else None for entry, record in changes.items()}
        return {entry: body for entry, body in bodies.items() if body != self._body(entry)}

    def _write(self, bodies: EntryBodies) -> None:
        assert self._database
        for (subject, kind, key), body in bodies.items():
            self.file.append(self._database, subject, (kind, key), body)
        self._seen.update(bodies)

    def _body(self, entry: Entry) -> str | None:
        if entry not in self._seen:
            self._seen[entry] = latest_body(self._database, *entry) if self._database else None
        return self._seen[entry]


@contextmanager
def open_entries() -> Iterator[Entries]:
    """Open the verdict store to read it. Changes go through `Entries.commit`."""
    with (file := StoreFile()).reading() as database:
        yield Entries(file, database)


@contextmanager
def changing_entries() -> Iterator[Entries]:
    """Begin a transaction, during which no other program can write. If an error is raised, nothing is stored."""
    with (file := StoreFile()).writing() as database:
        yield Entries(file, database)
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _replace(before: EntryBodies, after: EntryBodies, check: Check, conflict: Callable[[], ConflictError]) -> Undo:
    """Store `after` if the store still holds `before`, and return the function that does the reverse."""
    if after:
        with changing_entries() as entries:
            if any(entries._body(entry) != body for entry, body in before.items()):
                raise conflict()
            check(entries, after)
            entries._write(after)
    return partial(_replace, after, before, check, ConflictError.of_undo)
