"""Reads a table from the laboratory system, or one that `cases list` wrote."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from napari_histo_anomaly.case.intake.cells import is_garbled, is_spreadsheets_form, read_cell
from napari_histo_anomaly.case.intake.names import NameParts, read_details
from napari_histo_anomaly.case.intake.names.details import block_in, part_of
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.storage import folded
from napari_histo_anomaly.tables import CsvRow, as_written, read_table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods")
"""The endings of tables. Workbooks are among them so that the user is told how to save one."""


def _headings(*nouns: str, also: tuple[str, ...] = ("id", "no", "nr", "num", "number", "name", "label")) -> list[str]:
    """List the headings that some nouns make, such as "case", "case_id" and "caseno"."""
    return [each for noun in nouns for each in (noun, *(noun + gap + end for end in also for gap in ("_", "")))]


# The first heading that a table has is taken. Beside a column of files, "slide" is often a number.
_NEEDED = {
    "case": [*_headings("accession", "case", "acc", "fall"), "lab_number", "lab_no", "specimen_number", "specimen_no"],
    "file": [
        *_headings("file", "image_file", "slide_file", "image", "wsi", also=("path", "name")),
        *("path", "slide_path", "datei", "dateiname", "slide_name", "slide_id", "slideid", "slide"),
        *("slide_barcode", "barcode", "slide_label"),
    ],
}
_OPTIONAL = {
    "part": [*_headings("part"), "part_letter", "specimen_part", "specimen_letter"],
    "block": _headings("block", "cassette", "blok", "bloc"),
    "level": [*_headings("level"), "levels", "stufe", "niveau"],
    "stain": [*_headings("stain", also=("name", "type", "code")), "staining", "antibody", "färbung", "kleuring"],
    "role": ["role", "slide_role"],
    "site": ["site", "specimen_site", "anatomic_site", "location", "part_description", "specimen_description"],
    "side": ["side", "laterality", "seite"],
    "sentinel": ["sentinel", "is_sentinel", "sentinel_node", "sln"],
    "gross": ["gross", "gross_description", "block_description", "cassette_description", "macroscopy"],
    "scheme": ["scheme", "staging_scheme"],
}
_ORGAN = [
    *_headings("organ", also=("name", "type", "site", "system")),
    *("primary_site", "primary_organ", "site_of_origin", "topography", "orgaan", "organe", "primärtumor"),
    *_headings("primary_tumour", "primary_tumor", also=("site", "type")),
    *(f"{noun}_{end}" for noun in ("tumour", "tumor", "cancer") for end in ("site", "type")),
]
_USED = {*_NEEDED, *_ORGAN, *(heading for each in _OPTIONAL.values() for heading in each)}
PLACE_COLUMNS = ("case", "part", "block", "level", "stain")
"""The first columns of the table that `cases list` writes."""


class TableRow(NamedTuple):
    """One slide's row, with the cells that are filled in."""

    where: str
    """Where it stands, such as "Line 4 of cases.csv"."""
    slide: str
    cells: dict[str, Any]
    """The cells' values, by the field of a `Placement`."""
    is_own: bool = False
    """Whether `cases list` wrote it, so that it is taken to the letter."""
    organ: str = ""
    """What it says of the organ and the tumour, in the laboratory's words."""

    def parsed(self, known: Mapping[str, Any]) -> NameParts:
        """Return what the row says.

        `known` are the slide's fields as stored or named, which mend a cell that a spreadsheet has spoilt.
        """
        cells = dict(self.cells)
        for name in filter(cells.get, PLACE_COLUMNS):
            if is_spreadsheets_form(cells[name], known.get(name) or ""):
                cells[name] = known[name]
            elif is_garbled(cells[name]) and cells[name] != known.get(name):
                raise DataError(
                    f'{self.where}: a spreadsheet has turned the {name} into "{cells[name]}". '
                    "Format that column as text, and type it again."
                )
        case = cells.pop("case", "")
        if "block" in cells and not self.is_own:
            block = re.sub(rf"(?i)^{re.escape(case)}[-_ ./]+(?=.)", "", cells["block"]) if case else cells["block"]
            cells["block"] = block_in(cells.get("part", ""), read_cell("block", block))
            if folded(cells["block"]) != folded(known.get("block", "")):
                cells.setdefault("part", part_of(block))
        for name in filter(cells.get, ("part", "block")):
            if folded(cells[name]) == folded(known.get(name, "")):  # a stored one keeps its spelling
                cells[name] = known[name]
        return NameParts(case, cells, "table")


def is_case_table(path: str | Path) -> bool:
    """Return whether this is a table with columns for a case and a slide."""
    try:
        return Path(path).suffix.lower() in TABLE_SUFFIXES and bool(read_table(Path(path), _NEEDED))
    except DataError:
        return False


def read_rows(table: Path) -> tuple[list[TableRow], list[str]]:
    """Read a table's rows, and list the headings of the columns that are not used.

    A row that names no slide, such as a total, has an empty `slide`.
    """
    rows = read_table(table, _NEEDED)
    headings = dict.fromkeys(heading for row in rows if not _is_own(row) for heading in row.cells)
    unused = [each.replace("_", " ") for each in headings if each not in _USED]
    return [_row(f"Line {row.line} of {table.name}", row) for row in rows], unused


def _is_own(row: CsvRow) -> bool:
    return tuple(row.cells)[:7] == (*PLACE_COLUMNS, "file", "status")


def _row(where: str, row: CsvRow) -> TableRow:
    slide, is_own = as_written(row.cells["file"]), _is_own(row)
    typed = {name: as_written(next(filter(None, map(row.cells.get, each)), "")) for name, each in _OPTIONAL.items()}
    typed["case"] = " ".join(as_written(row.cells["case"]).split())
    if not slide:
        return TableRow(where, slide, {})
    try:
        cells = {
            name: text if is_own and name in PLACE_COLUMNS else read_cell(name, text)
            for name, text in typed.items()
            if text
        }
    except DataError as error:
        raise DataError(f"{where}: {error}") from error
    # A stain's cell may say more, as in "H&E level 2" and "CK control".
    remarks = {key: each for key, each in read_details(typed["stain"][:100]).stated.items() if key in ("level", "role")}
    cells = {name: value for name, value in cells.items() if value not in (None, "")}
    organs = (read_cell("organ", text[:100]) for heading, text in row.cells.items() if heading in _ORGAN)
    return TableRow(where, slide, cells if is_own else remarks | cells, is_own, ", ".join(filter(None, organs)))
