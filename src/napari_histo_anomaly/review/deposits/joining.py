"""Joins confirmed verdicts into contiguous deposits, and measures them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import shapely

from napari_histo_anomaly.findings import greatest_dimension_mm
from napari_histo_anomaly.review.deposits.cells import CellTotal
from napari_histo_anomaly.review.deposits.deposit import Deposit, foci
from napari_histo_anomaly.review.deposits.placing import placed
from napari_histo_anomaly.review.store.records import Section, Verdict
from napari_histo_anomaly.schemes import SIZE_CLASSES, Scheme


def find_deposits(verdicts: Sequence[Verdict], sections: Sequence[Section], scheme: Scheme) -> tuple[Deposit, ...]:
    """Join the tumour verdicts that touch into deposits, the largest first. Sizes are never added."""
    confirmed = sorted((each for each in verdicts if each.call == "tumour"), key=lambda each: -each.size_mm)
    if not confirmed:
        return ()
    nodes = shapely.STRtree([each.outline for each in sections])
    groups = foci([each.body for each in confirmed], within_um=0)
    deposits = [placed(_measured([confirmed[i] for i in group], scheme), sections, nodes) for group in groups]
    return tuple(_with_cell_totals(sorted(deposits, key=lambda each: -each.size_mm)))


def _with_cell_totals(largest_first: Sequence[Deposit]) -> Iterator[Deposit]:
    """Give each section's largest deposit the total of its cells. Cells never add up across sections."""
    homes = [each.shares[0].section.number if each.shares else each.verdicts[0].id for each in largest_first]
    verdicts: dict[int | str, list[Verdict]] = defaultdict(list)
    for home, deposit in zip(homes, largest_first, strict=True):
        verdicts[home] += deposit.verdicts
    for home, deposit in zip(homes, largest_first, strict=True):
        if (total := CellTotal.of(verdicts.pop(home, []))).most:
            deposit = replace(deposit, section_cells=total)
            main = [each._replace(size_class=deposit.size_class) for each in deposit.shares[:1]]
            deposit = replace(deposit, shares=(*main, *deposit.shares[1:]))
        yield deposit


def _measured(verdicts: Sequence[Verdict], scheme: Scheme) -> Deposit:
    """Measure the deposit that some touching verdicts make. They are given with the largest first."""
    largest, classes = verdicts[0], [each.override or scheme.size_class(each.size_mm) for each in verdicts]
    if len(verdicts) == 1:
        return Deposit((largest,), largest.outline, largest.size_mm, classes[0], scheme)
    outline = shapely.union_all([each.outline for each in verdicts])
    # The parts that stick out add to the largest one's frozen size, which may have come from the ruler.
    beyond_mm = greatest_dimension_mm(shapely.union_all([each.body for each in verdicts])) - greatest_dimension_mm(
        largest.body
    )
    size_mm = largest.size_mm + max(beyond_mm, 0) / largest.rescale
    # A class that was set for one part does not cap a whole that is larger.
    classes += [scheme.size_class(size_mm)] * (round(beyond_mm, 3) > 0)
    return Deposit(tuple(verdicts), outline, size_mm, max(classes, key=SIZE_CLASSES.index), scheme)
