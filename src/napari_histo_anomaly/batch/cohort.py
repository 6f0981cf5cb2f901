"""Scans many slides into result folders and one table."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from napari_histo_anomaly.address import Address, AddressLike, Url, address_of
from napari_histo_anomaly.batch.jobs import Job, WorkerShare
from napari_histo_anomaly.batch.results import Result
from napari_histo_anomaly.batch.single import ScanOptions, scan_slide
from napari_histo_anomaly.batch.table import NOT_REACHED, CohortRow, most_suspicious_first, update_table
from napari_histo_anomaly.batch.worklist import remember_results
from napari_histo_anomaly.errors import HistoError, SlideError, needing_memory
from napari_histo_anomaly.scan import choose_device
from napari_histo_anomaly.slide import find_slides, slides_at

_TABLE_TIME_SHARE = 0.05
"""Rewriting the table takes at most this share of a run, so a large cohort's is not rewritten for every slide."""


def scan_cohort(
    slides: AddressLike | Iterable[AddressLike],
    out: str | Path = "results",
    *,
    workers: int = 1,
    scheduler: str | None = None,
    on_slide: Callable[[CohortRow], None] | None = None,
    **options: Any,
) -> list[CohortRow]:
    """Scan many slides, each into its result folder, and rank them in `cohort.csv`.

    A slide that fails gets a row that says why, and the others go on. A script that calls this needs the guard
    `if __name__ == "__main__":`, because the work is done in other processes.

    Parameters
    ----------
    slides : str, pathlib.Path or an iterable of them
        Slides, folders of slides, or URLs.
    out : str or pathlib.Path
        The folder for the results and the table.
    workers : int
        How many slides are scanned at once. More than one starts a Dask cluster on this computer.
    scheduler : str, optional
        The address of a Dask cluster to use.
    on_slide : callable, optional
        It is called with each `CohortRow` as its slide ends.
    **options
        As for `scan_to_folder`.

    Returns
    -------
    list of CohortRow
        A row for each slide, the most suspicious first.

    Examples
    --------
    >>> rows = histo.scan_cohort([slide_path], "out")
    >>> [(row.name, row.status) for row in rows]
    [('demo.tif', 'complete')]
    >>> [row.name for row in histo.read_cohort("out/cohort.csv")]
    ['demo.tif']
    """
    out = Path(out).absolute()
    settings = ScanOptions.from_keywords(**options)
    settings.models()  # a wrong model stops the run before any worker starts
    paths = list_slides([slides] if isinstance(slides, str | PathLike | Url) else slides)
    update_table(out, [CohortRow(path, error=NOT_REACHED) for path in paths], keep_results=True)
    rows, table_due = [], 0.0
    try:
        with closing(_outcomes(partial(_scan_on_worker, out, settings), paths, workers, scheduler)) as outcomes:
            for path, outcome in outcomes:
                rows.append(_row(path, outcome))
                if (started := time.monotonic()) >= table_due:
                    with suppress(HistoError):  # a table that is open in a spreadsheet must not stop the scan
                        update_table(out, rows)
                    table_due = started + (time.monotonic() - started) / _TABLE_TIME_SHARE
                if on_slide:
                    on_slide(rows[-1])
    finally:
        remember_results(rows)
        update_table(out, rows)
    return most_suspicious_first(rows)


def list_slides(places: Iterable[AddressLike]) -> list[Address]:
    """List the slides that are named or that lie in the named folders, each once."""
    slides: dict[Address, Address] = {}
    for place in map(address_of, places):
        found: Sequence[Address] = slides_at(place) if isinstance(place, Url) else [place]
        found = find_slides(place) if place.is_dir() else found
        if not found:
            raise SlideError(f"There are no slides in {place} or its subfolders. Check the folder's name.")
        for path in found:
            slides.setdefault(path.resolve(), path.absolute())
    return list(slides.values())


def _outcomes(
    job: Job, paths: list[Address], workers: int, scheduler: str | None
) -> Generator[tuple[Address, Any], None, None]:
    # Dask is slow to import.
    if (workers := min(workers, len(paths))) > 1 or scheduler:
        from napari_histo_anomaly.batch.cluster import connect, run_each

        with connect(workers, scheduler) as client:
            yield from run_each(client, job, paths)
    else:
        from napari_histo_anomaly.batch.lone_worker import run_in_turn

        yield from run_in_turn(job, paths)


def _scan_on_worker(out: Path, options: ScanOptions, path: Address, share: WorkerShare) -> Result | HistoError:
    try:
        device = choose_device(options.device, fp32=options.fp32, threads=share.threads, gpu_slot=share.gpu_slot)
        with needing_memory(f"scan {path}", "Use fewer workers"):
            return scan_slide(path, out, replace(options, device=device))
    except HistoError as error:
        return error  # raising it would put a traceback in the worker's log


def _row(path: Address, outcome: Result | Exception) -> CohortRow:
    if isinstance(outcome, Result):
        return CohortRow(outcome.summary.path, outcome)
    if isinstance(outcome, HistoError):
        return CohortRow(path, error=str(outcome))
    return CohortRow(path, error=f"Scanning {path} failed with {outcome!r}. Scan it alone to see why.")
