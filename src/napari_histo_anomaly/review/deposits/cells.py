"""How many tumour cells one section of a node holds. In some schemes, enough of them make a micrometastasis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from napari_histo_anomaly.review.store.records import Verdict

# An estimate comes from the stained area, and cells differ in size.
_ESTIMATE_FACTOR = 1.5


class CellTotal(NamedTuple):
    """The confirmed cells of one section."""

    cells: int
    """The user's total if they have given one, and otherwise `summed`."""
    summed: int
    """The sum of its findings' counts."""
    assured: int
    """How many of them the user has counted or accepted."""
    least: int
    most: int
    """The most that there may be, given the error of the estimates. `least` is the fewest."""

    @classmethod
    def of(cls, verdicts: Sequence[Verdict]) -> CellTotal:
        """Add up the cells of a section's verdicts.

        A total that the user has stated lapses when their counts change.
        """
        summed = sum(each.cell_count or 0 for each in verdicts)
        statements = [each.section_cells for each in verdicts if each.section_cells]
        if cells := next((each.cells for each in statements if each.summed == summed), None):
            return cls(cells, summed, cells, cells, cells)
        estimated = sum(each.cell_count or 0 for each in verdicts if each.is_count_estimated)
        counted = summed - estimated
        possible = [counted + estimated / _ESTIMATE_FACTOR, counted + estimated * _ESTIMATE_FACTOR]
        possible += [each.cells + summed - each.summed for each in statements]
        return cls(summed, summed, counted, round(min(possible)), round(max(possible)))

    @property
    def is_settled(self) -> bool:
        """Whether the user has counted or accepted all of them."""
        return self.assured == self.least == self.most
