"""`histo-anomaly demo` and `histo-anomaly view`, which open the window."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from napari_histo_anomaly.address import address_of
from napari_histo_anomaly.cli.options import Mpp
from napari_histo_anomaly.cli.scan import scan_one
from napari_histo_anomaly.errors import HistoError


def demo(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Scan without a window, and write the results here.")
    ] = None,
) -> None:
    """Draw a synthetic lymph node, open it and scan it. Without a display, write an overview picture."""
    from napari_histo_anomaly.demo import demo_slide
    from napari_histo_anomaly.ui.display import why_no_window

    typer.echo("Preparing a synthetic lymph node. It is drawn by this program, and is no patient's tissue.")
    path = demo_slide()
    if out is None:
        if (obstacle := why_no_window()) is None:
            from napari_histo_anomaly.ui.launch import run_window

            typer.echo("In the window, V lays its second level and its keratin stain beside it.")
            run_window([path], scan=True)
            return
        typer.echo(f"{obstacle} Scanning without a window.")
    result = scan_one(path, out or path.parent / "results")
    typer.echo(f"Overview picture: {result.folder / 'overview.png'}")


def view(
    paths: Annotated[list[str] | None, Argument(metavar="[FOLDER_SLIDE_OR_URL]...", show_default=False)] = None,
    mpp: Mpp = None,
) -> None:
    """Open the list of cases, or a slide. A folder, several slides or a laboratory's table are proposed as cases.

    A result folder, a cohort table or annotations may be given too.
    """
    from napari_histo_anomaly.slide import open_slide
    from napari_histo_anomaly.ui.cases.path_kinds import kind_of
    from napari_histo_anomaly.ui.display import why_no_window

    # A slide that cannot be opened is refused here, before the user has waited for a window.
    places = [address_of(each) for each in paths or ()]
    slides = [path for path in places if kind_of(path) == "slide"]
    for path in slides:
        if len(slides) == 1 or not path.exists():
            open_slide(path, mpp).close()
    if obstacle := why_no_window():
        raise HistoError(f"{obstacle} `histo-anomaly scan` works without a window.")
    from napari_histo_anomaly.ui.launch import run_window

    run_window(places, mpp)
