"""The order in which the user walks through the items, and where they stand."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import groupby
from operator import attrgetter

import shapely

from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.review.queue.items import FOLDED_AT_FIRST, Item, ListGroup
from napari_histo_anomaly.review.queue.lookalikes import Lookalikes
from napari_histo_anomaly.schemes import Scheme
from napari_histo_anomaly.slide import Slide


class ReviewQueue:
    """The rows of the list in their order, which of them is selected, and which parts are folded away.

    `changing` takes the review's lock, and publishes a new state when it is left.
    """

    def __init__(self, slide: Slide | None, changing: Callable[[], AbstractContextManager[None]]) -> None:
        self._slide, self._changing = slide, changing
        self.items: tuple[Item, ...] = ()
        self.selected: Item | None = None
        self._lookalikes: Lookalikes | None = None
        self._folded = FOLDED_AT_FIRST
        self._shown: tuple[tuple[Item, ...], frozenset[ListGroup], tuple[Item, ...]] = (), self._folded, ()
        self._slots: dict[str, float] = {}
        """The rank that stands in for an item's own once lookalikes have moved it."""

    @property
    def folded(self) -> frozenset[ListGroup]:
        """The parts of the list whose optional rows are folded away. One opens while such a row of it is selected."""
        return self._folded - {self.selected.group} if self.selected and self.selected.can_be_folded else self._folded

    @property
    def shown(self) -> tuple[Item, ...]:
        """The items that are not folded away. It stays the same tuple until they change."""
        if self._shown[0] is not self.items or self._shown[1] != self.folded:
            folded = self.folded
            shown = tuple(each for each in self.items if not (each.group in folded and each.can_be_folded))
            self._shown = self.items, folded, shown
        return self._shown[2]

    def fold(self, group: ListGroup, is_folded: bool = True) -> None:
        """Fold away the optional rows of one part of the list, or unfold them."""
        with self._changing():
            self._folded = self._folded | ({group} & FOLDED_AT_FIRST) if is_folded else self._folded - {group}
            if is_folded and self.selected and self.selected.can_be_folded and self.selected.group == group:
                self.selected = None

    def select(self, item: Item | None) -> Item | None:
        """Select the row that has this item's key now, and return it.

        With None, or if it is gone, nothing is selected.
        """
        with self._changing():
            self.selected = item and self.find(item.key)
            return self.selected

    def step(self, steps: int = 1) -> Item | None:
        """Select the next item that is not folded away, or with -1 the one before. It wraps round at the ends."""
        with self._changing():
            if shown := self.shown:
                start = shown.index(self.selected) if self.selected else -1 if steps > 0 else 0
                self.selected = shown[(start + steps) % len(shown)]
            return self.selected

    def move_on(self) -> Item | None:
        """Select and return the next item that the stage waits for, or else the next optional one that is shown.

        Tumour outside every node stays selected until the user has said what it is.
        """
        with self._changing():
            if self.selected and self.selected.needs_placing:
                return self.selected
            shown = self.shown
            start = shown.index(self.selected) + 1 if self.selected else 0
            left = [each for each in shown[start:] + shown[:start] if each.needs_verdict or each.needs_placing]
            following = next((each for each in left if each.is_open or each.needs_placing), next(iter(left), None))
            self.selected = following or self.selected
            return following

    def find(self, key: str) -> Item | None:
        return next((item for item in self.items if item.key == key), None)

    def at(self, x_um: float, y_um: float) -> Item | None:
        """Find the smallest item under a point, or else one whose own point it is."""
        point, items = shapely.Point(x_um, y_um), self.items

        def distance_um(item: Item) -> float:
            return abs(complex(item.x_um - x_um, item.y_um - y_um))

        # No outline reaches much further from its point than its size, so most need no tracing.
        candidates = [item for item in items if item.verdict or distance_um(item) < 1000 * item.size_mm + 200]
        if under := [item for item in candidates if item.outline.contains(point)]:
            return min(under, key=attrgetter("area_mm2"))
        return next((item for item in items if not distance_um(item)), None)

    def learn_lookalikes(self, give_way: Callable[[], bool] = lambda: False) -> None:
        """Compute the detector's features of new items, so that verdicts reorder them. This loads the network.

        It stops as soon as `give_way` says so, and the next call goes on from there.
        """
        if self._slide and (lookalikes := self._lookalikes):
            lookalikes.describe(self._slide, self.items, give_way)
            with self._changing():
                self.reorder()

    # The review calls the rest, with its lock held.

    def replace(self, items: tuple[Item, ...], detector: ModelFile | None) -> None:
        """Take in a new list. The selection stays on its row, and the order that lookalikes gave is kept."""
        if detector and (not self._lookalikes or self._lookalikes.model != detector):
            self._lookalikes = Lookalikes(detector)
        self.items = items
        if self._slots:
            self._sort()
        self.selected = self.selected and (self.find(self.selected.key) or self._successor(self.selected))

    def follow_scheme(self, scheme: Scheme) -> None:
        """Fold the optional parts afresh.

        Unfamiliar tissue stays unfolded if the detector has not learnt the tumour.
        """
        self._folded = FOLDED_AT_FIRST - {"unfamiliar"} if scheme.unscreened else FOLDED_AT_FIRST

    def hand_over(self, old: Item, new_key: str) -> None:
        """Let a new verdict keep the place of the finding that it was made from."""
        if old.key in self._slots:
            self._slots[new_key] = self._slots[old.key]

    def reorder(self, afresh: bool = False) -> None:
        """Shuffle the unjudged items among their own places. Unless `afresh`, what the user has passed stays put."""
        examples = [item for item in self.items if item.call in ("tumour", "benign")]
        if self._slots and (afresh or not examples):
            self._slots = {}
            self._sort()
        if not (lookalikes := self._lookalikes) or not examples:
            return
        start = 0 if afresh else self._after_selected()
        for items in _parts([item for item in self.items[start:] if item.call is None and lookalikes.knows(item)]):
            slots = [self._slot(item) for item in items]
            self._slots.update(zip((item.key for item in lookalikes.ordered(items, examples)), slots, strict=True))
        self._sort()

    def _successor(self, gone: Item) -> Item | None:
        """Find the finding that a vanished one has become. Its key changes when a scan moves its peak."""
        there = None if gone.verdict else self.at(gone.x_um, gone.y_um)
        return there if there and there.source == gone.source and not there.verdict else None

    def _after_selected(self) -> int:
        return self.items.index(self.selected) + 1 if self.selected else 0

    def _slot(self, item: Item) -> float:
        return self._slots.get(item.key, item.rank)

    def _sort(self) -> None:
        items = tuple(item for part in _parts(self.items) for item in sorted(part, key=self._slot))
        if items != self.items:  # the window redraws the list only when it gets another tuple
            self.items = items


def _parts(items: Sequence[Item]) -> Iterator[list[Item]]:
    """Split a list into its runs of one group and one source."""
    return (list(part) for _, part in groupby(items, attrgetter("group", "source")))
