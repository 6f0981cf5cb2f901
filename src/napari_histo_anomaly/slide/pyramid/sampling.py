"""Picks a few places from all over a slide, and reads them at the same time."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

THREADS = 16
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def spread(items: Sequence[_Item], count: int) -> list[_Item]:
    """Pick up to `count` items from all over a sequence. Fingerprints depend on the choice, so it must never change."""
    if len(items) <= count:
        return list(items)
    # Even steps could all land in one column of a grid.
    return [items[index] for index in sorted({int(step * GOLDEN_RATIO % 1 * len(items)) for step in range(count)})]


def side_by_side(read: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Do several reads at once, so that a distant file's delays do not add up."""
    with ThreadPoolExecutor(THREADS, "read") as pool:
        return list(pool.map(read, items))
