"""The commands that take annotated slides: `evaluate slides` and `train patches`."""

from collections.abc import Sequence
from functools import partial
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from napari_histo_anomaly.address import AddressLike
from napari_histo_anomaly.cli.options import DeviceName, GeojsonOrigin, Mpp, parse_mpp, with_options
from napari_histo_anomaly.cli.progress import run_with_bar
from napari_histo_anomaly.errors import DataError, HistoError
from napari_histo_anomaly.map_kinds import DETECTOR

if TYPE_CHECKING:
    from napari_histo_anomaly.training.data.annotated_slides import AnnotatedSlide

Slides = Annotated[list[str], Argument(help="Slides, their URLs, or folders that hold them.", show_default=False)]
_option = partial(Option, rich_help_panel="Annotated slides")


def find_annotated(
    slides: Sequence[AddressLike],
    *,
    annotations: Annotated[
        Path | None, _option(help="Where each slide's annotation file is, if not beside the slide.")
    ] = None,
    labels: Annotated[Path | None, _option(help="A table that calls each slide tumor, normal or exclude.")] = None,
    unannotated_normal: Annotated[
        bool, _option("--unannotated-normal", help="Slides without outlined tumour are normal.")
    ] = False,
    group: Annotated[
        list[str] | None, _option(metavar="NAME=ROLE", help="What a group is: tumour, hole or other. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, _option(metavar="NAME", help="Leave out this slide, if it is there. Repeatable.")
    ] = None,
    geojson_origin: GeojsonOrigin = None,
    mpp: Mpp = None,
) -> "list[AnnotatedSlide]":
    """Pair slides with their annotations. The keywords are options of every command that takes annotated slides."""
    from napari_histo_anomaly.slide.annotations import ROLES, AnnotationRole, UnknownGroupsError
    from napari_histo_anomaly.training.data.annotated_slides import annotated_slides

    spellings: dict[str, AnnotationRole] = {role: role for role in ROLES}
    spellings["tumor"] = "tumour"
    roles = {}
    for answer in group or ():
        name, _, role = answer.rpartition("=")
        if not name or role.strip().casefold() not in spellings:
            raise DataError(f'--group "{answer}" needs the form NAME=tumour, NAME=hole or NAME=other.')
        roles[name] = spellings[role.strip().casefold()]
    try:
        return annotated_slides(
            slides, annotations, labels, unannotated_normal, roles, mpp, geojson_origin, exclude or ()
        )
    except UnknownGroupsError as error:
        raise DataError(
            f'{error} Say so for each with --group, as in --group "{error.groups[0]}=tumour" (or =hole, or =other).'
        ) from error


with_pairing_options = with_options(list(signature(find_annotated).parameters.values())[1:])


@with_pairing_options
def evaluate_slides(
    slides: Slides,
    out: Annotated[Path, Option(help="The folder for the figures, the table and the plots.")] = Path("evaluation"),
    model: Annotated[str, Option(help="The name or the file of the model to measure.")] = DETECTOR.source,
    device: DeviceName = None,
    seed: Annotated[int, Option(min=0, help="Seeds the bootstrap.")] = 0,
    no_froc: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A slide that is only partly outlined counts for AUROC alone. Repeatable."),
    ] = None,
    **pairing: Any,
) -> None:
    """Measure FROC by CAMELYON16's rules, and slide-level AUROC."""
    from napari_histo_anomaly.evaluation.slides import evaluate_slides as evaluate
    from napari_histo_anomaly.models import find_model
    from napari_histo_anomaly.storage import writing

    try:
        from napari_histo_anomaly.evaluation.report import describe, save_evaluation
    except ModuleNotFoundError as error:
        raise HistoError(f'The plots need {error.name}. Install the "train" extra of napari-histo-anomaly.') from error

    measured = find_model(model)
    found = find_annotated(slides, **pairing)
    with writing(out):  # a folder that cannot be made should fail before the scan
        out.mkdir(parents=True, exist_ok=True)
    evaluation = run_with_bar(evaluate(found, measured, device, seed, no_froc or ()))
    typer.echo(describe(evaluation))
    save_evaluation(evaluation, out)
    typer.echo(f"The figures, a row for each slide and the plots are in {out}")


@with_pairing_options
def train_patches(
    slides: Slides,
    out: Annotated[Path, Option(help="A new folder for the patches.", show_default=False)],
    patch_px: Annotated[int, Option(help="The side of a patch.")] = 96,
    patch_mpp: Annotated[str, Option(metavar="UM", help="The pixel size of the patches.")] = "0.972",
    per_slide: Annotated[int, Option(min=1, help="The most patches of each class from one slide.")] = 500,
    valid_share: Annotated[float, Option(help="The share of the slides that go to validation.")] = 0.2,
    mine_with: Annotated[
        str | None, Option(metavar="MODEL", help="Scan with this detector, and add its false alarms as normal.")
    ] = None,
    hard_per_slide: Annotated[int, Option(min=1, help="The most false alarms from one slide.")] = 200,
    partly_annotated: Annotated[
        bool, Option("--partly-annotated", help="Take no normal patches from tumour slides.")
    ] = False,
    device: DeviceName = None,
    seed: Annotated[int, Option(min=0, help="Seeds the split and the choice of patches.")] = 0,
    **pairing: Any,
) -> None:
    """Cut annotated slides into the class folders that training reads."""
    from napari_histo_anomaly.models import find_model
    from napari_histo_anomaly.training.data.slide_patches import PatchSettings, cut_patches

    settings = PatchSettings(
        mpp=parse_mpp(patch_mpp),
        patch_px=patch_px,
        per_slide=per_slide,
        hard_per_slide=hard_per_slide,
        valid_share=valid_share,
        partly_annotated=partly_annotated,
        seed=seed,
    )
    miner = find_model(mine_with, DETECTOR.source) if mine_with else None
    found = find_annotated(slides, **pairing)
    manifest = run_with_bar(cut_patches(found, out, settings, miner, device))
    for split, count in manifest["counts"].items():
        typer.echo(
            f"{out / split}: {count['tumor']:,} tumour and {count['normal'] + count['hard']:,} normal patches "
            f"({count['hard']:,} mined) from {len(manifest['slides'][split])} of {len(found)} slides."
            + (f" {count['unreadable']:,} more could not be read." if count["unreadable"] else "")
        )
