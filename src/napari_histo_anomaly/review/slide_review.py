"""One slide's review. It ties the maps, the store and the list together, and publishes a state after each change."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.map_kinds import ANOMALY, QUALITY, MapName
from napari_histo_anomaly.migrations.slides_without_scenes import with_scenes
from napari_histo_anomaly.review.change_titles import title_of_change
from napari_histo_anomaly.review.deposits import Deposit, Largest, find_deposits, largest_deposits
from napari_histo_anomaly.review.editing.editor import ReviewAccess
from napari_histo_anomaly.review.editing.node_statements import NodeStatements
from napari_histo_anomaly.review.editing.nodes import Nodes
from napari_histo_anomaly.review.editing.pictures import ReportPictures
from napari_histo_anomaly.review.editing.quality import Quality
from napari_histo_anomaly.review.editing.remarks import Remarks
from napari_histo_anomaly.review.editing.stain import StainStatements, found_stain
from napari_histo_anomaly.review.editing.verdicts import Verdicts
from napari_histo_anomaly.review.editing.whole_nodes import WholeNodes
from napari_histo_anomaly.review.history import History, Titled
from napari_histo_anomaly.review.maps.familiarity import SlideFamiliarity, record_stored_familiarity
from napari_histo_anomaly.review.maps.recorded import record_stored_maps
from napari_histo_anomaly.review.maps.remeasuring import remeasure_verdicts
from napari_histo_anomaly.review.maps.review_maps import ReviewMaps
from napari_histo_anomaly.review.maps.snapshot import MapSnapshot
from napari_histo_anomaly.review.queue.items import Item
from napari_histo_anomaly.review.queue.listing import list_items
from napari_histo_anomaly.review.queue.minor import Established
from napari_histo_anomaly.review.queue.review_queue import ReviewQueue
from napari_histo_anomaly.review.state import ReviewState
from napari_histo_anomaly.review.store.blind_copy import models_are_hidden
from napari_histo_anomaly.review.store.database import Bodies
from napari_histo_anomaly.review.store.record_store import Changes, RecordStore, Undo
from napari_histo_anomaly.review.store.records import Dismissal, Remark, ReportPicture, Sections, Settings, SlideInfo
from napari_histo_anomaly.review.store.remeasurement import current_verdicts
from napari_histo_anomaly.review.viewed import Viewed
from napari_histo_anomaly.scan import SlideMap
from napari_histo_anomaly.schemes import DEFAULT_SCHEME, Scheme
from napari_histo_anomaly.slide import Slide


class SlideReview:
    """One slide's findings, verdicts and nodes. Read them from `state`.

    Make changes through `queue`, `verdicts`, `nodes`, `statements`, `whole_nodes`, `stain`, `quality`, `pictures`,
    `remarks` and `viewed`.

    A change is on disk before its method returns. If it raises a HistoError instead, nothing has changed.
    Any thread may call any method: reading a map, which is the slow part, holds no lock. A review holds no file
    open, and does not close its slide.
    """

    state: ReviewState

    def __init__(self, slide: Slide | SlideInfo, maps: Iterable[SlideMap] = (), reviewer: str | None = None) -> None:
        self.slide = None if isinstance(slide, SlideInfo) else slide
        self._store = RecordStore(slide.fingerprint, reviewer)
        self._hides_models = models_are_hidden()
        known = self._store.get(Settings)
        if isinstance(slide, SlideInfo):
            self.info = with_scenes(slide, known.slide if known else None, slide.reread)
        else:
            self.info = SlideInfo.of(slide)
        self._maps = ReviewMaps(self.info, self._store)
        self._familiarity = SlideFamiliarity(self.info, self._store)
        self._history = History()
        self._listed_contents: Bodies | None = None
        self._deposits: tuple[object, tuple[Deposit, ...]] = None, ()
        self._scheme = DEFAULT_SCHEME
        self._on_other_levels: Mapping[int, Largest] = {}
        self._depth = 0
        access = ReviewAccess(self.info, self._store, self._editing, self._commit)
        self.queue = ReviewQueue(self.slide, self._changing)
        self.verdicts = Verdicts(access, self.queue)
        self.viewed = Viewed(self.info, self._store)
        self.quality = Quality(access)
        self.nodes = Nodes(access, self.slide, self.viewed, self.quality.doubts)
        self.statements = NodeStatements(access)
        self.whole_nodes = WholeNodes(access)
        self.pictures = ReportPictures(access)
        self.remarks = Remarks(access)
        maps = [] if self._hides_models else list(maps)
        scanned_as = [each.card.kind.stain for each in maps if each.card.kind is not QUALITY]
        self.stain = StainStatements(access, found_stain(slide, self._store, scanned_as))
        for slide_map in maps:
            if slide_map.card.kind is QUALITY:
                self.quality.read(slide_map)
            else:
                self._maps.use(self._maps.read(slide_map))
        self._relist()
        self._publish()

    @property
    def maps(self) -> dict[MapName, SlideMap]:
        """The maps that it uses now, by their source. The quality map is not among them."""
        return {source: snapshot.map for source, snapshot in self.state.maps.items()}

    def set_map(self, slide_map: SlideMap) -> None:
        """Use this map for its source. What the map before it left open stays on the list."""
        if self._hides_models:
            return
        is_quality = slide_map.card.kind is QUALITY
        if self.quality.map if is_quality else slide_map.card.source in self.maps:
            self.refresh()
            self.save()
        if is_quality:
            self.quality.read(slide_map)
        self._use([] if is_quality else [self._maps.read(slide_map)])

    def set_criteria(self, source: MapName, criteria: Criteria, save: bool = True) -> None:
        """List one map's findings by another threshold, size or score. Pass `save=False` while a slider is dragged."""
        snapshot = self._maps.read(self.maps[source], criteria)
        with self._store.lock:
            if snapshot.map is self.maps[source]:  # the model may have been changed meanwhile
                self._use([snapshot])
        if save:
            self.save()

    def follow_scheme(self, scheme: Scheme) -> None:
        """Class the deposits and list the findings by the case's scheme. Nothing is stored."""
        if scheme is not self._scheme:
            with self._changing():
                self._scheme = scheme
                self.queue.follow_scheme(scheme)
                self._relist()

    def follow_levels(self, largest: Mapping[int, Largest]) -> bool:
        """Take in the largest deposit on each section's other levels, by its number. Returns whether that was news."""
        if is_news := largest != self._on_other_levels:
            with self._changing():
                self._on_other_levels = largest
                self._relist()
        return is_news

    def refresh(self, read_stored_maps: bool = False) -> None:
        """Take in what a scan or another program has added. Stored maps are slow to read, but may hold more."""
        self._store.sync()
        if read_stored_maps and not self._hides_models:
            record_stored_maps(
                self._store, except_for={each.key for each in self.state.maps.values() if each.is_complete}
            )
            record_stored_familiarity(self._store)
        has_new_doubts = self.quality.map is not None and self.quality.read(self.quality.map)
        stale = [each for each in self.state.maps.values() if each.revision != each.map.revision]
        fresh = [self._maps.read(each.map, each.criteria) for each in stale]
        with self._store.lock:
            # A slider that moved meanwhile has read the map itself.
            current = self._maps.current
            fresh = [new for old, new in zip(stale, fresh, strict=True) if current[old.map.card.source] is old]
            if fresh or has_new_doubts or self._listed_contents is not self._store.contents:
                self._use(fresh)

    def save(self) -> None:
        """Store the settings and the open findings, as every verdict does. Call it when a scan ends and on closing."""
        with self._store.lock:
            self.stain.save()  # First, since settings without a stain mean H&E.
            self._maps.save()
            self._familiarity.save()
            self.quality.save()
            self.nodes.save_proposal()
            self.viewed.save()

    def refuse_if_signed(self) -> None:
        """Raise a `SignedError` if the slide's case is signed, as every change would."""
        self._store.refuse_if_signed()

    @property
    def to_undo(self) -> str:
        """What `undo` would take back, such as "the verdict on finding 3". It is empty if there is nothing."""
        return self._history.to_undo

    @property
    def to_redo(self) -> str:
        """What `redo` would bring back. It is empty if there is nothing."""
        return self._history.to_redo

    def undo(self) -> Item | None:
        """Take back the last change, and select the item that it was made on."""
        return self._undo_or_redo(self._history.undo)

    def redo(self) -> Item | None:
        """Make the last undone change again, and select the item that it was made on."""
        return self._undo_or_redo(self._history.redo)

    def add_undo_step(self, undo: Undo, item_key: str = "") -> None:
        """Let this review undo and redo a change that is stored elsewhere, such as an answer about its case."""
        with self._changing():
            self._history.add(undo, item_key)

    def take_undo_step(self) -> Undo:
        """Hand over the last change, for another review to undo along with one of its own."""
        with self._changing():
            return partial(self._reverse_and_show, self._history.take())

    def extend_undo_step(self, also: Undo) -> None:
        """Make a later change part of this review's last one."""
        with self._changing():
            self._history.extend(also)

    def _undo_or_redo(self, step: Callable[[], str]) -> Item | None:
        with self._changing():
            try:
                key = step()
            finally:
                self._relist()
            # A finding whose verdict is redone goes by another key, but lies where it did.
            in_its_place = (self.queue.at(each.x_um, each.y_um) for each in self.state.items if each.key == key)
            self.queue.selected = self.queue.find(key) or next(in_its_place, None) or self.queue.selected
            self.queue.reorder()
            return self.queue.selected

    def _reverse_and_show(self, undo: Undo) -> Undo:
        redo = undo()
        self.refresh()
        return partial(self._reverse_and_show, redo)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Hold the lock. The outermost block publishes the new state, so that no thread sees half a change."""
        with self._store.lock:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                if not self._depth:
                    self._publish()

    @contextmanager
    def _editing(self) -> Iterator[ReviewState]:
        with self._changing():
            yield self.state

    def _commit(self, changes: Changes, item_key: str = "") -> None:
        """Store changes as one step to undo. They are refused if those records have changed since the last listing."""
        try:
            self.save()
            title = title_of_change(changes, self._store)
            self.add_undo_step(Titled(self._store.commit(changes, seen=self._listed_contents), title), item_key)
        finally:
            self._relist()

    def _use(self, snapshots: Sequence[MapSnapshot]) -> None:
        with self._changing():
            for snapshot in snapshots:
                self._maps.use(snapshot)
            self._relist()
            self.queue.reorder(afresh=bool(snapshots))

    def _relist(self) -> None:
        """Work out the deposits, the nodes and the list anew from the store and the maps, for the next state."""
        staining = self.stain.current()
        self._maps.keep_to(staining.stain)
        self.quality.stain = staining.stain
        self._maps.discount_marks(self.quality.doubts())
        store, maps = self._store, self._maps.current
        for snapshot in maps.values():
            remeasure_verdicts(store, snapshot)
        self._listed_contents = store.contents
        verdicts = [each.at_pixel_size(self.info.pixel_size) for each in current_verdicts(store).values()]
        sections, stored_sections = self.nodes.current(), store.get(Sections)
        if self._deposits[0] != (verdicts, sections, self._scheme):
            self._deposits = (verdicts, sections, self._scheme), find_deposits(verdicts, sections, self._scheme)
        recorded = self._maps.recorded()
        unseen = self._maps.unseen(recorded, sections, self.quality.doubts())
        deposits = tuple(
            replace(each, is_cut_off=True) if unseen.cuts_off(each.outline) else each for each in self._deposits[1]
        )
        self._familiarity.use(maps.get(ANOMALY.source))
        familiarity = self._familiarity.current() if staining.stain == ANOMALY.stain else None
        whole_nodes = self.whole_nodes.listed(familiarity, self.quality.doubts(), sections, deposits)
        largest = largest_deposits(deposits, self._on_other_levels, self._scheme)
        known = Established(self._scheme, largest, self.statements.holding(sections, deposits, largest))
        items, hidden = list_items(maps.values(), recorded, verdicts, deposits, whole_nodes, self.quality.map, known)
        detectors = (each.map.model for each in maps.values() if each.map.card.kind.finds_tumour)
        self.queue.replace(items, next(detectors, None) if staining.stain == "he" else None)  # a stain's go by size
        self._unpublished = ReviewState(
            info=self.info,
            staining=staining,
            maps=maps,
            quality_map=self.quality.map,
            other_scans=tuple(each for each in recorded if not each.is_current),
            running_scans=frozenset(self._maps.running(recorded)),
            dismissals=tuple(each for each in store.all(Dismissal).values() if each.findings),
            unseen=unseen,
            regions_to_clear=self.quality.listed(sections),
            needs_rescan=self._maps.needs_rescan(unseen),
            has_lapsed_marks=self.nodes.has_lapsed_marks(),
            sections=sections,
            counting_rules=stored_sections.rules if stored_sections else None,
            whole_nodes=whole_nodes,
            node_answers=self.whole_nodes.answers(),
            deposits=deposits,
            scheme=known.scheme,
            largest=known.largest,
            statements=known.statements,
            pictures={key: each.at_pixel_size(self.info.pixel_size) for key, each in store.all(ReportPicture).items()},
            remarks={key: each.at_pixel_size(self.info.pixel_size) for key, each in store.all(Remark).items()},
            hidden=hidden,
            hides_models=self._hides_models,
        )

    def _publish(self) -> None:
        """Make the next state, with the list's present order and selection."""
        self.state = replace(
            self._unpublished,
            items=self.queue.items,
            folded=self.queue.folded,
            shown_items=self.queue.shown,
            selected=self.queue.selected,
            can_undo=self._history.can_undo,
            can_redo=self._history.can_redo,
            is_shared=self._store.is_shared,
            has_other_reader=self._store.has_other_reader,
        )
