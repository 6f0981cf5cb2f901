"""The errors that users see. Each message names the file, the cause and the way out."""


class HistoError(Exception):
    """A problem that the user can act on, shown without a traceback."""


class SlideError(HistoError):
    """A slide cannot be opened or scanned."""


class PixelSizeError(SlideError):
    """The pixel size is missing or implausible, and the user has to supply it."""


class ModelError(HistoError):
    """A model file is missing, damaged or not ours."""


class DataError(HistoError):
    """Annotations, tables, recipes or training data cannot be used."""


class StorageError(HistoError):
    """Maps, verdicts or exports cannot be read or written."""
