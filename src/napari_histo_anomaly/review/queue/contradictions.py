"""Finds the findings that were given two different calls, as happens when two windows judge one at the same time."""

from collections.abc import Sequence

import shapely

from napari_histo_anomaly.review.queue.items import Item
from napari_histo_anomaly.review.store.records import GRAVEST_FIRST, Verdict

_SAME_SHARE = 0.8


def contradictions(items: Sequence[Item]) -> list[tuple[Item, Item]]:
    """List the pairs of verdicts that give one finding two calls, with the graver first in each."""
    judged = [(item, item.verdict) for item in items if item.verdict and item.call]
    if len({item.call for item, _ in judged}) < 2:
        return []
    marked = [verdict.covers for _, verdict in judged]
    pairs = ((judged[i], judged[j]) for i, j in shapely.STRtree(marked).query(marked, "intersects").T)
    return [
        (graver, milder)
        for (graver, one), (milder, other) in pairs
        if GRAVEST_FIRST.index(one.call) < GRAVEST_FIRST.index(other.call) and _judge_one_finding(one, other)
    ]


def _judge_one_finding(one: Verdict, other: Verdict) -> bool:
    """Return whether two verdicts cover much the same ground, and so are about one finding.

    One reader may well call a focus tumour, and the far larger region that it later grows into benign.
    """
    if one.source != other.source:
        return False
    shared = (one.covers & other.covers).area
    sizes = one.covers.area, other.covers.area
    return shared > _SAME_SHARE * (max(sizes) if one.reviewer == other.reviewer else min(sizes))
