"""The cohort table: one row a slide, the most suspicious first."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_histo_anomaly.address import Address, Url, found_again, name_of
from napari_histo_anomaly.batch.doubtful import NOT_CHECKED
from napari_histo_anomaly.batch.placing import locked
from napari_histo_anomaly.batch.results import Result, read_result
from napari_histo_anomaly.errors import DataError, StorageError
from napari_histo_anomaly.map_kinds import MAP_KINDS, STAIN_TITLES, MapName, Stain, sources_for
from napari_histo_anomaly.storage import as_on_disk
from napari_histo_anomaly.tables import as_written, read_table, write_csv

COHORT_TABLE = "cohort.csv"
NOT_REACHED = "The scan has not reached this slide. If it has stopped, scan again to do what is left."
_KEY_COLUMNS = {"result": (), "path": ()}


@dataclass(frozen=True)
class CohortRow:
    """One slide of a cohort, with its result or the reason why it has none."""

    path: Address
    """The slide, where it was when it was scanned. `result.slide` also looks for it near the result."""
    result: Result | None = None
    error: str = ""
    """Why there is no result."""
    own_columns: dict[str, str] = field(default_factory=dict)
    """The cells of the columns that the user has added. A rerun keeps them."""

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def complete(self) -> bool:
        return self.result is not None and self.result.summary.complete

    @property
    def status(self) -> str:
        if self.result is None:
            return "not scanned"
        summary = self.result.summary
        if not summary.complete:
            return "incomplete" if summary.tissue_mm2 else "no tissue"
        if summary.out_of_domain:
            return "out of domain"
        if not summary.stain_is_certain:
            return "stain uncertain"
        is_blank = summary.stain == "immunostain" and not any(model.findings for model in summary.models.values())
        return "check the control" if is_blank else "complete"

    @property
    def problem(self) -> str:
        if self.result is None:
            return self.error
        summary = self.result.summary
        needs_check = any(MAP_KINDS[source].needs_quality_check for source in summary.models)
        is_unchecked = needs_check and not summary.quality  # as in a result of an earlier release
        return " ".join(dict.fromkeys(summary.warnings + [NOT_CHECKED] * is_unchecked))

    @property
    def is_doubtful(self) -> bool:
        """Whether a fault could hide a micrometastasis on it."""
        return bool(self.result and self.result.summary.quality and self.result.summary.quality.regions)

    @property
    def has_unfamiliar_node(self) -> bool:
        """Whether much of one of its nodes is unlike a healthy node."""
        return bool(self.result and self.result.summary.unfamiliar_nodes)


def is_cohort_table(path: str | Path) -> bool:
    """Tell whether a file is a cohort's table, by its columns or else by its name."""
    try:
        read_table(Path(path), _KEY_COLUMNS)
    except DataError:
        return Path(path).name == COHORT_TABLE  # it is ours but damaged, and `read_cohort` will say how
    return True


def read_cohort(table: str | Path) -> list[CohortRow]:
    """Read a cohort's table. Its figures come from the result folders, so a spreadsheet cannot garble them.

    Parameters
    ----------
    table : str or pathlib.Path
        The `cohort.csv` that a scan wrote. It may have been sorted or added to in a spreadsheet.

    Returns
    -------
    list of CohortRow
        In the table's order. Each has the slide's `path`, its `status`, and its `result` or an `error`.

    Examples
    --------
    >>> _ = (results / "cohort.csv").write_text("slide,result,path\\ndemo.tif,./demo,demo.tif")
    >>> [(row.name, row.status) for row in histo.read_cohort(results / "cohort.csv")]
    [('demo.tif', 'complete')]
    """
    table = Path(table).absolute()
    records = (row.cells for row in read_table(table, _KEY_COLUMNS))
    rows = [_read_row(table, record) for record in records if record["path"] or record["result"]]
    return _with_unlisted_results(rows, table.parent)


def update_table(out: Path, rows: Iterable[CohortRow], *, keep_results: bool = False) -> None:
    """Put rows into the folder's table. Other slides' rows stay, as do the columns that the user has added.

    With `keep_results`, a slide that already has a result keeps it.
    """
    table = out / COHORT_TABLE
    with locked(out):
        existing = _existing_rows(table)
        merged: dict[Address, CohortRow] = {}
        own_cells: dict[Address, dict[str, str]] = defaultdict(dict)
        for row in [*existing, *rows, *(row for row in existing if keep_results and row.result)]:
            slide = row.path.resolve()
            merged[slide] = row
            own_cells[slide].update((name, cell) for name, cell in row.own_columns.items() if cell)
        ordered = most_suspicious_first(merged.values())
        records = (_record(rank, row) | own_cells[row.path.resolve()] for rank, row in enumerate(ordered, 1))
        header = [*_columns(), *dict.fromkeys(name for row in existing for name in row.own_columns)]
        write_csv(table, header, ([record.get(name) for name in header] for record in records))


