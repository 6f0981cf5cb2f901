"""`histo-anomaly export`, which writes the results of a slide, a case or a cohort to files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from napari_histo_anomaly.address import Address, Url, address_of
from napari_histo_anomaly.cli.options import GeojsonOrigin
from napari_histo_anomaly.errors import DataError, SlideError

if TYPE_CHECKING:
    from napari_histo_anomaly.case import Case
    from napari_histo_anomaly.review import SlideReview


def export(
    source: Annotated[str | None, Argument(metavar="[SLIDE_URL_OR_RESULTS]", show_default=False)] = None,
    to: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE", help="Ends in .pdf, .html, .txt, .geojson, .xml, .csv, .ome.tif or .histocase. Repeatable."
        ),
    ] = None,
    patches: Annotated[Path | None, Option(metavar="DIR", help="Write the verdicts as training patches.")] = None,
    dicom: Annotated[
        str | None,
        Option(
            metavar="FOLDER_OR_URL", help="Write a DICOM slide's outlines and heatmap as DICOM, or send them there."
        ),
    ] = None,
    case: Annotated[str | None, Option(metavar="NAME", help="Export this case, in place of one slide.")] = None,
    audit: Annotated[bool, Option("--audit", help="Add the audit appendix to the report.")] = False,
    version: Annotated[
        int | None, Option(metavar="N", min=1, help="Give this signed version of the report, not the present one.")
    ] = None,
    question: Annotated[
        str,
        Option(
            metavar="TEXT", help="Ask this in a .histocase, whose recipient then reads it blind.", show_default=False
        ),
    ] = "",
    with_slides: Annotated[
        bool, Option("--with-slides", help="Put the slides into a .histocase, labels and headers too.")
    ] = False,
    slide: Annotated[
        list[str] | None, Option(metavar="PATH_OR_URL", help="Where a slide is now, if it has moved. Repeatable.")
    ] = None,
    mpp: Annotated[str | None, Option(metavar="UM", help="A slide's pixel size, in place of its own.")] = None,
    geojson_origin: GeojsonOrigin = None,
) -> None:
    """Write a report, annotations, a table or a heatmap, with the verdicts given on this computer.

    A folder of results gives one .csv with a row for each slide.
    """
    from napari_histo_anomaly import exports
    from napari_histo_anomaly.readings import SLIDES_WARNING, is_case_file
    from napari_histo_anomaly.review import last_reader, login_name, reading_as

    if (source is None) == (case is None):
        raise typer.BadParameter("give either a result folder, a slide or --case")
    if not (to or patches or dicom):
        raise typer.BadParameter("give --to FILE, --patches DIR or --dicom FOLDER_OR_URL")
    if (question or with_slides) and not any(map(is_case_file, to or ())):
        raise typer.BadParameter("--question and --with-slides need a file that ends in .histocase")
    are_reports = [
        not is_case_file(path) and exports.export_format(path) in exports.REPORT_FORMATS for path in to or ()
    ]
    if audit and not any(are_reports):
        raise typer.BadParameter("--audit needs a report: a file that ends in .pdf, .html or .txt")
    if version and (patches or dicom or not all(are_reports)):
        raise typer.BadParameter("--version gives only reports: files that end in .pdf, .html or .txt")

    place, moved = None if source is None else address_of(source), [address_of(each) for each in slide or ()]
    if isinstance(place, Path) and _export_cohort(place, to or [], only_tables=not (patches or dicom or slide or mpp)):
        return
    with ExitStack() as opened:
        subject = _slide_to_export(place, moved, mpp, opened) if place else _case_to_export(case or "", moved, opened)
        for path in to or ():
            with reading_as(last_reader() or login_name()):
                written = exports.export(
                    subject,
                    path,
                    geojson_origin or "cropped",
                    audit=audit,
                    version=version,
                    question=question,
                    with_slides=with_slides,
                )
            typer.echo("\n".join(f"Wrote {each}" for each in written))
        if patches:
            counts = exports.export_patches(subject, patches)
            typer.echo(f"Wrote {counts['normal']} normal and {counts['tumor']} tumour patches to {patches}")
        warnings = [] if version else [*_slide_warnings(subject), *[SLIDES_WARNING] * with_slides]
        if dicom:
            warnings += _export_dicom(subject, address_of(dicom))
        if any(are_reports):
            has_pictures = any(path.suffix.lower() in (".pdf", ".html", ".htm") for path in to or ())
            warnings += _report_warnings(subject, version, has_pictures)
        for warning in warnings:
            typer.echo(f"Warning: {warning}", err=True)


def _export_dicom(subject: SlideReview | Case, place: Address) -> list[str]:
    """Write or send the DICOM objects, and return a warning for each slide that was left out."""
    from napari_histo_anomaly.exports import DICOM_IDENTIFIES, export_dicom

    done = export_dicom(subject, place)
    for name in done.written:
        typer.echo(f"Stored {name} in {place}" if isinstance(place, Url) else f"Wrote {name}")
    typer.echo(DICOM_IDENTIFIES)
    return done.notes


def _slide_warnings(subject: SlideReview | Case) -> Iterator[str]:
    from napari_histo_anomaly.case import Case

    for each in subject.reviews if isinstance(subject, Case) else [subject]:
        yield from (f"{each.info.name}: {caveat}" for caveat in each.state.caveats + each.state.doubt_warnings)
    for step in subject.summary(align=False).steps if isinstance(subject, Case) else ():
        if step.is_unopened:
            yield f"{step.slide.name} cannot be opened, so nothing on it is counted."


def _report_warnings(subject: SlideReview | Case, version: int | None, has_pictures: bool) -> Iterator[str]:
    """Warn of a signed report that is out of date, which it cannot itself say, or of a draft that lacks pictures."""
    from napari_histo_anomaly.case import Case
    from napari_histo_anomaly.exports import slides_not_at_hand

    summary = (subject if isinstance(subject, Case) else Case.of(subject)).summary(align=False)
    signing = summary.signing
    if version and version < len(signing.versions):
        yield f"Version {version} has been replaced by version {len(signing.versions)}."
    elif version and signing.amendment:
        yield f"Version {version} is being amended."
    elif summary.news:
        yield f"This is the report as it was signed. Since then: {'; '.join(summary.news)}."
    elif has_pictures and not signing.standing:
        for name in slides_not_at_hand(subject):
            yield f"{name} has moved or is out of reach, so the report has no pictures of it. Give it with --slide."


def _export_cohort(source: Path, to: list[Path], only_tables: bool) -> bool:
    """Write a cohort's table of verdicts to each file in `to`. Return False if `source` is not a cohort."""
    from napari_histo_anomaly.batch import cohort_in, is_cohort_table, is_result_folder, write_study

    may_be_cohort = source.suffix.lower() == ".csv" or (source.is_dir() and not is_result_folder(source))
    if not (rows := cohort_in(source) if may_be_cohort else []):
        return False
    if not only_tables or any(path.suffix.lower() != ".csv" for path in to):
        raise DataError(f"{source} is a cohort, which exports only as --to FILE.csv. Name one result or a --case.")
    for path in to:
        if path.exists() and is_cohort_table(path):
            raise DataError(f"{path} is a cohort's own table. Choose another name.")
        write_study(rows, path)
        typer.echo(f"Wrote {path}")
    return True


