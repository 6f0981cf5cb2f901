"""The SQLite file that holds verdicts. Entries are appended, so every earlier verdict stays on record.

docs/reference/review/verdict-store.md describes the format.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.migrations.login_authors import with_names
from napari_histo_anomaly.review.store.blind_copy import current_copy
from napari_histo_anomaly.review.store.readers import current_reader, require_reader
from napari_histo_anomaly.review.store.records import CASE_SUBJECT, LEVELS_SUBJECT, Filing, Record, Signing
from napari_histo_anomaly.storage import data_folder

FORMAT_VERSION = 2
"""The newest format that can be read.

A file stays at version 1, which earlier releases can use, until a case is stored in it or a reader is named.
"""
_BUSY_SECONDS = 2
_SCHEMA = (
    "CREATE TABLE entries (id INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT NOT NULL, kind TEXT NOT NULL,"
    " key TEXT NOT NULL, body TEXT, reviewer TEXT NOT NULL, at TEXT NOT NULL)",
    "CREATE INDEX entries_by_subject ON entries (subject, id)",
    "PRAGMA user_version = 1",
)
_WAYS_OUT = {
    sqlite3.SQLITE_BUSY: "Another program is holding it; wait or close that program, then try again.",
    sqlite3.SQLITE_FULL: "Free some space on the disk, then try again.",
    sqlite3.SQLITE_CORRUPT: "It is damaged. Put a backup in its place, or move it away to start afresh.",
    sqlite3.SQLITE_NOTADB: "It is damaged. Put a backup in its place, or move it away to start afresh.",
}

R = TypeVar("R", bound=Record)
RecordKey = tuple[str, str]
"""An entry's kind and key."""
Bodies = Mapping[RecordKey, str | None]
"""The JSON of entries on one subject. None stands for a deleted one."""


def verdicts_path() -> Path:
    """Give the path of the verdict store that this thread uses, which may be a second reading's copy."""
    return copy.path if (copy := current_copy()) else data_folder() / "verdicts.sqlite"


def latest_body(database: sqlite3.Connection, subject: str, kind: str, key: str = "") -> str | None:
    """Read an entry's current JSON, or None if it was deleted or never stored."""
    query = "SELECT body FROM entries WHERE subject=? AND kind=? AND key=? ORDER BY id DESC LIMIT 1"
    rows = database.execute(query, (subject, kind, key)).fetchall()
    return rows[0][0] if rows else None


def read_entries(database: sqlite3.Connection | None, sql: str, *values: object) -> list[Any]:
    """Run a query whose rows begin with an entry's id and end with its body, and give the bodies in today's form."""
    query = partial(run_query, database)
    return with_names(query(sql, *values), query)


def run_query(database: sqlite3.Connection | None, sql: str, *values: object) -> list[Any]:
    """Fetch the rows of a query. There are none if nothing has been stored yet."""
    return database.execute(sql, values).fetchall() if database else []


def parse(kind: type[R], body: str) -> R:
    """Make a record of an entry's JSON, or raise a `StorageError` that calls the file damaged."""
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise StorageError(
            f"A {kind.kind} entry in {verdicts_path()} is damaged. Put a backup in the file's place."
        ) from error


def now() -> datetime:
    """Give the present time as it is stored: in UTC, to the second."""
    return datetime.now(UTC).replace(microsecond=0)


class ConflictError(StorageError):
    """A change was refused, because another window or program has changed the same entry."""

    @classmethod
    def of_change(cls) -> Self:
        return cls(
            "Another window or program has just changed this, so your change was not saved. "
            "Theirs is shown now; repeat yours if it still applies."
        )

    @classmethod
    def of_undo(cls) -> Self:
        return cls("You, or another window or program, have changed this since, so it cannot be undone.")


