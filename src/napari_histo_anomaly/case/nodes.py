"""A lymph node of a case, with its sections on any slides and the tumour in them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from napari_histo_anomaly.case.layout import Block, Part, natural_order
from napari_histo_anomaly.case.levels import SectionOn
from napari_histo_anomaly.review import Deposit, ReviewState, Section, WholeNode
from napari_histo_anomaly.review.deposits import ClassRange
from napari_histo_anomaly.schemes import SIZE_CLASSES, SizeClass

_LEVEL_IN_NAME = re.compile(r"(?<![a-z])(?:level|lvl|l)[ _-]?(\d{1,2})(?!\d)", re.IGNORECASE)


class CountedDeposit(NamedTuple):
    """A deposit as it counts in one node, with the size and the class that it has there."""

    slide: ReviewState
    deposit: Deposit
    size_mm: float
    size_class: SizeClass
    classes: ClassRange


@dataclass
class Node:
    """A lymph node, which may have sections on several slides, or a separate nodule of tumour, which has none."""

    title: str
    sections: list[SectionOn]
    deposits: list[CountedDeposit]
    part: Part
    block: Block
    """The first of its blocks, if it fills several."""
    levels: Mapping[str, str] = field(default_factory=dict)
    """The stated level of each of the case's slides, by fingerprint."""

    @property
    def examined(self) -> bool:
        """Whether all its sections are marked as examined."""
        return all(section.examined for _, section in self.sections)

    @property
    def has_unreadable(self) -> bool:
        """Whether some of it is unreadable, and has not been examined elsewhere."""
        return any(slide.unreadable_mm2(section) for slide, section in self.sections)

    @property
    def is_settled(self) -> bool:
        """Whether all of it is examined, and nothing on its slides could still make it positive."""
        is_waiting = any(
            slide.open_items or slide.unplaced or slide.needs_control or not slide.staining.is_certain
            for slide, _ in self.sections
        )
        to_clear = (each for slide, its in self.sections for each in slide.regions_to_clear if its in each.sections)
        is_doubtful = any(each.is_open for each in to_clear)
        is_unlike = any(each.is_open for each in self.wholes)
        return self.examined and not (self.has_unreadable or is_waiting or is_doubtful or is_unlike)

    @property
    def wholes(self) -> list[WholeNode]:
        """Each of its sections as a whole, with its unfamiliar share and the user's answers."""
        return [slide.whole_node(section) for slide, section in self.sections]

    @property
    def other_findings(self) -> list[str]:
        """What the user has found in it besides a metastasis. The stage does not count these."""
        return list(dict.fromkeys(text for each in self.wholes for text in each.findings))

    @property
    def size_class(self) -> SizeClass | None:
        """The class of its largest deposit, or None if it has no deposit."""
        return self.largest.size_class if self.deposits else None

    @property
    def largest(self) -> CountedDeposit:
        """The largest deposit of the highest class. The node must have one."""
        return max(self.deposits, key=lambda each: (SIZE_CLASSES.index(each.size_class), each.size_mm))

    @property
    def largest_mm(self) -> float | None:
        return max((each.size_mm for each in self.deposits), default=None)

    def cut_of(self, section: SectionOn) -> str:
        """Describe a section's level and stain, such as "level 2, H&E".

        The only section of a node has no level, unless one is stated.
        """
        slide, its = section
        level = its.level or self.levels.get(slide.info.fingerprint)
        level = level or (_level_of(section, self.sections) if len(self.sections) > 1 else "")
        return f"level {level}, {slide.staining.title}" if level else slide.staining.title

    def section_of(self, counted: CountedDeposit) -> SectionOn | None:
        """Return the section in which a deposit counts, or None for a separate nodule."""
        holding = ((counted.slide, share.section) for share in counted.deposit.shares)
        return next((each for each in holding if each in self.sections), None)

    @property
    def is_nodule(self) -> bool:
        return not self.sections

    @property
    def is_sentinel(self) -> bool:
        """Whether it is a sentinel node, by what the user has said of this node, or else of its part."""
        stated = [section.sentinel for _, section in self.sections if section.sentinel is not None]
        return any(stated) if stated else bool(self.part.sentinel and self.sections)


class NodeIndex:
    """Finds the node of a section, given with its slide's fingerprint."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = {(slide.info.fingerprint, its.number): node for node in nodes for slide, its in node.sections}

    def node_of(self, fingerprint: str, section: Section) -> Node | None:
        """Return a section's node, or None if the section does not count as one."""
        return self._nodes.get((fingerprint, section.number))

    def title_of(self, fingerprint: str, section: Section) -> str:
        """Return the title of a section's node, or the section's own if that node has neither a block nor a name.

        Such a node is called after its first slide, which would mislead on another.
        """
        node = self.node_of(fingerprint, section)
        is_named = node and (node.block.name or any(each.name for _, each in node.sections))
        return node.title if node and is_named else section.title


def _level_of(end: SectionOn, sections: Sequence[SectionOn]) -> str:
    """Guess a level that is not stated: from the file's name, or else from the section's place among its node's."""
    slide, _ = end
    named = _LEVEL_IN_NAME.search(slide.info.name)
    if named and sum(other is slide for other, _ in sections) == 1:
        return str(int(named[1]))
    ordered = sorted(sections, key=lambda each: (natural_order(each[0].info.name.rpartition(".")[0]), each[1].number))
    return str(ordered.index(end) + 1)
