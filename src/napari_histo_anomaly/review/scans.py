"""The maps behind a review: the user's criteria for them, and what they have not covered."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.findings import Criteria, find_in
from napari_histo_anomaly.models import Source
from napari_histo_anomaly.review.items import Item
from napari_histo_anomaly.review.ledger import Changes, Ledger
from napari_histo_anomaly.review.listing import Earlier, duty_threshold
from napari_histo_anomaly.review.reading import Reading
from napari_histo_anomaly.review.records import Settings
from napari_histo_anomaly.review.sightings import Dismissal, Sightings, run_key
from napari_histo_anomaly.review.slide_info import SlideInfo
from napari_histo_anomaly.review.wording import area_text
from napari_histo_anomaly.scan import CellState, SlideMap

_MOSTLY_GLASS = 0.3


@dataclass(frozen=True)
class Scan:
    """One map as it was last read."""

    map: SlideMap
    criteria: Criteria
    revision: int
    reading: Reading

    @cached_property
    def out_of_domain(self) -> bool:
        return self.map.out_of_domain


class Scans:
    def __init__(self, info: SlideInfo, ledger: Ledger) -> None:
        self._info, self._ledger = info, ledger
        stored = ledger.get(Settings)
        self._settings = stored.but(slide=info) if stored else Settings(slide=info)
        self.current: dict[Source, Scan] = {}
        self._earlier: dict[str, tuple[Sightings, Reading]] = {}
        self._sighted: tuple[str, int, float] | None = None

    def read(self, slide_map: SlideMap, criteria: Criteria | None = None) -> Scan:
        """Score a map and find its findings. This is the slow step, and it changes nothing."""
        card, info = slide_map.card, self._info
        if (slide_map.fingerprint, slide_map.pixel_size) != (info.fingerprint, info.pixel_size):
            raise DataError(f"This map is not of {info.name} at its present pixel size. Scan the slide again.")
        criteria = criteria or self._settings.criteria.get(slide_map.model.identity) or Criteria.default(card)
        if not 0 < criteria.threshold < 1 or not 0 <= criteria.min_size_mm < np.inf:
            raise DataError("A threshold lies between 0 and 1, and a minimum size is 0 mm or more.")
        known, revision = self.current.get(card.source), slide_map.revision
        if known and (known.map, known.revision, known.criteria.score) == (slide_map, revision, criteria.score):
            scan = known if criteria == known.criteria else replace(known, criteria=criteria)
        else:
            reading = Reading(slide_map.score(criteria.score), slide_map.grid, card, card.source)
            scan = Scan(slide_map, criteria, revision, reading)
        if card.source == "detector":
            scan.reading.find(card.threshold)
        scan.reading.find(criteria.threshold)
        return scan

    def install(self, scan: Scan) -> None:
        model = scan.map.model
        self.current = {**self.current, model.card.source: scan}
        criteria = {key: value for key, value in self._settings.criteria.items() if key != model.identity}
        if scan.criteria != Criteria.default(model.card):
            criteria[model.identity] = scan.criteria
        models = dict(self._settings.models)
        if model.path.is_absolute():  # a map from a result folder knows only its model's name
            models[model.card.source] = str(model.path)
        self._settings = self._settings.but(models=models, criteria=criteria)

    def save(self) -> None:
        """Store the settings, and what the detector has marked."""
        changes: dict = {(Settings, ""): self._settings}
        sighted = self._sighted
        if (scan := self.current.get("detector")) and scan.revision:
            key, threshold = run_key(scan.map), duty_threshold(scan.reading, scan.criteria)
            if (sighted := (key, scan.revision, threshold)) != self._sighted:
                before = self._ledger.get(Sightings, key)
                changes[Sightings, key] = Sightings.of(scan.map, scan.reading.values, threshold, before)
                changes[Dismissal, key] = None
        self._ledger.overwrite(changes)
        self._sighted = sighted

    def earlier(self) -> list[Earlier]:
        """The stored scans that may have left something open."""
        scan = self.current.get("detector")
        runs = []
        for key, sightings in self._ledger.all(Sightings).items():
            is_same_run = scan is not None and key == run_key(scan.map)
            is_up_to_date = is_same_run and scan and scan.revision == scan.map.revision and scan.map.complete
            if is_up_to_date or (self._ledger.get(Dismissal, key) and not is_same_run):
                continue
            if key not in self._earlier or self._earlier[key][0] is not sightings:
                values, grid = sightings.under(self._info.pixel_size)
                self._earlier[key] = sightings, Reading(values, grid, sightings.card, key)
            runs.append(Earlier(self._earlier[key][1], sightings.threshold, is_same_run))
        return runs

    def dismissals(self, left_open: Sequence[Item]) -> Changes:
        """The records that set aside every scan but the present one."""
        runs = [run.reading for run in self.earlier() if not run.is_same_run]
        if not runs:
            raise DataError("No other model has left findings open. Finish this model's scan, or review them.")
        return {
            (Dismissal, run.name): Dismissal(
                model=run.card.name, findings=sum(item.key.startswith(f"{run.name} ") for item in left_open)
            )
            for run in runs
        }

    def caveats(self, node: BaseGeometry | None = None) -> list[str]:
        """Why the absence of findings may mean nothing, on this slide or in one of its nodes."""
        caveats = []
        detector = self.current.get("detector")
        if detector and not detector.map.tissue_mm2:
            caveats.append("No tissue was found on this slide, so nothing was scanned.")
        elif not detector or not detector.revision:
            was_scanned = bool(self._ledger.all(Sightings))
            caveats.append(
                "The chosen detector has no map of this slide. Only the findings of an earlier scan are stored."
                if was_scanned
                else "The detector has not scanned this slide."
            )
        else:
            caveats += _gaps(detector.map, node)
        if any(scan.out_of_domain for scan in self.current.values()):
            caveats.append(
                "Most of this slide is unlike the tissue that the models were trained on: "
                "the detector's result is not to be trusted."
            )
        return caveats

    def unscored(self) -> BaseGeometry:
        """The whole slide, unless the detector has a map of it that can be trusted."""
        detector = self.current.get("detector")
        if not detector or not detector.map.scored_mm2 or any(scan.out_of_domain for scan in self.current.values()):
            return shapely.box(0, 0, *self._info.size_um)
        is_gap = np.isin(detector.map.state, (CellState.WAITING, CellState.UNREADABLE))
        gaps = find_in(is_gap, detector.map.grid, detector.map.card, Criteria(0.5))
        return shapely.union_all([gap.contour.simplify(0) for gap in gaps])


def _gaps(slide_map: SlideMap, node: BaseGeometry | None) -> list[str]:
    gaps = []
    for state, what in ((CellState.WAITING, "has not been scanned"), (CellState.UNREADABLE, "could not be read")):
        if area_mm2 := np.count_nonzero(slide_map.state == state.value) * slide_map.grid.cell_mm2:
            where = ""
            if node is not None:
                here_mm2 = _area_within(slide_map, state, node)
                where = f" ({area_text(here_mm2)} in this node)" if here_mm2 else " (none of it in this node)"
            gaps.append(f"Some of this slide's tissue {what}: {area_text(area_mm2)}{where}.")
    if (
        node is not None
        and (glass_mm2 := _area_within(slide_map, CellState.SKIPPED, node)) > _MOSTLY_GLASS * node.area / 1e6
    ):
        gaps.append(f"Some of this node was taken for bare glass and not scanned: {area_text(glass_mm2)}.")
    return gaps


def _area_within(slide_map: SlideMap, state: CellState, shape: BaseGeometry) -> float:
    grid = slide_map.grid
    box = grid.cells_over(*shape.bounds)
    rows, cols = np.nonzero(slide_map.state[box.slices] == state.value)
    inside = shapely.contains_xy(shape, (cols + box.x + 0.5) * grid.cell_um, (rows + box.y + 0.5) * grid.cell_um)
    return np.count_nonzero(inside) * grid.cell_mm2
