"""What a table of staging rules holds, and how it is read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from napari_histo_anomaly.schemes import sizes
from napari_histo_anomaly.schemes.questions import ReportItem
from napari_histo_anomaly.schemes.sizes import BOUNDARIES_MM, SIZE_CLASSES, SizeClass
from napari_histo_anomaly.schemes.stain_names import what_it_marks

SchemeKey = Literal["breast", "colorectal", "stomach", "melanoma", "other"]
_DETECTOR = (
    "The bundled detector was trained and measured on breast carcinoma, "
    "with some tiles of other carcinomas in its training."
)


class SizeName(NamedTuple):
    """What a scheme calls a size class. Classes that it does not tell apart share one name."""

    title: str
    short: str
    counted: str
    """The words that follow "Nodes with" in the report."""
    is_positive: bool = True


class Nodule(NamedTuple):
    """What a scheme makes of a separate nodule of tumour, which has no trace of a lymph node."""

    title: str
    is_node: bool = True
    """Whether it counts as a node. Otherwise it is a tumour deposit, and answers that question."""
    counts_at_any_size: bool = False

    @property
    def counted(self) -> str:
        """The report's words for how it is counted."""
        return "counted as a node" if self.is_node else "not counted as a node"


class Category(NamedTuple):
    """One pN category, with the least that a case needs for it."""

    name: str
    positive: int = 0
    size: SizeClass | None = None
    """A class that one of the nodes has."""
    present: tuple[ReportItem, ...] = ()
    """The questions that are answered with yes."""
    at_least: str = ""
    """What stands in for it while work is open, if one more positive node would give an earlier letter."""

    @property
    def is_negative(self) -> bool:
        return not (self.positive or self.present)


@dataclass(frozen=True, eq=False)
class Scheme:
    """The rules by which one kind of tumour's lymph nodes are staged and reported."""

    key: SchemeKey
    title: str
    other_names: tuple[str, ...]
    """What else a laboratory's table may call it."""
    source: str
    size_names: Mapping[SizeClass, SizeName]
    size_rules: str
    """The size classes in words, for the foot of the report."""
    categories: tuple[Category, ...]
    """The first category that fits is the case's. Without any, there is no stage and nothing is called negative."""
    nodule: Nodule
    questions: tuple[ReportItem, ...]
    detector_note: str
    """What the detector is worth for this tumour."""
    reports_sizes: bool = True
    """Whether the report has each node's largest deposit, and extension beyond its capsule."""
    is_boundary_positive: bool = False
    """Whether exactly 0.2 mm is a metastasis."""
    most_isolated_cells: int | None = None
    """More than this in one section of a node are a micrometastasis, however they are scattered."""
    least_nodes: int = 0
    """How many nodes should be examined. Fewer are remarked on, and staged all the same."""
    sentinel_below: int | None = None
    """With a sentinel node, fewer nodes than this get "(sn)". With None, all of them have to be sentinel nodes."""
    reports_sentinel: bool = False
    """Whether the report has to say of each part whether it holds sentinel nodes."""
    has_sides: bool = False
    """Whether left and right are two tumours, each with a stage of its own."""
    size_note_after_treatment: str = ""
    unscreened: str = ""
    """The headline's warning, if the detector has never learnt this tumour. Then it clears nothing."""
    tumour: Literal["carcinoma", "melanoma"] | None = "carcinoma"
    """What an immunostain has to mark. None if it may be either."""

    @property
    def detector_text(self) -> str:
        """Which tumours the detector knows, and what follows for this one."""
        return f"{_DETECTOR} {self.detector_note}".strip()

    @property
    def classes(self) -> list[SizeClass]:
        """The size classes that it tells apart, each by its smallest. There are none if size makes no difference."""
        smallest = {self.size_names[each]: each for each in reversed(SIZE_CLASSES)}
        return sorted(smallest.values(), key=SIZE_CLASSES.index) if len(smallest) > 1 else []

    def size_class(self, size_mm: float) -> SizeClass:
        """Class a size, with the scheme's own rule for one of exactly 0.2 mm."""
        is_on_boundary = round(size_mm, 3) == BOUNDARIES_MM[0]
        return "micro" if self.is_boundary_positive and is_on_boundary else sizes.size_class(size_mm)

    def size_title(self, size_class: SizeClass) -> str:
        return self.size_names[size_class].title

    def size_code(self, size_class: SizeClass) -> str:
        """Give a class as one word for a table that programs read, such as "micro"."""
        return self.size_names[size_class].short.lower()

    def tells_apart(self, one: SizeClass, other: SizeClass) -> bool:
        """Whether the scheme has different names for two size classes."""
        return self.size_names[one] != self.size_names[other]

    def is_positive(self, size_class: SizeClass | None) -> bool:
        """Whether a node counts as involved, given the class of its largest deposit."""
        return size_class is not None and self.size_names[size_class].is_positive

    def is_crowd(self, cells: int) -> bool:
        """Whether so many cells in one section are a micrometastasis, whatever their size."""
        return self.most_isolated_cells is not None and cells > self.most_isolated_cells

    def is_shown_by(self, antibody: str) -> bool:
        """Whether a negative immunostain says anything about this tumour. One without a name is taken for keratin."""
        marks = "melanoma" if what_it_marks(antibody) == "melanoma" else "carcinoma"
        return self.tumour in (marks, None)

    def category(self, nodes: Sequence[SizeClass | None], present: Collection[ReportItem]) -> Category | None:
        """Find the category from each node's largest deposit, and the questions that are answered with yes."""
        positive = sum(map(self.is_positive, nodes))
        fitting = (
            each
            for each in self.categories
            if positive >= each.positive
            and (each.size is None or each.size in nodes)
            and all(question in present for question in each.present)
        )
        return next(fitting, None)

    def is_sentinel_only(self, sentinel_nodes: int, nodes: int) -> bool:
        """Whether the category gets "(sn)"."""
        is_biopsy = nodes < self.sentinel_below if self.sentinel_below else nodes == sentinel_nodes
        return sentinel_nodes > 0 and is_biopsy
