"""Finds the accession in one name.

Whatever might tell two patients apart stays in the case's name. An unknown style therefore splits a case, which the
user sees and corrects, and does not join two.
"""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import PurePath

from napari_histo_anomaly.case.intake.names import noise
from napari_histo_anomaly.case.intake.names.details import Details, read_details
from napari_histo_anomaly.case.intake.names.name_parts import NameParts
from napari_histo_anomaly.slide.formats.kinds import SLIDE_SUFFIXES

_YEAR = r"(?:(?:19|20)\d\d|\d\d)"
_RECENT_YEAR = r"(?:199\d|20[0-3]\d|[1-3]\d)(?!\d)"
_LETTER, _GAP = r"[^\W\d_]", r"[-_./ ]"
_BETWEEN = rf"(?:{_GAP}|{_GAP}?{_LETTER}{{1,3}}{_GAP}?)"
PATIENT = rf"(?<!{_LETTER})(?:patient|pat|pt|case|subject|fall){_GAP}?"
# A number after one of these is a block.
_WHOLE = re.compile(
    rf"(?<!\d){_YEAR}{_BETWEEN}\d{{4,}}"  # S24-12345, 24H01234
    rf"|{_LETTER}{_GAP}?{_YEAR}{_BETWEEN}\d{{3,}}"  # S24-123
    rf"|(?<!\d)(?!(?:19|20)\d\d\D)\d{{4,7}}{_GAP}{_RECENT_YEAR}"  # E1234-24
    rf"|(?<!\d)(?!(?:{noise.SHORT_DATE})(?!\d))\d{{5,}}",  # AP26000230
    re.IGNORECASE,
)
# A number after one of these may still belong to it.
_SHORT = re.compile(
    rf"(?:{_LETTER}{_GAP}?{_YEAR}{_GAP}\d+|(?<!\d){_YEAR}{_BETWEEN}\d{{3}}|{PATIENT}\d{{3,}})(?:{_GAP}\d+)*",
    re.IGNORECASE,
)
_STUDY = rf"(?<!{_LETTER})(?:study|studie|trial|irb|project|protocol){_GAP}*\d+(?:{_GAP}\d{{4,}})?"
_TCGA = re.compile(r"(TCGA-\w\w-\w{4})-((\d\d[A-Z]?)(?:-\w+)*)", re.IGNORECASE)
_DATES = re.compile(f"{noise.TIME_STAMP}|{noise.DATE}", re.IGNORECASE)
_BARE_YEAR = re.compile(rf"\D*{_RECENT_YEAR}")
_RUNNING_NUMBER = re.compile(rf"{noise.FILLER}?[-_ ]?\d*", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")


def stem_of(name: str) -> str:
    """Return a file's name without the endings of slide formats. Other dots stay, as in "B24.1234"."""
    while (suffix := PurePath(name).suffix).lower() in SLIDE_SUFFIXES:
        name = name.removesuffix(suffix)
    return unicodedata.normalize("NFC", name)


def bare_name(name: str) -> str:
    """Return a file's name as the laboratory gave it, without its ending and without what a scanner or a copy has
    added.
    """
    return noise.without_last_remarks(noise.without_stamps(stem_of(name)))


def loosely(case: str) -> tuple[str, ...]:
    """Reduce a case's name to its words and numbers, which stay the same when a file spells "S24/123" as "s24_123"."""
    return tuple(re.findall(rf"\d+|{_LETTER}+", case.casefold()))


def is_running_number(name: str) -> bool:
    """Return whether a name is only a count of slides, such as "1004233" or "image_07"."""
    return bool(_RUNNING_NUMBER.fullmatch(name))


def read_name(name: str, folder: PurePath) -> NameParts:
    """Read a file's or a folder's name, which lies in `folder`. The case is empty if the name holds none."""
    if barcode := _TCGA.match(noise.without_stamps(name)):
        return NameParts(barcode[1].upper(), {"part": barcode[3].upper(), "block": barcode[2].upper()}, "name")
    if accession := _with_accession(noise.without_stamps(name), folder):
        return accession
    name = noise.without_last_remarks(name)  # Any other stamp stays, since it may be all that tells patients apart.
    details = read_details(name)
    if details.is_understood and not re.match(rf"{_LETTER}+{_GAP}?0\d\d", name):  # "M-001" is no block
        return NameParts("", details.stated, warnings=details.all_warnings)
    return next(_with_own_label(name, folder), NameParts())


def _with_accession(name: str, folder: PurePath) -> NameParts | None:
    """Read a name that holds an accession, or return None if it holds none."""
    undated = _DATES.sub(lambda date: "?" * len(date[0]), name)
    if not (found := [*_WHOLE.finditer(undated)] or [*_SHORT.finditer(undated)]):
        return None
    last = found[-1]
    if len(found) > 1 and last[0].isdigit() and _ends_in_scanners_number(read_details(name[found[-2].end() :])):
        last = found[-2]
    start = _start_of_accession(name, last.end())
    leading = "" if is_running_number(name[:start].strip("-_ ")) else name[:start]
    for end in (last.end(), *(word.end() for word in _WORD.finditer(name, last.end()))):
        details = read_details(f"{name[end:]} {leading}")
        if _ends_in_scanners_number(details):
            details.unknown.pop()
        is_cut_short = name[end : end + 1].isalnum() and any(name.startswith(word, end) for word in details.unknown)
        if not (is_cut_short or _may_name_a_patient(name[end:], details) or _lacks_its_patient(name[:end])):
            break
    case = name[start:end]
    if noise.names_no_case(case) and not re.search(rf"{_LETTER}\d\d{_GAP}\d{{3}}", case):
        return None
    is_bare_number = is_running_number(case) and not details.stated
    return NameParts(case, details.stated, "name", details.all_warnings, folder if is_bare_number else None)


def _start_of_accession(name: str, end: int) -> int:
    """Return where the accession begins: after any date, count or details, as in "HE_S24-123"."""
    for word in reversed([*_WORD.finditer(name, 0, end)][1:]):
        before, rest = name[: word.start()], name[word.start() : end]
        is_lettered = bool(re.match(rf"{_LETTER}+{_GAP}?{_YEAR}\D*\d", rest))
        if not (is_lettered or _WHOLE.fullmatch(rest)):
            continue
        if re.fullmatch(rf"(?:{_DATES.pattern}|{noise.FILLER}\d*){_GAP}+", before, re.IGNORECASE):
            return word.start()
        details = read_details(_DATES.sub("", before))
        is_details = details.is_understood and (details.has_lettered_block or "block" not in details.stated)
        # A hospital's number is joined on with the accession's own sign, as in "11-SU-24-001234".
        is_count = re.fullmatch(r"\d+[_ ]", before) and before[-1] not in rest
        if is_lettered and (is_details or is_count):
            return word.start()
    return 0


def _ends_in_scanners_number(details: Details) -> bool:
    """Return whether all that is not understood is one long number, after a stain or one of the first blocks."""
    is_complete = "stain" in details.stated or bool(re.match(r"[A-E]\d|\d[A-Z]", details.stated.get("block", "")))
    return is_complete and len(details.unknown) == 1 and bool(re.fullmatch(r"\d{5,}|0\d{3}", details.unknown[0]))


def _may_name_a_patient(text: str, details: Details) -> bool:
    """Return whether what follows an accession holds a further number, as when the "accession" is really a study's."""
    first = next(iter(_WORD.findall(text)), "")
    return bool(
        any(re.search(r"\d{3}|^(?:p|pt|id|a)\d", word, re.IGNORECASE) for word in details.unknown)  # M12_A1
        or (first in details.unknown and re.search(r"\d", first))
        or re.search(rf"{PATIENT}\d", text, re.IGNORECASE)
        # A number like 001 counts slides only after one of the first parts, as in "A1-001".
        or re.match(rf"(?:{_GAP}(?:[f-z][a-z]?)?\d+)*{_GAP}0\d\d", text, re.IGNORECASE)
    )


def _lacks_its_patient(text: str) -> bool:
    """Return whether a text ends in a word like "patient" or a study's number, so that what follows names one."""
    return bool(re.search(f"(?:{PATIENT}|{_STUDY})$", text, re.IGNORECASE))


def _with_own_label(name: str, folder: PurePath) -> Iterator[NameParts]:
    """Read a name like "D12_A1_HE", whose beginning is no accession but whose rest is all understood."""
    for word in re.finditer(rf"\d+|{_LETTER}+(?!\d)", name):
        label, rest = name[: word.end()], name[word.end() :]
        details = read_details(rest)
        is_apart = not re.match(rf"{_GAP}*\d", rest) and not noise.names_no_case(label)
        if details.is_understood and is_apart and _leaves_no_patient_out(label, rest, details):
            yield NameParts(label, details.stated, "name", details.all_warnings, folder)


def _leaves_no_patient_out(label: str, rest: str, details: Details) -> bool:
    """Return whether the rest is surely about a slide. In "24-B-12" and "sample_S2", it may name the patient."""
    block, says_more = details.stated.get("block"), bool(details.stated.keys() & {"level", "stain"})
    is_plain = says_more and bool(re.match(r"[-_ .]+(?:[^\W_]+[-_ .]+)*[A-E]\d(?!\d)", rest, re.IGNORECASE))
    if not label[-1].isdigit():
        is_slide = is_plain if block else "level" in details.stated and not rest[0].isalnum()
        return is_slide and not is_running_number(label) and not _lacks_its_patient(label)
    if _BARE_YEAR.fullmatch(label) and not re.match(PATIENT, label, re.IGNORECASE):
        return not block or (is_plain and not label.isdigit())
    return True
