"""Scores and doubts about size, as the screen words them."""

import math

from napari_histo_anomaly.review import Item
from napari_histo_anomaly.schemes import Scheme

RESEARCH_ONLY = "Research use only"
# A speck is not flagged, however wide its error. If the report rests on it, its size or count is asked for anyway.
_SPECK_MM = 0.1


def probability_text(probability: float) -> str:
    """Word a probability with two decimals, but never as 1.00."""
    return "> 0.99" if probability >= 0.995 else f"{probability:.2f}"


def share_text(share: float) -> str:
    """Word a share in percent. It is rounded down, so that it never claims 100%, and has more digits near that."""
    digits = 0 if share < 0.99 else 1 if share < 0.999 else 2
    return f"{math.floor(min(share, 0.9999) * 10 ** (digits + 2) + 1e-6) / 10**digits:.{digits}f}%"


def score_text(item: Item) -> str:
    """Word an item's score: a probability of tumour, or the share of healthy tissue that is less unusual."""
    if item.score is None:
        return ""
    return probability_text(item.score) if item.kind.finds_tumour else share_text(item.score)


def has_doubtful_class(item: Item, scheme: Scheme) -> bool:
    """Say whether an item is open or tumour, and so close in size to a class boundary that it is flagged."""
    is_speck = (item.deposit or item).size_mm < _SPECK_MM
    return item.is_near_boundary(scheme) and (item.call == "tumour" or item.is_open) and not is_speck
