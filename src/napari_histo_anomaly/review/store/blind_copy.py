"""Which verdict store is in use: the data folder's own, or the copy in which a colleague reads one case blind.

A copy is a store like any other, which starts with the case's slides and nodes and none of its verdicts. Nothing that
reads it can show the first reader's work, since that is not in it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from napari_histo_anomaly.storage import data_folder


class BlindCopy(NamedTuple):
    """The store of one second reading."""

    key: str
    hides_models: bool = False

    @property
    def path(self) -> Path:
        return data_folder() / "readings" / f"{self.key}.sqlite"


_of_thread: ContextVar[BlindCopy | None] = ContextVar("blind copy")
_of_program: BlindCopy | None = None


def current_copy() -> BlindCopy | None:
    """Give the copy that this thread uses, or None for the data folder's own store."""
    return _of_thread.get(_of_program)


def models_are_hidden() -> bool:
    """Whether this thread reads a case without the models' marks."""
    return bool((copy := current_copy()) and copy.hides_models)


@contextmanager
def using_copy(copy: BlindCopy | None) -> Iterator[None]:
    """Let this thread read and write a second reading's own verdict store, inside the `with` block.

    Parameters
    ----------
    copy : BlindCopy or None
        The `store` of a reading from `begin_reading`, or None for the data folder's own store.

    Examples
    --------
    >>> from napari_histo_anomaly.case import Case, Placement, place_slides
    >>> from napari_histo_anomaly.readings import begin_reading, using_copy
    >>> _ = place_slides([Placement(path=slide_path, case="S27-101")])
    >>> reading = begin_reading(Case.named("S27-101"))
    >>> with using_copy(reading.store):
    ...     _ = Case.named("S27-101").set_procedure(comment="Only the second reader sees this.")
    >>> Case.named("S27-101").procedure.comment
    ''
    """
    token = _of_thread.set(copy)
    try:
        yield
    finally:
        _of_thread.reset(token)


def switch_to_copy(copy: BlindCopy | None) -> None:
    """Choose the store of the whole program, as the window does. What is open already keeps its own."""
    global _of_program
    _of_program = copy
