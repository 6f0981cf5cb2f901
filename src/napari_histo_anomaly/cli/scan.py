"""`histo-anomaly scan`, which scans slides without a window, and `histo-anomaly maps`, which manages stored maps."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from napari_histo_anomaly.address import Address, address_of
from napari_histo_anomaly.cli.options import DeviceName, Mpp, model_options, parse_stain, with_options
from napari_histo_anomaly.cli.progress import progress_bar
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.map_kinds import MAP_KINDS, SOURCES, STAIN_TITLES

if TYPE_CHECKING:
    from napari_histo_anomaly.batch import CohortRow, Result
    from napari_histo_anomaly.scan import Progress


@with_options(model_options())
def scan(
    slides: Annotated[list[str], Argument(metavar="SLIDE_FOLDER_OR_URL...", show_default=False)],
    out: Annotated[Path, Option(metavar="DIR", help="Each slide's results go to DIR/<its stem>.")] = Path("results"),
    mpp: Mpp = None,
    only: Annotated[str | None, Option(metavar="|".join(SOURCES), parser=str.lower, help="Run one model.")] = None,
    stain: Annotated[
        str | None, Option(metavar="|".join(STAIN_TITLES), parser=parse_stain, help="Default: told from the colours.")
    ] = None,
    device: DeviceName = None,
    fp32: Annotated[bool, Option("--fp32", help="Use float32 even where fewer bits are faster.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Ignore earlier results and stored maps.")] = False,
    thorough: Annotated[bool, Option("--thorough", help="Let the second look see all tissue. It is slow.")] = False,
    workers: Annotated[int | None, Option(min=1, metavar="N", help="Scan N slides at once, one to a GPU.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Scan on this Dask cluster.")] = None,
    **models: str,
) -> None:
    """Scan slides without a window, and write heatmaps, findings and an overview picture.

    The exit status is 0 only if every slide was scanned completely.
    """
    from napari_histo_anomaly.batch import list_slides
    from napari_histo_anomaly.scan import idle_gpu_advice

    if workers and scheduler:
        raise typer.BadParameter("give --workers to start a cluster or --scheduler to join one, not both")
    # A job queue stops a program with SIGTERM. Treated like Ctrl-C, it leaves the maps and the table up to date.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options: dict[str, Any] = {
        "mpp": mpp,
        "only": only,
        "stain": stain,
        "device": device,
        "fp32": fp32,
        "fresh": fresh,
        "thorough": thorough,
        **models,
    }
    paths = list_slides(slides)
    if thorough:
        _say_thorough_time(paths, options)
    if len(paths) == 1 and paths[0].resolve() == address_of(slides[0]).resolve() and not (workers or scheduler):
        complete = scan_one(paths[0], out, **options).summary.complete
    else:
        complete = _scan_many(paths, out, workers=workers or 1, scheduler=scheduler, **options)
    if not scheduler and (advice := idle_gpu_advice(device)):
        typer.echo(advice, err=True)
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


def scan_one(slide: Address, out: Path, **options: Any) -> "Result":
    """Scan a slide with a progress bar, and say what was found."""
    from napari_histo_anomaly.batch import scan_to_folder
    from napari_histo_anomaly.review.wording import duration_text

    with progress_bar() as bar:
        task = bar.add_task(slide.name, total=None)

        def show(at: "Progress") -> None:
            left = (
                f": the second look has {duration_text(at.seconds_left)} left"
                if at.second_look and at.seconds_left
                else ""
            )
            bar.update(task, completed=at.fraction, total=1, description=slide.name + left)

        result = scan_to_folder(slide, out, on_progress=show, **options)
    summary = result.summary
    typer.echo(f"{slide.name}: {_findings_text(result)}")
    typer.echo(f"Scored {summary.scored_mm2:.1f} mm2 in {summary.seconds:.1f} s ({summary.device})")
    for warning in summary.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    typer.echo(f"Results: {result.folder}")
    return result


def _say_thorough_time(paths: list[Address], options: dict[str, Any]) -> None:
    """Say how long a thorough scan will take. Of several slides, the first that needs it is timed."""
    from napari_histo_anomaly.batch import estimate_thorough_scan
    from napari_histo_anomaly.review.wording import duration_text

    for done, path in enumerate(paths):
        with suppress(SlideError):  # its scan says what is wrong with it
            if seconds := estimate_thorough_scan(path, **options):
                left = len(paths) - done
                in_all = f", and {duration_text(seconds * left)} for {left} such slides on this computer" * (left > 1)
                typer.echo(f"Seeing all tissue takes about {duration_text(seconds)} for {path.name}{in_all}.")
                typer.echo("You can stop with Ctrl+C. The same command goes on from there.")
                return


def _scan_many(paths: list[Address], out: Path, **options: Any) -> bool:
    """Scan a cohort with a progress bar, and return whether every slide was scanned completely."""
    from napari_histo_anomaly.batch import COHORT_TABLE, scan_cohort

    with progress_bar() as bar:
        task = bar.add_task("Slides", total=len(paths))

        def report(row: "CohortRow") -> None:
            found = f"{_findings_text(row.result)}. " if row.result else ""
            bar.console.out(f"{row.name}: {row.status}. {found}{row.problem}".rstrip())
            bar.advance(task)

        rows = scan_cohort(paths, out, on_slide=report, **options)
    complete = sum(row.complete for row in rows)
    typer.echo(f"Scanned completely: {complete} of {len(rows)}. Table: {out.absolute() / COHORT_TABLE}")
    return complete == len(rows)


def _findings_text(result: "Result") -> str:
    from napari_histo_anomaly.review.wording import count

    if not result.summary.scored_mm2:
        return "nothing was scored"
    return "; ".join(
        count(model.findings, MAP_KINDS[source].finding_noun)
        + (f", up to {model.largest_mm:.2f} mm" if model.findings else "")
        for source, model in result.summary.models.items()
    )
