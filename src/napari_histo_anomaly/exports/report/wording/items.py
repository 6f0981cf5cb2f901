"""The report's items, such as "Nodes examined: 3". The case's scheme says which there are."""

from collections.abc import Sequence

from napari_histo_anomaly.case import CaseSummary, Node
from napari_histo_anomaly.case.staging import lymph_nodes
from napari_histo_anomaly.review import ReviewState
from napari_histo_anomaly.schemes import ReportItem, size_text
from napari_histo_anomaly.schemes.questions import TUMOUR_DEPOSITS

_EXTENSIVE_MM = 2
_UNDECIDED = "undecided, since what was stated does not fit the deposits"


def report_items(case: CaseSummary) -> list[tuple[str, str]]:
    """List each item's title and its value, in the order of the report."""
    scheme = case.procedure.rules
    items = [("Nodes examined", _all_nodes(case))]
    if case.sentinel_nodes or not scheme.least_nodes:  # a resection's nodes are seldom sentinel nodes
        items.append(("Sentinel nodes examined", _sentinel_nodes(case)))
    items += [(f"Nodes with {name.counted}", f"{number}") for name, number in case.stage.by_size.items()]
    if scheme.reports_sizes:
        items.append(("Largest confirmed deposit", _largest(case)))
    items += [(each.title, _answer(case, each)) for each in scheme.questions]
    if stained := [each for each in case.slides if each.staining.stain == "immunostain" or not each.shows_tumour]:
        items.append(("Immunostains", "; ".join(dict.fromkeys(map(_immunostain, stained)))))
    if case.other_findings:
        items.append(("Other findings, not counted in the stage", "; ".join(case.other_findings)))
    items += [("Lymphovascular invasion away from the nodes", "present")] * case.lymphovascular_invasion
    return items + [("Second reading", text) for text in [_second_readings(case)] if text]


def _second_readings(case: CaseSummary) -> str:
    readings = case.readings
    readers = dict.fromkeys(
        f"{each.reader}{'' if each.opinion.is_complete else ' (in part)'}" for each in readings.all if each.opinion
    )
    if not (readers and case.is_read):
        return "not compared yet" if readers else ""
    outcome = "differences were settled" if readings.settlements else "no difference remains"
    return f"by {', '.join(readers)}; {'differences are still to be settled' if case.differences else outcome}"


def _all_nodes(case: CaseSummary) -> str:
    text = _examined(lymph_nodes(case.procedure.rules, case.nodes))
    return f"{text}, {case.stage.shortfall}" if case.stage.shortfall else text


def _sentinel_nodes(case: CaseSummary) -> str:
    is_stated = case.sentinel_nodes or all(part.sentinel is not None for part in case.parts)
    return _examined(case.sentinel_nodes) if is_stated else "none stated"


def _examined(nodes: Sequence[Node]) -> str:
    examined = sum(node.examined for node in nodes)
    return f"{examined} of {len(nodes)}" if examined < len(nodes) else f"{examined}"


def _immunostain(slide: ReviewState) -> str:
    antibody, control = slide.staining.antibody or "antibody not stated", slide.staining.control
    if not slide.shows_tumour:
        return f"{slide.staining.named or antibody}, not a marker of {slide.scheme.tumour or 'tumour'}"
    if control:
        return f"{antibody}, control confirmed"
    return f"{antibody}, control not confirmed" if slide.needs_control else antibody


def _largest(case: CaseSummary) -> str:
    if largest_mm := max((node.largest_mm or 0 for node in case.nodes), default=0):
        return f"{size_text(largest_mm)}. {case.procedure.size_note}".rstrip(". ")
    return "none in a node" if any(slide.deposits for slide in case.slides) else "none"


def _answer(case: CaseSummary, question: ReportItem) -> str:
    """Word the answer to one of the scheme's questions, or say why there is none."""
    procedure = case.stated
    if any(step.task == "conflict" and step.topic == question.title for step in case.steps):
        return _UNDECIDED
    if not procedure.asks(question, has_tumour=True):
        return "no prior treatment stated"
    if (answer := procedure.answer(question)) is None:
        is_negative = procedure.rules.categories and not (case.steps or any(node.deposits for node in case.nodes))
        return question.unstated if procedure.asks(question, has_tumour=not is_negative) else "not applicable"
    text = question.answers[answer]
    if question is TUMOUR_DEPOSITS and (nodules := sum(node.is_nodule for node in case.nodes)):
        return f"{text}, {nodules} on these slides"
    return text + _extent(procedure.extension_mm) if answer and question.has_extent else text


def _extent(extent_mm: float | None) -> str:
    if not extent_mm:
        return ", extent not stated"
    return f", {extent_mm:g} mm ({'over 2 mm' if extent_mm > _EXTENSIVE_MM else '2 mm or less'})"
