"""Reads a table's cells as laboratories and people spell them, and recognises what a spreadsheet makes of a name."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from napari_histo_anomaly.case.intake.names import read_details, stain_in
from napari_histo_anomaly.case.intake.names.details import LEVEL_WORD, plain_label
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.schemes import scheme_named
from napari_histo_anomaly.schemes.stain_names import what_it_marks

_BLANK = re.compile(r"[-–—?.]*|#?n/?a|nan|null|none|unknown|not (?:stated|specified)|#\S+[!?]", re.IGNORECASE)
_SENTINEL = {
    True: ("yes", "y", "true", "1", "x", "ja", "oui", "wahr", "vrai", "sentinel", "sln", "sn"),
    False: ("no", "n", "false", "0", "nee", "nein", "non", "falsch", "faux", "non sentinel", "not sentinel", "nsln"),
}
_SIDES = {"left": ("l", "lt", "links", "li", "gauche"), "right": ("r", "rt", "rechts", "re", "droit", "droite")}
_ROLES = {
    "node": ("nodes", "lymph node", "lymph nodes", "ln", "sentinel node"),
    "not a node": ("no node", "not node", "non node", "other", "primary", "primary tumour", "primary tumor", "margin"),
    "control": ("ctrl", "positive control", "negative control", "pos control", "neg control"),
}
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:e[+-]?\d+)?", re.IGNORECASE)
_SHORT_LABEL = re.compile(r"[a-z]{0,3}[-.]?\d+[-.]?[a-z]?\d*|[a-z]{1,2}|[ivx]+", re.IGNORECASE)
_MONTH = r"(?:jan|feb|m[aä]r|mr[tz]|apr|ma[yi]|mei|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_SHOWN_DATE = re.compile(rf"\d\d?[-. ]+{_MONTH}(?:[- ]\d+)?|{_MONTH}[- ]\d+|\d\d?([./])\d\d?\1\d{{4}}", re.IGNORECASE)
_TAKEN_FOR_DATE = re.compile(r"\d{1,4}[-./]\d{1,4}(?:[-./]\d{1,4})?")


def read_cell(column: str, text: str) -> Any:
    """Read the value of a `Placement`'s field from what was typed. If it is none, a DataError lists the choices."""
    text = text.strip()
    return _BLANK_VALUES.get(column, "") if _BLANK.fullmatch(text) else _READERS.get(column, str)(text)


def cell_text(value: object) -> str:
    """Return the text that `read_cell` reads back as this value."""
    return "" if value is None else "yes" if value is True else "no" if value is False else str(value)


def is_spreadsheets_form(cell: str, original: str) -> bool:
    """Return whether a spreadsheet may have made this cell of that text, as it makes 7 of 007, and 2-Jan of 1-2."""
    if _NUMBER.fullmatch(cell) and _NUMBER.fullmatch(original):
        shown, meant = (float(each.replace(",", ".")) for each in (cell, original))
        return math.isclose(shown, meant, rel_tol=0.005 if is_garbled(cell) else 0)
    is_date = _SHOWN_DATE.fullmatch(cell) or re.fullmatch(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d\d", cell)
    return bool(is_date and _TAKEN_FOR_DATE.fullmatch(original))


def is_garbled(cell: str) -> bool:
    """Return whether a spreadsheet has turned a name into a date or a rounded number, such as 2.4E+11."""
    return bool(_SHOWN_DATE.fullmatch(cell) or re.fullmatch(r"\d(?:[.,]\d+)?E\+\d+", cell))


def _label(text: str) -> str:
    """Read a short name. A column of numbers may have been saved as 1.0, 2.0."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", text))


def _in_capitals(text: str) -> str:
    """Read a part's or a block's name. A label such as "a1" is spelt as in a file's name, and a word is left alone."""
    label = _label(text)
    return label.upper() if _SHORT_LABEL.fullmatch(label) else label


def _level(text: str) -> str:
    number = re.fullmatch(rf"(?:{LEVEL_WORD}[-_ .]?)?(\d+)", _label(text), re.IGNORECASE)
    return plain_label(number[1]) if number else text


def _stain(text: str) -> str:
    """Read a stain without the remarks that laboratories add, as in "H&E x3", so that it is known and gets scanned."""
    if stain_in(text) == "H&E":
        return "H&E"
    details = read_details(text)
    return details.stated.get("stain", text) if not what_it_marks(text) and details.is_understood else text


def _choice(column: str, spellings: Mapping[Any, tuple[str, ...]]) -> Callable[[str], Any]:
    """Make the function that reads a column with a few values, each of which has several spellings."""

    def read(text: str) -> Any:
        words = " ".join(re.findall(r"[^\W_]+", text.casefold()))
        for value, others in spellings.items():
            if words == value or words in others:
                return value
        raise DataError(f'"{text}" is not understood under {column}. Write {" or ".join(map(cell_text, spellings))}.')

    return read


_BLANK_VALUES = {"role": "node", "sentinel": None, "scheme": None}
_READERS: dict[str, Callable[[str], Any]] = {
    "part": _in_capitals,
    "block": _in_capitals,
    "level": _level,
    "stain": _stain,
    "role": _choice("role", _ROLES),
    "side": _choice("side", _SIDES),
    "sentinel": _choice("sentinel", _SENTINEL),
    "scheme": scheme_named,
}
