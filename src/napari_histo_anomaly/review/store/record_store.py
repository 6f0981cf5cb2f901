"""The database's entries on one subject, as typed records."""

import threading
from collections.abc import Callable, Mapping
from functools import partial

from napari_histo_anomaly.review.store.database import Bodies, ConflictError, Database, R, RecordKey, parse
from napari_histo_anomaly.review.store.records import Filing, Record, Sections, Verdict

Changes = Mapping[tuple[type[Record], str], Record | None]
"""Records by their type and key. None deletes."""
Undo = Callable[[], "Undo"]
"""Takes a change back, and returns the function that makes it again."""


class RecordStore:
    """All records on one subject, such as a slide's fingerprint, kept in step with the verdict store."""

    def __init__(self, subject: str, reviewer: str | None = None) -> None:
        self.lock = threading.RLock()
        self.is_shared = False
        """Whether another window or program has written on this subject since it was opened."""
        self.has_other_reader = False
        """Whether such a write was to verdicts or nodes, which this window's background scans never change."""
        self._database = Database(subject, reviewer)
        self._parsed: dict[RecordKey, tuple[str, Record]] = {}

    @property
    def reviewer(self) -> str:
        """The author of what is stored next."""
        return self._database.reviewer

    @property
    def contents(self) -> Mapping[RecordKey, str]:
        """The JSON of all current entries. Any change replaces it, so `is` tells whether a derived result is stale."""
        return self._database.bodies

    def get(self, kind: type[R], key: str = "") -> R | None:
        body = self.contents.get((kind.kind, key))
        return None if body is None else self._parse(kind, key, body)

    def all(self, kind: type[R]) -> dict[str, R]:
        """Give the current records of a kind, by their keys."""
        return {key: self._parse(kind, key, body) for (name, key), body in self.contents.items() if name == kind.kind}

    def history(self, kind: type[R]) -> list[R]:
        """List every record of a kind that was ever stored, the oldest first."""
        return [self._parse(kind, key, body) for key, body in self._database.history(kind.kind)]

    def refuse_if_signed(self) -> None:
        """Raise the `SignedError` that `commit` would."""
        self._database.refuse_if_signed()

    def sync(self) -> None:
        """Take in what other windows and programs have written."""
        with self.lock:
            self._notice(self._database.read())

    def commit(self, changes: Changes, seen: Bodies | None = None) -> Undo:
        """Store what the user did, and return a function that takes it back. It is on disk when this returns.

        It is refused if the case is signed, or another program has changed these records since they were `seen`.
        """
        with self.lock:
            after = _bodies(changes)
            seen = self.contents if seen is None else seen
            before = {address: seen.get(address) for address in after}
            self._notice(self._database.write(after, expected=before))
            return partial(self._restore, before, after)

    def overwrite(self, changes: Changes) -> None:
        """Store what needs no history, unless it is stored already."""
        with self.lock:
            stored = self.contents
            if bodies := {address: body for address, body in _bodies(changes).items() if stored.get(address) != body}:
                self._notice(self._database.write(bodies, expected=None))

    def _notice(self, theirs: set[RecordKey]) -> None:
        """Note that another program works on this slide. Placing it in a case is no such work, and is done here too."""
        self.is_shared |= any(kind != Filing.kind for kind, _ in theirs)
        self.has_other_reader |= any(kind in (Verdict.kind, Sections.kind) for kind, _ in theirs)

    def _restore(self, before: Bodies, after: Bodies) -> Undo:
        with self.lock:
            self.sync()
            if any(self.contents.get(address) != body for address, body in after.items()):
                raise ConflictError.of_undo()
            self._database.write(before, expected=after)
            return partial(self._restore, after, before)

    def _parse(self, kind: type[R], key: str, body: str) -> R:
        """Make a record of a body, or reuse the one that was made of that same body."""
        known_body, record = self._parsed.get((kind.kind, key), (None, None))
        if known_body is not body or not isinstance(record, kind):
            record = parse(kind, body)
            self._parsed[kind.kind, key] = body, record
        return record


def _bodies(changes: Changes) -> Bodies:
    return {(kind.kind, key): record.model_dump_json() if record else None for (kind, key), record in changes.items()}
