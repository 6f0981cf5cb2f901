"""A store for what is slow to work out and safe to lose. It is kept apart from the verdicts."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

from napari_histo_anomaly.storage import data_folder

_SCHEMA = "CREATE TABLE IF NOT EXISTS cached (topic TEXT, key TEXT, value TEXT, PRIMARY KEY (topic, key))"


class Cache:
    """A cache of JSON values by key, on one topic.

    One that cannot be read is empty, and a damaged one starts afresh.
    """

    def __init__(self, topic: str) -> None:
        self._topic = topic

    def get(self, keys: Iterable[str]) -> dict[str, Any]:
        """Return the values of those keys that have one."""
        wanted = {_storable(key): key for key in keys}
        query = "SELECT key, value FROM cached WHERE topic = ? AND key IN (SELECT value FROM json_each(?))"
        return {wanted[key]: json.loads(value) for key, value in _run(query, [(self._topic, json.dumps([*wanted]))])}

    def put(self, values: Mapping[str, Any]) -> None:
        """Add values, in place of any that their keys have."""
        if rows := [(self._topic, _storable(key), json.dumps(value)) for key, value in values.items()]:
            _run("INSERT OR REPLACE INTO cached VALUES (?, ?, ?)", rows)


def _storable(key: str) -> str:
    return key.encode(errors="backslashreplace").decode()  # a file's name need not be valid Unicode


def _run(statement: str, each_with: Sequence[tuple[str, ...]]) -> list[tuple[str, str]]:
    path = data_folder() / "cases-cache.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=2)) as database, database:
            database.execute(_SCHEMA)
            return [row for values in each_with for row in database.execute(statement, values)]
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            with suppress(OSError):
                path.unlink()
        return []
