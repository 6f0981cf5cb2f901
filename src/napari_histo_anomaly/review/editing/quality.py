"""A slide's quality map in its review, and the reader's answers to the regions that it gives them to clear."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.findings import Doubts
from napari_histo_anomaly.map_kinds import Stain
from napari_histo_anomaly.review.editing.editor import Editor, ReviewAccess
from napari_histo_anomaly.review.maps.to_clear import RegionToClear, list_regions_to_clear
from napari_histo_anomaly.review.store.database import now
from napari_histo_anomaly.review.store.record_store import RecordStore
from napari_histo_anomaly.review.store.records import (
    ClearingAnswer,
    ClearingCall,
    QualityRecord,
    Section,
    checked_stain,
    quality_key,
)
from napari_histo_anomaly.scan import SlideMap


@dataclass(frozen=True)
class _ReadMap:
    """A quality map at one revision, with what it had found by then."""

    map: SlideMap
    revision: int
    doubts: Doubts


class Quality(Editor):
    """Holds a slide's quality check, lists the regions to clear, and stores the reader's answers to them."""

    def __init__(self, review: ReviewAccess) -> None:
        super().__init__(review)
        self.stain: Stain = "he"
        """Each stain has its own check, which says nothing about any other."""
        self._read: dict[Stain, _ReadMap] = {}
        self._saved: Doubts | None = None
        self._listed: tuple[object, tuple[RegionToClear, ...]] = None, ()

    @property
    def map(self) -> SlideMap | None:
        last = self._read.get(self.stain)
        return last.map if last else None

    def answer(self, to_clear: RegionToClear, answer: ClearingCall | None) -> None:
        """Clear a region after looking at it, ask for a rescan, or with None take the answer back."""
        with self._editing() as state:
            present = next((each for each in state.regions_to_clear if each.region == to_clear.region), None)
            if present is None:
                raise DataError(f"Doubtful region {to_clear.label} has changed. Look at it again.")
            changes: dict = {(ClearingAnswer, key): None for key in present.answers}
            if answer:
                changes[ClearingAnswer, str(uuid.uuid4())] = ClearingAnswer(
                    answer=answer,
                    cause=present.region.cause,
                    outline=present.outline,
                    pixel_size=self._info.pixel_size,
                    reviewer=self._store.reviewer,
                    at=now(),
                )
            self._commit(changes)

    # The review calls the rest.

    def read(self, slide_map: SlideMap) -> bool:
        """Use this map as it is now, and say whether anything is new. This is slow, and needs no lock."""
        self._info.require_own(slide_map)
        if slide_map.edition != self._info.edition:
            return False  # It has not seen all that the slide shows now.
        last, revision = self._read.get(checked_stain(slide_map)), slide_map.revision
        if last and (last.map, last.revision) == (slide_map, revision):
            return False
        doubts = Doubts.of(slide_map)
        _ = doubts.regions  # Traced here, so that it is not done under the lock.
        self._read[checked_stain(slide_map)] = _ReadMap(slide_map, revision, doubts)
        return True

    def doubts(self) -> Doubts | None:
        """Return what the check has found or, until it is complete, a fuller one before it. None if none has begun."""
        last, record = self._read.get(self.stain), self._store.get(QualityRecord, self._key)
        return fullest(last.doubts if last else None, record.doubts if record else None)

    def save(self) -> None:
        if (doubts := self.doubts()) and doubts is not self._saved:
            self._store.overwrite({(QualityRecord, self._key): QualityRecord.of(doubts)})
            self._saved = doubts

    def listed(self, sections: Sequence[Section]) -> tuple[RegionToClear, ...]:
        """Return the regions to clear, given the slide's sections."""
        doubts, answers = self.doubts(), self._store.all(ClearingAnswer)
        if self._listed[0] != (inputs := (doubts, sections, answers)):
            listed = list_regions_to_clear(doubts, sections, answers, self._info.pixel_size) if doubts else ()
            self._listed = inputs, listed
        return self._listed[1]

    @property
    def _key(self) -> str:
        return quality_key(self._info.pixel_size, self._info.edition, self.stain)


def fullest(newer: Doubts | None, older: Doubts | None) -> Doubts | None:
    """Return the check that has come further, or None if neither has begun."""
    begun = [each for each in (newer, older) if each and each.has_begun]
    return min(begun, key=lambda each: 0 if each.is_complete else 1 + each.unchecked_mm2, default=None)


def record_quality(store: RecordStore, quality: SlideMap) -> None:
    """Store what a check that was made outside the review has found."""
    key = quality_key(quality.pixel_size, quality.edition, checked_stain(quality))
    before = store.get(QualityRecord, key)
    if doubts := fullest(Doubts.of(quality), before.doubts if before else None):
        store.overwrite({(QualityRecord, key): QualityRecord.of(doubts)})
