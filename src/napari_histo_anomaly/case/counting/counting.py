"""Makes a case's list of nodes, block by block."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from napari_histo_anomaly.case.choices import OpenQuestion
from napari_histo_anomaly.case.counting.block_count import BlockCount
from napari_histo_anomaly.case.counting.groups import groups_of
from napari_histo_anomaly.case.counting.nodules import count_nodules
from napari_histo_anomaly.case.counting.same_node import SameNode, SectionKey
from napari_histo_anomaly.case.layout import CaseRecord
from napari_histo_anomaly.case.levels import Link, SectionMatcher, SectionOn
from napari_histo_anomaly.case.nodes import CountedDeposit, Node
from napari_histo_anomaly.migrations.node_names import SectionName, joined_by_title, recount_notes
from napari_histo_anomaly.review import ReviewState
from napari_histo_anomaly.storage import folded


@dataclass(frozen=True)
class Counting:
    """A case's nodes, and all that is still unsure about them."""

    slides: tuple[ReviewState, ...]
    """The states of the slides on which the nodes were counted."""
    nodes: tuple[Node, ...]
    fewest: tuple[Node, ...] | None
    """The nodes, joined as far as the open questions allow. None if no answer can join any."""
    links: tuple[Link, ...]
    proposals: tuple[Link, ...]
    questions: tuple[OpenQuestion, ...]
    notes: tuple[str, ...]
    to_compare: frozenset[str]
    """The fingerprints of the slides whose alignment could change the count."""


def count_nodes(record: CaseRecord, states: Mapping[str, ReviewState], matcher: SectionMatcher) -> Counting:
    """Count the nodes on those of a case's slides that have a state, given by fingerprint."""
    blocks = [BlockCount(group, states, matcher, not record.accession) for group in groups_of(record)]
    slides = [slide for block in blocks for slide in block.slides]
    stored = matcher.links(slides)
    decided = [link for link in stored if link.is_same is not None]
    answered = {link.ends for link in decided}
    by_old_names = _links_by_old_names(record, slides)
    unclear = [link for link in by_old_names if not link.is_same and link.ends not in answered]

    same = SameNode((each for block in blocks for each in block.sections), [*decided, *by_old_names])
    for part in record.parts:
        same.join_by_name([each for block in blocks if block.group.part is part for each in block.sections])
    proposals, links = same.propose(unclear), [*decided, *unclear]
    for block in blocks:
        links += (matches := [link for link in stored if link.is_same is None and block.is_within_a_block(link)])
        block.join(same, matches)
        proposals += block.proposals

    nodules, questions = _nodules(record, blocks, len(slides) > 1)
    nodes = [*_nodes(record, blocks, same), *nodules]
    for block in (each for each in blocks if each.may_be_fewer):
        positive = (end for node in nodes if node.deposits for end in node.sections)
        repeated = (end for end in positive if end[0].info.fingerprint in block.group.may_repeat)
        same.join([*block.sections, *itertools.islice(repeated, 1)])
    recounts = (note for node in nodes for note in recount_notes(node.title, _names(node.sections)))
    return Counting(
        slides=tuple(slides),
        nodes=tuple(nodes),
        fewest=(*_nodes(record, blocks, same), *nodules) if any(each.may_be_fewer for each in blocks) else None,
        links=tuple(links),
        proposals=tuple(proposals),
        questions=(
            *(question for block in blocks for question in block.tumour_in_fat()),
            *(block.question for block in blocks if block.question),
            *questions,
        ),
        notes=(*(note for block in blocks for note in block.notes), *recounts),
        to_compare=frozenset(each for block in blocks for each in block.to_compare),
    )


def _links_by_old_names(record: CaseRecord, slides: Sequence[ReviewState]) -> list[Link]:
    old = {each.fingerprint for each in record.slides if each.predates_blocks}
    sections = [(slide, each) for slide in slides if slide.info.fingerprint in old for each in slide.sections]
    return [Link(sections[one], sections[other], is_same) for one, other, is_same in joined_by_title(_names(sections))]


def _names(sections: Sequence[SectionOn]) -> list[SectionName]:
    return [
        SectionName(slide.info.fingerprint, slide.info.name, section.title, bool(section.name), slide.counting_rules)
        for slide, section in sections
    ]


def _nodes(record: CaseRecord, blocks: Sequence[BlockCount], same: SameNode) -> Iterator[Node]:
    """Yield the nodes with their titles and deposits, each under the first block that it lies in."""
    levels = {slide.fingerprint: slide.level for slide in record.slides}
    has_several_slides = sum(len(block.slides) for block in blocks) > 1
    unlisted: dict[SectionKey, list[SectionOn]] = {
        same.node_of(sections[0]): sections
        for sections in same.by_node(each for block in blocks for each in block.sections)
    }
    typed = {folded(section.name) for sections in unlisted.values() for _, section in sections}
    for block in blocks:
        group = block.group
        numbered = (f"{group.title}, node {number}" for number in itertools.count(1))
        titles = (title for title in numbered if folded(title) not in typed)
        for slide, first in block.sections:
            if sections := unlisted.pop(same.node_of((slide, first)), None):
                title = next(titles) if group.title else first.title + f" of {slide.info.name}" * has_several_slides
                title = next((section.name for _, section in sections if section.name), title)
                yield Node(title, sections, list(_deposits_in(sections)), group.part, group.blocks[0], levels)


def _deposits_in(sections: Sequence[SectionOn]) -> Iterator[CountedDeposit]:
    for slide, section in sections:
        for deposit in slide.deposits:
            for share in deposit.shares:
                if share.section.number == section.number:
                    yield CountedDeposit(slide, deposit, share.size_mm, share.size_class, deposit.classes(share))


def _nodules(
    record: CaseRecord, blocks: Sequence[BlockCount], has_several_slides: bool
) -> tuple[list[Node], list[OpenQuestion]]:
    """Return each block's separate nodules, and any questions on how many there are."""
    nodes, questions = [], []
    for counted in blocks:
        for block in counted.group.blocks:
            part, own = counted.group.part, {each.fingerprint for each in block.slides}
            title = record.title_of(part, block)
            nodules, question = count_nodules(block, title, [s for s in counted.slides if s.info.fingerprint in own])
            questions += [question] if question else []
            for number, deposits in enumerate(nodules, 1):
                slide, deposit, *_ = deposits[0]
                unplaced = f"Nodule (finding {slide.label_of(deposit)})" + f" of {slide.info.name}" * has_several_slides
                nodes.append(Node(f"{title}, nodule {number}" if title else unplaced, [], deposits, part, block))
    return nodes, questions
