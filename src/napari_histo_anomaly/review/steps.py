"""Open work: each thing that the user has to do before the stage is final."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.review.maps.to_clear import RegionToClear
from napari_histo_anomaly.review.queue.items import Item
from napari_histo_anomaly.review.store.records import Section
from napari_histo_anomaly.review.wording import UNLIKE_HEALTHY, count


class _Words(NamedTuple):
    """How one kind of step is put into words."""

    noun: str
    counted: str
    """What follows the count, as in "3 findings to review"."""
    asked: str
    """What follows the name of one, as in "Finding 3: give a verdict"."""


_TASKS = {
    "missing": _Words(
        "slide", "whose file is missing or cannot be opened", "find its file, or take it out of the case"
    ),
    "open": _Words("slide", "not yet read", "open it"),
    "scan": _Words("slide", "not yet scanned", "scan it"),
    "stain": _Words("slide", "whose stain is uncertain", "say which stain it has"),
    "rescan": _Words("slide", "that now shows more than was scanned", "scan it again, since it now shows more"),
    "judge": _Words("finding", "to review", "give a verdict"),
    "unhide": _Words("finding", "to review below your threshold or size", "lower the threshold or size to list it"),
    "place": _Words("deposit", "outside the nodes' outlines", "say what it is, or draw its node"),
    "size": _Words("size", "from a model, on which the report rests, to accept", "accept its size, or measure it"),
    "count": _Words("estimate", "of cells, on which the stage rests, to accept", "accept the count, or give your own"),
    "question": _Words("item", "on which the category rests, to state", "state it, since the category rests on it"),
    "report item": _Words("item", "of the report, to state", "state it for the report"),
    "conflict": _Words("statement", "that the deposits do not fit, to correct", "correct it, or the verdicts"),
    "marker": _Words("node", "seen only on a stain that clears nothing", "add its H&E, or name the stain's antibody"),
    "clear": _Words("doubtful region", "to look at", "look at it and clear it, or ask for a rescan"),
    "unfamiliar": _Words("node", "largely unlike a healthy node, to look at", "look at it"),
    "examine": _Words("node", "not marked as examined", "check its outline, and mark it as examined"),
    "unreadable": _Words("unreadable area", "not examined elsewhere", "examine the unreadable tissue elsewhere"),
    "pixel size": _Words(
        "slide", "scanned again at another pixel size", "change its pixel size, or set that scan aside"
    ),
    "left out": _Words("slide", "with tumour, though it is marked as no node", "say whether its tumour counts"),
    "compare": _Words("block", "whose sections may be levels of the same nodes", "say how many nodes it holds"),
    "node count": _Words("block", "whose nodes do not fit the gross description", "say how many nodes it holds"),
    "no block": _Words("group", "of slides without a block", "give them their blocks, or count their nodes apart"),
    "nodules": _Words("block", "with nodules on several levels", "say how many nodules it holds"),
    "control": _Words("negative immunostain", "whose control is not confirmed", "confirm that its control has stained"),
    "same node": _Words("section", "that may be another level of a node", "say whether it is a level of the same node"),
    "siblings": _Words("slide", "in no case, with others of its accession beside it", "confirm its case"),
    "differ": _Words("difference", "between readers, to settle", "keep this reading, or take the other"),
    "two calls": _Words("finding", "with two verdicts, to settle", "keep one of its two verdicts"),
    "await rescan": _Words("doubtful region", "waiting for a rescan", "clear it once you have seen the rescan"),
    "immunostain": _Words("finding", "waiting for an immunostain", "give a verdict once you have the immunostain"),
    "stain arrived": _Words("finding", "to settle on its immunostain", "look at its immunostain, and give a verdict"),
}
_STAND_IN = "no node could be outlined. Look over the whole slide, and say whether it holds one"
_PIXEL_SIZE = "correct the pixel size or confirm it, or ask for a rescan"


class AnySlide(Protocol):
    """What is known of a slide even if it has never been opened."""

    @property
    def fingerprint(self) -> str: ...
    @property
    def path(self) -> Address: ...
    @property
    def name(self) -> str: ...


class Step(NamedTuple):
    """One piece of open work: on an item, a section, a region to clear or else a whole slide, its block or its case."""

    task: str
    slide: AnySlide
    item: Item | None = None
    section: Section | None = None
    to_clear: RegionToClear | None = None
    why: str = ""
    topic: str = ""
    """The title that its case gives to what it is about: an item of the report, a slide, a block or a node."""
    difference: str = ""
    """The key of the difference that it is to settle."""
    has_arrived: bool = False
    """Whether the immunostain that its finding waits for is in the case."""

    @property
    def key(self) -> tuple[str, str, str | int | None]:
        """What identifies the step across updates."""
        about = self.item.key if self.item else self.section.number if self.section else self.topic or None
        return self.task, self.slide.fingerprint, self.to_clear.label if self.to_clear else self.difference or about

    @property
    def is_deferred(self) -> bool:
        """Whether the user has put it off for a stain or a rescan, so that all other work comes first."""
        return self.task in ("immunostain", "await rescan")

    @property
    def is_waiting(self) -> bool:
        """Whether it still waits for the laboratory."""
        return self.is_deferred and not self.has_arrived

    @property
    def is_acceptance(self) -> bool:
        """Whether it asks for a size or a count to be accepted."""
        return self.task in ("size", "count")

    @property
    def is_about_statement(self) -> bool:
        """Whether an answer about the case is missing, or does not fit what is confirmed."""
        return self.task in ("question", "report item", "conflict")

    @property
    def is_unopened(self) -> bool:
        """Whether it is about a slide that has no review yet."""
        return self.task in ("open", "missing")

    @property
    def is_about_count(self) -> bool:
        """Whether it asks how many nodes a block holds, which aligning its sections may answer."""
        return self.task in ("compare", "node count", "no block")

    @property
    def turn(self) -> int:
        """Its place in the order of work.

        A lower turn comes first, on whichever slide, since it may spare later ones.
        """
        later = (
            self.is_about_count,
            self.is_acceptance,
            self.is_about_statement,
            self.task == "siblings",
            self.task == "differ",
            self.is_deferred,
        )
        return later.index(True) + 1 if any(later) else 0

    @property
    def text(self) -> str:
        """The step as a line for the user, such as "Finding 3: give a verdict"."""
        about = f"Finding {self.item.label}" if self.item else self.section.title if self.section else "This slide"
        if self.to_clear:
            about = f"Doubtful region {self.to_clear.label} ({self.to_clear.region.cause_text})"
        if self.task == "unfamiliar":
            return f"{self.topic or about}: {UNLIKE_HEALTHY} ({self.why}). {_TASKS[self.task].asked.capitalize()}"
        about = (self.topic or about) + (f" ({self.why})" if self.why else "")
        return f"{about}: {self._asked}"

    @property
    def _asked(self) -> str:
        if self.task == "examine" and self.section and self.section.is_stand_in:
            return _STAND_IN
        if self.task == "clear" and self.to_clear and self.to_clear.region.cause == "cell_size":
            return _PIXEL_SIZE
        return _TASKS[_worded_as(self)].asked


def open_work_phrases(steps: Iterable[Step], section_noun: str) -> tuple[str, ...]:
    """Count steps in phrases such as "3 findings to review".

    A node's steps are each about one section, which `section_noun` names.
    """
    numbers = Counter(map(_worded_as, steps))
    return tuple(
        f"{count(numbers[task], section_noun if each.noun == 'node' else each.noun)} {each.counted}"
        for task, each in _TASKS.items()
        if numbers[task]
    )


def _worded_as(step: Step) -> str:
    return "stain arrived" if step.has_arrived else step.task
