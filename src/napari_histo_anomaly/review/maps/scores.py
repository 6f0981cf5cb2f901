"""A map's scores at one moment, the findings in them, and which of those the verdicts answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import Criteria, Finder, Finding, cells_of, find_suspect_clusters
from napari_histo_anomaly.geometry import Grid
from napari_histo_anomaly.models import Card
from napari_histo_anomaly.review.store.records import Verdict, kind_of
from napari_histo_anomaly.schemes.sizes import BOUNDARIES_MM

# Another threshold or model shifts a boundary by about this much without meaning anything new.
_MARGIN_UM = 30
# The area of a round deposit of 0.2 mm: enough to hold a micrometastasis that nobody has seen.
_NEW_GROUND_MM2 = 0.03


@dataclass(frozen=True)
class VerdictMatch:
    """How some verdicts lie on some findings."""

    answered: np.ndarray
    """For each finding, whether verdicts settle it."""
    grown: np.ndarray
    """For each finding, whether it has outgrown a verdict on it."""
    ranks: dict[str, int]
    """For each verdict's id, the rank of the best finding that it touches."""


@dataclass(frozen=True)
class _Footprint:
    """The cells of a map that one verdict answers."""

    shapes: tuple[BaseGeometry, ...]
    cells: np.ndarray
    """The cells under a verdict and its margin."""
    is_core: np.ndarray
    """Which of them lie under the verdict itself."""


