"""One contiguous deposit of confirmed tumour, and how sure its size class is."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import longest_line
from napari_histo_anomaly.review.deposits.cells import CellTotal
from napari_histo_anomaly.review.store.records import DepositSite, Section, Verdict
from napari_histo_anomaly.schemes import SIZE_CLASSES, Scheme, SizeClass

# However sharp its outline is, a size from a model is trusted no further than a tenth, or than this.
_LEAST_ERROR_MM = 0.03

DepositPlace = Literal["node", "undecided"] | DepositSite
_WHERE: dict[DepositPlace, str] = {
    "node": "in {}",
    "beside": "beside {}",
    "extension": "extension of {}",
    "vessel": "lymphovascular invasion away from any node, not counted",
    "undecided": "outside every node",
}


class Share(NamedTuple):
    """What a deposit adds to one node."""

    section: Section
    size_mm: float
    size_class: SizeClass


class ClassRange(NamedTuple):
    """The size classes that a deposit may really have."""

    assured: SizeClass
    """The class that stands even if the models' size and count are quite wrong."""
    least: SizeClass
    most: SizeClass
    """The highest class that their errors allow. `least` is the lowest."""


@dataclass(frozen=True)
class Deposit:
    """One contiguous deposit of tumour: confirmed verdicts that touch."""

    verdicts: tuple[Verdict, ...]
    """Its parts, the largest first."""
    outline: BaseGeometry
    size_mm: float
    class_by_size: SizeClass
    scheme: Scheme
    place: DepositPlace = "undecided"
    shares: tuple[Share, ...] = ()
    """The nodes that it counts in. The first holds most of it, and takes its whole size."""
    section_cells: CellTotal | None = None
    """The total of a section's counted cells, if this is that section's largest deposit."""
    is_cut_off: bool = False
    """Whether it borders on unreadable tissue, under which it may go on."""

    @property
    def size_class(self) -> SizeClass:
        """Its class by size, or a higher one if its cells, or the scheme's rule on nodules, make it so."""
        return self._raised(self.class_by_size, self.crowd)

    @property
    def size_title(self) -> str:
        """What its scheme calls a deposit of its class, such as "Micrometastasis"."""
        return self.scheme.size_title(self.size_class)

    @property
    def size_code(self) -> str:
        return self.scheme.size_code(self.size_class)

    @property
    def crowd(self) -> int:
        """The total of cells that it carries, if so many make a micrometastasis, and otherwise 0."""
        cells = self.section_cells.cells if self.section_cells else 0
        return cells if self.scheme.is_crowd(cells) else 0

    @property
    def axis(self) -> BaseGeometry:
        """The line along which its size was measured: the user's ruler, or else the longest across it."""
        return self.verdicts[0].ruler or longest_line(self.body)

    @property
    def body(self) -> BaseGeometry:
        """Its outline without any scattered cells that were confirmed along with it."""
        return shapely.union_all([verdict.body for verdict in self.verdicts]) if self.cell_count else self.outline

    @property
    def cell_count(self) -> int:
        """The number of its cells, as far as they were counted."""
        return sum(verdict.cell_count or 0 for verdict in self.verdicts)

    def where_among(self, title_of: Callable[[Section], str]) -> str:
        """Say where it lies, such as "in A1, node 2", with the names that its case gives the sections."""
        titles = " and ".join(title_of(share.section) for share in self.shares)
        if self.place == "nodule":
            return f"a {self.scheme.nodule.title.lower()}, {self.scheme.nodule.counted}"
        return f"partly outside {titles}" if self.place == "undecided" and titles else _WHERE[self.place].format(titles)

    @property
    def can_be_placed(self) -> bool:
        """Whether the user can say what it is. They cannot if it lies wholly in one outlined node."""
        if self.place != "node" or len(self.shares) > 1:
            return True
        return (section := self.shares[0].section).is_stand_in or not section.outline.covers(self.outline)

    @property
    def spans_gap(self) -> bool:
        """Whether it is measured across a gap between foci that were merged."""
        parts = shapely.get_parts(self.body)
        return len(parts) > 1 and len(foci(parts)) > 1

    @property
    def is_overridden(self) -> bool:
        """Whether its class is one that the user has set."""
        return any(verdict.override == self.size_class for verdict in self.verdicts)

    @property
    def near_boundary(self) -> bool:
        """Whether its errors allow classes that the scheme tells apart."""
        _, least, most = self.classes()
        return self.scheme.tells_apart(least, most)

    @property
    def needs_measuring(self) -> bool:
        """Whether some of it was measured at another pixel size."""
        return any(verdict.needs_measuring for verdict in self.verdicts)

    @property
    def is_size_settled(self) -> bool:
        """Whether its size is the user's own, or they have accepted it as it is now."""
        lead = self.verdicts[0]
        if lead.is_users_size and (_same(self.size_mm, lead.size_mm) or all(v.is_users_size for v in self.verdicts)):
            return True
        return lead.size_accepted and _same(self.size_mm, lead.accepted_mm or self._size_once_accepted_mm())

    @property
    def is_settled(self) -> bool:
        """Whether nothing about its size or its total of cells is left to accept."""
        return self.is_size_settled and (self.section_cells is None or self.section_cells.is_settled)

    @property
    def is_count_in_question(self) -> bool:
        """Whether an estimate of cells makes it a micrometastasis, or may."""
        total = self.section_cells
        is_open = total is not None and not total.is_settled and self.scheme.is_crowd(total.most)
        return is_open and self.class_by_size == "itc"

    def classes(self, share: Share | None = None) -> ClassRange:
        """Return the classes that the whole deposit may have, or its share in one node."""
        if share and share is not self.shares[0]:
            return self._classes_by_size(share.size_mm, share.size_class)
        by_size = self._classes_by_size(self.size_mm, self.class_by_size)
        total = self.section_cells
        cells = (min(total.assured, total.least), total.least, total.most) if total else (0, 0, 0)
        return ClassRange(*map(self._raised, by_size, cells))

    def _raised(self, by_size: SizeClass, cells: int) -> SizeClass:
        """Raise the lowest class to "micro" if there are enough cells, or it is a nodule that counts at any size."""
        counts_anyway = self.place == "nodule" and self.scheme.nodule.counts_at_any_size
        return "micro" if by_size == "itc" and (counts_anyway or self.scheme.is_crowd(cells)) else by_size

    def _classes_by_size(self, size_mm: float, its_class: SizeClass) -> ClassRange:
        """Return the classes that a size allows, given the models' errors and what the user has settled."""
        # A class that the deposit had while the scan ran is not given up before the user has seen the new size.
        earlier_mm = [each.provisional_mm for each in self.verdicts if each.provisional_mm]
        size_class, by_rank = self.scheme.size_class, SIZE_CLASSES.index
        # After a change of pixel size it is measured again, and may then be smaller.
        scale = min(1, self.verdicts[0].rescale) if self.needs_measuring else 1
        if self.is_size_settled or (self.is_overridden and not earlier_mm):
            least = its_class if scale == 1 else min(size_class(size_mm * scale), its_class, key=by_rank)
            return ClassRange(least, least, its_class)
        under_mm, over_mm = (
            max(size_mm / 10, _LEAST_ERROR_MM, *(each.size_error_um[end] / 1000 for each in self.verdicts))
            for end in (0, 1)
        )
        most_mm = math.inf if self.is_cut_off else max([size_mm + over_mm, *earlier_mm])
        least, most = size_class((size_mm - under_mm) * scale), size_class(most_mm)
        return ClassRange("itc", min(least, its_class, key=by_rank), max(most, its_class, key=by_rank))

    def _size_once_accepted_mm(self) -> float:
        """Return the accepted size where none is stored: its own if every part is marked as accepted, or else 0."""
        return self.size_mm if all(each.size_accepted for each in self.verdicts) else 0


def _same(one_mm: float, other_mm: float) -> bool:
    return abs(one_mm - other_mm) < 0.0005


def foci(outlines: Sequence[BaseGeometry] | np.ndarray, within_um: float = 10) -> list[list[int]]:
    """Group the indices of outlines that no gap separates. By default, a gap is wider than one cell of tissue."""
    pairs = shapely.STRtree(outlines).query(outlines, "dwithin", within_um)
    number, labels = connected_components(coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(outlines),) * 2))
    groups: list[list[int]] = [[] for _ in range(number)]
    for index, label in enumerate(labels):
        groups[label].append(index)
    return groups
