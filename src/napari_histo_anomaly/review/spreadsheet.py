"""CSV that a spreadsheet opens as plain values."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from napari_histo_anomaly.storage import replacing

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table whole or not at all. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    cells = [[_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in (header, *rows)]
    # Excel needs a byte-order mark to see UTF-8, but the mark trips simple scripts, so plain ASCII goes without.
    is_ascii = all(cell.isascii() for row in cells for cell in row if isinstance(cell, str))
    encoding = "ascii" if is_ascii else "utf-8-sig"
    with replacing(path) as scratch, scratch.open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file).writerows(cells)


def _as_text(text: str) -> str:
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after each one and after each line.
    parts = re.split(r"([;\r\n])", text)
    return "".join(f"'{part}" if part.lstrip(' \t"').startswith(_FORMULA_STARTS) else part for part in parts)
