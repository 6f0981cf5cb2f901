"""Reads tables as people save them, with any usual separator, letter case, empty rows or title, and writes them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.storage import read_limited, write_file

MAX_TABLE_MB = 50
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
# Where the list separator is a semicolon, a spreadsheet also starts a new cell after each one and after each line.
_FORMULA_START = re.compile(r"""(?:^|(?<=[;\r\n]))(?=[ \t"]*[=+@-])""")
_FORMULA_GUARD = re.compile(r"""(?:^|(?<=[;\r\n]))'(?=[ \t"]*[=+@-])""")
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


class CsvRow(NamedTuple):
    """One row under a table's header, with the number of its last line in the file."""

    line: int
    cells: dict[str, str]
    """The text by heading, spelt like "top_score". An empty or repeated heading becomes "column_15" or the like."""


def read_table(path: Path, columns: Mapping[str, Sequence[str]], header_optional: bool = False) -> list[CsvRow]:
    """Return the rows under the table's header. `columns` maps each required column to its other accepted headings.

    If the header is optional and absent, `columns` are taken to be the table's first columns, in order.
    """
    text = _read_text(path)
    try:
        for separator in _SEPARATORS:
            rows = _split(text, separator)
            for _, cells in islice(rows, _HEADER_WITHIN_ROWS):
                if headings := _as_header(path, cells, columns):
                    return [_row(line, headings, below) for line, below in rows if below != cells]
        if header_optional:
            separator = max(_SEPARATORS, key=lambda mark: sum(mark in line for line in text.splitlines()))
            return [_row(line, list(columns), cells) for line, cells in _split(text, separator)]
    except csv.Error as error:
        raise DataError(f"Cannot read {path} as a table: {error}. Look for a quotation mark left open.") from error
    raise DataError(f"{path} has no header row with the columns {', '.join(columns)}. Add one, or name another file.")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table whole or not at all. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    buffer = io.StringIO()
    for row in (header, *rows):
        csv.writer(buffer).writerow(_FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell for cell in row)
    text = buffer.getvalue()
    # Excel needs a byte-order mark to see UTF-8, but the mark trips simple scripts, so plain ASCII goes without.
    write_file(path, text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace"))


def as_written(cell: str) -> str:
    """Undo what `write_csv` did: its guard against formulas, and its escapes for bytes that are not valid UTF-8."""
    return _ESCAPED_BYTE.sub(lambda escape: chr(int(escape[1], 16)), _FORMULA_GUARD.sub("", cell))


def _read_text(path: Path) -> str:
    try:
        return read_limited(path, MAX_TABLE_MB << 20).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f'{path} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".') from error
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}. Check the file.") from error


def _split(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the stripped cells of each row that is not empty."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            yield reader.line_num, stripped


def _as_header(path: Path, cells: list[str], columns: Mapping[str, Sequence[str]]) -> list[str] | None:
    """Read a row as the header, with each required column under its own name. Return None if it lacks one."""
    headings = ["_".join(re.findall(r"[^\W_]+", cell.casefold())) for cell in cells]
    found = {column: [name for name in (column, *others) if name in headings] for column, others in columns.items()}
    if not all(found.values()):
        return None
    for column, (name, *_) in found.items():
        if headings.count(name) > 1:
            raise DataError(f'{path} has two columns headed "{name}". Rename or remove one.')
        headings[headings.index(name)] = column
    return headings


def _row(line: int, headings: list[str], cells: list[str]) -> CsvRow:
    named = dict.fromkeys(filter(None, headings), "")
    for place, (heading, cell) in enumerate(zip(headings, cells, strict=False)):
        if heading and heading not in headings[:place]:
            named[heading] = cell
        elif cell:
            named[f"column_{place + 1}"] = cell
    return CsvRow(line, named)
