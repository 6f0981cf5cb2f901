"""Measures a model on annotated slides: FROC for lesions, and AUROC for whole slides."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.evaluation.froc import FALSE_POSITIVE_RATES, Froc, LesionTally, tally
from napari_histo_anomaly.findings import peaks
from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.storage import folded
from napari_histo_anomaly.training.auroc import auroc, auroc_interval
from napari_histo_anomaly.training.data.annotated_slides import AnnotatedSlide, scan_whole_slide
from napari_histo_anomaly.training.progress import Task


@dataclass(frozen=True)
class SlideResult:
    """How a model did on one slide."""

    name: str
    has_tumour: bool
    score: float
    """The highest point of the slide's map."""
    tally: LesionTally | None
    """The slide's hits and false positives, or None if it is left out of FROC."""


@dataclass(frozen=True)
class SlideEvaluation:
    """How a model did on a set of slides, and the figures that follow from that."""

    model: ModelFile
    slides: list[SlideResult]
    seed: int = 0

    @cached_property
    def froc(self) -> Froc | None:
        """The FROC curve, or None if no slide has a lesion that counts."""
        return Froc(self._tallies) if any(each.lesions for each in self._tallies) else None

    @property
    def _tallies(self) -> list[LesionTally]:
        return [slide.tally for slide in self.slides if slide.tally is not None]

    @property
    def labelled_scores(self) -> tuple[list[bool], list[float]] | None:
        """Whether each slide has tumour, and its score. None unless there are both normal and tumour slides."""
        labels = [slide.has_tumour for slide in self.slides]
        return (labels, [slide.score for slide in self.slides]) if len(set(labels)) == 2 else None

    @cached_property
    def figures(self) -> dict[str, Any]:
        """Everything that was measured, as it is saved. A figure that these slides cannot give is None."""
        tallies, threshold = self._tallies, self.model.card.threshold
        false_positives = sum(score > threshold for each in tallies for score in each.false_positives)
        figures: dict[str, Any] = {
            "format_version": 1,
            "model": {"name": self.model.card.name, "identity": self.model.identity},
            "seed": self.seed,
            "slides": len(self.slides),
            "tumour_slides": sum(slide.has_tumour for slide in self.slides),
            "left_out_of_froc": [slide.name for slide in self.slides if slide.tally is None],
            "lesions": sum(each.lesions for each in tallies),
            "isolated_cell_regions": sum(each.isolated for each in tallies),
            "at_threshold": {
                "threshold": threshold,
                "lesions_found": sum(score > threshold for each in tallies for score in each.hits),
                "false_positives_per_slide": false_positives / max(1, len(tallies)),
            },
            "froc": None,
            "sensitivities": [],
            "auroc": None,
        }
        if self.froc:
            interval, intervals = self.froc.intervals(self.seed)
            figures["froc"] = {"value": self.froc.score, "interval": interval}
            figures["sensitivities"] = [
                {"false_positives_per_slide": rate, "value": value, "interval": interval}
                for rate, value, interval in zip(FALSE_POSITIVE_RATES, self.froc.sensitivities, intervals, strict=True)
            ]
        if scored := self.labelled_scores:
            figures["auroc"] = {"value": auroc(*scored), "interval": auroc_interval(*scored, self.seed)}
        return figures


def evaluate_slides(
    slides: Sequence[AnnotatedSlide],
    model: ModelFile,
    device: str | None = None,
    seed: int = 0,
    no_froc: Sequence[str] = (),
) -> Task[SlideEvaluation]:
    """Scan what is not stored yet, and score it. There is no figure unless every slide is scanned completely.

    The slides named in `no_froc` count for AUROC only.
    """
    names = {folded(name): each.path for each in slides for name in (each.path.name, each.path.stem)}
    if unknown := [name for name in no_froc if folded(name) not in names]:
        raise DataError(f"There is no slide {unknown[0]} to leave out of FROC. Check its name.")
    partly_outlined = {names[folded(name)] for name in no_froc}
    for annotated in slides:
        with annotated.open() as slide:
            slide.require_resolution(model.card.mpp)
    results, faults = [], []
    for index, annotated in enumerate(slides):
        with annotated.open() as slide:
            slide_map = yield from scan_whole_slide(
                slide, model, device, f"Scanning {index + 1} of {len(slides)}: {slide.name}"
            )
            if not slide_map.tissue_mm2:
                faults.append(f"{annotated.path} shows no tissue")
            elif not slide_map.complete:
                faults.append(f"{annotated.path} has {slide_map.unreadable_mm2:.2g} mm2 that cannot be read")
            else:
                points = peaks(slide_map.score(), slide_map.grid, threshold=0)
                score = max((point.score for point in points), default=0.0)
                counted = None if annotated.path in partly_outlined else tally(points, annotated.tumour, slide.size_um)
                results.append(SlideResult(annotated.path.name, annotated.has_tumour, score, counted))
    if faults:
        raise DataError(
            f"Tissue that is not scored would count as normal: {'; '.join(faults)}. "
            "Replace or exclude these slides and run again, which reuses the stored maps."
        )
    return SlideEvaluation(model, results, seed)
