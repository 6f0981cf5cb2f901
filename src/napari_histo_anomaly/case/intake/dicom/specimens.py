"""Reads cases from DICOM's specimen attributes. They outrank the names, unless a converter made them up."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from napari_histo_anomaly.address import Address, Url
from napari_histo_anomaly.case.intake.names import NameParts, loosely, read_details, read_name, stain_in
from napari_histo_anomaly.case.intake.names.details import block_in, part_of

# Converters must fill some of these fields. Orthanc's sample has the accession 123456789.
_FILLER = re.compile(r"\D*|\D*(?:0+|1|9+|0?12345(?:6|67|678|6789|67890)?)")


def with_specimens(
    named: dict[Address, NameParts], specimens: Mapping[Address, Mapping[str, str]]
) -> dict[Address, NameParts]:
    """Put what each slide's header states over what its name says. `specimens` has the fields of a `Specimen`."""
    stated = {path: parsed for path, each in specimens.items() if (parsed := _read(each, path)).case or parsed.details}
    others = defaultdict(set)
    for path, parsed in stated.items():
        for each in (named[path], read_name(specimens[path]["slide"], path.parent)):
            if each.is_accession and not each.case.isdigit() and loosely(each.case) != loosely(parsed.case):
                others[parsed.case].add(loosely(each.case))
    # A slide in an archive is named after its header, filler and all.
    is_filler = {path for path in specimens if isinstance(path, Url) and _FILLER.fullmatch(named[path].case)}
    by_path = named | {path: NameParts() for path in is_filler}
    for path, parsed in stated.items():
        by_name = by_path[path]
        if not parsed.case:
            by_path[path] = by_name.filled_from(parsed.details)
        elif len(others[parsed.case]) > 1:
            warning = f"Its header gives the accession {parsed.case}, as do those of slides named after other cases."
            by_path[path] = by_name.with_warnings(warning)
        elif by_name.is_accession and loosely(by_name.case) != loosely(parsed.case):
            by_path[path] = parsed.with_warnings(f"Its header says {parsed.case}, but its name says {by_name.case}.")
        else:
            by_path[path] = parsed.filled_from(by_name.details)
    return _apart_by_patient(by_path, {path: each.get("patient", "") for path, each in specimens.items()})


def _apart_by_patient(by_path: dict[Address, NameParts], patients: Mapping[Address, str]) -> dict[Address, NameParts]:
    """Give each patient a case of their own, where several would share one."""
    of_case = defaultdict[tuple[str, ...], set[str]](set)
    for path, patient in patients.items():
        of_case[loosely(by_path[path].case)] |= {patient} - {""}
    warning = "Slides of several patients go by this name, so each patient has a case of their own."
    return by_path | {
        path: replace(by_path[path], only_in=PurePath(patient)).with_warnings(warning)
        for path, patient in patients.items()
        if by_path[path].case and len(of_case[loosely(by_path[path].case)]) > 1
    }


def _read(specimen: Mapping[str, str], path: Address) -> NameParts:
    """Read a slide's case and details from its header. The case is empty if the accession is only a filler."""
    case, label = specimen["accession"], read_name(specimen["slide"], path.parent)
    if _FILLER.fullmatch(case) and not (re.search(r"\d", case) and specimen["slide"].startswith(case)):
        case = ""
    if not case or case == specimen["slide"]:  # Some systems put the slide's whole barcode there.
        is_usable = label.is_accession and not _FILLER.fullmatch(label.case) and bool(label.details)
        case = label.case if is_usable else case
    details: dict[str, Any] = {}
    if case:
        slide, block, part = (_after(case, specimen[name]) for name in ("slide", "block", "part"))
        if (on_label := read_details(slide)).is_understood:
            details = on_label.stated
        if block:
            part = part if len(part) <= 4 else ""
            block = block_in(part, re.sub(r"^([^\W_]+)[-_ .](\d+)$", lambda both: block_in(*both.groups()), block))
            details |= {"block": block, "part": part or part_of(block)}
    details |= {"stain": stain_in(specimen["stain"]), "site": specimen["site"], "side": specimen["side"]}
    if re.match(r"sentinel\b", specimen["site"], re.IGNORECASE):
        details["sentinel"] = True
    return NameParts(case, {name: value for name, value in details.items() if value != ""}, "DICOM")


def _after(case: str, identifier: str) -> str:
    """Strip an identifier of the accession that it usually begins with."""
    return identifier.removeprefix(case).strip("-_ ./;")
