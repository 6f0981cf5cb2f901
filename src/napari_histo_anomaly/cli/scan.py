"""`histo-anomaly scan` and `histo-anomaly maps`."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

    from napari_histo_anomaly.batch import CohortRow, Result


class Only(StrEnum):
    detector = "detector"
    anomaly = "anomaly"


def scan(
    slides: Annotated[list[Path], Argument(metavar="SLIDE_OR_FOLDER...", readable=False, show_default=False)],
    out: Annotated[Path, Option(metavar="DIR", help="Each slide's results go to DIR/<its stem>.")] = Path("results"),
    mpp: Annotated[str | None, Option(metavar="UM", help="The pixel size, in place of each file's own.")] = None,
    only: Annotated[Only | None, Option(help="Run one model and not both.", case_sensitive=False)] = None,
    detector: Annotated[str, Option(metavar="MODEL", help="The detector's name or file.")] = "detector",
    anomaly: Annotated[str, Option(metavar="MODEL", help="The anomaly scorer's name or file.")] = "anomaly",
    device: Annotated[str | None, Option(metavar="D", help="cpu, cuda, cuda:N or mps. Default: the best.")] = None,
    fp32: Annotated[bool, Option("--fp32", help="Use float32 even where half precision is faster.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Ignore earlier results and stored maps.")] = False,
    workers: Annotated[int | None, Option(min=1, metavar="N", help="Scan N slides at once, one to a GPU.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Scan on this Dask cluster.")] = None,
) -> None:
    """Scan slides without a window, and write heatmaps, findings and an overview picture.

    The exit status is 0 only if every slide was scanned completely.
    """
    from napari_histo_anomaly.batch import list_slides
    from napari_histo_anomaly.slide import parse_mpp

    if workers and scheduler:
        raise typer.BadParameter("give --workers to start a cluster or --scheduler to join one, not both")
    options: dict[str, Any] = {
        "mpp": None if mpp is None else parse_mpp(mpp),
        "only": only and only.value,
        "detector": detector,
        "anomaly": anomaly,
        "device": device,
        "fp32": fp32,
        "fresh": fresh,
    }
    paths = list_slides(slides)
    if len(paths) == 1 and paths[0].resolve() == slides[0].resolve() and not (workers or scheduler):
        complete = scan_one(paths[0], out, **options).summary.complete
    else:
        complete = _scan_many(paths, out, workers=workers or 1, scheduler=scheduler, **options)
    raise typer.Exit(0 if complete else 1)


def maps(
    clear: Annotated[bool, Option("--clear", help="Delete all stored maps. Verdicts stay.")] = False,
    limit_gb: Annotated[float | None, Option(metavar="GB", help="Keep no more than this from now on.")] = None,
) -> None:
    """Show, limit or clear the stored maps, which let a scanned slide reopen at once."""
    from napari_histo_anomaly.scan import clear_stored_maps, set_stored_maps_limit, stored_maps

    if clear:
        clear_stored_maps()
    if limit_gb is not None:
        set_stored_maps_limit(limit_gb)
    stored = stored_maps()
    typer.echo(f"Stored maps: {stored.count}, {stored.size_gb:.3f} GB of {stored.limit_gb:g} GB, in {stored.folder}")


def scan_one(slide: Path, out: Path, **options: Any) -> Result:
    """Scan a slide with a progress bar, and say what was found."""
    from napari_histo_anomaly.batch import scan_to_folder

    with _bar() as bar:
        task = bar.add_task(slide.name, total=None)
        result = scan_to_folder(
            slide, out, on_progress=lambda at: bar.update(task, completed=at.done, total=at.total), **options
        )
    summary = result.summary
    typer.echo(f"{slide.name}: {_findings_text(result)}")
    typer.echo(f"Scored {summary.scored_mm2:.1f} mm2 in {summary.seconds:.1f} s ({summary.device})")
    for warning in summary.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    typer.echo(f"Results: {result.folder}")
    return result


def _scan_many(paths: list[Path], out: Path, **options: Any) -> bool:
    from napari_histo_anomaly.batch import COHORT_TABLE, scan_cohort

    with _bar() as bar:
        task = bar.add_task("Slides", total=len(paths))

        def report(row: CohortRow) -> None:
            found = f"{_findings_text(row.result)}. " if row.result else ""
            bar.console.out(f"{row.name}: {row.status}. {found}{row.problem}".rstrip(), highlight=False)
            bar.advance(task)

        rows = scan_cohort(paths, out, on_slide=report, **options)
    complete = sum(row.complete for row in rows)
    typer.echo(f"Scanned completely: {complete} of {len(rows)}. Table: {out.absolute() / COHORT_TABLE}")
    return complete == len(rows)


def _findings_text(result: Result) -> str:
    from napari_histo_anomaly.review.wording import count

    if not result.summary.scored_mm2:
        return "nothing was scored"
    nouns = {"detector": "detector finding", "anomaly": "unfamiliar region"}
    return "; ".join(
        count(model.findings, nouns[source]) + (f", up to {model.largest_mm:.2f} mm" if model.findings else "")
        for source, model in result.summary.models.items()
    )


def _bar() -> Bar:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    name = TextColumn("{task.description}", markup=False)
    columns = name, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    return Progress(*columns, console=Console(stderr=True), speed_estimate_period=600)
