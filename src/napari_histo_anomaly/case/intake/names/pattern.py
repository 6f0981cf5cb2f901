"""A laboratory's own way of naming slides, written as a pattern such as "{case}_{block}_L{level}_{stain}"."""

import re
from functools import cache
from pathlib import Path, PurePath

from napari_histo_anomaly.case.intake.names.accessions import bare_name, loosely, stem_of
from napari_histo_anomaly.case.intake.names.details import block_in, part_of, plain_label, read_details
from napari_histo_anomaly.case.intake.names.name_parts import NameParts
from napari_histo_anomaly.case.intake.names.stains import stain_title
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.storage import data_folder, write_file

MAX_PATTERN_CHARACTERS = 100
PATTERN_HELP = (
    "Write a slide's name with {case}, {part}, {block}, {level} and {stain} in place of those pieces, such as "
    "{case}_{block}_L{level}_{stain}. Only {case} is needed. A * is text to pass over, and a / follows a folder."
)
_FIELDS = {
    "{case}": re.compile(r"[^/]+"),
    "{part}": re.compile(r"[^\W_]{1,4}"),
    "{block}": re.compile(r"(?!.*\d{4})[^/]{1,12}"),  # a longer number is more likely a piece of the accession
    "{level}": re.compile(r"[^\W_]{1,3}"),
    "{stain}": re.compile(r"[^/]{1,40}"),
    "*": re.compile(r"[^/]*"),
}


class NamePattern:
    """A pattern for slides' names. An empty one fits none, and a faulty one raises a DataError."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        if len(self.text) > MAX_PATTERN_CHARACTERS:
            raise DataError(f"A pattern can have {MAX_PATTERN_CHARACTERS} characters at most. Shorten it with *.")
        spelt = stem_of(self.text).lower().replace("\\", "/").replace("{accession}", "{case}").strip("/")
        self._pieces = [piece for piece in re.split(r"(\{[^{}]*\}|\*)", spelt) if piece]
        if self.text and (fault := _fault(self._pieces)):
            raise DataError(f"The pattern {fault}. {PATTERN_HELP}")

    def read(self, path: PurePath, usual: NameParts) -> NameParts | None:
        """Read a slide's path, or give None if it does not fit. `usual` is how it reads without a pattern."""
        depth = "".join(self._pieces).count("/")
        folders, stem = path.parent.parts[-depth:] if depth else (), stem_of(path.name)
        names = ("/".join((*folders, each)) for each in (bare_name(stem), stem))
        fits = (self._fit(name, case) for name in names for case in dict.fromkeys((usual.case, "")))
        if not (fields := next(filter(None, fits), None)):
            return None
        case, details = fields["{case}"].strip(), _details(fields)
        parsed = NameParts(case, details, "pattern")
        if loosely(case) == loosely(usual.case):
            return parsed.filled_from({key: value for key, value in usual.details.items() if key == "role"})
        return (
            parsed.with_warnings(f"Without the pattern, its case would be {usual.case}.")
            if usual.is_accession
            else parsed
        )

    def _fit(self, name: str, case: str) -> dict[str, str] | None:
        """Fit a name to the pattern, and return each field's text.

        The case is the given one or else as long as it can be, since a shorter one joins more. Each piece is tried once
        at each place, so no pattern can take long.
        """

        @cache
        def fit(index: int, start: int) -> dict[str, str] | None:
            if index == len(self._pieces):
                return {} if start == len(name) else None
            piece = self._pieces[index]
            if piece not in _FIELDS:
                end = start + len(piece)
                return fit(index + 1, end) if name[start:end].lower() == piece else None
            ends = range(start, len(name) + 1)
            for end in reversed(ends) if piece == "{case}" else ends:
                rest, text = fit(index + 1, end), name[start:end]
                if rest is not None and _FIELDS[piece].fullmatch(text) and (piece != "{case}" or case in ("", text)):
                    return rest | {piece: text}
            return None

        return fit(0, 0)


def kept_pattern() -> NamePattern:
    """Return the pattern that is used unless another is given. It is empty if none was kept."""
    try:
        return NamePattern(_pattern_file().read_text(encoding="utf-8-sig", errors="replace"))
    except FileNotFoundError:
        return NamePattern("")
    except (OSError, DataError) as error:
        raise DataError(
            f"Cannot use the pattern in {_pattern_file()}. Delete that file, or set another. {error}"
        ) from error


def keep_pattern(pattern: NamePattern) -> None:
    """Use this pattern from now on."""
    write_file(_pattern_file(), pattern.text)


def _pattern_file() -> Path:
    return data_folder() / "name-pattern.txt"


def _fault(pieces: list[str]) -> str:
    """Say what is wrong with a pattern, or return an empty text."""
    for piece, following in zip(pieces, [*pieces[1:], ""], strict=False):
        if piece not in _FIELDS and re.search("[{}]", piece):
            return f"has no field {piece}" if re.fullmatch(r"\{.*\}", piece) else "has a brace without its partner"
        if piece in _FIELDS and piece != "*" and pieces.count(piece) > 1:
            return f"has {piece} twice; write * for one"
        if piece in _FIELDS and following in _FIELDS and following != "*":
            return f"needs the sign that stands between {piece} and {following}"
    return "" if "{case}" in pieces else "needs {case}"


def _details(fields: dict[str, str]) -> dict[str, str]:
    part, block, level = (plain_label(fields.get(name, "")) for name in ("{part}", "{block}", "{level}"))
    stain = read_details(fields.get("{stain}", "")).stated
    details = {
        "part": part or part_of(block),
        "block": block_in(part, block),
        "level": level.removeprefix("L"),
        "stain": stain.get("stain") or stain_title(fields.get("{stain}", "")),
        "role": stain.get("role", ""),
    }
    return {name: text for name, text in details.items() if text}
