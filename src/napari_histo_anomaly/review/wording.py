"""Words that the screen and the exports share."""

from napari_histo_anomaly.models import Source

BENIGN_REASONS = (
    "Histiocytes",
    "Germinal centre",
    "Vessel",
    "Naevus cells",
    "Benign inclusion",
    "Pigment",
    "Fold, blur or other artefact",
)
CALL_TITLES = {"tumour": "Tumour", "benign": "Benign", "immunostain": "Needs immunostain", None: "Unreviewed"}
_PREFIXES = {"detector": "", "anomaly": "A", "drawn": "D"}


def label(source: str, number: int) -> str:
    """The detector's findings are plain numbers; A marks the anomaly scorer's, and D the drawn ones."""
    return f"{_PREFIXES[source]}{number}"


def threshold_text(source: Source, threshold: float) -> str:
    if source == "detector":
        return f"Tumour probability over {threshold:.3g}"
    return f"Unfamiliar: rarer than {100 * threshold:.5g}% of healthy tissue"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def area_text(area_mm2: float) -> str:
    return f"{area_mm2:.2f} mm²" if area_mm2 >= 0.01 else "under 0.01 mm²"
