"""Findings and verdicts become one list, and nothing that is open gets lost on the way."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from operator import attrgetter
from typing import get_args

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import (
    MICROMETASTASIS_MM2,
    Criteria,
    Explained,
    Finding,
    called_normal,
    cells_of,
    explained_by,
    find_unfamiliar,
)
from napari_histo_anomaly.findings.familiarity import cells_in
from napari_histo_anomaly.geometry import Grid
from napari_histo_anomaly.models.stain_scores import SUSPECT
from napari_histo_anomaly.review.deposits import Deposit
from napari_histo_anomaly.review.maps.recorded import RecordedScan
from napari_histo_anomaly.review.maps.scores import Scores, VerdictMatch
from napari_histo_anomaly.review.maps.snapshot import MapSnapshot
from napari_histo_anomaly.review.maps.whole_nodes import WholeNode
from napari_histo_anomaly.review.queue.items import Item, ListGroup
from napari_histo_anomaly.review.queue.labels import assign_labels
from napari_histo_anomaly.review.queue.minor import Established, minor_findings
from napari_histo_anomaly.review.store.records import DRAWN, Section, Verdict, kind_of
from napari_histo_anomaly.scan import SlideMap
from napari_histo_anomaly.schemes import Scheme

# A node's proposed outline may stop this far short of its capsule.
_CAPSULE_UM = 150


def list_items(
    maps: Iterable[MapSnapshot],
    recorded: Sequence[RecordedScan],
    verdicts: Sequence[Verdict],
    deposits: Sequence[Deposit],
    nodes: Sequence[WholeNode],
    quality: SlideMap | None,
    known: Established,
) -> tuple[tuple[Item, ...], tuple[Item, ...]]:
    """Return the list in the models' order, and the findings that the user's criteria keep off it."""
    sections = [each.section for each in nodes]
    listing = _Listing(verdicts, sections, [each for each in nodes if each.is_unlike], quality, known.scheme)
    by_purpose = sorted(maps, key=lambda each: not each.map.card.kind.finds_tumour)
    for snapshot in by_purpose:
        (listing.add_tumour if snapshot.map.card.kind.finds_tumour else listing.add_unfamiliar)(snapshot)
    listing.add_recorded(recorded)
    deposit_of = {verdict.id: deposit for deposit in deposits for verdict in deposit.verdicts}
    for each in verdicts:
        group: ListGroup = (
            DRAWN if each.source == DRAWN else "tumour" if kind_of(each.source).finds_tumour else "unfamiliar"
        )
        group, rank = listing.verdict_ranks.get(each.id, (group, math.inf))
        item = Item.of_verdict(each, group, rank, deposit_of.get(each.id))
        if _is_cleared_by_wrong_stain(each, known.scheme):
            item.returned = f"It was called benign on {each.settled_on}, which is not known to show this tumour."
        listing.listed.append(item)

    assign_labels(listing.listed + listing.hidden)
    for item in minor_findings(listing.listed + listing.hidden, sections, deposits, known):
        item.group = "minor"
    by_group: dict[ListGroup, list[Item]] = {group: [] for group in get_args(ListGroup)}
    for item in sorted(listing.listed, key=attrgetter("source", "rank")):
        by_group[item.group].append(item)
    return tuple(item for group in by_group.values() for item in group), tuple(listing.hidden)


@dataclass
class _Listing:
    """Collects the rows of the list, one map after another."""

    verdicts: Sequence[Verdict]
    sections: Sequence[Section]
    unlike_healthy: Sequence[WholeNode]
    quality: SlideMap | None
    scheme: Scheme
    listed: list[Item] = field(default_factory=list)
    hidden: list[Item] = field(default_factory=list)
    verdict_ranks: dict[str, tuple[ListGroup, float]] = field(default_factory=dict)
    """The group and the rank of each verdict, by its id: those that the finding under it would have."""
    tumour_maps: list[MapSnapshot] = field(default_factory=list)
    ranks_used: dict[str, int] = field(default_factory=dict)
    """How many ranks each source has used. Findings at a second threshold, or from another scan, go on from there."""

    def add_tumour(self, snapshot: MapSnapshot) -> None:
        """List a tumour map's unanswered findings. Those that only the user's criteria keep off the list are hidden."""
        scores, criteria = snapshot.scores, snapshot.criteria
        items, match = self._unanswered(scores, criteria.threshold, "tumour")
        if criteria.threshold < scores.card.threshold:
            # A low threshold can fuse an open finding with a judged neighbour, so the default is consulted too.
            items += self._open_at_default(scores, items, "tumour", only_if=bool(match.answered.any()))
        listed = [item for item in items if item.size_mm >= criteria.min_size_mm][: criteria.limit]
        if criteria.threshold > scores.card.threshold:
            self.hidden += self._open_at_default(scores, listed, "tumour")
        elif len(listed) < len(items):
            shown = set(listed)
            self.hidden += [item for item in items if item not in shown]
        self.listed += listed
        self.verdict_ranks |= {key: ("tumour", rank) for key, rank in match.ranks.items()}
        self.listed += self._suspect(scores, criteria.threshold)
        self.tumour_maps.append(snapshot)

    def add_unfamiliar(self, snapshot: MapSnapshot) -> None:
        """List an anomaly map's unanswered regions. Those that the detector calls normal get a group of their own."""
        scores, findings = snapshot.scores, self._unfamiliar(snapshot.scores, snapshot.criteria)
        missed = np.full(len(findings), bool(self.tumour_maps) and not self.scheme.unscreened)
        for tumour in self.tumour_maps:
            missed &= called_normal(findings, tumour.scores.values, tumour.scores.grid, tumour.required_threshold)
        match = scores.match(findings, [each for each in self.verdicts if not _gives_tissue_back(each)])
        places: dict[int, tuple[ListGroup, int]] = {}
        for i, finding in enumerate(findings):
            places[finding.rank] = "missed" if missed[i] else "unfamiliar", finding.rank
            if not match.answered[i]:
                self.listed.append(Item.of_finding(finding, scores, *places[finding.rank], match.grown[i]))
        self.verdict_ranks |= {key: places[rank] for key, rank in match.ranks.items()}

    def add_recorded(self, recorded: Sequence[RecordedScan]) -> None:
        """List what other scans left open, unless a map that is listed already marks the same place."""
        marked = [(each.scores, each.required_threshold) for each in self.tumour_maps]
        for scan in recorded:
            scores, threshold = scan.scores, scan.record.threshold
            items, _ = self._unanswered(scores, threshold, "earlier")
            if threshold < scores.card.threshold:
                items += self._open_at_default(scores, items, "earlier")
            items += [item for item in self._suspect(scores, threshold) if item.is_open]
            points = [(item.x_um, item.y_um) for item in items]
            is_listed = np.zeros(len(items), bool)
            for other, its_threshold in marked:
                is_listed |= other.at(points) > its_threshold
            for snapshot in self.tumour_maps:
                if snapshot.key == scores.name:  # the same scan, made again, has the last word wherever it has been
                    is_listed |= ~np.isnan(snapshot.scores.at(points))
            self.listed += compress(items, ~is_listed)
            marked.append((scores, threshold))

    def _unfamiliar(self, scores: Scores, criteria: Criteria) -> list[Finding]:
        """Find the regions to list. A node that is work as a whole has no specks listed, and they use up no places."""
        wanted = replace(criteria, limit=None) if self.unlike_healthy else criteria
        findings = find_unfamiliar(scores.values, scores.grid, scores.card, wanted, self._spoken_for(scores.grid))
        kept = [each for each in findings if not any(_is_speck_in(node, each) for node in self.unlike_healthy)]
        # Those that a verdict has given back come last, so that the others keep their numbers.
        is_back = scores.match(kept, list(filter(_gives_tissue_back, self.verdicts))).answered
        ranked = [*compress(kept, ~is_back), *compress(kept, is_back)][: criteria.limit]
        return [replace(each, rank=rank) for rank, each in enumerate(ranked, 1)]

    def _spoken_for(self, grid: Grid) -> Iterator[Explained]:
        """Yield the tissue that has another row or a fault, so that it needs none for being unfamiliar."""
        for each in self.tumour_maps:
            findings = each.scores.find(each.required_threshold)
            unjudged = list(compress(findings, ~each.scores.match(findings, self.verdicts).answered))
            yield Explained.by_findings(unjudged, each.scores.grid)
        standing = (each for each in self.verdicts if kind_of(each.source).finds_tumour and each.call != "benign")
        if cells := [cells_in(each.outline, grid, grid.cell_um) for each in standing]:
            yield Explained(np.concatenate(cells), grid)
        if self.quality:
            yield explained_by(self.quality)

    def _suspect(self, scores: Scores, threshold: float) -> list[Item]:
        """List stain that may be an artefact, unless so low a threshold lists it anyway.

        In a node it needs a verdict.
        """
        if not (findings := scores.suspect):
            return []
        match, after_rank = scores.match(findings, self.verdicts), self._reserve_ranks(scores, len(findings))
        nodes = shapely.union_all([each.outline for each in self.sections])
        groups: dict[int, ListGroup] = {
            each.rank: "suspect" if _could_count(each, nodes) else "stray" for each in findings
        }
        self.verdict_ranks = {key: (groups[n], after_rank + n) for key, n in match.ranks.items()} | self.verdict_ranks
        return [
            Item.of_finding(each, scores, groups[each.rank], after_rank + each.rank, grown)
            for each, done, grown in zip(findings, match.answered.tolist(), match.grown.tolist(), strict=True)
            if not done and SUSPECT * each.score <= threshold
        ]

    def _open_at_default(
        self, scores: Scores, known: Sequence[Item], group: ListGroup, only_if: bool = True
    ) -> list[Item]:
        """List the open findings at the default threshold that none of `known` stands for.

        Their ranks are reserved even if `only_if` is False, so that later rows keep their numbers.
        """
        findings = scores.find(scores.card.threshold)
        first_rank = self._reserve_ranks(scores, len(findings))
        if not only_if:
            return []
        taken = np.zeros(scores.values.size, bool)
        taken[cells_of([item.subject for item in known if isinstance(item.subject, Finding)])[0]] = True
        cells, owners = cells_of(findings)
        others = [findings[i] for i in np.flatnonzero(np.bincount(owners, taken[cells]) == 0).tolist()]
        return _items(others, scores, scores.match(others, self.verdicts), group, first_rank)

    def _unanswered(self, scores: Scores, threshold: float, group: ListGroup) -> tuple[list[Item], VerdictMatch]:
        findings = scores.find(threshold)
        match = scores.match(findings, self.verdicts)
        return _items(findings, scores, match, group, self._reserve_ranks(scores, len(findings))), match

    def _reserve_ranks(self, scores: Scores, number: int) -> int:
        """Set aside some ranks of a source, and return the last one before them."""
        used = self.ranks_used.get(scores.card.source, 0)
        self.ranks_used[scores.card.source] = used + number
        return used


