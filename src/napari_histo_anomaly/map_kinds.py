"""The kinds of map: what each is for, and how it looks. A new map needs a model and one more row here.

People who confuse red and green see H&E as pale grey to blue. So that they can read the heatmaps, these are yellow or
green, and differ from each other in lightness.
"""

from dataclasses import dataclass
from typing import Literal

RGB = tuple[int, int, int]
MapName = str
"""The name of a kind of map, as a card's `source` gives it. Its bundled model has the same name."""
Stain = Literal["he", "immunostain", "other"]
"""An "immunostain" marks carcinoma, as keratin does. No model reads any "other" stain, such as CD3 or PAS."""
STAIN_TITLES: dict[Stain, str] = {"he": "H&E", "immunostain": "Immunostain", "other": "Another stain"}
NO_MODEL = "No model reads this stain. Only H&E, and immunostains that mark carcinoma, are scanned."


@dataclass(frozen=True)
class MapKind:
    """What one kind of map is for, and how it is named and drawn."""

    source: MapName
    purpose: Literal["tumour", "unfamiliar", "doubt"]
    """A tumour map gives probabilities, and each finding needs a verdict. An unfamiliar map gives the share of
    healthy tissue that is more familiar, and its findings are optional. For doubt, see `QUALITY`."""
    model_title: str
    layer_title: str
    legend: str
    finding_noun: str
    label_prefix: str
    heatmap_file: str
    """The name of its heatmap in a result folder."""
    colours: tuple[RGB, RGB]
    """The heatmap's colour at the threshold, and at a score of 1."""
    point_symbol: str
    thresholds: tuple[float, ...]
    """The values that its slider offers."""
    needs_quality_check: bool = False
    stain: Stain = "he"
    """The slides that it is made for. It is never made for any other."""

    @property
    def finds_tumour(self) -> bool:
        return self.purpose == "tumour"

    @property
    def finds_unfamiliar(self) -> bool:
        return self.purpose == "unfamiliar"


MAP_KINDS: dict[MapName, MapKind] = {
    kind.source: kind
    for kind in (
        MapKind(
            source="detector",
            purpose="tumour",
            model_title="Detector",
            layer_title="Tumour",
            legend="Possible tumour",
            finding_noun="detector finding",
            label_prefix="",
            heatmap_file="tumor.ome.zarr",
            colours=((255, 200, 0), (255, 255, 0)),
            point_symbol="disc",
            thresholds=(*(percent / 100 for percent in range(5, 100)), 0.995, 0.999),
            needs_quality_check=True,
        ),
        MapKind(
            source="anomaly",
            purpose="unfamiliar",
            model_title="Anomaly scorer",
            layer_title="Unfamiliar",
            legend="Unfamiliar tissue",
            finding_noun="unfamiliar region",
            label_prefix="A",
            heatmap_file="anomaly.ome.zarr",
            colours=((0, 150, 30), (0, 90, 20)),
            point_symbol="diamond",
            thresholds=(
                *(0.5, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.96, 0.97, 0.98, 0.985, 0.99),
                *(0.993, 0.995, 0.997, 0.998, 0.999, 0.9993, 0.9995, 0.9997, 0.9998, 0.9999),
            ),
        ),
        MapKind(
            source="immunostain",
            purpose="tumour",
            model_title="Stain reader",
            layer_title="Stained",
            legend="Stained cells",
            finding_noun="stained cluster",
            label_prefix="K",
            heatmap_file="immunostain.ome.zarr",
            colours=((255, 200, 0), (255, 255, 0)),
            point_symbol="disc",
            thresholds=tuple(percent / 100 for percent in range(5, 100, 5)),
            needs_quality_check=True,
            stain="immunostain",
        ),
    )
}
"""In the order of lists and tables. On screen, the first is drawn on top."""

SOURCES = MAP_KINDS.keys()
DETECTOR, ANOMALY = MAP_KINDS["detector"], MAP_KINDS["anomaly"]
"""For code that is about one model in particular, such as its training."""

QUALITY = MapKind(
    source="quality",
    purpose="doubt",
    model_title="Quality check",
    layer_title="Doubtful tissue",
    legend="Doubtful tissue",
    finding_noun="doubtful region",
    label_prefix="Q",
    heatmap_file="doubtful.ome.zarr",
    colours=((0, 225, 235), (0, 225, 235)),
    point_symbol="",
    thresholds=(),
)
"""Says where a tumour map cannot be trusted, and is made along with it. It has no findings and nothing to
choose, so it is not among `MAP_KINDS`."""

QUALITY_CHECKS: dict[Stain, str] = {"he": "quality", "immunostain": "quality-immunostain"}
"""The name of the bundled model that makes the quality map of each stain."""


def sources_for(stain: Stain) -> list[MapName]:
    """Name the kinds of map that a slide with this stain gets, its main tumour map first."""
    return [source for source, kind in MAP_KINDS.items() if kind.stain == stain]
