"""The steps and the notes that a scheme adds to a case."""

from collections.abc import Iterator, Sequence

from napari_histo_anomaly.case.nodes import Node
from napari_histo_anomaly.case.staging.acceptance import sizes_to_accept
from napari_histo_anomaly.case.staging.statements import by_side, conflicts, deciding_questions, stated
from napari_histo_anomaly.review import ReviewState, Step
from napari_histo_anomaly.schemes import Procedure, size_class


def scheme_steps(procedure: Procedure, slides: Sequence[ReviewState], nodes: Sequence[Node]) -> list[Step]:
    """List the sizes to accept, the nodes with no useful stain, and the answers that are missing or do not fit."""
    if not slides:
        return []
    procedure, info = stated(procedure, slides, nodes), slides[0].info
    with_tumour = next((slide.info for slide in slides if slide.deposits), info)
    return [
        *(step for side in by_side(procedure.rules, nodes).values() for step in sizes_to_accept(side, procedure)),
        *(Step("marker", each.sections[0][0].info, section=each.sections[0][1]) for each in nodes if _is_unread(each)),
        *(Step("conflict", with_tumour, topic=q.title, why=why) for q, why in conflicts(procedure, nodes)),
        *(Step("question", info, topic=each.title) for each in deciding_questions(procedure, nodes)),
    ]


def scheme_notes(procedure: Procedure, nodes: Sequence[Node]) -> Iterator[str]:
    """Explain what the scheme counts in a way that the list of nodes does not show."""
    scheme = procedure.rules
    for node in nodes:
        if not node.deposits or size_class(node.largest.size_mm) != "itc":
            continue
        if cells := node.largest.deposit.crowd:
            rule = f"Over {scheme.most_isolated_cells} make a micrometastasis."
            yield f"{node.title} has about {cells} tumour cells in one section. {rule}"
        elif not scheme.categories:
            yield f"{node.title} has only 0.2 mm or less. It is counted, since that is positive in some tumours."


def _is_unread(node: Node) -> bool:
    """Return whether a node would be called negative on stains that do not show the tumour."""
    return bool(node.sections) and not node.deposits and not any(slide.shows_tumour for slide, _ in node.sections)
