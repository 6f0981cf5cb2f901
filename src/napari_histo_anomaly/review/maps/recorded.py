"""Scans that a review knows only from its store, and how a scan made elsewhere gets there."""

from dataclasses import dataclass, replace
from pathlib import Path

from napari_histo_anomaly.findings import is_out_of_domain
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.review.maps.coverage import Coverage
from napari_histo_anomaly.review.maps.remeasuring import remeasure_verdicts
from napari_histo_anomaly.review.maps.scores import Scores
from napari_histo_anomaly.review.maps.snapshot import MapSnapshot
from napari_histo_anomaly.review.store.record_store import RecordStore
from napari_histo_anomaly.review.store.records import (
    Dismissal,
    QualityRecord,
    ScanRecord,
    Settings,
    quality_key,
    scan_key,
)
from napari_histo_anomaly.scan import SlideMap, stored_map


@dataclass(frozen=True)
class RecordedScan:
    """A scan by another model or at another pixel size, or one whose map is gone or is being made again."""

    record: ScanRecord
    scores: Scores
    coverage: Coverage | None
    is_current: bool = False
    """Whether the review uses the same model and pixel size now."""

    @classmethod
    def of(cls, key: str, record: ScanRecord, pixel_size: PixelSize) -> "RecordedScan":
        states = record.cell_states()
        awaits = record.awaits_second_look, record.awaits_sweep
        coverage = None if states is None else Coverage(states, record.grid, *awaits)
        return cls(record, Scores(*record.scores(pixel_size), record.card, key), coverage)

    @property
    def has_begun(self) -> bool:
        return self.coverage is None or self.coverage.has_begun


def record_scan(store: RecordStore, settings: Settings, slide_map: SlideMap) -> None:
    """Open the findings of a scan that was made outside the review. The review keeps its chosen models."""
    snapshot = MapSnapshot.of(slide_map, settings.criteria_for(slide_map.model))
    if checked := store.get(QualityRecord, quality_key(slide_map.pixel_size, slide_map.edition)):
        snapshot = replace(snapshot, out_of_domain=is_out_of_domain(slide_map, checked.doubts))
    remeasure_verdicts(store, snapshot)
    before = store.get(ScanRecord, snapshot.key)
    disputes = before.disputes_pixel_size if before else slide_map.pixel_size != settings.slide.pixel_size
    record = snapshot.record(before).with_changes(disputes_pixel_size=disputes)
    changes: dict = {(ScanRecord, snapshot.key): record}
    has_gone_on = before and (before.states != record.states or before.awaits_second_look)
    if not before or (has_gone_on and before.steps != record.steps):
        changes[Dismissal, snapshot.key] = None
    store.overwrite(changes)


def record_stored_maps(store: RecordStore, except_for: set[str]) -> None:
    """Record what unfinished scans have stored since. A scan that is killed never says what it had found."""
    if not (settings := store.get(Settings)):
        return
    pixel_size, edition, records = settings.slide.pixel_size, settings.slide.edition, store.all(ScanRecord)
    chosen = [model for model in settings.chosen_models().values() if model.card.kind.finds_tumour]
    scans = {scan_key(model, pixel_size, edition): (pixel_size, model, edition) for model in chosen}
    for key, record in records.items():
        scans[key] = record.pixel_size, ModelFile(record.card, key.split()[0], Path(record.card.name)), record.edition
    for key, scan in scans.items():
        is_settled = key in except_for or store.get(Dismissal, key) or (key in records and not records[key].may_grow())
        if not is_settled and (slide_map := stored_map(settings.slide.fingerprint, *scan)):
            record_scan(store, settings, slide_map)
