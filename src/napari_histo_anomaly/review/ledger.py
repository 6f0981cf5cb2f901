"""The journal's entries on one subject as typed records, with undo."""

import threading
from collections.abc import Iterable, Mapping
from typing import TypeVar

from pydantic import ValidationError

from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.review.journal import Address, Bodies, Journal
from napari_histo_anomaly.review.records import Record

R = TypeVar("R", bound=Record)
Changes = Mapping[tuple[type[Record], str], Record | None]
"""Records by their type and key. None deletes."""


class Ledger:
    def __init__(self, subject: str, reviewer: str | None = None) -> None:
        self.lock = threading.RLock()
        self.is_shared = False
        """Whether another window or program has written on this subject since it was opened."""
        self._journal = Journal(subject, reviewer)
        self._parsed: dict[Address, tuple[str, Record]] = {}
        self._undo: list[tuple[str, Bodies, Bodies]] = []

    @property
    def reviewer(self) -> str:
        return self._journal.reviewer

    @property
    def state(self) -> Bodies:
        """Is replaced whenever anything changes, so `is` tells whether a derived result is stale."""
        return self._journal.bodies

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    def get(self, kind: type[R], key: str = "") -> R | None:
        body = self._journal.bodies.get((kind.kind, key))
        return None if body is None else self._parse(kind, key, body)

    def all(self, kind: type[R]) -> dict[str, R]:
        bodies = self._journal.bodies
        return {key: self._parse(kind, key, body) for (name, key), body in bodies.items() if name == kind.kind}

    def sync(self) -> None:
        with self.lock:
            self._note(self._journal.read())

    def commit(self, changes: Changes, tag: str = "", seen: Bodies | None = None) -> None:
        """Store what the user did as one step that can be undone. It is on disk when this returns.

        It is refused if another program has changed the same records since the state `seen`.
        """
        with self.lock:
            bodies = _bodies(changes)
            seen = self.state if seen is None else seen
            before = {address: seen.get(address) for address in bodies}
            self._note(self._journal.write(bodies, expected=before))
            self._undo.append((tag, before, bodies))

    def overwrite(self, changes: Changes) -> None:
        """Store what needs no history, unless it is stored already."""
        with self.lock:
            stored = self._journal.bodies
            if bodies := {address: body for address, body in _bodies(changes).items() if stored.get(address) != body}:
                self._note(self._journal.write(bodies, expected=None))

    def undo(self) -> str:
        """Returns the tag of the step that was taken back."""
        with self.lock:
            self.sync()
            tag, before, after = self._undo[-1]
            if any(self.state.get(address) != body for address, body in after.items()):
                self._undo.pop()
                raise StorageError("Another window or program has changed this since, so it cannot be undone.")
            self._note(self._journal.write(before, expected=after))
            self._undo.pop()
            return tag

    def _note(self, theirs: Iterable[Address]) -> None:
        self.is_shared |= any(theirs)

    def _parse(self, kind: type[R], key: str, body: str) -> R:
        known_body, record = self._parsed.get((kind.kind, key), (None, None))
        if known_body is not body or not isinstance(record, kind):
            try:
                record = kind.model_validate_json(body)
            except ValidationError as error:
                raise StorageError(
                    f"A {kind.kind} entry in {self._journal.path} is damaged. Put a backup in the file's place."
                ) from error
            self._parsed[kind.kind, key] = body, record
        return record


def _bodies(changes: Changes) -> Bodies:
    return {(kind.kind, key): record.model_dump_json() if record else None for (kind, key), record in changes.items()}
