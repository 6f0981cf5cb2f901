"""Which blocks are counted together. A block is counted alone, unless a node is stated to fill several."""

from collections.abc import Iterator
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from napari_histo_anomaly.case.gross import Gross, block_key
from napari_histo_anomaly.case.layout import Block, CaseRecord, CaseSlide, Part


@dataclass(frozen=True, eq=False)
class BlockGroup:
    """One block, or the blocks that a gross description joins."""

    title: str
    """Its name, such as "A1" or "A1-A3". It is empty if the block is not known."""
    part: Part
    blocks: tuple[Block, ...]
    absent: tuple[str, ...]
    """The blocks that the gross description names, and of which the case has no slide."""
    may_repeat: tuple[str, ...]
    """The fingerprints of the slides of which its own may be further levels. There are none if its block is known."""

    @property
    def slides(self) -> list[CaseSlide]:
        """Its slides that hold nodes."""
        return [slide for block in self.blocks for slide in block.slides if slide.role == "node"]

    @property
    def stated(self) -> int | None:
        """How many nodes it holds, if the gross descriptions say so and agree."""
        return None if self.is_contradicted else next((each.nodes for each in self._statements), None)

    @property
    def is_contradicted(self) -> bool:
        """Whether its blocks' descriptions disagree. "One node" fits a block that is a piece of one."""
        return len(self._statements) > 1 and any(each.nodes != 1 for each in self._statements)

    @property
    def _statements(self) -> set[Gross]:
        return {block.stated for block in self.blocks if block.stated}


def groups_of(record: CaseRecord) -> Iterator[BlockGroup]:
    """Yield a case's blocks, grouped where a gross description names several."""
    for part in record.parts:
        blocks = {block_key(block.name): block for block in part.blocks}
        joined = DisjointSet(blocks)
        for key, block in blocks.items():
            for other in filter(blocks.__contains__, map(block_key, _named_by(block))):
                joined.merge(key, other)
        members: dict[str, list[Block]] = {}
        for key, block in blocks.items():
            members.setdefault(joined[key], []).append(block)
        for first, *others in members.values():
            named = (name for block in (first, *others) for name in _named_by(block))
            absent = dict.fromkeys(name for name in named if block_key(name) not in blocks)
            title = record.title_of(part, first) + (f"-{others[-1].name}" if others else "")
            yield BlockGroup(title, part, (first, *others), tuple(absent), tuple(_may_repeat(record, part, first)))


def _may_repeat(record: CaseRecord, part: Part, block: Block) -> Iterator[str]:
    for other in () if block.name else record.places():
        if other.block is not block and other.slide.role == "node" and (other.part is part or not part.name):
            yield other.slide.fingerprint


def _named_by(block: Block) -> tuple[str, ...]:
    return block.stated.blocks if block.stated else ()
