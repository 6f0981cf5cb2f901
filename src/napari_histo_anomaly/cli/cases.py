"""`histo-anomaly cases`, which sorts slides into cases, and lists the cases and their readings."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from napari_histo_anomaly.address import Address, address_of
from napari_histo_anomaly.errors import DataError

if TYPE_CHECKING:
    from napari_histo_anomaly.case.intake import NamePattern, Proposal

_DAY = ["%Y-%m-%d", "%Y%m%d"]

app = typer.Typer(help="Sort slides into cases, and list the cases.", no_args_is_help=True)


@app.command()
def add(
    sources: Annotated[list[str] | None, Argument(metavar="FOLDER_TABLE_OR_URL...", show_default=False)] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Store the cases without asking.")] = False,
    pattern: Annotated[
        str | None,
        Option(
            metavar="TEXT", help='How slides are named, such as "{case}_{block}_L{level}". It is kept; "" drops it.'
        ),
    ] = None,
    accession: Annotated[
        str | None, Option(metavar="NUMBER", help="Search the DICOMweb archive at the URL for this case.")
    ] = None,
    date: Annotated[
        datetime | None, Option(metavar="YYYY-MM-DD", formats=_DAY, help="Search it for the studies of this day.")
    ] = None,
    until: Annotated[
        datetime | None, Option(metavar="YYYY-MM-DD", formats=_DAY, help="With --date: the last of several days.")
    ] = None,
) -> None:
    """Show the cases that are proposed for some slides, and store them once you confirm.

    A search needs no URL once an archive has been searched. A .histocase file brings a case from another computer, or
    the answer to one that was sent.
    """
    from napari_histo_anomaly.case import place_slides
    from napari_histo_anomaly.case.intake import NamePattern, keep_pattern, kept_archive, search_archive, watch
    from napari_histo_anomaly.readings import is_case_file
    from napari_histo_anomaly.review import count

    case_files = [each for each in sources or () if is_case_file(address_of(each))]
    for each in case_files:
        _receive(Path(each), yes)
    if not (sources := [each for each in sources or () if each not in case_files]) and case_files:
        return
    chosen = None if pattern is None else NamePattern(pattern)
    if until and not date:
        raise typer.BadParameter("--until needs --date")
    if accession is not None or date:
        days = (date.date(), (until or date).date()) if date else None
        archives = sources or [kept_archive()]
        places: list[Address] = [url for each in archives for url in search_archive(each, accession or "", days)]
    elif not (places := [address_of(each) for each in sources or ()]):
        raise typer.BadParameter("give a folder, a table or a URL, or search an archive with --accession or --date")
    proposal = _proposal(places, chosen)
    _show(proposal)
    if proposal.changes and not (yes or _confirm("these cases")):
        return
    if changes := proposal.changes:
        place_slides(changes, may_move=True)
    watch(proposal)
    if chosen:
        keep_pattern(chosen)
    typer.echo(f"Stored {count(len(changes), 'slide')}." if changes else "All these slides are in their cases already.")


@app.command("list")
def list_(
    to: Annotated[Path | None, Option(metavar="FILE.csv", help="Write a table with a row for each slide.")] = None,
) -> None:
    """List the cases on this computer, with their status, open work and result."""
    from napari_histo_anomaly.case.listing import current_rows, write_slides

    _check_table_name(to)
    rows = current_rows()
    if to:
        write_slides(rows, to)
        typer.echo(f"Wrote {to}")
    elif rows:
        lines = ((row.title, str(row.slides), row.status, row.result, row.open_work) for row in rows)
        _print_table(("Case", "Slides", "Status", "Result", "Open work"), lines)
    else:
        typer.echo("There are no cases yet. Add some with: histo-anomaly cases add FOLDER")


@app.command()
def readings(
    to: Annotated[Path | None, Option(metavar="FILE.csv", help="Write a table with a row for each reading.")] = None,
) -> None:
    """Show how long readings take with and without the models, and how well their readers agree."""
    from napari_histo_anomaly.readings import Study

    _check_table_name(to)
    study = Study.read()
    if to:
        study.write(to)
        typer.echo(f"Wrote {to}")
    typer.echo(study.text)


def _check_table_name(to: Path | None) -> None:
    from napari_histo_anomaly.batch import is_cohort_table

    if to and to.suffix.lower() != ".csv":
        raise DataError(f"{to} is no table's name. Give one that ends in .csv.")
    if to and to.exists() and is_cohort_table(to):
        raise DataError(f"{to} is a cohort's own table. Choose another name.")


def _receive(path: Path, is_confirmed: bool) -> None:
    """Show what a .histocase file brings, and store it once the user confirms."""
    from napari_histo_anomaly.readings import Receiving

    receiving = Receiving(path)
    typer.echo(_printable(receiving.text))
    if is_confirmed or _confirm("this case"):
        typer.echo(_printable(receiving.store().text))


def _confirm(what: str) -> bool:
    """Ask whether to store something. Without a terminal to ask on, the answer is no."""
    can_ask = bool(sys.stdin and sys.stdin.isatty())
    if can_ask and typer.confirm(f"Store {what}?"):
        return True
    typer.echo("Nothing was stored." if can_ask else f"Nothing was stored. Add --yes to store {what}.")
    return False


def _proposal(sources: list[Address], pattern: NamePattern | None) -> Proposal:
    """Propose cases for the slides of a cohort's table, or else for whatever the sources hold."""
    from napari_histo_anomaly.batch import COHORT_TABLE, Worklist, is_cohort_table
    from napari_histo_anomaly.case.intake import propose
    from napari_histo_anomaly.cli.progress import progress_bar
    from napari_histo_anomaly.slide import find_slides

    first, *others = sources
    table = first / COHORT_TABLE if first.is_dir() else first
    # Results may have been written into the slides' own folder, which may have gained slides since.
    if (
        isinstance(table, Path)
        and not others
        and table.is_file()
        and is_cohort_table(table)
        and (table == first or not find_slides(first))
    ):
        return Worklist.read(table).propose(pattern)
    with progress_bar(transient=True) as bar:
        row = bar.add_task("Opening the slides", total=None)
        return propose(sources, pattern, lambda done, total: bar.update(row, completed=done, total=total))


def _show(proposal: Proposal) -> None:
    from napari_histo_anomaly.case.layout import accession_key

    lines, schemes = [], proposal.schemes.of_rows(each.placement for each in proposal.slides)
    for slide in proposal.slides:
        new = slide.placement
        remarks = [f"{new.role.capitalize()}."] * (new.role != "node") + [slide.remark]
        place = new.case, schemes[accession_key(new.case)], new.part, new.block, new.level, new.stain
        lines.append((*place, new.path.name, slide.origin, " ".join(remarks)))
    _print_table(("Case", "Scheme", "Part", "Block", "Level", "Stain", "Slide", "From", "Remark"), lines)
    for note in proposal.notes:
        typer.echo(_printable(note))
    typer.echo(f"{proposal.text}.")


def _print_table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    """Print plain columns. No cell is cut short, as it would be to fit a terminal."""
    table = [[_printable(cell) for cell in line] for line in (header, *lines)]
    widths = [min(max(map(len, column)), 48) for column in zip(*table, strict=True)]
    typer.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in table))


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)  # a name must not steer the terminal
