"""The report's items that a recipient would miss. The stage does not wait for them, but the signature does."""

from collections.abc import Iterator, Sequence

from napari_histo_anomaly.case.choices import Choice, OpenQuestion
from napari_histo_anomaly.case.layout import CaseRecord, Part
from napari_histo_anomaly.case.nodes import Node
from napari_histo_anomaly.case.staging.statements import lymph_nodes, stated
from napari_histo_anomaly.review import ReviewState, Step

_SENTINEL = {"Sentinel": {"sentinel": True}, "Not sentinel": {"sentinel": False}}
_SIDE: dict[str, dict] = {
    "Left": {"side": "left"},
    "Right": {"side": "right"},
    "Not specified": {"is_side_unspecified": True},
}


def unstated_items(record: CaseRecord, slides: Sequence[ReviewState], nodes: Sequence[Node]) -> Iterator[OpenQuestion]:
    """Ask for each item that the case's scheme needs, with only the answers that fit what is confirmed."""
    if not slides:
        return
    procedure, scheme, info = stated(record.procedure, slides, nodes), record.procedure.rules, slides[0].info

    def ask(topic: str, answers: dict[str, dict], part: Part | None = None) -> OpenQuestion:
        choices = (
            Choice(title, "state", info.fingerprint, part=part.name if part else None, stated=tuple(fields.items()))
            for title, fields in answers.items()
        )
        return OpenQuestion(Step("report item", info, topic=topic), tuple(choices))

    for part in record.parts:
        its_nodes = [node for node in lymph_nodes(scheme, nodes) if node.part.name == part.name]
        of_part = f" of part {part.name}" if part.name else ""
        if scheme.reports_sentinel and part.sentinel is None and not all(map(_has_own_status, its_nodes)):
            yield ask(f"Sentinel status{of_part}", _SENTINEL, part)
        if scheme.has_sides and its_nodes and not (part.side or part.is_side_unspecified):
            yield ask(f"Side{of_part}", _SIDE, part)
    has_tumour = any(node.deposits for node in lymph_nodes(scheme, nodes))
    for question in scheme.questions:
        if procedure.asks(question, has_tumour) and procedure.answer(question) is None:
            unfit = question.denies_tumour if has_tumour else question.needs_tumour
            fitting = ((answer, text) for answer, text in question.answers.items() if answer not in unfit)
            yield ask(question.title, {text.capitalize(): {question.key: answer} for answer, text in fitting})


def _has_own_status(node: Node) -> bool:
    return any(section.sentinel is not None for _, section in node.sections)
