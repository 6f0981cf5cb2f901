"""Keeps the store's copy of the anomaly map, from which the nodes' unfamiliar shares are taken."""

from napari_histo_anomaly.findings.familiarity import Familiarity
from napari_histo_anomaly.map_kinds import ANOMALY
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.review.maps.snapshot import MapSnapshot
from napari_histo_anomaly.review.store.record_store import RecordStore
from napari_histo_anomaly.review.store.records import FamiliarityRecord, Settings, SlideInfo, familiarity_key
from napari_histo_anomaly.scan import SlideMap, stored_map


class SlideFamiliarity:
    """A review's anomaly map or, until that is complete, the fuller one from before it."""

    def __init__(self, info: SlideInfo, store: RecordStore) -> None:
        self._store, self._edition = store, info.edition
        self._key = familiarity_key(info.pixel_size, info.edition)
        self._read_from: object = None
        self._own: Familiarity | None = None
        self._saved: Familiarity | None = None

    def use(self, snapshot: MapSnapshot | None) -> None:
        """Take in the map as the review last read it. The user's threshold and score play no part."""
        if not (snapshot and judges_nodes(card := snapshot.map.card) and snapshot.map.edition == self._edition):
            self._read_from = self._own = None
        elif self._read_from != (snapshot.map, snapshot.revision):
            self._read_from = snapshot.map, snapshot.revision
            values = snapshot.map.score() if snapshot.criteria.score else snapshot.scores.values
            self._own = Familiarity.of_scores(values, snapshot.coverage.states, snapshot.map.grid, card.threshold)

    def current(self) -> Familiarity | None:
        """Return the review's map or the stored copy, whichever has come further."""
        record = self._store.get(FamiliarityRecord, self._key)
        return _fullest(self._own, record.familiarity if record else None)

    def save(self) -> None:
        if self._own and self._own is not self._saved and self._own is self.current():
            self._store.overwrite({(FamiliarityRecord, self._key): FamiliarityRecord.of(self._own)})
            self._saved = self._own


def judges_nodes(card: Card) -> bool:
    """Return whether a model's map says how unfamiliar a node is.

    The paper's pixel flow is too weak to open or close that.
    """
    return card.kind.finds_unfamiliar and card.whole_slide


def record_familiarity(store: RecordStore, settings: Settings, slide_map: SlideMap) -> None:
    """Store a scan that was made outside the review. Only the review's own scorer replaces a finished one."""
    key = familiarity_key(slide_map.pixel_size, slide_map.edition)
    before = record.familiarity if (record := store.get(FamiliarityRecord, key)) else None
    if _is_finished(before) and slide_map.model.identity != settings.chosen_models()[ANOMALY.source].identity:
        return
    if _fullest(new := Familiarity.of(slide_map), before) is new:
        store.overwrite({(FamiliarityRecord, key): FamiliarityRecord.of(new)})


def awaits_familiarity(store: RecordStore, info: SlideInfo) -> bool:
    """Return whether the store knows of no finished scan by an anomaly scorer."""
    record = store.get(FamiliarityRecord, familiarity_key(info.pixel_size, info.edition))
    return not _is_finished(record.familiarity if record else None)


def record_stored_familiarity(store: RecordStore) -> None:
    """Record the stored map of a scan that was killed, or made by a release that kept no copy."""
    if (settings := store.get(Settings)) and awaits_familiarity(store, info := settings.slide):
        scorer = settings.chosen_models()[ANOMALY.source]
        if slide_map := stored_map(info.fingerprint, info.pixel_size, scorer, info.edition):
            record_familiarity(store, settings, slide_map)


def _is_finished(familiarity: Familiarity | None) -> bool:
    return familiarity is not None and not familiarity.whole.waiting_mm2


def _fullest(newer: Familiarity | None, older: Familiarity | None) -> Familiarity | None:
    """Return the scan that has come further, or None if neither has scored anything."""
    begun = (each for each in (newer, older) if each and each.whole.scored_mm2)
    return min(begun, key=lambda each: each.whole.waiting_mm2, default=None)
