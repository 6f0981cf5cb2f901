"""Tells each slide what its nodes hold on their other levels, which may spare some of its findings a verdict."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from napari_histo_anomaly.case.nodes import Node
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.review.deposits import Largest


def share_largest_deposits(reviews: Iterable[SlideReview], nodes: Sequence[Node]) -> bool:
    """Give each review the largest deposits on its nodes' other sections. Returns whether any review has changed."""
    by_slide: dict[str, dict[int, Largest]] = defaultdict(dict)
    for node in (each for each in nodes if len(each.sections) > 1):
        measured = [(node.section_of(each), each) for each in node.deposits if not each.deposit.needs_measuring]
        for slide, section in node.sections:
            if others := [Largest(one.size_mm, one.size_class) for at, one in measured if at != (slide, section)]:
                by_slide[slide.info.fingerprint][section.number] = Largest.of(others)
    changes = [review.follow_levels(by_slide[review.info.fingerprint]) for review in reviews]
    return any(changes)
