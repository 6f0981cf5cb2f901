"""The order in which the user walks through the items, and where they stand."""

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter

import shapely

from napari_histo_anomaly.review.items import Item
from napari_histo_anomaly.review.lookalikes import Lookalikes


class Worklist:
    def __init__(self) -> None:
        self.items: Sequence[Item] = ()
        self.hidden: Sequence[Item] = ()
        self.selected: Item | None = None
        self._slots: dict[str, float] = {}
        """The rank that stands in for an item's own once lookalikes have moved it."""

    def replace(self, items: Sequence[Item], hidden: Sequence[Item]) -> None:
        self.items, self.hidden = self._in_order(items), hidden
        self.selected = self.selected and self.find(self.selected.key)

    def find(self, key: str) -> Item | None:
        return next((item for item in self.items if item.key == key), None)

    def at(self, x_um: float, y_um: float, reach_um: float) -> Item | None:
        """The smallest item under a point, or else the one whose own point is nearest and within reach."""
        point = shapely.Point(x_um, y_um)

        def distance_um(item: Item) -> float:
            return abs(complex(item.x_um - x_um, item.y_um - y_um))

        # No outline reaches much further from its point than its size, so most need no tracing.
        candidates = [item for item in self.items if item.verdict or distance_um(item) < 1000 * item.size_mm + 200]
        if under := [item for item in candidates if item.outline.contains(point)]:
            return min(under, key=attrgetter("area_mm2"))
        return min((item for item in self.items if distance_um(item) <= reach_um), key=distance_um, default=None)

    def hand_over(self, old: Item, new_key: str) -> None:
        """Let a new verdict keep the place of the finding that it was made from."""
        if old.key in self._slots:
            self._slots[new_key] = self._slots[old.key]

    def step(self, steps: int) -> None:
        """Move the selection, wrapping round at the ends."""
        if self.items:
            start = self.items.index(self.selected) if self.selected else -1 if steps > 0 else 0
            self.selected = self.items[(start + steps) % len(self.items)]

    def move_on(self) -> bool:
        """Select the next item that needs a verdict, wrapping round. False if there is none."""
        start = self._after_selected()
        following = next((item for item in (*self.items[start:], *self.items[:start]) if item.needs_verdict), None)
        self.selected = following or self.selected
        return following is not None

    def reorder(self, lookalikes: Lookalikes | None, afresh: bool = False) -> None:
        """Shuffle the unjudged items among their own places. Unless `afresh`, what the user has passed stays put."""
        examples = [item for item in self.items if item.call in ("tumour", "benign")]
        if self._slots and (afresh or not examples):
            self._slots = {}
            self.items = _sorted_in_groups(self.items, attrgetter("rank"))
        if not lookalikes or not examples:
            return
        start = 0 if afresh else self._after_selected()
        ahead = [item for item in self.items[start:] if item.call is None and lookalikes.knows(item)]
        for _, group in groupby(ahead, attrgetter("group")):
            items = list(group)
            slots = [self._slot(item) for item in items]
            self._slots.update(zip((item.key for item in lookalikes.ordered(items, examples)), slots, strict=True))
        self.items = self._in_order(self.items)

    def _after_selected(self) -> int:
        return self.items.index(self.selected) + 1 if self.selected else 0

    def _slot(self, item: Item) -> float:
        return self._slots.get(item.key, item.rank)

    def _in_order(self, items: Sequence[Item]) -> Sequence[Item]:
        return _sorted_in_groups(items, self._slot) if self._slots else items


def _sorted_in_groups(items: Sequence[Item], key: Callable[[Item], float]) -> list[Item]:
    return [item for _, group in groupby(items, attrgetter("group")) for item in sorted(group, key=key)]
