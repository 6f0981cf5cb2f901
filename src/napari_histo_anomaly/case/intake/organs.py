"""Gives each new case the scheme that follows from the organ in a table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.case.intake.proposal import Proposed
from napari_histo_anomaly.case.intake.schemes import StoredSchemes
from napari_histo_anomaly.schemes.organ_names import scheme_of_organ


def with_organs(slides: list[Proposed], organs: Mapping[Address, str], stored: StoredSchemes) -> Iterator[Proposed]:
    """State the scheme on the slides, which must be sorted by case, and warn where the organs leave a doubt.

    An organ only hints at the tumour, so it never overrules a scheme that is stated or stored.
    """
    for _, group in groupby(slides, lambda each: each.placement.case):
        case = list(group)
        by_organ = {organ: scheme_of_organ(organ) for each in case if (organ := organs.get(each.placement.path))}
        meant = set(filter(None, by_organ.values()))
        staged = meant - {"other"}  # a colon's case may well hold a piece of liver
        if settled := stored.settled([each.placement for each in case]):
            scheme, is_doubtful = None, bool(staged) and settled not in staged
        else:
            scheme = next(iter(staged)) if len(staged) == 1 else "other" if meant else None
            is_doubtful = bool(by_organ) and not len(meant) == len(staged) == 1
        named = " and ".join(f'"{each}"' for each in by_organ)
        warning = f"The table's organ is {named}. Check the scheme." * is_doubtful
        for slide in case:
            placement = replace(slide.placement, scheme=scheme) if scheme else slide.placement
            yield replace(slide, placement=placement, warning=f"{slide.warning} {warning}".strip())
