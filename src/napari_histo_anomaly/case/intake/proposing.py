"""Puts names, headers, tables and the stored cases together into one proposal."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from napari_histo_anomaly.address import Address, AddressLike, is_on_disk
from napari_histo_anomaly.case.gross import block_key
from napari_histo_anomaly.case.intake.checking import checked
from napari_histo_anomaly.case.intake.dicom.specimens import with_specimens
from napari_histo_anomaly.case.intake.files import OnProgress, SlideFile, identify
from napari_histo_anomaly.case.intake.names import NameParts, NamePattern, kept_pattern, loosely, read_paths
from napari_histo_anomaly.case.intake.naming import name_cases
from napari_histo_anomaly.case.intake.organs import with_organs
from napari_histo_anomaly.case.intake.proposal import Proposal, Proposed
from napari_histo_anomaly.case.intake.sources import Found, gather_slides
from napari_histo_anomaly.case.intake.stored import StoredSlides
from napari_histo_anomaly.case.intake.table import TableRow
from napari_histo_anomaly.case.layout import Placement, natural_order
from napari_histo_anomaly.review import stored_info
from napari_histo_anomaly.storage import folded


def propose(
    sources: Iterable[AddressLike],
    pattern: NamePattern | None = None,
    progress: OnProgress | None = None,
    *,
    urls: bool = True,
) -> Proposal:
    """Propose a case, block, level and stain for each slide in some folders, files, URLs and tables.

    Nothing is stored. Without `urls`, the slides that a table has on a server are left out.
    A table outranks a DICOM header, and that outranks the names. A slide that is in a case already stays where it is,
    unless a table among `sources` says otherwise. Without a `pattern`, the kept one is used.
    """
    stored = StoredSlides()
    found = gather_slides(sources, stored)
    found.slides = {path: row for path, row in found.slides.items() if urls or isinstance(path, Path)}
    return _proposal(found, identify(found.slides, progress), stored, pattern)


def propose_files(fingerprints: Mapping[Address, str], pattern: NamePattern | None = None) -> Proposal:
    """Propose cases as `propose` does, for slides whose fingerprints are known, so that their files may be absent."""
    needed = (
        path for path, fingerprint in fingerprints.items() if not fingerprint or path.suffix.lower() in ("", ".dcm")
    )
    opened = identify(needed)
    files = {path: opened.get(path, SlideFile()) for path in fingerprints}
    files |= {path: SlideFile(each, specimen=files[path].specimen) for path, each in fingerprints.items() if each}
    return _proposal(Found(dict.fromkeys(files)), files, StoredSlides(), pattern)


def _proposal(
    found: Found, files: dict[Address, SlideFile], stored: StoredSlides, pattern: NamePattern | None
) -> Proposal:
    places = {path: stored.place_of(path, file) for path, file in files.items()}
    neighbours = _neighbours([path for path, place in places.items() if not place], stored)
    named = read_paths([*files, *neighbours], pattern or kept_pattern())
    named = with_specimens(named, {path: file.specimen for path, file in files.items() if file.specimen})
    by_path, organs = {}, {}
    for path, row in found.slides.items():
        place = places[path]
        row = row if path in found.may_move or not place else None
        if row and not place and "case" not in row.cells and stored_info(files[path].fingerprint):
            continue  # `cases list` wrote it so, since it was read without a case
        by_path[path] = _parsed_stored(place, row) if place else _parsed_new(named[path], row)
        organs[path] = row.organ if row else ""
    by_path, copies = _without_copies(by_path, files, places)
    mates = [(named[path], place.case) for path, place in (neighbours | places).items() if place]
    cases = name_cases(by_path, mates, stored.cases)
    slides = [_proposed(path, cases[path], by_path[path], files[path], places[path], stored) for path in by_path]
    organs = {each.placement.path: organs[path] for path, each in zip(by_path, slides, strict=True)}
    slides.sort(key=lambda each: _order(each.placement))
    slides = list(with_organs(list(checked(slides, stored)), organs, stored.schemes))
    return Proposal(tuple(slides), (*found.notes, *copies), tuple(found.folders), tuple(files), stored.schemes)


def _neighbours(paths: list[Address], stored: StoredSlides) -> dict[Address, Placement]:
    """Find the stored slides that still lie beside new ones, and share their case if their names hold no accession."""
    folders = {each.only_in or path.parent for path, each in read_paths(paths).items() if not each.is_accession}
    near = {
        each.path: each
        for each in stored.placements
        if not folders.isdisjoint([each.path.parent, *each.path.parent.parents[:3]])
    }
    return {path: near[path] for path, file in identify(near).items() if file.fingerprint == near[path].fingerprint}


def _parsed_new(named: NameParts, row: TableRow | None) -> NameParts:
    """Combine what a new slide's name and its row in a table say. The row outranks the name."""
    if row is None:
        return named
    stated = row.parsed({"case": named.case, **named.details})
    if not stated.case:
        return replace(named, details=named.details | stated.details).with_warnings(f"{row.where} gives it no case.")
    in_table, in_name = ("".join(loosely(each.case)) for each in (stated, named))
    if named.is_accession and not in_name.isdigit() and in_table not in in_name:
        stated = stated.with_warnings(f"The table says {stated.case}, but its name says {named.case}.")
    if row.is_own:
        return stated
    named_block = named.details.get("block", "")
    is_other_block = block_key(stated.details.get("block", named_block)) != block_key(named_block)
    return stated.filled_from({"stain": named.details.get("stain", "")} if is_other_block else named.details)


