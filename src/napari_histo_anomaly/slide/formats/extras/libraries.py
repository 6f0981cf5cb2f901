"""The refusals that these formats share."""

from importlib.util import find_spec
from pathlib import Path

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.slide.formats.common.refusals import CONVERT


def require(path: Path, module: str, format_name: str) -> None:
    """Refuse a file, and say what to install, if the library for its format is missing."""
    if find_spec(module) is None:
        raise SlideError(
            f"{path} is in the {format_name} format, which needs the `formats` extra. Install that in the folder of "
            'this program with: pip install ".[formats]"'
        )


def refusal(path: Path, why: object) -> SlideError:
    """Make the error for a file that a library cannot read.

    These libraries raise the same error for a file that is cut short and for a variant that they lack.
    """
    return SlideError(
        f"{path} cannot be read: {why}. Copy it again, unless it opens in the scanner's viewer. If so: {CONVERT}"
    )
