"""The changes that can be undone and redone in one sitting."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review.store.database import ConflictError
from napari_histo_anomaly.review.store.record_store import Undo


@dataclass(frozen=True)
class Titled:
    """An `Undo` that says what it takes back, such as "the verdict on finding 3"."""

    reverse: Undo
    title: str

    def __call__(self) -> Undo:
        return Titled(self.reverse(), self.title)


class _Change(NamedTuple):
    """One step that can be reversed."""

    reverse: Undo
    item_key: str
    """The key of the item that it was made on."""


class History:
    """One review's undo and redo steps. Redoing is undoing an undo, so both append to the store."""

    def __init__(self) -> None:
        self._done: list[_Change] = []
        self._undone: list[_Change] = []

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    @property
    def to_undo(self) -> str:
        return _title_of(self._done[-1].reverse) if self._done else ""

    @property
    def to_redo(self) -> str:
        return _title_of(self._undone[-1].reverse) if self._undone else ""

    def add(self, undo: Undo, item_key: str = "") -> None:
        """Record a new change, after which nothing can be redone."""
        self._done.append(_Change(undo, item_key))
        self._undone.clear()

    def take(self) -> Undo:
        """Remove the last change, and return what undoes it."""
        return self._done.pop().reverse

    def extend(self, also: Undo) -> None:
        """Make a later change part of the last one."""
        undo, item_key = self._done.pop()
        self.add(together(also, undo), item_key)

    def undo(self) -> str:
        """Take back the last change, if there is one, and return its item's key."""
        return _reverse_last(self._done, self._undone)

    def redo(self) -> str:
        """Make the last undone change again, if there is one, and return its item's key."""
        return _reverse_last(self._undone, self._done)


def together(later: Undo, earlier: Undo) -> Undo:
    """Join the undoing of two changes into one step, which is called after the earlier."""
    return Titled(partial(_reverse_both, later, earlier), _title_of(earlier))


def _title_of(undo: Undo) -> str:
    return undo.title if isinstance(undo, Titled) else "the last change"


def _reverse_last(source: list[_Change], target: list[_Change]) -> str:
    """Reverse the last step of one list, put what reverses that on the other, and return its item's key."""
    if not source:
        return ""
    reverse, item_key = source[-1]
    try:
        target.append(_Change(reverse(), item_key))
    except ConflictError:
        source.pop()  # it can never be reversed now, and must not block the steps before it
        raise
    source.pop()
    return item_key


def _reverse_both(first: Undo, second: Undo) -> Undo:
    restore_first = first()
    try:
        return partial(_reverse_both, second(), restore_first)
    except HistoError:
        restore_first()  # a step is reversed whole or not at all
        raise
