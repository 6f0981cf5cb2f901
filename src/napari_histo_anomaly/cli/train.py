"""`histo-anomaly train`, with a command for each kind of model."""

import tomllib
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from napari_histo_anomaly.cli.annotated import find_annotated, train_patches, with_pairing_options
from napari_histo_anomaly.cli.options import DeviceName, GeojsonOrigin, Mpp
from napari_histo_anomaly.cli.progress import run_with_bar
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.map_kinds import DETECTOR, QUALITY

app = typer.Typer(
    help="Learn from your verdicts, or train a teacher, a detector, an anomaly scorer or the quality check.",
    no_args_is_help=True,
)

Data = Annotated[Path, Argument(help="A folder with train/ and valid/, or with PatchCamelyon's HDF5 files.")]
RecipeName = Annotated[str, Option(metavar="NAME_OR_FILE", help="A bundled recipe, or a TOML file.")]
RecipeChanges = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the recipe, as in --set schedule.epochs=5.")
]
ModelName = Annotated[
    str | None, Option(help="Save among your models, where the window and `scan` find it by this name.")
]
Out = Annotated[
    Path | None, Option(metavar="FILE.json", help="Save the card here instead, with the weights beside it.")
]
Runs = Annotated[Path, Option(metavar="DIR", help="Where progress is kept. The same command resumes from it.")]
Extra = Annotated[
    list[Path] | None, Option(metavar="DIR", help="More class folders, such as hard negatives or exported verdicts.")
]
TileFolders = Annotated[
    list[Path] | None, Option("--tiles", metavar="DIR", help="Tiles of other tissue, in a folder for each kind.")
]
About = Annotated[str, Option(metavar="TEXT", help="Where the data came from, for the model's card.")]


@app.command()
def teacher(
    data: Data,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the teacher.", show_default=False)],
    model: Annotated[
        str | None, Option(help="A timm name, which is downloaded, or a folder. Default: Inception V3.")
    ] = None,
    extra: Extra = None,
    recipe: RecipeName = "teacher",
    changes: RecipeChanges = None,
    runs: Runs = Path("runs"),
    device: DeviceName = None,
) -> None:
    """Fine-tune a large network for the detector to learn from."""
    from napari_histo_anomaly.training.data.patches import read_extra_patches, read_training_splits
    from napari_histo_anomaly.training.fitting.recipes import read_recipe
    from napari_histo_anomaly.training.fitting.teacher.fine_tuning import TeacherRecipe, train_teacher

    settings = read_recipe(TeacherRecipe, recipe, _parsed(changes) | ({"model": model} if model else {}))
    added = read_extra_patches(extra) if extra else None
    run_with_bar(train_teacher(settings, *read_training_splits(data), out, runs, _device(device), added))


@app.command()
def second_look(
    data: Data,
    encoder: Annotated[
        str | None, Option(metavar="NAME_OR_DIR", help="Any timm model. It stays frozen, and gets a light head.")
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="NAME_OR_DIR", help="A trained timm or WSInfer classifier, which judges as it is.")
    ] = None,
    fine_tune: Annotated[
        bool, Option("--fine-tune", help="Train the detector's own second look further, to outline.")
    ] = False,
    exits: Annotated[bool, Option("--exits", help="Teach the detector's own second look to end early.")] = False,
    detector: Annotated[str, Option(metavar="MODEL", help="The detector whose first pass is kept.")] = DETECTOR.source,
    name: ModelName = None,
    out: Out = None,
    tiles: TileFolders = None,
    recipe: Annotated[
        str | None, Option(metavar="NAME_OR_FILE", help="Default: encoder, second-look or exits.")
    ] = None,
    changes: RecipeChanges = None,
    runs: Runs = Path("runs"),
    device: DeviceName = None,
) -> None:
    """Make a detector that has another network as its second look."""
    if [bool(encoder), bool(teacher), fine_tune, exits].count(True) != 1:
        raise typer.BadParameter("give one of --encoder, --teacher, --fine-tune and --exits")
    if teacher and (tiles or recipe or changes):
        raise typer.BadParameter("a --teacher judges as it is, so it takes no --tiles, --recipe or --set")
    from napari_histo_anomaly.models import find_model
    from napari_histo_anomaly.training.data.patches import read_patches, read_training_splits
    from napari_histo_anomaly.training.fitting.recipes import read_recipe
    from napari_histo_anomaly.training.fitting.second_look import making
    from napari_histo_anomaly.training.fitting.second_look.exits import ExitsRecipe, add_exits
    from napari_histo_anomaly.training.scenes.tissue import read_tiles

    path, model, others = _card_path(name, out), find_model(detector, DETECTOR.source), read_tiles(tiles or ())
    if teacher:
        training = making.add_second_look(model, making.TimmTeacher(teacher), read_patches(data, "train"), path)
    elif exits:
        for_exits = read_recipe(ExitsRecipe, recipe or "exits", _parsed(changes))
        training = add_exits(model, for_exits, read_training_splits(data), others, path, _device(device))
    elif encoder:
        for_head = read_recipe(making.EncoderRecipe, recipe or "encoder", _parsed(changes))
        splits = read_training_splits(data)
        training = making.add_frozen_encoder(model, encoder, for_head, splits, others, path, _device(device))
    else:
        for_outlines = read_recipe(making.OutlinerRecipe, recipe or "second-look", _parsed(changes))
        train, _ = read_training_splits(data)
        training = making.teach_outlines(model, for_outlines, train, others, path, runs, _device(device))
    run_with_bar(training)


