"""The pN stage of a case, by its scheme."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from napari_histo_anomaly.case.nodes import CountedDeposit, Node
from napari_histo_anomaly.case.staging.statements import by_side, lymph_nodes, stated
from napari_histo_anomaly.review import ReviewState, count
from napari_histo_anomaly.review.deposits import lies_mostly_outside
from napari_histo_anomaly.schemes import SIZE_CLASSES, Procedure, Scheme, SizeClass, SizeName, largest_class


@dataclass(frozen=True)
class Stage:
    """A case's result: its category, and the counts behind it."""

    category: str
    """The category in words, such as "pN1mi(sn)", "at least pN1a" or "not staged, 7 open"."""
    unseen: str
    """What the models did not see, such as "not seen by the models: 69% of Node 1 (unreadable)". It may be empty."""
    tally: str
    """The counts, such as "2 of 5 nodes positive". It is empty without a stage, since the category then gives them."""
    nodes: int
    positive: int
    by_size: Mapping[SizeName, int]
    """The nodes in each of the scheme's classes, the largest first. Each counts once, under its largest deposit."""
    open: int
    """How many steps are open."""
    shortfall: str = ""
    """A remark if the scheme asks for more nodes, such as "fewer than the 12 that are recommended"."""

    @property
    def text(self) -> str:
        """The headline: the category, and what the models did not see."""
        return f"{self.category}; {self.unseen}" if self.unseen else self.category


def stage(
    nodes: Sequence[SizeClass | None],
    procedure: Procedure | None = None,
    open_steps: int = 0,
    unseen: str = "",
    sentinel_nodes: int = 0,
) -> Stage:
    """Stage a case from each node's largest confirmed deposit, which is None for a node without one."""
    procedure = procedure or Procedure()
    scheme = procedure.rules
    positive, so_far = sum(map(scheme.is_positive, nodes)), " so far" if open_steps else ""
    tally = f"{positive} of {count(len(nodes), 'node')} positive{so_far}"
    unseen = "; ".join(filter(None, (scheme.unscreened, unseen)))
    if (category := scheme.category(nodes, procedure.present)) is None:
        text, tally = f"tumour confirmed in {positive} of {count(len(nodes), 'node')}{so_far}", ""
        text += f", {open_steps} open" if open_steps else ""
    elif open_steps and category.is_negative:
        text, unseen = f"not staged, {open_steps} open", ""
    else:
        name = "pNX" if category.is_negative and not nodes else (open_steps and category.at_least) or category.name
        text = ("at least " if open_steps else "") + ("y" if procedure.prior_treatment else "") + name
        text += "(sn)" if scheme.is_sentinel_only(sentinel_nodes, len(nodes)) else ""
    sizes = Counter(scheme.size_names[each] for each in nodes if each)
    by_size = {name: sizes[name] for name in (scheme.size_names[each] for each in reversed(SIZE_CLASSES))}
    shortfall = f"fewer than the {scheme.least_nodes} that are recommended" if len(nodes) < scheme.least_nodes else ""
    return Stage(text, unseen, tally, len(nodes), positive, by_size, open_steps, shortfall)


def stage_of(
    procedure: Procedure,
    slides: Sequence[ReviewState],
    nodes: Sequence[Node],
    open_steps: int,
    unseen: str,
    fewest: Sequence[Node] | None,
    disputed: Collection[str] = (),
) -> Stage:
    """Stage a case's nodes. "At least" holds whichever way the open work is settled.

    `fewest` are the same nodes, joined as far as the open work may still join them. `disputed` are the ids of the
    verdicts that another reader disagrees with.
    """
    scheme, procedure = procedure.rules, stated(procedure, slides, nodes)
    counted = stage([node.size_class for node in lymph_nodes(scheme, nodes)], procedure, open_steps, unseen)
    if fewest is not None and counted.positive:
        counted = _with_least_count(counted, scheme, fewest)
    if not scheme.categories:
        return counted
    staged, joined = {}, by_side(scheme, nodes if fewest is None else fewest)
    for side, its_nodes in by_side(scheme, nodes).items():
        classes = [_least_class(node, disputed) if open_steps else node.size_class for node in joined.get(side, ())]
        classes += [None] * (len(its_nodes) - len(classes))
        staged[side] = stage(classes, procedure, open_steps, unseen, sum(node.is_sentinel for node in its_nodes))
    category = "; ".join(f"{side}: {each.category}" if side else each.category for side, each in staged.items())
    return replace(counted, category=category, unseen=max(each.unseen for each in staged.values()))


def _with_least_count(counted: Stage, scheme: Scheme, fewest: Sequence[Node]) -> Stage:
    """Give only the least number of positive nodes. While sections may yet join, "4 of 18" could overstate both."""
    nodes = count(sum(scheme.is_positive(node.size_class) for node in lymph_nodes(scheme, fewest)), "node")
    if scheme.categories:
        return replace(counted, tally=f"at least {nodes} positive so far")
    return replace(counted, category=f"tumour confirmed in at least {nodes} so far, {counted.open} open")


def _least_class(node: Node, disputed: Collection[str]) -> SizeClass | None:
    """Return the lowest class that a node can end up with, whichever way the open work is settled."""
    undisputed = (each for each in node.deposits if not any(one.id in disputed for one in each.deposit.verdicts))
    return largest_class(each.classes.least for each in undisputed if not _may_leave_its_node(each))


def _may_leave_its_node(counted: CountedDeposit) -> bool:
    """Return whether the user may yet say that a deposit is no part of the node that it touches."""
    deposit = counted.deposit
    return deposit.place == "undecided" and lies_mostly_outside(deposit, counted.slide.sections)
