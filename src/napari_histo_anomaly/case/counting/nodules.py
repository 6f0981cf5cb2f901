"""Counts the separate nodules of tumour in a block, each of which may show on several levels."""

from collections.abc import Sequence
from itertools import zip_longest
from operator import attrgetter

from napari_histo_anomaly.case.choices import Choice, OpenQuestion
from napari_histo_anomaly.case.counting.block_count import digest
from napari_histo_anomaly.case.layout import Block, Count
from napari_histo_anomaly.case.nodes import CountedDeposit
from napari_histo_anomaly.review import ReviewState, Step, count


def count_nodules(
    block: Block, title: str, slides: Sequence[ReviewState]
) -> tuple[list[list[CountedDeposit]], OpenQuestion | None]:
    """Return each nodule's deposits, and a question if nodules on different levels may be the same.

    Until it is answered they are taken to be, largest with largest, which keeps "at least" true.
    """
    by_slide = list(filter(None, map(_nodules_on, slides)))
    apart = [[each] for nodules in by_slide for each in nodules]
    if len(by_slide) < 2 or (not block.name and all(each.predates_blocks for each in block.slides)):
        return apart, None
    joined = [[each for each in rank if each] for rank in zip_longest(*by_slide)]
    basis, first = digest(sorted(each.deposit.verdicts[0].id for (each,) in apart)), by_slide[0][0].slide.info
    choices = []
    for nodules in (joined, apart):
        answer = Count(of="nodules", number=len(nodules), basis=basis)
        if answer in block.counts:
            return nodules, None
        choices.append(Choice(f"Count {count(len(nodules), 'nodule')}", "count", first.fingerprint, answer))
    why = f"{count(len(apart), 'nodule')} on {count(len(by_slide), 'slide')}"
    step = Step("nodules", first, why=why, topic=f"Block {title}" if title else "The slides without a block")
    return joined, OpenQuestion(step, tuple(choices))


def _nodules_on(slide: ReviewState) -> list[CountedDeposit]:
    """List the separate nodules on a slide, the largest first."""
    nodules = (each for each in slide.deposits if each.place == "nodule")
    counted = (CountedDeposit(slide, each, each.size_mm, each.size_class, each.classes()) for each in nodules)
    return sorted(counted, key=attrgetter("size_mm"), reverse=True)