def _is_speck_in(node: WholeNode, finding: Finding) -> bool:
    """Return whether an unfamiliar region is a small one in a node.

    A region that is much of the node by itself may be a missed deposit, which one key confirms.
    """
    is_inside = node.section.outline.dwithin(shapely.Point(finding.x_um, finding.y_um), _CAPSULE_UM)
    return is_inside and not node.areas.is_much(finding.area_mm2)


def _is_cleared_by_wrong_stain(verdict: Verdict, scheme: Scheme) -> bool:
    """Return whether a finding was called benign on an immunostain that is not known to show the scheme's tumour."""
    stain = re.search(r"\(([^()]*)immunostain\)$", verdict.settled_on)
    return verdict.call == "benign" and stain is not None and not scheme.is_shown_by(stain[1])


def _gives_tissue_back(verdict: Verdict) -> bool:
    """Return whether a verdict lets its tissue be listed as unfamiliar again.

    That a finding is no carcinoma does not say why its tissue is unfamiliar.
    """
    return verdict.call == "benign" and kind_of(verdict.source).finds_tumour


def _could_count(finding: Finding, nodes: BaseGeometry) -> bool:
    """Return whether it lies in a node, or is so large that it may be one that was not proposed."""
    if nodes.is_empty or finding.area_mm2 >= MICROMETASTASIS_MM2:
        return True
    rows, cols = np.divmod(finding.cells, finding.heatmap.values.shape[1])
    cells = shapely.multipoints((np.stack([cols, rows], axis=1) + 0.5) * finding.heatmap.cell_um)
    return bool(nodes.dwithin(cells, _CAPSULE_UM))


def _items(
    findings: Sequence[Finding], scores: Scores, match: VerdictMatch, group: ListGroup, after_rank: int
) -> list[Item]:
    rows = zip(findings, match.answered.tolist(), match.grown.tolist(), strict=True)
    return [
        Item.of_finding(each, scores, group, after_rank + each.rank, grown) for each, done, grown in rows if not done
    ]
