"""Labels such as "3", "A1" and "D2", which stay the same while verdicts are given.

A finding is labelled by its rank, and a verdict keeps for good the label that it was given under. If a new threshold
or model brings another finding to that rank, it gets a letter as well: "3b".
"""

import math
import string
from collections.abc import Collection, Iterator, Sequence
from itertools import count, product

from napari_histo_anomaly.map_kinds import MapName
from napari_histo_anomaly.review.queue.items import Item
from napari_histo_anomaly.review.store.records import DRAWN, kind_of


def prefix_of(source: MapName) -> str:
    return "D" if source == DRAWN else kind_of(source).label_prefix


def assign_labels(items: Sequence[Item]) -> None:
    """Give each item a label that no other has. The verdicts keep theirs, and the findings go by rank."""
    taken = {label for item in items if item.verdict for label in item.verdict.labels[1:]}
    prefixes = {source: prefix_of(source) for source in {item.source for item in items}}
    verdicts = [item for item in items if item.verdict]
    for item in verdicts:
        if item.verdict and item.verdict.labels:
            item.label = next(free_labels(item.verdict.labels[0], taken))
            taken.add(item.label)
    for item in (*verdicts, *items):
        if not item.label and item.rank < math.inf:
            label = f"{prefixes[item.source]}{item.rank}"
            item.label = next(free_labels(label, taken)) if label in taken else label
            taken.add(item.label)
    # Release 0.1.0 stored no labels, so a verdict of its that has no rank either takes a number that is left.
    spare = {source: free_numbers(source, taken) for source in prefixes}
    for item in verdicts:
        item.label = item.label or next(spare[item.source])


def labels_in_use(items: Sequence[Item]) -> set[str]:
    return {label for item in items for label in (item.label, *(item.verdict.labels if item.verdict else ()))}


def free_numbers(source: MapName, taken: Collection[str]) -> Iterator[str]:
    """Yield the plain labels of a source that are not taken, such as "D1" and "D3"."""
    return (label for number in count(1) if (label := f"{prefix_of(source)}{number}") not in taken)


def free_labels(label: str, taken: Collection[str]) -> Iterator[str]:
    """Yield the label itself if it is free, and then its number with each free letter."""
    if label not in taken:
        yield label
    for length in count(1):
        for letters in product(string.ascii_lowercase[1:], repeat=length):
            if (lettered := label.rstrip(string.ascii_lowercase) + "".join(letters)) not in taken:
                yield lettered


def label_order(item: Item) -> tuple[int, str]:
    """Return a key that sorts "2" before "2b" and "10"."""
    return int(item.label.strip(string.ascii_letters)), item.label