def refresh_table(out: Path, row: CohortRow) -> None:
    """Update the cohort's table, if there is one, after a single slide was scanned into its folder."""
    if (out / COHORT_TABLE).exists():
        with suppress(DataError):  # some other file of that name
            update_table(out, [row])


def most_suspicious_first(rows: Iterable[CohortRow]) -> list[CohortRow]:
    """Sort by the surest tumour finding. Slides with only other maps follow, and then the unscored.

    A slide that is incomplete, doubtful, out of domain or has an unfamiliar node stays above those that are clear,
    however low it scores.
    """

    def order(row: CohortRow) -> tuple[int, bool, float, float, tuple[str, ...]]:
        place = (*row.path.parent.parts, row.path.name)
        models = row.result.summary.models if row.result else {}
        scored = {source: model for source, model in models.items() if model.top_score is not None}
        tumour = [model for source, model in scored.items() if MAP_KINDS[source].finds_tumour]
        if not (leading := tumour or list(scored.values())):
            return 2, False, 0, 0, place
        needs_a_look = row.is_doubtful or row.has_unfamiliar_node or any(model.findings for model in leading)
        is_clear = row.status == "complete" and not needs_a_look
        # Probabilities saturate, so they are rounded, and among equally sure slides the larger deposit leads.
        scores = [round(each.sure_score or each.top_score or 0, 2 if tumour else 6) for each in leading]
        score, size_mm = max(zip(scores, (each.largest_mm for each in leading), strict=True))
        return 0 if tumour else 1, is_clear, -score, -size_mm, place

    return sorted(rows, key=order)


def _figure_columns(stain: Stain = "he") -> dict[str, tuple[MapName, str]]:
    """Give the heading of each figure, with its kind of map and its field.

    The headings without a prefix are those of the detector or, on an immunostain, of the model that takes its place.
    """
    main = {name: (sources_for(stain)[0], name) for name in ("top_score", "largest_mm", "findings")}
    others = (source for stain in STAIN_TITLES for source in sources_for(stain)[1:])
    return main | {f"{source}_{name}": (source, name) for source in others for name in ("top_score", "findings")}


def _columns() -> list[str]:
    after = ("tissue_mm2", "unreadable_mm2", "doubtful_mm2", "unfamiliar_share", "models", "problem", "result", "path")
    return ["rank", "slide", "status", *_figure_columns(), *after]


def _existing_rows(table: Path) -> list[CohortRow]:
    try:
        return read_cohort(table) if table.exists() else []
    except DataError as error:
        raise DataError(f"{error} To get a new table instead, move that file away or choose another --out.") from error


def _record(rank: int, row: CohortRow) -> dict[str, object]:
    record: dict[str, object] = {"slide": row.name, "status": row.status, "problem": row.problem, "path": str(row.path)}
    if row.result is None:
        return record
    summary = row.result.summary
    record |= {
        # With "./" in front, a spreadsheet cannot take a name such as 007 or 3-12 for a number or a date.
        "result": f"./{row.result.folder.name}",
        "tissue_mm2": round(summary.tissue_mm2, 2),
        "unreadable_mm2": summary.unreadable_mm2,
        "doubtful_mm2": summary.doubtful_mm2,
        "unfamiliar_share": summary.unfamiliar_share,
        "models": ", ".join(model.name for model in summary.models.values()),
    }
    if summary.scored_mm2:
        record["rank"] = rank
        for heading, (source, name) in _figure_columns(summary.stain).items():
            record[heading] = getattr(summary.models.get(source), name, None)
    return record


def _read_row(table: Path, record: dict[str, str]) -> CohortRow:
    ours = _columns()
    own_columns = {name: cell for name, cell in record.items() if name not in ours}
    problem = record.get("problem", "")
    if record["result"]:
        try:
            result = read_result(as_on_disk(table.parent / as_written(record["result"])))
            return CohortRow(result.summary.path, result, "", own_columns)
        except StorageError as error:
            problem = str(error)
    return CohortRow(found_again(as_written(record["path"])), None, problem, own_columns)


def _with_unlisted_results(rows: list[CohortRow], out: Path) -> list[CohortRow]:
    """Add the results that workers finished after a killed scan last wrote the table."""
    waiting = {row.path: index for index, row in enumerate(rows) if row.error == NOT_REACHED}
    listed = {row.result.folder for row in rows if row.result}
    for folder in set(out.glob("[!.]*")) - listed if waiting else ():
        with suppress(StorageError, OSError):
            result = read_result(folder)
            slide = result.summary.path
            # A slide that has changed since its result was written still has to be scanned.
            if slide in waiting and (isinstance(slide, Url) or slide.stat().st_mtime <= folder.stat().st_mtime):
                rows[waiting[slide]] = replace(rows[waiting[slide]], result=result, error="")
    return rows
