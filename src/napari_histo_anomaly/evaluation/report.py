"""Saves an evaluation on slides: its figures, a row for each slide, and the two curves."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_histo_anomaly.evaluation.froc import FALSE_POSITIVE_RATES
from napari_histo_anomaly.evaluation.slides import SlideEvaluation
from napari_histo_anomaly.storage import replacing, write_file, writing
from napari_histo_anomaly.tables import write_csv
from napari_histo_anomaly.training.auroc import roc_curve

_COLUMNS = ("slide", "label", "score", "lesions", "lesions_found", "false_positives")


def save_evaluation(evaluation: SlideEvaluation, folder: Path) -> None:
    """Write `figures.json`, `slides.csv` and whichever of the two curves the slides can give."""
    with writing(folder):
        for name in ("figures.json", "froc.png", "roc.png"):  # this run may not write them all
            (folder / name).unlink(missing_ok=True)
    write_csv(folder / "slides.csv", _COLUMNS, _rows(evaluation))
    figures = evaluation.figures
    if evaluation.froc:
        with _plot(folder / "froc.png", f"FROC {_with_interval(figures['froc'])}") as axes:
            _draw_froc(axes, *evaluation.froc.curve(), figures["sensitivities"])
    if evaluation.labelled_scores:
        with _plot(folder / "roc.png", f"Slide-level AUROC {_with_interval(figures['auroc'])}") as axes:
            axes.plot([0, 1], [0, 1], ":", color="grey")
            axes.plot(*roc_curve(*evaluation.labelled_scores))
            axes.set(xlabel="Share of normal slides flagged", ylabel="Share of tumour slides flagged")
    write_file(folder / "figures.json", json.dumps(figures, indent=2) + "\n")


def describe(evaluation: SlideEvaluation) -> str:
    """Write an evaluation's figures as lines for the terminal."""
    figures, default = evaluation.figures, evaluation.figures["at_threshold"]
    lines = [
        f"Slides: {figures['slides']}, of which {figures['tumour_slides']} with tumour",
        *(f"Left out of FROC: {name}" for name in figures["left_out_of_froc"]),
        f"Lesions: {figures['lesions']}, and {figures['isolated_cell_regions']} left out as isolated tumour cells",
        f"FROC: {_with_interval(figures['froc']) if figures['froc'] else 'none, since no slide has a lesion'}",
        *(
            f"  sensitivity at {mark['false_positives_per_slide']:>4} false positives a slide: {_with_interval(mark)}"
            for mark in figures["sensitivities"]
        ),
        f"Slide-level AUROC: {_with_interval(figures['auroc']) if figures['auroc'] else 'none, with one class'}",
        f"At the model's threshold of {default['threshold']:.3g}: {default['lesions_found']} of {figures['lesions']} "
        f"lesions found, with {default['false_positives_per_slide']:.2f} false positives a slide",
    ]
    return "\n".join(lines)


def _with_interval(figure: dict[str, Any]) -> str:
    low, high = figure["interval"]
    return f"{figure['value']:.3f} (95% interval {low:.3f} to {high:.3f})"


def _rows(evaluation: SlideEvaluation) -> Iterator[tuple[str | float, ...]]:
    threshold = evaluation.model.card.threshold
    for slide in evaluation.slides:
        counts: list[str | int] = ["", "", ""]
        if tally := slide.tally:
            counts = [
                tally.lesions,
                *(sum(s > threshold for s in scores) for scores in (tally.hits, tally.false_positives)),
            ]
        yield slide.name, "tumor" if slide.has_tumour else "normal", round(slide.score, 6), *counts


@contextmanager
def _plot(path: Path, title: str) -> Iterator[Axes]:
    figure = Figure(figsize=(5.5, 4.5), dpi=150, layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, ylim=(-0.02, 1.02))
    axes.grid(alpha=0.3)
    yield axes
    with replacing(path) as scratch:
        figure.savefig(scratch)


def _draw_froc(axes: Axes, rates: np.ndarray, sensitivity: np.ndarray, marks: list[dict[str, Any]]) -> None:
    right = FALSE_POSITIVE_RATES[-1] + 0.2
    axes.plot(np.append(rates, max(right, rates[-1])), np.append(sensitivity, sensitivity[-1]))
    axes.vlines(FALSE_POSITIVE_RATES, *zip(*(mark["interval"] for mark in marks), strict=True), color="black", lw=1)
    axes.plot(FALSE_POSITIVE_RATES, [mark["value"] for mark in marks], "ko", markersize=4)
    axes.set(xlim=(-0.1, right), xlabel="False positives a slide", ylabel="Share of lesions found")
