"""The maps that a review uses now, and the records of the scans that came before them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.findings import Criteria, Doubts, is_out_of_domain
from napari_histo_anomaly.map_kinds import MAP_KINDS, MapName, Stain
from napari_histo_anomaly.review.maps.recorded import RecordedScan
from napari_histo_anomaly.review.maps.snapshot import MapSnapshot
from napari_histo_anomaly.review.maps.unseen import Unseen
from napari_histo_anomaly.review.store.record_store import RecordStore
from napari_histo_anomaly.review.store.records import (
    Dismissal,
    ExaminedElsewhere,
    ScanRecord,
    Section,
    Settings,
    SlideInfo,
)
from napari_histo_anomaly.scan import CellState, SlideMap


class ReviewMaps:
    """Holds the maps of one review with their criteria, and records their scans in the store."""

    def __init__(self, info: SlideInfo, store: RecordStore) -> None:
        self._info, self._store = info, store
        stored = store.get(Settings)
        self._settings = stored.with_changes(slide=info) if stored else Settings(slide=info)
        self._stain: Stain = "he"
        self.current: dict[MapName, MapSnapshot] = {}
        self._recorded: dict[str, RecordedScan] = {}
        self._discounted: object = None
        self._saved: dict[str, tuple[int, float]] = {}
        """For each scan, the revision and threshold that this review has recorded."""

    def read(self, slide_map: SlideMap, criteria: Criteria | None = None) -> MapSnapshot:
        """Score a map and find its findings. This is the slow step, and it changes nothing."""
        card = slide_map.card
        self._info.require_own(slide_map)
        criteria = criteria or self._settings.criteria_for(slide_map.model)
        if not 0 < criteria.threshold < 1 or not 0 <= criteria.min_size_mm < np.inf:
            raise DataError("A threshold lies between 0 and 1, and a minimum size is 0 mm or more.")
        last = self.current.get(card.source)
        if last and (last.map, last.revision, last.criteria.score) == (slide_map, slide_map.revision, criteria.score):
            snapshot = replace(last, criteria=criteria)
        else:
            snapshot = MapSnapshot.of(slide_map, criteria)
        if card.kind.finds_tumour:
            snapshot.scores.find(card.threshold)
            snapshot.scores.find(criteria.threshold)
        return snapshot

    def use(self, snapshot: MapSnapshot) -> None:
        """Make a snapshot the current one of its source, and its model and criteria the chosen ones."""
        model = snapshot.map.model
        current = {**self.current, model.card.source: snapshot}
        self.current = {source: current[source] for source in MAP_KINDS if source in current}
        self._settings = self._settings.with_model(model, snapshot.criteria)

    def discount_marks(self, doubts: Doubts | None) -> None:
        """Judge again whether a map is out of domain, now that labels and marks can be told from tissue."""
        for source, snapshot in self.current.items():
            is_news = snapshot.out_of_domain and self._discounted != (snapshot.scores, doubts)
            if is_news and not is_out_of_domain(snapshot.map, doubts):
                self.current = {**self.current, source: replace(snapshot, out_of_domain=False)}
                self._saved.pop(snapshot.key, None)
            elif is_news:
                self._discounted = snapshot.scores, doubts

    def keep_to(self, stain: Stain) -> None:
        """Drop the maps that are for another stain. What they left open stays on record."""
        self._stain = stain
        self.current = {source: each for source, each in self.current.items() if each.map.card.kind.stain == stain}

    def save(self) -> None:
        """Store the settings, and a record of each tumour map."""
        if (stored := self._store.get(Settings)) and stored.slide.pixel_size != self._settings.slide.pixel_size:
            self._store.refuse_if_signed()  # every size rests on it
        changes: dict = {(Settings, ""): self._settings}
        saved = {}
        for snapshot in self._tumour_scans():
            key = snapshot.key
            saved[key] = snapshot.revision, snapshot.required_threshold
            if saved[key] != self._saved.get(key):
                changes[ScanRecord, key] = snapshot.record(self._store.get(ScanRecord, key))
                changes[Dismissal, key] = None
        self._store.overwrite(changes)
        self._saved = saved

    def recorded(self) -> list[RecordedScan]:
        """Return the recorded scans that may know more than the current maps do, unless the user has set them aside."""
        current = {snapshot.key: snapshot for snapshot in self.current.values()}
        scans = []
        for key, record in sorted(self._store.all(ScanRecord).items()):
            same = current.get(key)
            if same.is_complete if same else self._store.get(Dismissal, key):
                continue
            if key not in self._recorded or self._recorded[key].record is not record:
                self._recorded[key] = RecordedScan.of(key, record, self._info.pixel_size)
            scans.append(replace(self._recorded[key], is_current=same is not None))
        return scans

    def running(self, recorded: Sequence[RecordedScan]) -> list[str]:
        """List the names of the scores whose scan has not ended."""
        current = [each.scores.name for each in self.current.values() if not each.coverage.has_ended]
        return current + [each.scores.name for each in recorded if each.coverage and not each.coverage.has_ended]

    def unseen(self, recorded: Sequence[RecordedScan], sections: Sequence[Section], doubts: Doubts | None) -> Unseen:
        """Work out what the tumour models have not seen.

        Only a scan of today's edition, pixel size and stain counts. Any other may have missed anything.
        """
        pixel_size, edition = self._info.pixel_size, self._info.edition
        recorded = [each for each in recorded if each.record.pixel_size == pixel_size and each.has_begun]
        recorded = [each for each in recorded if each.record.edition == edition]
        recorded = [each for each in recorded if each.record.card.kind.stain == self._stain]
        scans = [(each.coverage, each.out_of_domain) for each in self._tumour_scans() if each.map.edition == edition]
        scans += [(each.coverage, each.record.out_of_domain) for each in recorded if each.coverage]
        scans.sort(key=lambda scan: (scan[0].unseen_mm2, scan[0].awaits_second_look))
        coverage, is_foreign = scans[0] if scans else (None, False)
        cards = [each.map.card for each in self._tumour_scans()] + [each.record.card for each in recorded]
        return Unseen(
            coverage,
            was_scanned=bool(scans or recorded),
            out_of_domain=is_foreign or any(each.out_of_domain for each in self.current.values()),
            doubts=doubts,
            needs_quality_check=any(card.kind.needs_quality_check for card in cards),
            sections=sections,
            stain=self._stain,
            examined_elsewhere=[each.at_pixel_size(pixel_size) for each in self._store.all(ExaminedElsewhere).values()],
        )

    def needs_rescan(self, unseen: Unseen) -> bool:
        """Return whether the slide was scanned when other pixels were read from its file, and not to the end since."""
        editions = {each.edition for each in self._store.all(ScanRecord).values()}
        editions |= {each.map.edition for each in self._tumour_scans()}
        is_finished = unseen.coverage is not None and not unseen.coverage.area_mm2(CellState.WAITING)
        return bool(editions - {self._info.edition}) and not is_finished

    def _tumour_scans(self) -> list[MapSnapshot]:
        """List the current tumour maps whose scan has begun."""
        return [each for each in self.current.values() if each.map.card.kind.finds_tumour and each.coverage.has_begun]
