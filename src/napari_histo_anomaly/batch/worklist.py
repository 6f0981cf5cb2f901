"""Brings a cohort's results into the list of cases."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.batch.results import Result, read_result
from napari_histo_anomaly.batch.study import cohort_in, note_result
from napari_histo_anomaly.batch.table import CohortRow
from napari_histo_anomaly.case.filing import read_cases
from napari_histo_anomaly.case.intake import NamePattern, Proposal, propose_files
from napari_histo_anomaly.case.listing import CaseRow
from napari_histo_anomaly.case.listing.results import remember_result_folders, result_folders
from napari_histo_anomaly.errors import DataError, StorageError
from napari_histo_anomaly.map_kinds import sources_for
from napari_histo_anomaly.review import count, size_text


@dataclass(frozen=True)
class Worklist:
    """A cohort's slides in the order of its table, which begins with the most suspicious."""

    scans: Sequence[CohortRow]

    @classmethod
    def read(cls, table_or_folder: Path) -> Self:
        """Read a cohort. From now on its slides open with their results."""
        if not (scans := cohort_in(table_or_folder)):
            raise DataError(f"{table_or_folder} lists no slides. Choose the cohort.csv of a scan, or its folder.")
        remember_results(scans)
        for result in filter(None, (each.result for each in scans)):
            note_result(result)
        return cls(scans)

    def propose(self, pattern: NamePattern | None = None) -> Proposal:
        """Propose cases for the slides. Those that have a result need not be at hand."""
        return propose_files(dict(map(_path_and_fingerprint, self.scans)), pattern)

    def rows(self, rows: Iterable[CaseRow]) -> list[CaseRow]:
        """Keep the cases that have a slide in the cohort, each ranked by its first and showing that slide's scan."""
        rows = list(rows)
        by_slide: dict[object, CaseRow] = {each: row for row in rows for each in row.fingerprints}
        if not all(scan.result for scan in self.scans):  # such a slide is known only by its path
            by_key = {row.key: row for row in rows}
            by_slide |= {slide.path: by_key[case.key] for case in read_cases(by_key) for slide in case.slides}
        ranked: dict[str, CaseRow] = {}
        for scan in self.scans:
            if row := by_slide.get(scan.result.summary.fingerprint if scan.result else scan.path):
                ranked.setdefault(row.key, replace(row, scan=_scan_text(scan)))
        return list(ranked.values())


def remember_results(scans: Iterable[CohortRow]) -> None:
    """Let the window and the list of cases find these results."""
    remember_result_folders({each.result.summary.fingerprint: each.result.folder for each in scans if each.result})


def result_of(fingerprint: str) -> Result | None:
    """Read the result that a slide was last scanned into or read from, if it is still there."""
    for folder in result_folders([fingerprint]).values():
        with suppress(StorageError):
            if (result := read_result(folder)).summary.fingerprint == fingerprint:
                return result
    return None


def _path_and_fingerprint(scan: CohortRow) -> tuple[Address, str]:
    return (scan.result.slide.path, scan.result.summary.fingerprint) if scan.result else (scan.path, "")


def _scan_text(scan: CohortRow) -> str:
    detector = scan.result.summary.models.get(sources_for(scan.result.summary.stain)[0]) if scan.result else None
    if detector is None or detector.top_score is None:
        return "no detector map" if scan.status == "complete" else scan.status
    score = "> 0.99" if detector.top_score >= 0.995 else f"{detector.top_score:.2f}"
    largest = [size_text(detector.largest_mm)] * bool(detector.findings)
    remarks = [scan.status] * (scan.status != "complete") + ["unfamiliar node"] * scan.has_unfamiliar_node
    return ", ".join([score, *largest, count(detector.findings, "finding"), *remarks])
