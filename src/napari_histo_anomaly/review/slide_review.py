"""Everything that a pathologist does on one slide."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.models import Source
from napari_histo_anomaly.review import verdicts
from napari_histo_anomaly.review.deposits import Deposit, find_deposits
from napari_histo_anomaly.review.items import Item
from napari_histo_anomaly.review.journal import Bodies, now
from napari_histo_anomaly.review.ledger import Changes, Ledger
from napari_histo_anomaly.review.listing import list_items
from napari_histo_anomaly.review.lookalikes import Lookalikes
from napari_histo_anomaly.review.nodes import Nodes
from napari_histo_anomaly.review.records import Call, Verdict
from napari_histo_anomaly.review.scans import Scan, Scans
from napari_histo_anomaly.review.shapes import Drawn, as_area, cut
from napari_histo_anomaly.review.sightings import Dismissal, Sightings
from napari_histo_anomaly.review.slide_info import SlideInfo
from napari_histo_anomaly.review.staging import SizeClass
from napari_histo_anomaly.review.wording import count
from napari_histo_anomaly.review.worklist import Worklist
from napari_histo_anomaly.scan import SlideMap
from napari_histo_anomaly.slide import Slide


class SlideReview:
    """A change is on disk before its method returns; if it raises a HistoError instead, nothing has moved on.

    Any thread may call any method. `set_map`, `refresh`, `set_criteria` and `learn_lookalikes` do their slow part
    without holding up the others. A review holds no file open, and does not close its slide.
    """

    def __init__(self, slide: Slide | SlideInfo, maps: Iterable[SlideMap] = (), reviewer: str | None = None) -> None:
        self.slide = None if isinstance(slide, SlideInfo) else slide
        self.info = slide if isinstance(slide, SlideInfo) else SlideInfo.of(slide)
        self._ledger = Ledger(self.info.fingerprint, reviewer)
        self._scans = Scans(self.info, self._ledger)
        self.nodes = Nodes(self.info, self.slide, self._ledger, self._scans, self._commit)
        self._list = Worklist()
        self._lookalikes: Lookalikes | None = None
        self._listed_state: Bodies | None = None
        self._verdicts: list[Verdict] = []
        self._deposits: list[Deposit] | None = None
        self._install([self._scans.read(each) for each in maps])

    # Maps and criteria

    @property
    def maps(self) -> dict[Source, SlideMap]:
        return {source: scan.map for source, scan in self._scans.current.items()}

    @property
    def was_scanned(self) -> bool:
        """Whether any model has ever scored any of it."""
        return any(each.scored_mm2 for each in self.maps.values()) or bool(self._ledger.all(Sightings))

    def criteria(self, source: Source) -> Criteria:
        return self._scans.current[source].criteria

    def set_map(self, slide_map: SlideMap) -> None:
        """Use this map for its source. What the detector before it left open stays on the list."""
        if slide_map.card.source in self.maps:
            self.refresh()
            self.save()
        self._install([self._scans.read(slide_map)])

    def set_criteria(self, source: Source, criteria: Criteria, save: bool = True) -> None:
        """Pass `save=False` while a slider is being dragged."""
        self._install([self._scans.read(self.maps[source], criteria)], only_if_current=True)
        if save:
            self.save()

    def refresh(self) -> None:
        """Take in what a scan, or another program, has added."""
        self._ledger.sync()
        stale = [scan for scan in self._scans.current.values() if scan.revision != scan.map.revision]
        fresh = [self._scans.read(scan.map, scan.criteria) for scan in stale]
        with self._ledger.lock:
            # A slider that moved meanwhile has read the map itself.
            fresh = [new for old, new in zip(stale, fresh, strict=True) if self._is_current(old)]
            if fresh or self._listed_state is not self._ledger.state:
                self._install(fresh)

    def save(self) -> None:
        """Store the settings and the open findings, as every verdict does. Call it when a scan ends and on closing."""
        with self._ledger.lock:
            self._scans.save()
            self.nodes.save()

    # The list

    @property
    def items(self) -> Sequence[Item]:
        """Findings and verdicts, in the order of review."""
        return self._list.items

    @property
    def hidden(self) -> Sequence[Item]:
        """The open findings that a raised threshold or minimum size keeps off the list. They hold up the stage."""
        return self._list.hidden

    @property
    def open_items(self) -> list[Item]:
        return [item for item in (*self.items, *self.hidden) if item.is_open]

    @property
    def deposits(self) -> list[Deposit]:
        with self._ledger.lock:
            if self._deposits is None:
                self._deposits = find_deposits(self._verdicts, list(self.nodes))
            return self._deposits

    @property
    def dismissals(self) -> list[Dismissal]:
        return [each for each in self._ledger.all(Dismissal).values() if each.findings]

    @property
    def caveats(self) -> list[str]:
        """Why an empty list may mean nothing: tissue that was not scanned, or that is foreign to the models."""
        return self._scans.caveats()

    def unscored(self) -> BaseGeometry:
        """Where the caveats apply, in micrometres."""
        return self._scans.unscored()

    @property
    def notices(self) -> list[str]:
        """What to show above the list, besides the caveats."""
        notices = []
        if self.hidden:
            notices.append(
                f"Your threshold or minimum size keeps {count(len(self.hidden), 'open finding')} off the list."
            )
        if self._ledger.is_shared:
            notices.append("Another window or program is working on this slide too. Verdicts from both are kept.")
        return notices

    @property
    def selected(self) -> Item | None:
        return self._list.selected

    def select(self, item: Item | None) -> Item | None:
        with self._ledger.lock:
            self._list.selected = item and self._list.find(item.key)
            return self.selected

    def step(self, steps: int = 1) -> Item | None:
        """Select the next item, or with -1 the one before."""
        with self._ledger.lock:
            self._list.step(steps)
            return self.selected

    def item_at(self, x_um: float, y_um: float, reach_um: float = 0) -> Item | None:
        return self._list.at(x_um, y_um, reach_um)

    def learn_lookalikes(self, give_way: Callable[[], bool] = lambda: False) -> None:
        """Compute the detector's features of new items, so that verdicts reorder them. This loads the network.

        It stops as soon as `give_way` says so, and the next call goes on from there.
        """
        if self.slide and (lookalikes := self._lookalikes):
            lookalikes.describe(self.slide, self.items, give_way)
            with self._ledger.lock:
                self._list.reorder(self._lookalikes)

    # Verdicts. Each method selects the item that it leaves.

    def judge(self, item: Item, call: Call, reason: str = "") -> Item | None:
        """Record a verdict, then select and return the next item that needs one, if there is any."""
        with self._editing(item) as verdict:
            verdict = verdicts.remeasured(verdict).but(call=call, reason=reason if call == "benign" else "")
            outgrown = [] if item.verdict else verdicts.superseded_by(verdict, self._verdicts)
            self._store([verdict], outgrown, item)
            self._list.reorder(self._lookalikes)
            return self.selected if self._list.move_on() else None

    def withdraw(self, item: Item) -> None:
        """Take back a verdict, which opens the finding again, or remove a drawn lesion."""
        with self._editing(item) as verdict:
            if verdict.source == "drawn":
                self._store([], [verdict], item)
            elif verdict.call:
                self._store([verdict.but(call=None, reason="")], [], item)

    def set_note(self, item: Item, note: str) -> None:
        with self._editing(item) as verdict:
            if note != verdict.note:
                self._store([verdict.but(note=note)], [], item)

    def override(self, item: Item, size_class: SizeClass | None) -> None:
        """Set the size class, as for more than 200 cells within 0.2 mm. None goes back to the measured one."""
        with self._editing(item) as verdict:
            self._store([verdict.but(override=size_class)], [], item)

    def set_size(self, item: Item, size_mm: float) -> None:
        """Take the size from the user's ruler."""
        if not 0 < size_mm <= math.hypot(*self.info.size_um) / 1000:
            raise DataError(f"{size_mm:g} mm cannot be the size of a deposit on this slide. Measure it again.")
        with self._editing(item) as verdict:
            verdict = verdicts.resized(verdicts.remeasured(verdict), size_mm)
            self._store([verdict.but(accuracy_um=0, edited=True)], [], item)

    def draw(self, outline: Drawn, call: Call | None = "tumour") -> None:
        """Add a lesion that the models missed."""
        with self._ledger.lock:
            self._store([verdicts.drawn(as_area(outline, self.info.size_um), call, self.info.pixel_size)], [])

    def reshape(self, item: Item, outline: Drawn) -> None:
        with self._editing(item) as verdict:
            self._store([verdicts.reshaped(verdict, as_area(outline, self.info.size_um)).but(accuracy_um=0)], [], item)

    def split(self, item: Item, line: Drawn) -> None:
        with self._editing(item) as verdict:
            self._store(verdicts.split(verdict, cut(verdict.outline, line)), [verdict], item)

    def merge(self, items: Sequence[Item]) -> None:
        if len({item.key for item in items}) < 2:
            raise DataError("Choose at least two findings to merge.")
        with self._ledger.lock:
            parts = [self._verdict_for(item) for item in items]
            self._store([verdicts.merged(parts)], parts, items[0])

    def dismiss_earlier(self) -> None:
        """Set aside what other models or pixel sizes left open. The report says so."""
        with self._ledger.lock:
            self._commit(self._scans.dismissals([item for item in self.items if item.group == "earlier"]))

    @property
    def can_undo(self) -> bool:
        return self._ledger.can_undo

    def undo(self) -> Item | None:
        """Take back the last change to a verdict or a node, and go back to the item that it was made on."""
        with self._ledger.lock:
            if self.can_undo:
                try:
                    key = self._ledger.undo()
                finally:
                    self._relist()
                self._list.selected = self._list.find(key) or self.selected
                self._list.reorder(self._lookalikes)
            return self.selected

    @contextmanager
    def _editing(self, item: Item) -> Iterator[Verdict]:
        with self._ledger.lock:
            yield self._verdict_for(item)

    def _verdict_for(self, item: Item) -> Verdict:
        if item.verdict is None:
            return verdicts.frozen(item, self.info.pixel_size)
        if latest := self._ledger.get(Verdict, item.key):
            return latest.under(self.info.pixel_size)
        raise DataError(f"Finding {item.label} is no longer on the list. Choose it again.")

    def _store(self, new: Sequence[Verdict], old: Sequence[Verdict], item: Item | None = None) -> None:
        changes: dict = {(Verdict, each.id): None for each in old if self._ledger.get(Verdict, each.id)}
        for verdict in new:
            # The journal records who wrote a note; the verdict stays in the name of whoever gave it.
            before = self._ledger.get(Verdict, verdict.id)
            is_note = before is not None and before.note != verdict.note
            changes[Verdict, verdict.id] = verdict if is_note else verdict.but(reviewer=self._ledger.reviewer, at=now())
        if item and new:
            self._list.hand_over(item, new[0].id)
        self._commit(changes, item.key if item else "")
        if new:
            self._list.selected = self._list.find(new[0].id)

    def _commit(self, changes: Changes, key: str = "") -> None:
        with self._ledger.lock:
            try:
                self.save()
                self._ledger.commit(changes, key, seen=self._listed_state)
            finally:
                self._relist()

    def _is_current(self, scan: Scan) -> bool:
        return self._scans.current.get(scan.map.card.source) is scan

    def _install(self, scans: Sequence[Scan], only_if_current: bool = False) -> None:
        with self._ledger.lock:
            for scan in scans:
                if not only_if_current or scan.map is self.maps[scan.map.card.source]:
                    self._scans.install(scan)
            detector = self.maps.get("detector")
            if detector and (not self._lookalikes or self._lookalikes.model != detector.model):
                self._lookalikes = Lookalikes(detector.model)
            self._relist()
            self._list.reorder(self._lookalikes, afresh=bool(scans))

    def _relist(self) -> None:
        if self._listed_state is not self._ledger.state:
            self._listed_state, self._deposits = self._ledger.state, None
            self._verdicts = [each.under(self.info.pixel_size) for each in self._ledger.all(Verdict).values()]
        current = {source: (scan.reading, scan.criteria) for source, scan in self._scans.current.items()}
        self._list.replace(*list_items(current, self._scans.earlier(), self._verdicts))
