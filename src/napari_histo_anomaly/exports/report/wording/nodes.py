"""A case's nodes by part and block, each with its result."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from napari_histo_anomaly.case import Block, CaseSlide, CaseSummary, Node, Part
from napari_histo_anomaly.exports.report.document import Heading, LabelledRow, RowGroup, Table
from napari_histo_anomaly.exports.report.wording.phrases import slides_text
from napari_histo_anomaly.map_kinds import STAIN_TITLES
from napari_histo_anomaly.review import size_text

_NUMBERED = re.compile(r"(.+, node|Node) (\d{1,4})")
_SHORTEST_RUN = 3
_SENTINEL = {True: "sentinel", False: "not sentinel", None: ""}


def nodes_by_block(case: CaseSummary) -> Iterator[Heading | Table]:
    """Give each part a heading, and a table of its blocks."""
    for part in case.parts:
        if title := part_title(part):
            yield Heading(title, is_minor=True)
        yield Table(tuple(_block(case, part, block) for block in part.blocks))


def part_title(part: Part) -> str:
    """Write a part's title, such as "Part A: left axilla, sentinel". Empty if nothing is stated."""
    side = "" if part.side in part.site.casefold().split() else part.side
    no_side = "side not specified" if part.is_side_unspecified and not part.side else ""
    place = f"{side} {part.site}".strip() if part.site else side and f"{side} side"
    facts = ", ".join(filter(None, (place, no_side, _SENTINEL[part.sentinel])))
    name = f"Part {part.name}" if part.name else "Specimen" if facts else ""
    return ": ".join(filter(None, (name, facts)))


def node_result(case: CaseSummary, node: Node) -> str:
    """Word a node's metastasis or the lack of one, and then any other findings."""
    return "; ".join([_tumour(case, node) if node.deposits else _no_tumour(case, node), *node.other_findings])


def node_title(node: Node) -> str:
    """Name a node, and say whether it is a sentinel node if its part's heading says otherwise."""
    if node.is_nodule or node.is_sentinel == bool(node.part.sentinel):
        return node.title
    return f"{node.title} ({_SENTINEL[node.is_sentinel]})"


def block_title(case: CaseSummary, part: Part, block: Block) -> str:
    """Write a block's title, such as "Block A1: one node, bisected". Empty if nothing is stated."""
    gross = " ".join(block.gross.split())
    name = f"Block {case.record.title_of(part, block)}" if block.name else "Gross description" if gross else ""
    return ": ".join(filter(None, (name, gross)))


def _block(case: CaseSummary, part: Part, block: Block) -> RowGroup:
    nodes = [each for each in case.nodes if (each.part.name, each.block.name) == (part.name, block.name)]
    slides = slides_text(_slide(case, each) for each in block.slides) if block.slides else ""
    rows = tuple(_rows(case, nodes))
    if not rows and _is_read_and_empty(case, block):
        rows = (LabelledRow("Lymph nodes", "None identified"),)
    return RowGroup(rows, block_title(case, part, block), slides)


def _is_read_and_empty(case: CaseSummary, block: Block) -> bool:
    """Say whether a block was searched for nodes, and has neither a section of one nor any open work."""
    states = [case.states.get(each.fingerprint) for each in block.slides if each.role == "node"]
    return bool(states) and all(each and not (each.sections or case.steps_on(each)) for each in states)


def _slide(case: CaseSummary, slide: CaseSlide) -> str:
    """Name a slide with its level and stain, as in "a.svs (level 2, H&E)"."""
    state = case.states.get(slide.fingerprint)
    level, stain = slide.level and f"level {slide.level}", state.staining.title if state else slide.stain
    details = ", ".join(filter(None, (level, stain, "" if slide.role == "node" else slide.role)))
    name = state.info.name if state else slide.name
    return f"{name} ({details})" if details else name


def _rows(case: CaseSummary, nodes: Sequence[Node]) -> Iterator[LabelledRow]:
    """Give each node a row. A run in which nothing was found shares one, as "A1, nodes 2 to 5"."""
    rows = [
        LabelledRow(node_title(each), node_result(case, each), bool(each.deposits or each.other_findings))
        for each in nodes
    ]
    for _, numbered_run in groupby(enumerate(rows), lambda numbered: _run_of(*numbered)):
        run = [row for _, row in numbered_run]
        if len(run) < _SHORTEST_RUN:
            yield from run
        else:
            (name, first), (_, last) = (row.label.rsplit(" ", 1) for row in (run[0], run[-1]))
            yield LabelledRow(f"{name}s {first} to {last}", run[0].value)


def _run_of(index: int, row: LabelledRow) -> object:
    """Give a key that neighbouring rows have in common if they may share a row."""
    numbered = None if row.stands_out else _NUMBERED.fullmatch(row.label)
    return (numbered[1], int(numbered[2]) - index, row.value) if numbered else index


def _tumour(case: CaseSummary, node: Node) -> str:
    scheme, largest = case.procedure.rules, node.largest
    is_tumour_deposit = node.is_nodule and not scheme.nodule.is_node
    text = scheme.nodule.title if is_tumour_deposit else scheme.size_title(largest.size_class)
    text += f", {size_text(node.largest_mm or 0)}" if scheme.reports_sizes else ""
    section = node.section_of(largest)
    cut = node.cut_of(section) if section else largest.slide.staining.title
    return text if cut == STAIN_TITLES["he"] else f"{text} ({cut})"


def _no_tumour(case: CaseSummary, node: Node) -> str:
    # A slide of its part that has never been opened may be another level of it.
    of_part = {slide.fingerprint for block in node.part.blocks for slide in block.slides}
    is_incomplete = any(step.is_unopened and step.slide.fingerprint in of_part for step in case.steps)
    if is_incomplete or not node.is_settled or not any(slide.shows_tumour for slide, _ in node.sections):
        return "Nothing confirmed yet"
    if not case.procedure.rules.categories:
        return "Nothing confirmed"
    return "No metastasis" if node.other_findings else "No tumour"  # a lymphoma is a tumour too
