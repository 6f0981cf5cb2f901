"""`histo-anomaly evaluate`, which measures models on labelled patches or annotated slides."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from napari_histo_anomaly.cli import annotated
from napari_histo_anomaly.cli.options import DeviceName, model_options, with_options
from napari_histo_anomaly.cli.progress import run_with_bar

app = typer.Typer(help="Measure models on labelled patches or annotated slides.", no_args_is_help=True)


@app.command()
@with_options(model_options("he"))
def patches(
    data: Annotated[Path, Argument(help="A folder with normal/ and tumor/, an _x.h5 file, or a data set with splits.")],
    scores: Annotated[Path | None, Option(metavar="FILE.csv", help="Write each patch's scores here.")] = None,
    split: Annotated[str, Option(help="train, valid or test: which split, where DATA holds several.")] = "test",
    device: DeviceName = None,
    **chosen: str,
) -> None:
    """Measure each model's AUROC, with 95% bootstrap intervals."""
    from napari_histo_anomaly.evaluation.patches import describe_auroc, score_patches, write_scores
    from napari_histo_anomaly.map_kinds import sources_for
    from napari_histo_anomaly.models import find_model
    from napari_histo_anomaly.scan import choose_device
    from napari_histo_anomaly.training.data.patches import read_patches

    models = [find_model(chosen.get(source, source), source) for source in sources_for("he")]
    labelled, where = read_patches(data, split), choose_device(device)
    typer.echo(labelled.counts_text)
    columns = {}
    for model in models:
        by_score = run_with_bar(score_patches(model, labelled, where))
        columns[model.card.source] = by_score[model.card.scores[0]]
        for score, values in by_score.items():
            default = " (default)" if len(by_score) > 1 and score == model.card.scores[0] else ""
            typer.echo(f"{model.card.source:8} {score + default:22}{describe_auroc(labelled.labels, values)}")
    if scores:
        write_scores(scores, labelled, columns)


app.command("slides")(annotated.evaluate_slides)
