"""The largest deposit of each positive node, which other findings have to outgrow before they matter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from napari_histo_anomaly.review.deposits.deposit import Deposit
from napari_histo_anomaly.schemes import SIZE_CLASSES, Scheme, SizeClass


class Largest(NamedTuple):
    """The greatest size and the highest class among a node's deposits."""

    size_mm: float
    size_class: SizeClass

    @classmethod
    def of(cls, deposits: Sequence[Largest]) -> Largest:
        classes = [each.size_class for each in deposits]
        return cls(max(each.size_mm for each in deposits), max(classes, key=SIZE_CLASSES.index))


def largest_deposits(
    deposits: Sequence[Deposit], on_other_levels: Mapping[int, Largest], scheme: Scheme
) -> dict[int, Largest]:
    """Find the largest deposit of each section's node, by the section's number, if that node is positive."""
    sized: dict[int, list[Largest]] = defaultdict(list, {number: [each] for number, each in on_other_levels.items()})
    for share in (share for deposit in deposits if not deposit.needs_measuring for share in deposit.shares):
        sized[share.section.number].append(Largest(share.size_mm, share.size_class))
    largest = {number: Largest.of(each) for number, each in sized.items()}
    return {number: each for number, each in largest.items() if scheme.is_positive(each.size_class)}
