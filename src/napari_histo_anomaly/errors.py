"""The errors that users see. Each message names the file, the cause and the way out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# Torch, ONNX Runtime and the operating system report a lack of memory only in the text of an error.
_OUT_OF_MEMORY = re.compile(r"(out of|not enough|allocate) memory|bad.alloc|ALLOC(ATION)?_FAILED|paging file")


class HistoError(Exception):
    """A problem that the user can act on, and the base of all this package's errors.

    Its message names the file, the cause and the way out, so it can be shown without a traceback.

    Examples
    --------
    >>> try:
    ...     histo.open_slide("absent.svs")
    ... except histo.HistoError as error:
    ...     print(error)
    Cannot open ...absent.svs: ... Check its name, ...
    """


class SlideError(HistoError):
    """A slide cannot be opened or scanned."""


class PixelSizeError(SlideError):
    """The pixel size is missing or implausible, and the user has to supply it."""


class ServerError(SlideError):
    """A server does not give what it was asked for. That says nothing of the slide, and is never stored as damage."""


class ConnectionLostError(ServerError):
    """A server cannot be reached, or keeps failing, although it was tried several times."""


class AccessError(ServerError):
    """A server wants a token, or does not accept the one that it was given."""


class ModelError(HistoError):
    """A model file is missing, damaged or not ours."""


class DataError(HistoError):
    """Annotations, tables, recipes or training data cannot be used."""


class NoMatchError(HistoError):
    """Raised by `align` when two slides hold no sections of the same node, as far as their pictures show.

    Examples
    --------
    >>> import numpy as np
    >>> from PIL import Image
    >>> Image.fromarray(np.full((200, 200, 3), 240, np.uint8)).save("glass.png")
    >>> with histo.open_slide(slide_path) as node, histo.open_slide("glass.png", mpp=8) as glass:
    ...     try:
    ...         histo.align(node, glass)
    ...     except histo.NoMatchError:
    ...         print("no match")
    no match
    """


class StorageError(HistoError):
    """Maps, verdicts or exports cannot be read or written."""


def is_out_of_memory(error: BaseException) -> bool:
    is_reported = isinstance(error, RuntimeError | OSError) and bool(_OUT_OF_MEMORY.search(str(error)))
    return is_reported or isinstance(error, MemoryError)


@contextmanager
def needing_memory(job: str, way_out: str = "Close other programs") -> Iterator[None]:
    """Turn any library's way of running out of memory into a clear message. `job` reads like "scan node.svs"."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        raise HistoError(f"There is not enough free memory to {job}. {way_out}, and try again.") from error