class Scores:
    """A map's scores at one moment. `find` gives the findings over a threshold, and keeps the last few results."""

    def __init__(self, values: np.ndarray, grid: Grid, card: Card, name: str) -> None:
        self.values, self.grid, self.card = values, grid, card
        self.name = name
        """Begins its findings' keys, to tell them from those of other maps."""
        finder = Finder(values, grid, card)
        self.find = lru_cache(3)(lambda threshold: finder.find(Criteria(threshold)))
        self._footprints: dict[str, _Footprint] = {}

    @cached_property
    def suspect(self) -> list[Finding]:
        """The stained clusters that lie in a margin or on a bare edge, or are faint."""
        return find_suspect_clusters(self.values, self.grid.cell_um, self.card)

    def at(self, points_um: Sequence[tuple[float, float]]) -> np.ndarray:
        """Look up the score at each point."""
        cols, rows = (np.reshape(points_um, (-1, 2)) // self.grid.cell_um).astype(np.intp).T
        return self.values[np.minimum(rows, self.grid.rows - 1), np.minimum(cols, self.grid.cols - 1)]

    def match(self, findings: Sequence[Finding], verdicts: Sequence[Verdict]) -> VerdictMatch:
        """Work out which findings the verdicts answer.

        A finding is answered if it touches a verdict, and little of it lies beyond the verdicts' margins.
        """
        count = len(findings)
        if not count or not verdicts:
            return VerdictMatch(np.zeros(count, bool), np.zeros(count, bool), {})
        size_mm = np.array([each.size_mm for each in findings])
        verdict, finding, cells, outside = self._overlaps(findings, size_mm, verdicts)

        answered = (np.bincount(finding, minlength=count) > 0) & (outside <= cells / 2)
        if self.card.kind.finds_tumour:
            answered &= outside * self.grid.cell_mm2 <= _NEW_GROUND_MM2
            # A finding that holds tumour must not pass into a size class that no verdict on it has seen.
            is_tumour = np.array([each.call == "tumour" for each in verdicts])[verdict]
            ceiling_mm = np.zeros(count)
            np.maximum.at(ceiling_mm, finding, np.array([_class_ceiling_mm(each) for each in verdicts], float)[verdict])
            answered &= (np.bincount(finding[is_tumour], minlength=count) == 0) | (size_mm.round(3) <= ceiling_mm)

        own = np.array([each.source == self.card.source for each in verdicts])[verdict]
        best = np.full(len(verdicts), count)
        np.minimum.at(best, verdict[own], finding[own])
        ranks = {each.id: findings[i].rank for each, i in zip(verdicts, best.tolist(), strict=True) if i < count}
        return VerdictMatch(answered, ~answered & (np.bincount(finding[own], minlength=count) > 0), ranks)

    def _overlaps(
        self, findings: Sequence[Finding], size_mm: np.ndarray, verdicts: Sequence[Verdict]
    ) -> tuple[np.ndarray, ...]:
        """Find which verdicts and findings touch, and how much of each finding no verdict covers.

        Of the four arrays, the first two pair the indices of verdicts and findings that touch. The others count each
        finding's cells: all of them, and those beyond every verdict's margin. The map's grid serves as the spatial
        index, so no finding needs its outline.
        """
        cells, owners = cells_of(findings)
        owner_at = np.zeros(self.values.size, np.int32)
        owner_at[cells] = owners + 1

        footprints = [self._footprint(each) for each in verdicts]
        cell = np.concatenate([each.cells for each in footprints])
        verdict = np.repeat(np.arange(len(verdicts)), [len(each.cells) for each in footprints])
        finding = owner_at[cell] - 1
        smallest_mm = np.array([self._smallest_answered_mm(each) for each in verdicts])
        counts = (finding >= 0) & (size_mm[finding] >= smallest_mm[verdict])
        owner_at[cell[counts]] = 0

        touches = counts & np.concatenate([each.is_core for each in footprints])
        pairs = verdict[touches] * len(findings) + finding[touches]
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        return *np.divmod(pairs, len(findings)), np.bincount(owners), np.bincount(owners, owner_at[cells] > 0)

    def _outweighs(self, verdict: Verdict) -> bool:
        """Return whether this is a tumour map, while the verdict was only given on an unfamiliar region."""
        return self.card.kind.finds_tumour and not kind_of(verdict.source).finds_tumour

    def _smallest_answered_mm(self, verdict: Verdict) -> float:
        """Return the size of the smallest finding that a verdict can answer.

        Calling a wide unfamiliar region benign does not answer the small tumour findings inside it.
        """
        if not self._outweighs(verdict):
            return 0
        if verdict.call is None:
            return np.inf  # a mere note on unfamiliar tissue is not open, so it cannot stand in for what is
        return verdict.size_mm * verdict.rescale / 2 if verdict.call == "benign" else 0

    def _answered_shapes(self, verdict: Verdict) -> tuple[BaseGeometry, ...]:
        if not verdict.edited:
            return (verdict.covers,)
        # A tumour finding in the part that was trimmed from an unfamiliar region stays open.
        if self._outweighs(verdict):
            return (verdict.outline,)
        return verdict.outline, verdict.covers

    def _footprint(self, verdict: Verdict) -> _Footprint:
        known, grid, shapes = self._footprints.get(verdict.id), self.grid, self._answered_shapes(verdict)
        if known and known.shapes == shapes:
            return known
        whole = shapely.union_all(shapes)
        # Most of a cell catches the same speck on another grid, and stops short of the next finding on this one.
        core = whole.buffer(0.7 * grid.cell_um, quad_segs=2)
        ground = whole.buffer(max(_MARGIN_UM, grid.cell_um), quad_segs=2)
        rows, cols = np.mgrid[grid.cells_over(*ground.bounds).slices].reshape(2, -1)
        centres = (np.stack([cols, rows], axis=1) + 0.5) * grid.cell_um
        inside = shapely.contains_xy(ground, centres)
        cells = (rows * grid.cols + cols)[inside]
        self._footprints[verdict.id] = _Footprint(shapes, cells, shapely.contains_xy(core, centres[inside]))
        return self._footprints[verdict.id]


def _class_ceiling_mm(verdict: Verdict) -> float:
    """Return the size past which a finding is in a larger class than the verdict."""
    if verdict.call == "tumour" and (verdict.edited or verdict.override):
        return np.inf
    return next((limit for limit in BOUNDARIES_MM if round(verdict.size_mm * verdict.rescale, 3) <= limit), np.inf)
