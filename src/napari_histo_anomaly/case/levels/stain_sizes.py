"""The size that a matched immunostain gives a deposit of the H&E."""

from collections.abc import Sequence
from typing import NamedTuple

from napari_histo_anomaly.case.levels.counterparts import counterparts, stained_at
from napari_histo_anomaly.case.levels.matcher import Link, SectionMatcher
from napari_histo_anomaly.review import Item, ReviewState


class StainSize(NamedTuple):
    """A deposit's size as an immunostain shows it."""

    size_mm: float
    stain: str
    """The slide and its stain, such as "b.svs (Immunostain)"."""


def stain_size(
    item: Item, slide: ReviewState, slides: Sequence[ReviewState], matcher: SectionMatcher, links: Sequence[Link]
) -> StainSize | None:
    """Find the largest stained deposit at a confirmed item's place, on any stain that may be of the same node."""
    if slide.staining.stain != "he" or item.deposit is None:
        return None
    homes = {(slide.info.fingerprint, share.section.number) for share in item.deposit.shares}
    refused = {end for link in links if link.is_same is False and link.ends & homes for end in link.ends}
    stains = [each for each in slides if each.staining.stain == "immunostain" and each.staining.is_certain]
    sizes = [
        StainSize((stained.deposit or stained).size_mm, f"{other.slide.info.name} ({other.slide.staining.title})")
        for other in counterparts(matcher, slide, (item.x_um, item.y_um), stains)
        for stained in stained_at(item, other.warp, other.slide)
        if not any(
            (other.slide.info.fingerprint, each.number) in refused and each.outline.intersects(stained.outline)
            for each in other.slide.sections
        )
    ]
    return max(sizes, default=None)
