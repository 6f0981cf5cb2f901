"""One map as the review last read it. The scan may have gone on since."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np

from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.review.maps.coverage import Coverage
from napari_histo_anomaly.review.maps.scores import Scores
from napari_histo_anomaly.review.store.records import ScanRecord, scan_key
from napari_histo_anomaly.scan import CellState, SlideMap


@dataclass(frozen=True)
class MapSnapshot:
    """A map with the criteria that it is read by, and its scores and coverage at one moment."""

    map: SlideMap
    criteria: Criteria
    revision: int
    """The map's revision when it was read, which is 0 before any scan."""
    scores: Scores
    coverage: Coverage
    out_of_domain: bool

    @classmethod
    def of(cls, slide_map: SlideMap, criteria: Criteria) -> MapSnapshot:
        # States are copied before scores, so that a cell which a scan fills meanwhile does not count as seen.
        revision, states = slide_map.revision, slide_map.state.copy()
        coverage = Coverage(states, slide_map.grid, slide_map.awaits_second_look, not slide_map.to_sweep.is_empty)
        scores = Scores(slide_map.score(criteria.score), slide_map.grid, slide_map.card, slide_map.card.source)
        return cls(slide_map, criteria, revision, scores, coverage, slide_map.out_of_domain)

    @property
    def key(self) -> str:
        """The key under which its scan is recorded."""
        return scan_key(self.map.model, self.map.pixel_size, self.map.edition)

    @property
    def is_complete(self) -> bool:
        """Whether the scan has ended, and no tissue was unreadable."""
        return not (self.coverage.unseen_mm2 or self.coverage.awaits_second_look)

    @property
    def required_threshold(self) -> float:
        """The threshold above which findings need a verdict, whatever the list shows."""
        return min(self.criteria.threshold, self.map.card.threshold)

    def record(self, before: ScanRecord | None) -> ScanRecord:
        """Make its copy for the verdict store. Where it has no score, the record from `before` still holds."""
        values, states, slide_map = self.scores.values, self.coverage.states, self.map
        out_of_domain = self.out_of_domain
        if before and before.grid == slide_map.grid:
            values = np.where(np.isnan(values), before.scores(slide_map.pixel_size)[0], values)
            if (known := before.cell_states()) is not None:
                is_waiting = states == CellState.WAITING.value
                states = np.where(is_waiting, known, states)
                out_of_domain |= before.out_of_domain and bool(is_waiting.any())
        return ScanRecord(
            card=slide_map.card,
            pixel_size=slide_map.pixel_size,
            grid=slide_map.grid,
            threshold=self.required_threshold,
            steps=ScanRecord.pack_scores(values, self.required_threshold, slide_map.card),
            states=zlib.compress(states.tobytes(), 1),
            out_of_domain=out_of_domain,
            edition=slide_map.edition,
            awaits_second_look=self.coverage.awaits_second_look,
            awaits_sweep=self.coverage.awaits_sweep,
        )
