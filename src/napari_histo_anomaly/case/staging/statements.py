"""Holds the user's answers against what is confirmed in a case, so that the report agrees with itself.

An answer that does not fit is never dropped. It is open work, and the report leaves its item undecided.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

from napari_histo_anomaly.case.nodes import Node
from napari_histo_anomaly.review import ReviewState
from napari_histo_anomaly.schemes import Procedure, ReportItem, Scheme, size_text
from napari_histo_anomaly.schemes.questions import EXTENSION, TUMOUR_DEPOSITS

# The extent is typed, and rounded as it is.
_ROUNDING_MM = 0.05


def lymph_nodes(scheme: Scheme, nodes: Sequence[Node]) -> list[Node]:
    """Leave out the separate nodules, unless the scheme counts them as nodes."""
    return [node for node in nodes if scheme.nodule.is_node or not node.is_nodule]


def by_side(scheme: Scheme, nodes: Sequence[Node]) -> dict[str, list[Node]]:
    """Group the lymph nodes that are staged together. Unless they are of two tumours, that is one group, named ""."""
    nodes = lymph_nodes(scheme, nodes)
    if not (scheme.has_sides and {"left", "right"} <= {node.part.side for node in nodes}):
        return {"": nodes}
    sides = sorted({node.part.side for node in nodes})
    return {side or "side not stated": [node for node in nodes if node.part.side == side] for side in sides}


def stated(procedure: Procedure, slides: Sequence[ReviewState], nodes: Sequence[Node]) -> Procedure:
    """Add to the user's answers what they have said on the slides: extension or its lack, and tumour deposits."""
    said = {}
    if any(each.place == "extension" for slide in slides for each in slide.deposits):
        said[EXTENSION.key] = True
    elif procedure.extranodal_extension is None and _is_all_within_capsules(nodes):
        said[EXTENSION.key] = False
    if len(lymph_nodes(procedure.rules, nodes)) < len(nodes):
        said[TUMOUR_DEPOSITS.key] = True
    return procedure.model_copy(update=said)


def conflicts(procedure: Procedure, nodes: Sequence[Node]) -> Iterator[tuple[ReportItem, str]]:
    """Find the answers that contradict the deposits, each with the reason."""
    has_tumour = any(node.deposits for node in lymph_nodes(procedure.rules, nodes))
    largest_mm = max((node.largest_mm or 0 for node in nodes), default=0)
    for question in procedure.rules.questions:
        answer = procedure.answer(question)
        if answer is None or not procedure.asks(question, has_tumour=True):
            continue
        is_stated = f'"{question.answers[answer]}" is stated, but'
        if answer in (question.denies_tumour if has_tumour else question.needs_tumour):
            yield question, f"{is_stated} {'a' if has_tumour else 'no'} node has tumour"
        elif answer and question.key == EXTENSION.key and _is_all_within_capsules(nodes):
            yield (
                question,
                f"{is_stated} each node with tumour is marked as having none, which Review > Tools withdraws",
            )
        elif answer and question.has_extent and (procedure.extension_mm or 0) > largest_mm + _ROUNDING_MM:
            extent = f"{procedure.extension_mm:g} mm"  # a deposit's size includes its extension
            yield question, f"its extent of {extent} is more than the largest deposit's {size_text(largest_mm)}"


def deciding_questions(procedure: Procedure, nodes: Sequence[Node]) -> list[ReportItem]:
    """Find the unanswered questions that may change the category, however the others are answered."""
    scheme = procedure.rules
    classes = [node.size_class for node in lymph_nodes(scheme, nodes)]
    unanswered = [each for each in scheme.questions if each.must_be_stated and procedure.answer(each) is None]

    def category(*with_yes: ReportItem) -> str | None:
        found = scheme.category(classes, [*procedure.present, *with_yes])
        return found.name if found else None

    choices = [some for number in range(len(unanswered)) for some in combinations(unanswered, number)]
    return [each for each in unanswered if any(category(*some) != category(each, *some) for some in choices)]


def _is_all_within_capsules(nodes: Sequence[Node]) -> bool:
    """Return whether there is tumour, and the user has said "no extension" of every section that holds some."""
    deposits = [each for node in nodes for each in node.deposits]
    return bool(deposits) and all(
        each.deposit.shares and all(share.section.number in each.slide.statements for share in each.deposit.shares)
        for each in deposits
    )
