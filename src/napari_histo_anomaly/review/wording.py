"""Words that the screen and the exports share."""

import math
from collections.abc import Sequence

from napari_histo_anomaly.findings import DoubtfulRegion
from napari_histo_anomaly.map_kinds import MAP_KINDS, QUALITY, MapName

BENIGN_REASONS = (
    "Histiocytes",
    "Germinal centre",
    "Vessel",
    "Naevus cells",
    "Benign inclusion",
    "Pigment",
    "Control tissue",
    "Fold, blur or other artefact",
)
UNLIKE_HEALTHY = "Much of this node is unlike a healthy node"
CALL_TITLES = {"tumour": "Tumour", "benign": "Benign", "immunostain": "Needs immunostain", None: "Unreviewed"}


def threshold_text(source: MapName, threshold: float) -> str:
    """Say what a threshold means on one kind of map."""
    kind = MAP_KINDS[source]
    if kind.stain == "immunostain":
        return f"{kind.layer_title} over {threshold:.0%} of a cell's area"
    if kind.finds_tumour:
        return f"{kind.layer_title} probability over {threshold:.3g}"
    return f"{kind.layer_title}: rarer than {100 * threshold:.5g}% of healthy tissue"


def count(number: int, noun: str) -> str:
    """Put a number before a noun, which gets an "s" unless the number is 1."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def area_text(area_mm2: float) -> str:
    return f"{area_mm2:.2f} mm²" if area_mm2 >= 0.01 else "under 0.01 mm²"


def duration_text(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} hours"


def hiding_text(regions: Sequence[DoubtfulRegion]) -> str:
    """Say in one sentence that tumour could be hidden in these regions, with their causes and their area."""
    causes = ", ".join(dict.fromkeys(each.cause_text for each in regions))
    area = area_text(sum(each.area_mm2 for each in regions))
    return f"Tumour could be hidden in {count(len(regions), QUALITY.finding_noun)} ({causes}) of {area}."
