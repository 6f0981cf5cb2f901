"""Finds the slides that the user means: those in folders, and those that a table names."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from napari_histo_anomaly.address import Address, AddressLike, Url, address_of, is_url
from napari_histo_anomaly.case.intake.names import bare_name, loosely, read_paths, stem_of
from napari_histo_anomaly.case.intake.siblings import siblings_of
from napari_histo_anomaly.case.intake.stored import StoredSlides
from napari_histo_anomaly.case.intake.table import TABLE_SUFFIXES, TableRow, is_case_table, read_rows
from napari_histo_anomaly.errors import DataError, SlideError
from napari_histo_anomaly.slide import find_slides, is_slide, slides_at
from napari_histo_anomaly.storage import as_on_disk, folded

MAX_SLIDES = 100_000


@dataclass
class Found:
    """The slides that were found, each with its row in a table, if it has one."""

    slides: dict[Address, TableRow | None] = field(default_factory=dict)
    folders: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    may_move: set[Address] = field(default_factory=set)
    """The slides in a table that the user has named. One that merely lies in the folder may be out of date."""

    def add(self, path: Address, row: TableRow) -> None:
        """Add a slide with its row. Two rows that put it into different cases or blocks are refused."""
        earlier = self.slides.get(path)
        for name in ("case", "block"):
            if earlier and earlier.cells.get(name) != row.cells.get(name):
                raise DataError(f"{earlier.where} and {row.where} put {path.name} into two {name}s. Correct one.")
        self.slides[path] = row


def gather_slides(sources: Iterable[AddressLike], stored: StoredSlides) -> Found:
    """Look through folders, slides and tables. A table in a folder is read too, and a slide brings its siblings."""
    found, tables = Found(), []
    for source in map(address_of, sources):
        if isinstance(source, Url):
            found.slides |= dict.fromkeys(slides_at(source))
        elif not (source := Path(os.path.normpath(source.absolute()))).exists():
            raise DataError(f"There is no file or folder {source}. Check its name.")
        elif source.is_dir():
            found.folders.append(source)
            found.slides |= dict.fromkeys(find_slides(source))
        elif source.suffix.lower() in TABLE_SUFFIXES:
            tables.append(source)
        else:
            found.slides |= dict.fromkeys([source, *siblings_of(source)])
    if len(found.slides) > MAX_SLIDES:
        raise DataError(f"These are more than {MAX_SLIDES:,} slides. Add them one folder at a time.")
    at_hand = list(found.slides)
    for table in tables:
        _add_named_table(found, table, at_hand, stored)
    for folder in () if tables else found.folders:
        for table in _tables_in(folder, found.notes):
            _add_folders_table(found, table, at_hand, stored)
    if not found.slides:
        raise SlideError(f"There are no slides in {', '.join(map(str, found.folders + tables))}. Check the name.")
    return found


def _tables_in(folder: Path, notes: list[str]) -> Iterator[Path]:
    """Yield the tables of cases in a folder, and add a note on each other file that looks like a table."""
    for file in sorted(folder.glob("[!.~]*")):
        if is_case_table(file):
            yield file
        elif file.suffix.lower() in TABLE_SUFFIXES and file.suffix.lower() != ".txt" and file.name != "cohort.csv":
            notes.append(f"{file.name} was not used. A table needs columns for case and slide, saved as CSV UTF-8.")


def _add_named_table(found: Found, table: Path, at_hand: list[Address], stored: StoredSlides) -> None:
    """Add the slides of a table that the user has named. One that is not there yet holds its case open."""
    matches = _matches(table, at_hand, stored, found.notes)
    if matches and not any(paths for _, paths in matches):
        raise DataError(f"None of the slides in {table} was found. Put it beside them, or name their folder too.")
    for row, paths in matches:
        for path in paths or [_expected_path(row, table.parent)]:
            found.add(path, row)
            found.may_move.add(path)


def _add_folders_table(found: Found, table: Path, at_hand: list[Address], stored: StoredSlides) -> None:
    """Add the rows of a table that lies in a folder of slides.

    It may list the whole laboratory's work, so only the cases with a slide in the folder are taken.
    """
    matches, here = _matches(table, at_hand, stored, found.notes), set(at_hand)
    cases = {row.cells.get("case") for row, paths in matches if here.intersection(paths)} - {None}
    for row, paths in matches:
        expected = _expected_path(row, table.parent)
        is_wanted = (not paths or isinstance(expected, Url)) and row.cells.get("case") in cases
        for path in [each for each in paths if each in here] + [expected] * is_wanted:
            found.add(path, row)


def _matches(
    table: Path, at_hand: list[Address], stored: StoredSlides, notes: list[str]
) -> list[tuple[TableRow, list[Address]]]:
    """Pair each row of a table with the files that it means: the one at its path, or else those of its name."""
    rows, unused = read_rows(table)
    notes += [f"{row.where} names no slide, and was left out." for row in rows if not row.slide]
    notes += [f"These columns of {table.name} were not used: {', '.join(unused)}."] * bool(unused)
    expected = [(row, _expected_path(row, table.parent)) for row in rows if row.slide]
    placed = {each.path: each.case for each in stored.placements}
    is_there = {path: path in placed or _is_a_slide(path) for _, path in expected}
    near = _Names(dict.fromkeys(at_hand or ([] if all(is_there.values()) else find_slides(table.parent)), ""))
    elsewhere = _Names(placed)
    return [
        (row, [path] if is_there[path] else near.meant_by(row) or elsewhere.meant_by(row)) for row, path in expected
    ]


def _expected_path(row: TableRow, beside: Path) -> Address:
    if is_url(row.slide):
        return address_of(row.slide)
    if len(row.slide) > 1000 or "\0" in row.slide:
        raise DataError(f"{row.where} holds no file's name where the slide should be. Correct that cell.")
    return Path(os.path.normpath(as_on_disk(beside / row.slide.replace("\\", "/"))))


def _is_a_slide(path: Address) -> bool:
    if isinstance(path, Url):
        return True
    return os.path.isfile(path) or (os.path.isdir(path) and is_slide(path))  # noqa: PTH112, PTH113 (they never raise)


class _Names:
    """Finds files by a name that may lack its folder, its ending or the scanner's time stamp."""

    def __init__(self, cases: Mapping[Address, str]) -> None:
        """Index some files, each given with its stored case or an empty text."""
        self._by_name: dict[tuple[str, ...], list[Address]] = defaultdict(list)
        self._cases = cases
        for path in cases:
            for name in {_key(path.name), _key(bare_name(path.name))}:
                self._by_name[name].append(path)

    def meant_by(self, row: TableRow) -> list[Address]:
        """List the files that fit a row best. There are several if a slide was scanned twice."""
        *folders, name = PureWindowsPath(row.slide).parts or ("",)
        case = loosely(row.cells.get("case", ""))

        def fit(path: Address) -> tuple[int, bool, bool, bool]:
            pairs = zip(reversed(folders), reversed(path.parent.parts), strict=False)
            is_in_cases_folder = any(loosely(each) == case for each in (*path.parent.parts[-3:], path.name))
            is_alike, is_same = _key(path.name) == _key(name), stem_of(path.name) == stem_of(name)
            return sum(folded(a) == folded(b) for a, b in pairs), is_in_cases_folder, is_alike, is_same

        paths = self._by_name.get(_key(row.slide)) or self._by_name.get(_key(name), [])
        fits = {path: fit(path) for path in paths}
        best = max(fits.values(), default=None)
        meant = [path for path in paths if fits[path] == best and not self._is_of_another_case(path, case)]
        if len({path.parent for path in meant}) > 1:
            raise DataError(f'{row.where}: "{row.slide}" may be {meant[0]} or {meant[-1]}. Write its folder too.')
        return meant

    def _is_of_another_case(self, path: Address, case: tuple[str, ...]) -> bool:
        """Return whether a file belongs to another case. That can be if its name recurs, as "L1_A1" does."""
        parsed = read_paths([path])[path]
        if parsed.origin == "name" and parsed.is_accession:
            return False
        its_case = self._cases[path] or (parsed.case if parsed.is_accession else "")
        return bool(case and its_case) and loosely(its_case) != case


def _key(name: str) -> tuple[str, ...]:
    stem = stem_of(name)
    return loosely(stem.lstrip("0") if stem.isdigit() else stem)  # a spreadsheet drops a number's first zeros
