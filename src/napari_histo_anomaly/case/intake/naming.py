"""Decides which slides share a case, and what each case is called."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.case.intake.names import NameParts, loosely, stem_of
from napari_histo_anomaly.case.layout import MAX_NAME_CHARACTERS
from napari_histo_anomaly.storage import folded


def name_cases(
    new: Mapping[Address, NameParts], placed: Iterable[tuple[NameParts, str]], cases: Iterable[str]
) -> dict[Address, str]:
    """Name the case of each new slide.

    `placed` has the names of their stored neighbours, each with its case, and `cases` has all stored accessions. An
    accession joins wherever it is found. Any other label joins only within its folder, and else gets a number.
    """
    taken = {folded(case): case for case in cases}
    spellings = {loosely(case): case for case in taken.values()}
    in_folder: dict[tuple[tuple[str, ...], PurePath | None], set[str]] = defaultdict(set)
    for parsed, case in placed:
        in_folder[loosely(parsed.case), parsed.only_in].add(case)
    names, numbers = {}, Counter[str]()
    for path, parsed in sorted(new.items(), key=lambda pair: (pair[1].origin != "table", not pair[1].is_accession)):
        label = parsed.case[: MAX_NAME_CHARACTERS - 10] or stem_of(path.name)[: MAX_NAME_CHARACTERS - 10].strip()
        label = " ".join(label.split()) or "Slide"
        if parsed.is_accession:
            spelt = label if parsed.origin == "table" else spellings.get(loosely(parsed.case), label)
            case = taken.get(folded(label), spelt)
            spellings.setdefault(loosely(parsed.case), case)
            in_folder[loosely(parsed.case), path.parent].add(case)
        elif parsed.case and len(mates := in_folder[loosely(parsed.case), parsed.only_in]) == 1:
            (case,) = mates
        else:
            case = label
            while folded(case) in taken:
                numbers[folded(label)] += 1
                case = f"{label} ({numbers[folded(label)] + 1})"
            in_folder[loosely(parsed.case), parsed.only_in] = {case}
        names[path] = taken.setdefault(folded(case), case)
    return names