@app.command()
@with_pairing_options
def detector(
    data: Annotated[Path, Argument(help="Patches as for `train teacher`; or, with --annotations, a folder of slides.")],
    name: ModelName = None,
    out: Out = None,
    teachers: Annotated[
        list[str] | None,
        Option(
            "--teacher",
            metavar="DIR_OR_MODEL",
            help="A trained classifier, or a detector whose second look teaches. Repeat it for an ensemble.",
        ),
    ] = None,
    extra: Extra = None,
    tiles: TileFolders = None,
    start_from: Annotated[str | None, Option(metavar="MODEL", help="Fine-tune this detector.")] = None,
    second_look: Annotated[
        bool, Option(help="Keep the second look of a --teacher or of the --start-from model, if one has any.")
    ] = True,
    recipe: RecipeName = DETECTOR.source,
    changes: RecipeChanges = None,
    runs: Runs = Path("runs"),
    about: About = "",
    device: DeviceName = None,
    **pairing: Any,
) -> None:
    """Train a detector. Without --teacher it learns from the labels alone."""
    from napari_histo_anomaly.models import find_model
    from napari_histo_anomaly.models.second_look.weights import second_look_card
    from napari_histo_anomaly.training.data.patches import read_extra_patches, read_training_splits
    from napari_histo_anomaly.training.data.slide_patches import PatchSettings, cut_patches
    from napari_histo_anomaly.training.fitting.detector import DetectorRecipe, train_detector
    from napari_histo_anomaly.training.fitting.detector.recipe import NextSteps
    from napari_histo_anomaly.training.fitting.recipes import read_recipe
    from napari_histo_anomaly.training.fitting.teacher import SecondLookTeacher, open_teacher
    from napari_histo_anomaly.training.fitting.whole_detector import train_whole_detector
    from napari_histo_anomaly.training.scenes.tissue import read_tiles

    start = find_model(start_from, DETECTOR.source) if start_from else None
    card_path = _card_path(name, out)
    taught_by = [open_teacher(each) for each in teachers or ()]
    sources = [*(each.model for each in taught_by if isinstance(each, SecondLookTeacher)), start] if second_look else []
    kept = next((each for each in sources if each and each.card.second_look), None)
    implied: dict[str, Any] = {} if teachers else {"losses.soft": 0, "losses.guide": 0}
    if start:
        implied["network"] = dict(start.card.network)
    if kept and second_look_card(kept).outlines:  # the offset corrects whichever network draws the outlines
        implied["card.outline_offset_um"] = kept.card.outline_offset_um
    settings = read_recipe(DetectorRecipe, recipe, implied | _parsed(changes))
    if pairing["annotations"] or pairing["labels"] or pairing["unannotated_normal"]:
        slides = find_annotated([data], **pairing)
        data = runs / f"{card_path.stem}-patches"
        cutting = PatchSettings(mpp=settings.mpp, patch_px=settings.network.patch_px, seed=settings.seed)
        run_with_bar(cut_patches(slides, data, cutting, start or find_model(DETECTOR.source), device))
    splits, others, where = read_training_splits(data), read_tiles(tiles or ()), _device(device)
    first_pass = partial(
        train_detector,
        settings,
        *splits,
        teachers=taught_by,
        extra=read_extra_patches(extra) if extra else None,
        tiles=others,
        start=start,
        second_look_from=kept,
        runs=runs,
        device=where,
        about=about,
    )
    then = settings.then if kept else NextSteps()
    run_with_bar(train_whole_detector(first_pass, then, splits, others, card_path, runs, where))


@app.command()
def verdicts(
    sources: Annotated[
        list[Path] | None,
        Argument(help="Reviewed slides, folders of them, or exported patches. Default: every reviewed slide."),
    ] = None,
    name: ModelName = None,
    out: Out = None,
    detector: Annotated[str, Option(metavar="MODEL", help="The detector to adapt.")] = DETECTOR.source,
) -> None:
    """Adapt a detector's second look to your verdicts. It takes under a minute and needs no other data."""
    from napari_histo_anomaly.models import find_model
    from napari_histo_anomaly.training.fitting.second_look.verdicts import learn_from_verdicts

    run_with_bar(learn_from_verdicts(find_model(detector, DETECTOR.source), _card_path(name, out), sources or ()))


