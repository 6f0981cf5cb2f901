"""How many nodes a block holds: what is stated, what is found, and the question if that is not sure."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, cycle, product

from napari_histo_anomaly.case.choices import Choice, OpenQuestion
from napari_histo_anomaly.case.counting.groups import BlockGroup
from napari_histo_anomaly.case.counting.same_node import SameNode, key_of
from napari_histo_anomaly.case.layout import Block, Count
from napari_histo_anomaly.case.levels import Link, SectionMatcher, SectionOn
from napari_histo_anomaly.review import ReviewState, Step, count

_Node = Sequence[SectionOn]


class BlockCount:
    """Counts the nodes of one block, or of the blocks that one gross description joins."""

    def __init__(
        self, group: BlockGroup, states: Mapping[str, ReviewState], matcher: SectionMatcher, is_loose: bool
    ) -> None:
        self.group = group
        self.slides = [states[each.fingerprint] for each in group.slides if each.fingerprint in states]
        self.sections: list[SectionOn] = [(slide, section) for slide in self.slides for section in slide.sections]
        """Once `join` has run, those that count as nodes."""
        self.proposals: list[Link] = []
        self.question: OpenQuestion | None = None
        self.notes: list[str] = []
        self.may_be_fewer = False
        """Whether an answer to the question may join some of its nodes."""
        self.to_compare: set[str] = set()
        """The fingerprints of its slides, if aligning them could change the count."""
        self._block_of = {slide.fingerprint: block for block in group.blocks for slide in block.slides}
        self._not_compared = {
            frozenset(info.fingerprint for info in pair)
            for block in group.blocks
            for pair in matcher.not_compared([each for each in self.slides if self._block(each) is block])
        }
        """Pairs of fingerprints, or one alone for a slide whose own sections have not been compared."""
        # Without blocks, sections that cannot be compared have always counted apart.
        old = {each.fingerprint for each in group.slides if is_loose or each.predates_blocks}
        self._excused = set() if group.blocks[0].name else {pair for pair in self._not_compared if pair <= old}

    def is_within_a_block(self, link: Link) -> bool:
        first, second = (self._block_of.get(slide.info.fingerprint) for slide, _ in (link.first, link.second))
        return first is not None and first is second

    def join(self, same: SameNode, matches: Sequence[Link]) -> None:
        """Join its sections into nodes, and work out what the user has to be asked."""
        if not self.slides:
            return
        if (stated := self.group.stated) == 0:
            self.sections = [each for each in self.sections if _largest_mm([each]) or not each[1].may_be_only_fat]
        if stated == 1 and not same.has_refusal(self.sections):
            same.join(self.sections)
        self.proposals = same.propose(matches)
        nodes = same.by_node(self.sections)
        is_unsure = any(self._may_be_one(a, b, same, stated == len(nodes)) for a, b in combinations(nodes, 2))
        choices = tuple(self._choices(nodes, is_unsure))
        given = (each for block in self.group.blocks for each in block.counts)
        if answer := next((each for each in given if any(each == choice.count for choice in choices)), None):
            self._apply(answer, nodes, same)
        elif step := self._step(len(nodes), is_unsure):
            self.question = OpenQuestion(step, choices)
            is_too_many = len(nodes) > (stated or len(nodes))
            self.may_be_fewer = is_unsure or is_too_many or self.group.is_contradicted or bool(self.group.may_repeat)
        elif stated is None and any(len(pair) > 1 for pair in self._excused):
            self.notes.append(
                "Some slides have no block and have not been compared, so their nodes count apart. "
                "Give them their blocks if they are levels of the same nodes."
            )
        if answer or (stated is not None and not self.question):
            self.proposals = self._still_to_confirm(same)
        elif len(nodes) > 1:
            self.to_compare = set().union(*self._not_compared)

    def tumour_in_fat(self) -> Iterator[OpenQuestion]:
        """Ask what any tumour is that counts as a node only for want of an outline, where no node was stated."""
        for slide in self.slides if self.question and self.group.stated == 0 else ():
            for deposit in slide.deposits:
                if deposit.place == "node" and deposit.shares[0].section.may_be_only_fat:
                    why = "its block has no node, by the gross description"
                    yield OpenQuestion(Step("place", slide.info, slide.item_of(deposit), why=why))

    def _block(self, slide: ReviewState) -> Block:
        return self._block_of[slide.info.fingerprint]

    def _may_be_one(self, a: _Node, b: _Node, same: SameNode, is_as_stated: bool) -> bool:
        """Return whether two nodes lie in one block, and nothing shows that they are different.

        They are different if they lie side by side on a slide without matching. On two levels of a known block,
        sections that do not match are more likely to have failed to.
        """
        pairs = [(x, y) for (x, _), (y, _) in product(a, b) if self._block(x) is self._block(y)]
        if not pairs or same.are_told_apart(a[0], b[0]) or (_name(a) and _name(b)):
            return False
        for x, y in pairs:
            pair = frozenset((x.info.fingerprint, y.info.fingerprint))
            is_compared = pair not in self._not_compared or pair in self._excused
            if (is_compared or is_as_stated) if x is y else (is_compared and not self._block(x).name):
                return False
        return True

    def _step(self, found: int, is_unsure: bool) -> Step | None:
        """Return the step that asks about the count, or None if the count is sure."""
        group, stated = self.group, self.group.stated
        is_waiting = len(self.slides) < len(group.slides)
        if is_unsure and (stated is None or stated == found or self._not_compared - self._excused):
            cause = "have not been compared" if self._not_compared - self._excused else "do not match"
            task, why = "compare", f"some of its {len(self.sections)} sections {cause}"
        elif group.is_contradicted:
            task, why = "node count", f"the gross descriptions disagree; {found} found"
        elif group.absent:
            task, why = "node count", f"there is no slide of {', '.join(group.absent)}"
        elif stated is not None and (found > stated or (found < stated and not is_waiting)):
            task, why = "node count", f"{count(stated, 'node') if stated else 'no nodes'} stated, {found} found"
        elif group.may_repeat and found:
            task, why = "no block", "they may be levels of another block"
        else:
            return None
        return Step(task, self.slides[0].info, why=why, topic=self._title)

    @property
    def _title(self) -> str:
        return f"Block {self.group.title}" if self.group.title else "The slides without a block"

    def _choices(self, nodes: Sequence[_Node], is_unsure: bool) -> Iterator[Choice]:
        """Yield the counts that can be given without saying which section is of which node."""
        found, positive, stated = len(nodes), sum(bool(_largest_mm(each)) for each in nodes), self.group.stated
        on_a_slide = (sum(any(slide is its for its, _ in node) for node in nodes) for slide in self.slides)
        likely = [] if stated is None else [stated]
        likely += [max(on_a_slide, default=0)] if is_unsure and len(self.slides) > 1 else []
        is_one_offered = (is_unsure and stated is None) or self.group.is_contradicted
        for number in dict.fromkeys([*(each for each in likely if each < found), found, *[1] * is_one_offered]):
            if number > found or (positive and not number):
                continue
            if number in (0, 1, found) or positive < 2:
                yield self._choice(number, nodes, max(positive, 1) if 1 < number < found else 0)
                continue
            if number <= found - positive + 1:
                yield self._choice(number, nodes, positive, has_one_positive=True)
            if positive <= number:
                yield self._choice(number, nodes, positive)

    def _choice(self, number: int, nodes: Sequence[_Node], positive: int, has_one_positive: bool = False) -> Choice:
        """Make the answer that the block holds `number` nodes.

        `positive` is how many of the nodes found have tumour, or 0 if the count holds however many do.
        """
        group = self.group
        basis = digest(
            sorted(map(key_of, self.sections)), len(nodes), positive, group.stated, group.absent, group.may_repeat
        )
        answer = Count(of="nodes", number=number, has_one_positive=has_one_positive, basis=basis)
        title = f"Count {count(number, 'node') if number else 'no nodes'}"
        title += f", {1 if has_one_positive else positive} with tumour" if positive > 1 else ""
        title += ", as stated" if number == group.stated else ", as found" if number == len(nodes) else ""
        return Choice(title, "count", self.group.slides[0].fingerprint, answer)

    def _apply(self, answer: Count, nodes: Sequence[_Node], same: SameNode) -> None:
        """Join nodes until there are as many as the user has said, without changing how many have tumour."""
        counted = count(answer.number, "node") if answer.number else "no nodes"
        if self.group.stated not in (None, answer.number):
            self.notes.append(f"{self._title}: {counted} counted, where the gross description has {self.group.stated}.")
        if self.group.absent:
            self.notes.append(f"{self._title}: counted without any slide of {', '.join(self.group.absent)}.")
        if answer.number < 2:
            same.join(self.sections if answer.number else ())
            self.sections = self.sections if answer.number else []
        elif answer.number < len(nodes):
            positive = sorted(filter(_largest_mm, nodes), key=_largest_mm)
            negative = [each for each in nodes if not _largest_mm(each)]
            if answer.has_one_positive:
                same.join([node[0] for node in positive])
            # A section that joins the smallest deposit's node is spared the fewest verdicts.
            hosts = negative[: answer.number - (1 if answer.has_one_positive else len(positive))] or positive[:1]
            for node, host in zip(negative, cycle(hosts), strict=False):
                same.join([host[0], node[0]])
            self.notes.append(f"{self._title}: {counted} counted. Which section is of which was not decided.")

    def _still_to_confirm(self, same: SameNode) -> list[Link]:
        """List the matches that still matter once the number of nodes is sure: they decide how many have tumour."""
        with_tumour = [each for each in self.sections if _largest_mm([each])]
        positive = set(map(same.node_of, with_tumour)) if len(with_tumour) > 1 else set()
        if len(same.by_node(self.sections)) < 2:
            return []
        return [link for link in self.proposals if same.node_of(link.first) in positive]


def digest(*facts: object) -> str:
    """Return a short hash of the facts that a `Count` rests on."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _name(node: _Node) -> str:
    return next((section.name for _, section in node if section.name), "")


def _largest_mm(node: _Node) -> float:
    """Return the size of a node's largest deposit, or 0 if it has none."""
    shares = ((share, section) for slide, section in node for deposit in slide.deposits for share in deposit.shares)
    return max(
        (max(each.size_mm, 1e-6) for each, section in shares if each.section.number == section.number), default=0
    )
