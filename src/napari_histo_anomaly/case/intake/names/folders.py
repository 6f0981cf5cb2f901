"""Reads whole paths. Where a file's name holds no accession, its folders may."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.case.intake.names import noise
from napari_histo_anomaly.case.intake.names.accessions import (
    PATIENT,
    bare_name,
    is_running_number,
    loosely,
    read_name,
    stem_of,
)
from napari_histo_anomaly.case.intake.names.details import block_in, read_details
from napari_histo_anomaly.case.intake.names.name_parts import NameParts
from napari_histo_anomaly.case.intake.names.pattern import NamePattern

_FOLDERS_ABOVE = 4
_FOLDERS_ACCESSION = re.compile(rf"(?:{PATIENT}|(?:[^\W\d_]{{1,4}}[-_. ]?){{0,2}})\d", re.IGNORECASE)
_FOLDERS_LABEL = re.compile(rf"(?i:{PATIENT})\d+|[A-Z]{{0,2}}[-_ ]?(?!20[0-3]\d$)\d{{3,}}")
_NO_ACCESSION = "No accession was found, so it is a case by itself."


def read_paths(paths: Iterable[Address], pattern: NamePattern | None = None) -> dict[Address, NameParts]:
    """Read each slide's path. A name that does not fit the pattern is read as if there were none."""
    by_folder: dict[PurePath, dict[Address, NameParts]] = defaultdict(dict)
    for path in paths:
        by_folder[path.parent][path] = read_name(stem_of(path.name), path.parent)
    by_path: dict[Address, NameParts] = {}
    for folder, files in by_folder.items():
        by_path |= _in_folder(folder, files)
    if pattern and pattern.text:
        for path, usual in by_path.items():
            by_path[path] = pattern.read(path.parent / path.name, usual) or usual.with_warnings(
                "Its name does not fit the pattern."
            )
    return by_path


def _in_folder(folder: PurePath, files: dict[Address, NameParts]) -> dict[Address, NameParts]:
    """Add what a folder, or one above it, says to the names of the files in it."""
    above = _case_above(folder)
    accessions = {loosely(each.case) for each in files.values() if each.is_accession}
    is_shared = bool(accessions - {loosely(above.case)})
    if above.case and not is_shared:
        return {path: _in_case_folder(path, each, above) for path, each in files.items()}
    plain = {} if is_shared else _plain_case(folder, files)
    return {path: plain.get(path) or _by_itself(each) for path, each in files.items()}


def _by_itself(own: NameParts) -> NameParts:
    """Finish a name that its folder adds nothing to. Without a case, a bare "3" or "B" is no block."""
    if own.case:
        return own
    return replace(own, details={} if own.details.keys() == {"block"} else own.details).with_warnings(_NO_ACCESSION)


def _case_above(folder: PurePath) -> NameParts:
    """Find the accession that names this folder or one above it, with what the folders between say, such as a block."""
    between = ""
    for each in (folder, *folder.parents)[:_FOLDERS_ABOVE]:
        if named := _folders_case(each):
            return replace(named, details=named.details | read_details(between).stated, origin="folder", warnings=())
        if read_details(each.name).is_understood:
            between = f"{each.name} {between}"
        elif not re.fullmatch(noise.FILLER, each.name, re.IGNORECASE):
            break
    return NameParts()


def _folders_case(folder: PurePath) -> NameParts | None:
    """Read a folder's name as a case, or return None. The test is stricter than a file's, since it may hold a study."""
    parsed = read_name(folder.name, folder.parent)
    if not parsed.is_accession:
        parsed = NameParts(folder.name if _FOLDERS_LABEL.fullmatch(folder.name) else "", only_in=folder.parent)
    return parsed if _FOLDERS_ACCESSION.match(parsed.case) and not noise.is_shared_folder(parsed.case) else None


def _in_case_folder(path: Address, own: NameParts, above: NameParts) -> NameParts:
    """Put a file into its folder's case, unless its own name may be another patient's."""
    if loosely(own.case) == loosely(above.case):
        return own.filled_from(above.details)
    label = own.case if own.details else bare_name(path.name)
    if not is_running_number(label) and re.search(r"\d" if own.details else r"\d{3}", label):
        return _by_itself(own)  # such as "tumor_001", which may be anyone's
    if not own.details:
        if not re.search(r"[^\W\d_]", above.case):  # a folder of digits may be a day's
            return _by_itself(own)
        details = read_details(label)
        own = NameParts("", details.stated if details.has_lettered_block else {}, warnings=details.all_warnings)
    return replace(above, details=_below(above.details, own.details), warnings=own.warnings)


def _below(outer: dict[str, str], inner: dict[str, str]) -> dict[str, str]:
    """Join a folder's details and its file's. A bare number is a level in folder "A1", and a block in folder "A"."""
    block, number = outer.get("block", ""), inner.get("block", "")
    if block and number.isdigit():
        if block.isalpha() or "level" in inner:
            return outer | inner | {"part": block, "block": block_in(block, number)}
        return outer | inner | {"block": block, "level": number}
    return outer | inner


def _plain_case(folder: PurePath, files: dict[Address, NameParts]) -> dict[Address, NameParts]:
    """Make slides with names like "L1_A1" one case, named after their folder, unless that is a day's or a scanner's."""
    is_day = re.fullmatch(noise.DATE, "-".join(folder.parts[-3:]))
    if is_day or noise.is_shared_folder(folder.name) or not folder.name:
        return {}
    plain = {path: each for path, each in files.items() if _is_plain(path, each)}
    blocks = [each.details["block"] for each in plain.values() if "block" in each.details]
    stated = {name for each in plain.values() for name in each.details}
    # "S1_HE" and "S2_HE" are more likely two samples than two blocks of a part S.
    if not stated & {"level", "stain"} or (blocks and not any(re.match(r"[AB]\d|\dA", each) for each in blocks)):
        return {}
    warning = "Its name holds no accession, so the case is named after its folder."
    return {
        path: NameParts(folder.name, each.details, "folder", (warning, *each.warnings), folder)
        for path, each in plain.items()
    }


def _is_plain(path: Address, own: NameParts) -> bool:
    """Return whether a name holds a block, a level or a stain, and no count or date that might stand for a patient."""
    name = bare_name(path.name)
    if own.case or not own.details or re.search(noise.DATE, name):
        return False
    if "block" in own.details:
        return read_details(name).has_lettered_block
    return not re.search(r"slide|section|sl\d", name, re.IGNORECASE)