class StoreFile:
    """The SQLite file of the verdict store. It holds no connection, and turns SQLite's errors into messages."""

    def __init__(self, reviewer: str | None = None) -> None:
        self._reviewer = reviewer
        self.path = verdicts_path()

    @property
    def reviewer(self) -> str:
        """The author of new entries: the one that it was opened for, or else whoever is reading now."""
        return self._reviewer or current_reader()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        """Yield a connection, or None if nothing has been stored yet."""
        with self._explained("read"):
            if not self.path.exists():
                yield None
                return
            with closing(self._connect()) as database:
                yield database if self._has_schema(database) else None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection whose changes are all stored durably, or none if an error is raised."""
        with self._explained("save to"):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(self._connect()) as database:
                database.execute("BEGIN IMMEDIATE")
                if not self._has_schema(database):
                    for statement in _SCHEMA:
                        database.execute(statement)
                yield database
                database.execute("COMMIT")

    def query(self, sql: str, *values: object) -> list[Any]:
        """Fetch the rows of one query, over a connection of its own."""
        with self.reading() as database:
            return run_query(database, sql, *values)

    def append(self, database: sqlite3.Connection, subject: str, address: RecordKey, body: str | None) -> int:
        """Add an entry, with its author and time, and return its id."""
        entry = (subject, *address, body, self.reviewer, now().isoformat())
        return database.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?)", entry).lastrowid or 0

    def _connect(self) -> sqlite3.Connection:
        # The default rollback journal, unlike WAL, also works when the data folder is on a network share.
        return sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None)

    def _has_schema(self, database: sqlite3.Connection) -> bool:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise StorageError(f"{self.path} comes from a newer release. Upgrade napari-histo-anomaly to use it.")
        return version > 0

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            way_out = _WAYS_OUT.get(
                getattr(error, "sqlite_errorcode", 0) & 0xFF,
                "Check that the folder is there, writable and not full, or name another in HISTO_ANOMALY_HOME.",
            )
            cause = getattr(error, "strerror", None) or error
            raise StorageError(f"Cannot {verb} the verdicts in {self.path}: {cause}. {way_out}") from error


class Database(StoreFile):
    """The latest entries on one subject, as JSON. It writes only when there is a change."""

    def __init__(self, subject: str, reviewer: str | None = None) -> None:
        super().__init__(reviewer)
        self.subject = subject
        self.bodies: dict[RecordKey, str] = {}
        self._last_id = 0
        self.read()

    def read(self) -> set[RecordKey]:
        """Take in what other programs have written since the last look, and return what that touched."""
        with self.reading() as database:
            return self._take_in(database) if database else set()

    def history(self, kind: str) -> list[tuple[str, str]]:
        """List the key and body of every entry of a kind that was ever stored, the oldest first."""
        query = "SELECT id, key, body FROM entries WHERE subject=? AND kind=? AND body IS NOT NULL ORDER BY id"
        if not self._last_id:
            return []
        with self.reading() as database:
            return [(key, body) for _, key, body in read_entries(database, query, self.subject, kind)]

    def refuse_if_signed(self) -> None:
        """Raise the `SignedError` that a change would meet."""
        with self.reading() as database:
            if database:
                self._refuse_if_signed(database)

    def subjects_with(self, kind: str) -> list[str]:
        """List every subject in the file that has ever had an entry of this kind, the latest first."""
        query = "SELECT subject FROM entries WHERE kind=? GROUP BY subject ORDER BY MAX(id) DESC"
        return [subject for (subject,) in self.query(query, kind)]

    def write(self, changes: Bodies, expected: Bodies | None) -> set[RecordKey]:
        """Store all changes or none, durably; None deletes. Returns what other programs changed meanwhile.

        A reader's changes are refused if the slide's case is signed, or unless the store still holds `expected`.
        If that is None they are the program's own: those are always made, and the entries that they replace dropped.
        """
        with self.writing() as database:
            if expected is not None:
                self._refuse_if_signed(database)
                require_reader()
            theirs = self._take_in(database)
            if expected and any(self.bodies.get(address) != body for address, body in expected.items()):
                raise ConflictError.of_change()
            last_id = self._last_id
            for address, body in changes.items():
                if expected is None:
                    query = "DELETE FROM entries WHERE subject=? AND kind=? AND key=?"
                    database.execute(query, (self.subject, *address))
                last_id = self.append(database, self.subject, address, body)
        self._apply(changes)
        self._last_id = last_id
        return theirs

    def _refuse_if_signed(self, database: sqlite3.Connection) -> None:
        if filing := latest_body(database, self.subject.removeprefix(LEVELS_SUBJECT), Filing.kind):
            key = parse(Filing, filing).case
            if signing := latest_body(database, CASE_SUBJECT + key, Signing.kind):
                parse(Signing, signing).refuse_changes(key)

    def _take_in(self, database: sqlite3.Connection) -> set[RecordKey]:
        """Read the entries that are newer than the last one seen, and return their kinds and keys."""
        query = "SELECT id, kind, key, body FROM entries WHERE subject=? AND id>? ORDER BY id"
        if not (rows := read_entries(database, query, self.subject, self._last_id)):
            return set()
        changes = {(kind, key): body for _, kind, key, body in rows}
        self._apply(changes)
        self._last_id = rows[-1][0]
        return set(changes)

    def _apply(self, changes: Bodies) -> None:
        if changes:
            self.bodies = {address: body for address, body in {**self.bodies, **changes}.items() if body is not None}
