"""The cohort table: one row a slide, the most suspicious first."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from napari_histo_anomaly.batch.placing import locked
from napari_histo_anomaly.batch.results import Result, read_result
from napari_histo_anomaly.errors import DataError, StorageError
from napari_histo_anomaly.models import SOURCES
from napari_histo_anomaly.review import write_csv
from napari_histo_anomaly.tables import read_table

COHORT_TABLE = "cohort.csv"
_COLUMNS = (
    *("rank", "slide", "status", "top_score", "largest_mm", "findings", "anomaly_top_score", "anomaly_findings"),
    *("tissue_mm2", "unreadable_mm2", "models", "problem", "result", "path"),
)
_KEY_COLUMNS = {"result": (), "path": ()}
_FORMULA_GUARD = re.compile(r"""(?<=[;\r\n])'(?=[ \t"]*[=+@-])""")  # the apostrophe that write_csv adds


@dataclass(frozen=True)
class CohortRow:
    path: Path
    """The slide, where it was when it was scanned. `result.slide` also looks for it near the result."""
    result: Result | None = None
    error: str = ""
    """Why there is no result."""
    own_columns: dict[str, str] = field(default_factory=dict)
    """What the user has added to the table, which a rerun keeps."""

    @property
    def name(self) -> str:
        return PureWindowsPath(self.path).name  # this kind knows both separators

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
        return "out of domain" if summary.out_of_domain else "complete"

    @property
    def problem(self) -> str:
        return " ".join(self.result.summary.warnings) if self.result else self.error


def is_cohort_table(path: str | Path) -> bool:
    try:
        read_table(Path(path), _KEY_COLUMNS)
    except DataError:
        return Path(path).name == COHORT_TABLE  # ours but spoilt, and reading it says how
    return True


def read_cohort(table: str | Path) -> list[CohortRow]:
    """The rows in the table's order. Figures come from the result folders, so a spreadsheet cannot garble them."""
    table = Path(table).absolute()
    records = (row.cells for row in read_table(table, _KEY_COLUMNS))
    return [_read_row(table, record) for record in records if record["path"] or record["result"]]


def update_table(out: Path, rows: Iterable[CohortRow], *, keep_existing: bool = False) -> None:
    """Put rows into the folder's table. Other slides' rows stay, as do the columns that the user has added."""
    table = out / COHORT_TABLE
    with locked(out):
        existing = _existing_rows(table)
        merged: dict[Path, CohortRow] = {}
        own_cells: dict[Path, dict[str, str]] = defaultdict(dict)
        for row in [*rows, *existing] if keep_existing else [*existing, *rows]:
            slide = row.path.resolve()
            merged[slide] = row
            own_cells[slide].update((name, cell) for name, cell in row.own_columns.items() if cell)
        ordered = most_suspicious_first(merged.values())
        records = (_record(rank, row) | own_cells[row.path.resolve()] for rank, row in enumerate(ordered, 1))
        header = [*_COLUMNS, *dict.fromkeys(name for row in existing for name in row.own_columns)]
        write_csv(table, header, ([record.get(name) for name in header] for record in records))


def refresh_table(out: Path, row: CohortRow) -> None:
    """Keep a cohort's table true when one slide is scanned into its folder."""
    if (out / COHORT_TABLE).exists():
        with suppress(DataError):  # some other file of that name
            update_table(out, [row])


def most_suspicious_first(rows: Iterable[CohortRow]) -> list[CohortRow]:
    """By the detector's top score, or by the anomaly scorer's where it ran alone. Slides without a score go last.

    A slide that is incomplete or out of domain stays above those that are clear, however low it scores.
    """

    def order(row: CohortRow) -> tuple[int, bool, float, float, Path]:
        for place, source in enumerate(SOURCES):
            model = row.result.summary.models.get(source) if row.result else None
            if model and model.top_score is not None:
                is_clear = row.status == "complete" and not model.findings
                # Probabilities saturate, and among equally sure slides the larger deposit leads.
                score = round(model.top_score, 2 if source == "detector" else 6)
                return place, is_clear, -score, -model.largest_mm, row.path
        return 2, False, 0, 0, row.path

    return sorted(rows, key=order)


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
        "models": ", ".join(model.name for model in summary.models.values()),
    }
    if summary.scored_mm2:
        record["rank"] = rank
        if detector := summary.models.get("detector"):
            record |= detector.model_dump(include={"top_score", "largest_mm", "findings"})
        if anomaly := summary.models.get("anomaly"):
            record |= {"anomaly_top_score": anomaly.top_score, "anomaly_findings": anomaly.findings}
    return record


def _read_row(table: Path, record: dict[str, str]) -> CohortRow:
    own_columns = {name: cell for name, cell in record.items() if name not in _COLUMNS}
    path, folder = (_FORMULA_GUARD.sub("", record[column]) for column in ("path", "result"))
    row = CohortRow(Path(path), None, record.get("problem", ""), own_columns)
    if not folder:
        return row
    try:
        result = read_result(table.parent / folder)
    except StorageError as error:
        return replace(row, error=str(error))
    return CohortRow(result.summary.path, result, "", own_columns)
