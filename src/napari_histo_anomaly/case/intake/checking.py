"""Compares each proposed slide with the others of its case, for what one name alone cannot show."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from napari_histo_anomaly.case.intake.proposal import Proposed
from napari_histo_anomaly.case.intake.stored import StoredSlides
from napari_histo_anomaly.case.layout import Placement
from napari_histo_anomaly.schemes.stain_names import stain_of

_OF_A_PART = ("site", "side", "sentinel")


def checked(slides: list[Proposed], stored: StoredSlides) -> Iterator[Proposed]:
    """Add warnings to the new slides, which must be sorted by case."""
    for case, group in groupby(slides, lambda each: each.placement.case):
        proposed = list(group)
        everyone = [*stored.cases.get(case, ()), *(each.placement for each in proposed if not each.stored)]
        sections = Counter(map(_section, everyone))
        has_blocks = any(each.block for each in everyone)
        stated: dict[tuple[str, str], set[object]] = defaultdict(set)
        for each, name in ((each, name) for each in everyone for name in _OF_A_PART):
            stated[each.part, name] |= {getattr(each, name)} - {None, ""}
        for slide in proposed:
            if slide.stored:
                yield slide
                continue
            new = slide.placement
            disputed = [
                name for name in _OF_A_PART if getattr(new, name) is not None and len(stated[new.part, name]) > 1
            ]
            if slide.origin != "table":  # A name must not overrule what is stated of its part.
                unstated: dict[str, Any] = dict.fromkeys(disputed)
                new = replace(new, **unstated)
            warnings = [slide.warning, *(f"Its part's slides disagree about the {name}." for name in disputed)]
            if has_blocks and not new.block and new.role == "node":
                warnings.append("Its block is not known.")
            if new.level and sections[_section(new)] > 1:
                warnings.append("Another slide has this block, level and stain, so one may be a second scan.")
            if new.stain and new.role == "node" and stain_of(new.stain, None) == "other":
                warnings.append(f"{new.stain} is not known to mark tumour, so no model will read this slide.")
            yield replace(slide, placement=new, warning=" ".join(filter(None, warnings)))


def _section(placement: Placement) -> tuple[str, ...]:
    """Return what two scans of one section have in common."""
    return placement.part, placement.block, placement.level, placement.stain, placement.role
