"""How the review of a whole cohort stands: each slide's case, status and confirmed result."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from napari_histo_anomaly.batch.results import Result, is_result_folder, read_result
from napari_histo_anomaly.batch.table import (
    COHORT_TABLE,
    CohortRow,
    is_cohort_table,
    most_suspicious_first,
    read_cohort,
)
from napari_histo_anomaly.case import Case, CaseSummary
from napari_histo_anomaly.case.layout import Place
from napari_histo_anomaly.case.summary.unseen import unseen_text
from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.map_kinds import MAP_KINDS, QUALITY
from napari_histo_anomaly.review import Deposit, ReviewState, note_scan, size_text
from napari_histo_anomaly.review.opening import awaits_note, awaits_scorer
from napari_histo_anomaly.schemes import SIZE_CLASSES
from napari_histo_anomaly.tables import write_csv

_COLUMNS = (
    *("slide", "case", "review", "result", "size_class", "largest_mm", "deposits", "open"),
    *("stage", "nodes", "positive_nodes", "scan", "problem", "other_findings", "part", "block"),
)


@dataclass(frozen=True)
class StudyRow:
    """One slide of a cohort, with its scan, its review and its case."""

    scan: CohortRow
    slide: ReviewState | None = None
    case: CaseSummary | None = None
    """`slide` is None if nobody has opened it on this computer, and so is `case` unless the slide is in one."""

    @property
    def place(self) -> Place | None:
        result = self.scan.result
        return self.case.record.place_of(result.summary.fingerprint) if self.case and result else None

    @property
    def is_left_out(self) -> bool:
        return self.place is not None and self.place.slide.role != "node"

    @property
    def case_name(self) -> str:
        return self.case.accession if self.case else ""

    @property
    def open_steps(self) -> int:
        return len(self.case.steps_on(self.slide)) if self.case and self.slide else 0

    @property
    def status(self) -> str:
        slide = self.slide
        if self.is_left_out and not self.open_steps:
            return "left out"
        if not slide or not (slide.counting_rules or slide.node_answers or any(item.verdict for item in slide.items)):
            return "not reviewed"
        return "in progress" if self.open_steps else "done"

    @property
    def largest(self) -> Deposit | None:
        """The largest of the deposits that count in a node."""
        if self.is_left_out:
            return None
        counted = [each for each in self.slide.deposits if each.shares or each.place == "nodule"] if self.slide else []
        return max(counted, key=lambda each: (SIZE_CLASSES.index(each.size_class), each.size_mm), default=None)

    @property
    def result(self) -> str:
        """What is confirmed on this slide. It reads as negative only once the slide is done."""
        if self.place and self.is_left_out:
            tumour = ["tumour on it is not counted"] if self.slide and self.slide.deposits else []
            return "; ".join([self.place.slide.role.capitalize(), *tumour, *self.other_findings])
        if largest := self.largest:
            return "; ".join([f"{largest.size_title}, {size_text(largest.size_mm)}", *self.other_findings])
        if not self.slide or self.status != "done":
            return "; ".join(self.other_findings)
        negative = "No metastasis" if self.other_findings else "No tumour"
        if not (self.slide.scheme.categories and self.slide.shows_tumour):
            negative = "Nothing confirmed"
        found = "Lymphovascular invasion only" if self.slide.deposits else negative
        return "; ".join(
            filter(None, (found, *self.other_findings, self.slide.scheme.unscreened, unseen_text([self.slide])))
        )

    @property
    def other_findings(self) -> list[str]:
        return self.slide.other_findings if self.slide else []


def cohort_in(source: Path) -> list[CohortRow]:
    """Read the rows of a cohort's table or of its folder. Slides that were scanned one by one have no table."""
    table = source / COHORT_TABLE if source.is_dir() else source
    if table.is_file():
        return read_cohort(table) if is_cohort_table(table) else []
    folders = [each for each in source.glob("[!.]*") if is_result_folder(each)]
    return most_suspicious_first(CohortRow(result.summary.path, result) for result in map(read_result, folders))


def study_rows(rows: Iterable[CohortRow]) -> Iterator[StudyRow]:
    """Add its review and its case to each row. Each case is staged once, when its first slide comes up."""
    rows = list(rows)
    for row in rows:
        if row.result:
            note_result(row.result)
    summaries: dict[str, CaseSummary] = {}
    for row in rows:
        fingerprint = row.result.summary.fingerprint if row.result else ""
        if fingerprint not in summaries and (case := Case.of_slide(fingerprint)):
            staged = case.summary(align=False)
            summaries |= {slide.fingerprint: staged for slide in staged.record.slides}
        summary = summaries.get(fingerprint)
        yield StudyRow(row, summary.states.get(fingerprint) if summary else None, summary)


def write_study(rows: Iterable[CohortRow], path: Path) -> None:
    """Write the table of how a cohort's review stands."""
    write_csv(path, _COLUMNS, map(_record, study_rows(rows)))


def note_result(result: Result) -> None:
    """Tell a slide's review of a result, which may come from another computer and hold new findings."""
    for source, model in result.summary.models.items():
        kind = MAP_KINDS[source]  # An unsure scan has also read the slide as the stain that it did not guess.
        if kind.stain != result.summary.stain:
            continue
        if awaits_note(result.slide, model.identity) if kind.finds_tumour else awaits_scorer(result.slide):
            with suppress(StorageError):  # the row's own scan is damaged, and opening it says so
                checks = [QUALITY.source] if result.summary.quality else []
                note_scan(result.slide, [result.map(each) for each in (source, *checks)])


def _record(row: StudyRow) -> tuple[object, ...]:
    largest, stage = row.largest, row.case and row.case.stage
    return (
        *(row.scan.name, row.case_name, row.status, row.result),
        *((largest.size_code, round(largest.size_mm, 3)) if largest else ("", "")),
        *((len(row.slide.deposits), row.open_steps) if row.slide else ("", "")),
        *((stage.text, stage.nodes, stage.positive) if stage else ("", "", "")),
        *(row.scan.status, row.scan.problem, "; ".join(row.other_findings)),
        *((row.place.part.name, row.place.block.name) if row.place else ("", "")),
    )