def _slide_to_export(source: Address, moved: list[Address], mpp: str | None, opened: ExitStack) -> SlideReview:
    """Open the review of a slide, or of a result folder. A folder's slide is opened only if it has `moved`."""
    from napari_histo_anomaly.batch import is_result_folder, read_result
    from napari_histo_anomaly.review import SlideReview

    if isinstance(source, Url) or not is_result_folder(source):
        return _open(source, mpp, opened)
    if mpp is not None:
        raise DataError(f"{source} was scanned at a pixel size that --mpp cannot change. Scan the slide again with it.")
    result = read_result(source)
    if not moved:
        return SlideReview(result.slide, result.maps())
    return SlideReview(opened.enter_context(result.slide.open(moved[0])), result.maps())


def _case_to_export(name: str, moved: list[Address], opened: ExitStack) -> Case:
    """Load a case with the reviews of its slides. Slides of nodes that have no review yet are opened."""
    from napari_histo_anomaly.case import Case
    from napari_histo_anomaly.review import open_review

    case = Case.named(name, [_open(path, None, opened) for path in moved])
    if not case.key:
        raise DataError(f'There is no case "{name}" on this computer. "histo-anomaly cases list" shows them all.')
    reviews = {each.info.fingerprint: each if each.slide else open_review(each.info) for each in case.reviews}
    for row in case.placements:
        if row.fingerprint not in reviews and row.role == "node":
            with suppress(SlideError):  # it stays open work, and gets a warning
                review = _open(row.path, None, opened)
                reviews[review.info.fingerprint] = review
    return Case.named(name, reviews.values())


def _open(path: Address, mpp: str | None, opened: ExitStack) -> SlideReview:
    """Open a slide's review. Without `mpp`, a slide gets the pixel size that it was reviewed at."""
    from napari_histo_anomaly.review import open_review, stored_info
    from napari_histo_anomaly.slide import open_slide, parse_mpp

    slide = opened.enter_context(open_slide(path, None if mpp is None else parse_mpp(mpp)))
    if mpp is None and (info := stored_info(slide.fingerprint)) and info.pixel_size != slide.pixel_size:
        slide = opened.enter_context(info.open(path))
    return open_review(slide)
