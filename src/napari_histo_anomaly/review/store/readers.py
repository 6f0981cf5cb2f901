"""Who is reading: the name that new entries are stored under. It is recorded, and not authenticated."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from napari_histo_anomaly.errors import DataError, HistoError
from napari_histo_anomaly.storage import folded

MAX_READER_CHARACTERS = 100

_reader: ContextVar[str | None] = ContextVar("reader", default=None)


class NoReaderError(HistoError):
    """An entry needs an author, and nobody has said yet who is reading. Nothing was stored."""


@contextmanager
def reading_as(name: str) -> Iterator[None]:
    """Name the author of all that this thread stores inside the `with` block. Outside one, that is the login.

    Parameters
    ----------
    name : str
        The reader's name, which is not authenticated. While it is empty, decisions raise a `NoReaderError`.

    Examples
    --------
    >>> import shapely
    >>> from napari_histo_anomaly.review import open_review, reading_as
    >>> with histo.open_slide(slide_path) as slide, reading_as("Dr Li"):
    ...     review = open_review(slide)
    ...     _ = review.verdicts.draw(shapely.Point(1000, 700).buffer(150))
    >>> review.state.items[0].verdict.reviewer
    'Dr Li'
    """
    token = _reader.set(name)
    try:
        yield
    finally:
        _reader.reset(token)


def current_reader() -> str:
    """Give the name from `reading_as`, or else the login."""
    return _reader.get() or login_name()


def require_reader() -> None:
    """Raise a `NoReaderError` if the reader has been asked for, and has not given a name yet."""
    if _reader.get() == "":
        raise NoReaderError("Say who is reading first. Each verdict and answer is stored with that name.")


def checked_reader(name: str) -> str:
    """Return a name with tidy spacing, or refuse one that has no letter or is too long."""
    if not any(map(str.isalnum, name := " ".join(name.split()))):
        raise DataError("Give the reader's name, as it should stand on the report.")
    if len(name) > MAX_READER_CHARACTERS:
        raise DataError(f"A reader's name has at most {MAX_READER_CHARACTERS} characters.")
    return name


def is_same_reader(one: str, other: str) -> bool:
    """Whether two names differ only in letter case, spacing or signs, as "Dr. Li" and "dr li" do."""
    return [*filter(str.isalnum, folded(one))] == [*filter(str.isalnum, folded(other))]


def login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "unknown"
