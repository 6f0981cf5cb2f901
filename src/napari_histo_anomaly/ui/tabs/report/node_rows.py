"""The rows of the table of nodes: every section of the case, and whatever lies away from them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import shapely

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.review import ReviewState, Section, Step, WholeNode
from napari_histo_anomaly.schemes import Scheme, SizeClass, size_text


@dataclass(frozen=True)
class NodeRow:
    """One row of the table of nodes: a section or, with none, a nodule or the work that lies outside the nodes.

    `confirmed` words its largest tumour, and `steps` is its open work.
    """

    slide: ReviewState
    section: Section | None
    title: str
    confirmed: str
    steps: Sequence[Step]
    joined: str = ""
    """A letter that the sections of one node share, if it has several."""
    whole: WholeNode | None = None
    level: str = ""
    """As the case states it for the slide."""

    @property
    def slide_title(self) -> str:
        """The slide's level and any special stain, which fit the narrow column, or else its file's name."""
        stain = "" if self.slide.staining.stain == "he" else self.slide.staining.named
        return f"{'L' * self.level.isdigit()}{self.level} {stain}".strip() or Path(self.slide.info.name).stem


def node_rows(summary: CaseSummary | None, shown: ReviewState | None) -> Iterator[NodeRow]:
    """Make the rows for a case, or for the shown slide until that is staged.

    The shown slide's own state stands in for the summary's, which may be a moment behind.
    """
    joined = [node.sections for node in summary.nodes if len(node.sections) > 1] if summary else []
    letters = {
        (slide.info.fingerprint, section.number): ascii_lowercase[index % 26] * (1 + index // 26)
        for index, sections in enumerate(joined)
        for slide, section in sections
    }
    levels = {each.fingerprint: each.level for each in summary.record.slides} if summary else {}
    for slide in summary.slides if summary else filter(None, [shown]):
        steps = _by_section(list(filter(_has_a_place, summary.steps_on(slide))) if summary else (), slide.sections)
        if shown and shown.info.fingerprint == slide.info.fingerprint:
            slide = shown
        shares = [share for deposit in slide.deposits for share in deposit.shares]
        for section in slide.sections:
            size_mm = max((each.size_mm for each in shares if each.section.number == section.number), default=0)
            size_class = slide.size_class_in(section)
            confirmed = _confirmed(slide.scheme, size_mm, size_class) if size_class else ""
            yield NodeRow(
                slide,
                section,
                summary.title_of(slide, section) if summary else section.title,
                confirmed,
                steps[section.number],
                letters.get((slide.info.fingerprint, section.number), ""),
                slide.whole_node(section),
                levels.get(slide.info.fingerprint, ""),
            )
        for deposit in slide.deposits:
            if deposit.place == "nodule":
                confirmed = _confirmed(slide.scheme, deposit.size_mm, deposit.size_class)
                yield NodeRow(slide, None, f"Nodule {slide.label_of(deposit)}", confirmed, ())
        if steps[None]:
            yield NodeRow(slide, None, "Elsewhere", "", steps[None])


def _has_a_place(step: Step) -> bool:
    """Say whether a step belongs in a row. Work on a whole slide, block or case is listed with the stage."""
    return bool(step.item or step.section or step.to_clear) or step.task == "unreadable"


def _confirmed(scheme: Scheme, size_mm: float, size_class: SizeClass) -> str:
    """Word a tumour's size. The column is narrow, so its class is named only if that says more than "tumour"."""
    is_telling = len(scheme.classes) > 2 or not scheme.is_positive(size_class)
    return size_text(size_mm) + (f" {scheme.size_names[size_class].short}" if is_telling else "")


def _by_section(steps: Sequence[Step], sections: Sequence[Section]) -> dict[int | None, list[Step]]:
    """Group steps by the number of the section that they lie in, or under None."""
    places_um = np.reshape([(each.item.x_um, each.item.y_um) if each.item else (-1, -1) for each in steps], (-1, 2))
    inside = shapely.STRtree([each.outline for each in sections]).query(shapely.points(places_um), "within")
    numbers = {index: sections[section].number for index, section in inside.T.tolist()}
    grouped: dict[int | None, list[Step]] = defaultdict(list)
    for index, step in enumerate(steps):
        section = step.section or (next(iter(step.to_clear.sections), None) if step.to_clear else None)
        grouped[section.number if section else numbers.get(index)].append(step)
    return grouped