def _parsed_stored(place: Placement, row: TableRow | None) -> NameParts:
    """Keep a stored slide in its case, with whatever its row in a table changes."""
    stated = row.parsed(vars(place)) if row else NameParts()
    return replace(stated, case=stated.case or place.case, origin="table" if row else "stored")


def _without_copies(
    by_path: dict[Address, NameParts], files: dict[Address, SlideFile], places: dict[Address, Placement | None]
) -> tuple[dict[Address, NameParts], list[str]]:
    """Keep one path for each slide, and say which were left out."""

    def merit(path: Address) -> tuple[bool, bool, bool, int]:
        parsed, place = by_path[path], places[path]
        return parsed.origin == "table", bool(place and place.path == path), parsed.is_accession, -len(path.name)

    same = defaultdict(list)
    for path in by_path:
        same[files[path].fingerprint or path].append(path)
    kept, notes = {}, []
    for paths in same.values():
        best = max(paths, key=merit)
        kept[best] = by_path[best]
        for copy in (each for each in paths if each != best):
            notes.append(f"{copy} is the same slide as {best}, so it was left out.")
            if by_path[copy].is_accession and loosely(by_path[copy].case) != loosely(by_path[best].case):
                kept[best] = kept[best].with_warnings(f"The same slide is also called {copy.name}, of another case.")
    return kept, notes


def _proposed(
    path: Address, case: str, parsed: NameParts, file: SlideFile, place: Placement | None, stored: StoredSlides
) -> Proposed:
    """Make one slide's row of the proposal. `place` is where it is stored, if it is."""
    if place is None:
        placement = Placement(case=case, path=path, fingerprint=file.fingerprint, **parsed.details)
        blocks = {
            each.part: each.block
            for each in stored.cases.get(case, ())
            if folded(each.block) == folded(placement.block)
        }
        if len(blocks) == 1 and placement.block and parsed.origin != "table":  # the user may have corrected its part
            ((part, block),) = blocks.items()
            placement = replace(placement, part=part, block=block)
        warnings = (
            *parsed.warnings,
            *[f"{file.problem} Its case stays open until it can be read."] * bool(file.problem),
        )
        return Proposed(placement, parsed.origin, " ".join(warnings), joins_stored_case=case in stored.cases)
    placement = replace(place, case=case, **parsed.details)
    if (placement.case, placement.part, placement.block) != (place.case, place.part, place.block):
        # What was stated of its old part and block does not move with it.
        unstated = replace(place, case=case, site=None, side=None, sentinel=None, gross=None, scheme=None)
        placement = replace(unstated, **parsed.details)
    if file.fingerprint and path == place.path:
        placement = replace(placement, fingerprint=file.fingerprint)
    elif file.fingerprint and (file.fingerprint != place.fingerprint or not is_on_disk(place.path)):
        placement = replace(placement, path=path)  # An awaited slide keeps its stand-in, for `place_slides` to replace.
    return Proposed(placement, parsed.origin, " ".join(parsed.warnings), place)


def _order(placement: Placement) -> list[list[str]]:
    names = placement.case, placement.part, placement.block, placement.level, placement.path.name
    return [natural_order(name) for name in names]