@app.command()
def anomaly(
    healthy: Annotated[list[Path], Argument(help="Normal slides, a folder of them, or a folder of patches.")],
    name: ModelName = None,
    out: Out = None,
    outlines: Annotated[
        Path | None, Option(metavar="FILE", help="Annotations that outline the normal tissue of one slide.")
    ] = None,
    geojson_origin: GeojsonOrigin = None,
    mpp: Mpp = None,
    recipe: Annotated[
        str | None, Option(metavar="NAME_OR_FILE", help="Train every weight anew from patches, by this recipe.")
    ] = None,
    tiles: TileFolders = None,
    changes: RecipeChanges = None,
    runs: Runs = Path("runs"),
    about: About = "",
    device: DeviceName = None,
) -> None:
    """Fit an anomaly scorer to healthy tissue. Without --recipe it takes under a minute and needs no network."""
    from napari_histo_anomaly.training.data.patches import holds_patches, read_patches, read_training_splits
    from napari_histo_anomaly.training.fitting.anomaly.own_slides import fit_scorer_to_files
    from napari_histo_anomaly.training.fitting.anomaly.own_tissue import fit_scorer_to_patches
    from napari_histo_anomaly.training.fitting.anomaly.scorer import read_scorer_recipe, train_scorer
    from napari_histo_anomaly.training.scenes.tissue import read_tiles

    card_path = _card_path(name, out)
    if recipe and len(healthy) > 1:
        raise typer.BadParameter("a recipe trains on one folder of patches")
    if (changes or tiles) and not recipe:
        raise typer.BadParameter(f"{'--set' if changes else '--tiles'} needs --recipe")
    if recipe:
        settings, splits = read_scorer_recipe(recipe, _parsed(changes)), read_training_splits(healthy[0], True)
        training = train_scorer(
            settings, *splits, card_path, tiles=read_tiles(tiles or ()), runs=runs, device=_device(device), about=about
        )
    elif len(healthy) == 1 and holds_patches(healthy[0]):
        training = fit_scorer_to_patches(read_patches(healthy[0], "train", True), card_path)
    else:
        training = fit_scorer_to_files(card_path, healthy, outlines, mpp, geojson_origin)
    run_with_bar(training)


@app.command()
def quality(
    data: Data,
    out: Annotated[Path, Option(metavar="FILE.json", help="The card, with the weights beside it.", show_default=False)],
    detector: Annotated[str, Option(metavar="MODEL", help="The detector to measure the limits for.")] = DETECTOR.source,
    recipe: RecipeName = QUALITY.source,
    changes: RecipeChanges = None,
    runs: Runs = Path("runs"),
    about: About = "",
    device: DeviceName = None,
) -> None:
    """Remake the quality check from simulated faults, and measure where each costs the detector its recall."""
    from napari_histo_anomaly.evaluation.patches import score_patches
    from napari_histo_anomaly.models import find_model
    from napari_histo_anomaly.training.data.patches import read_training_splits
    from napari_histo_anomaly.training.fitting.quality.check import train_quality_check
    from napari_histo_anomaly.training.fitting.quality.fit import QualityRecipe
    from napari_histo_anomaly.training.fitting.quality.limits import TriedDetector
    from napari_histo_anomaly.training.fitting.recipes import read_recipe

    settings, model = read_recipe(QualityRecipe, recipe, _parsed(changes)), find_model(detector, DETECTOR.source)
    judge = TriedDetector(partial(score_patches, model, device=_device(device)), model.card.threshold)
    splits, path = read_training_splits(data), _card_path(None, out)
    run_with_bar(train_quality_check(settings, *splits, judge, path, runs=runs, device=_device(device), about=about))


app.command("patches")(train_patches)


def _card_path(name: str | None, out: Path | None) -> Path:
    """Find where a new model's card goes, from exactly one of --name and --out."""
    from napari_histo_anomaly.models import user_model_path

    if out and not name:
        return out.with_suffix(".json") if out.suffix.lower() in (".json", ".safetensors") else Path(f"{out}.json")
    if name and not out:
        return user_model_path(name)
    raise typer.BadParameter("give either --name, to save among your models, or --out")


def _parsed(changes: list[str] | None) -> dict[str, Any]:
    """Read the --set options. A value is TOML, or else plain text."""
    values = {}
    for change in changes or ():
        key, equals, text = (part.strip() for part in change.partition("="))
        if not (key and equals):
            raise DataError(f'--set "{change}" needs the form KEY=VALUE, as in --set schedule.epochs=5.')
        try:
            values[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            values[key] = text
    return values


def _device(name: str | None) -> str:
    from napari_histo_anomaly.scan import choose_device

    return choose_device(name).name
