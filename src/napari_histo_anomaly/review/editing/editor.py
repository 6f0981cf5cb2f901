"""What the parts of a review that change it have in common."""

import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from operator import attrgetter
from typing import NamedTuple, Protocol

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review.state import ReviewState
from napari_histo_anomaly.review.store.record_store import Changes, RecordStore
from napari_histo_anomaly.review.store.records import Record, Section, SlideInfo


class NodeError(DataError):
    """A refusal that names a node. A review knows only the slide's own title for it, and its case may have another."""

    def __init__(self, words: str, section: Section) -> None:
        self._words, self._section = words, section
        super().__init__(self.among(attrgetter("title")))

    def among(self, title_of: Callable[[Section], str]) -> str:
        """Word it with the name that its case gives the section, in place of "{node}"."""
        return self._words.replace("{node}", title_of(self._section))


class Commit(Protocol):
    """A function that stores changes as one step to undo. Undoing it selects the item with `item_key`."""

    def __call__(self, changes: Changes, item_key: str = "") -> None: ...


class ReviewAccess(NamedTuple):
    """What a review lends to its editors."""

    info: SlideInfo
    store: RecordStore
    editing: Callable[[], AbstractContextManager[ReviewState]]
    """Takes the review's lock and gives its state. A new state is published when the block is left."""
    commit: Commit


class Editor:
    """A part of a review through which the user changes it. Each change is committed inside `_editing`."""

    def __init__(self, review: ReviewAccess) -> None:
        self._info, self._store, self._editing, self._commit = review

    def _add(self, record: Record) -> None:
        """Commit a record under a new key."""
        self._commit({(type(record), str(uuid.uuid4())): record})
