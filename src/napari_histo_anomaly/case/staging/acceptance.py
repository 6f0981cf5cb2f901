"""Which of the models' sizes and cell counts the report rests on, and so wait for the user's word."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from operator import attrgetter

from napari_histo_anomaly.case.nodes import CountedDeposit, Node, NodeIndex
from napari_histo_anomaly.review import Step, count
from napari_histo_anomaly.schemes import SIZE_CLASSES, Procedure, SizeClass, largest_class, size_text


def sizes_to_accept(nodes: Sequence[Node], procedure: Procedure) -> list[Step]:
    """List the largest deposit, if the scheme reports it, and the fewest others that fix the result."""
    scheme = procedure.rules
    largest = max((each for node in nodes for each in node.deposits), key=_size_then_settled, default=None)
    if largest is None:
        return []
    required = [] if largest.deposit.is_size_settled or not scheme.reports_sizes else [largest]
    in_doubt = (each for each in _candidates(nodes) if len({each.size_class, *each.classes}) > 1)
    asked = sorted(in_doubt, key=attrgetter("size_mm"))
    for candidate in list(asked):
        without = [each for each in asked if each is not candidate]
        if _is_stage_fixed(nodes, procedure, [*required, *without]):
            asked = without
    decides = "decides the stage" if scheme.reports_sizes else "decides whether its node is positive"
    why = "is the largest deposit" if _is_stage_fixed(nodes, procedure, asked) else decides
    index = NodeIndex(nodes)
    steps = {id(each.deposit): _step(each, why, index) for each in required}
    steps |= {id(each.deposit): _step(each, decides, index) for each in reversed(asked)}
    return list(steps.values())


def _size_then_settled(counted: CountedDeposit) -> tuple[float, bool]:
    return round(counted.size_mm, 3), counted.deposit.is_size_settled


def _candidates(nodes: Sequence[Node]) -> list[CountedDeposit]:
    """List the deposit that gives each node its class, and any that may be of a higher one."""
    return [
        each
        for node in nodes
        if node.deposits and (largest := node.largest)
        for each in node.deposits
        if each is largest or SIZE_CLASSES.index(each.classes.most) > SIZE_CLASSES.index(largest.size_class)
    ]


def _is_stage_fixed(nodes: Sequence[Node], procedure: Procedure, accepted: Collection[CountedDeposit]) -> bool:
    """Return whether the stage holds, be all other sizes from a model quite wrong or as large as they may be."""
    scheme, ids = procedure.rules, {id(each.deposit) for each in accepted}

    def lowest(counted: CountedDeposit) -> SizeClass:
        is_beyond_doubt = not scheme.reports_sizes and counted.classes.least == "macro"
        return "macro" if is_beyond_doubt else counted.classes.assured

    def result(doubted: Callable[[CountedDeposit], SizeClass]) -> object:
        classes = [
            largest_class(each.size_class if id(each.deposit) in ids else doubted(each) for each in node.deposits)
            for node in nodes
        ]
        return scheme.category(classes, ()) if scheme.reports_sizes else sum(map(scheme.is_positive, classes))

    return result(lowest) == result(attrgetter("classes.most"))


def _step(counted: CountedDeposit, why: str, index: NodeIndex) -> Step:
    """Make the step that asks to accept a deposit's count of cells, if that is in question, or else its size."""
    slide, deposit = counted.slide, counted.deposit
    if deposit.is_count_in_question and deposit.section_cells:
        cells = count(deposit.section_cells.cells, "cell")
        where = deposit.where_among(partial(index.title_of, slide.info.fingerprint))
        return Step("count", slide.info, slide.item_of(deposit), why=f"about {cells} {where}")
    why = f"{size_text(deposit.size_mm)}, which {why}" + " and may go on in unreadable tissue" * deposit.is_cut_off
    return Step("size", slide.info, slide.item_of(deposit), why=why)
