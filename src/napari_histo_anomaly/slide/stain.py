"""Tells H&E from an immunostain. It is certain only of what it can see: eosin, or brown cells on a clear ground."""

from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

from napari_histo_anomaly.map_kinds import Stain
from napari_histo_anomaly.slide.dyes import SMALL_NODE_MM2, Dyes
from napari_histo_anomaly.slide.slide import Slide

RULES = 2
"""The version of the rules below. Raise it when they change, so that stored stains are recognised again."""
StainUncertainty = Literal["colours", "little eosin", "no chromogen", "red", "mostly brown"]

_MOSTLY_BROWN = 0.3
_STAINED_STROMA = 0.12


@dataclass(frozen=True)
class ProposedStain:
    """The stain that a slide's colours suggest."""

    stain: Stain
    doubt: StainUncertainty | None = None
    """Why the stain is only a guess, which the user has to confirm."""


_proposed: WeakKeyDictionary[Slide, ProposedStain] = WeakKeyDictionary()


def recognise_stain(slide: Slide) -> ProposedStain:
    """Tell a slide's stain from its colours. It is computed once for each open slide."""
    if slide.is_oversized:  # it is about to be refused, and reading it could take minutes
        return ProposedStain("he", "colours")
    if slide not in _proposed:
        _proposed[slide] = _stain_of(Dyes(slide))
    return _proposed[slide]


def _stain_of(dyes: Dyes) -> ProposedStain:
    if not dyes.stained_mm2:
        return ProposedStain("he")  # There is nothing to ask about, and its scan says that it has no tissue.
    pink_mm2, blue_mm2, brown_mm2 = dyes.pink_mm2, dyes.blue_mm2, dyes.brown_mm2
    if brown_mm2 > _MOSTLY_BROWN * (pink_mm2 + blue_mm2 + brown_mm2):
        # A counterstain may be too pale to tell from grey.
        return ProposedStain("immunostain", "mostly brown" if brown_mm2 > 0.1 * dyes.stained_mm2 else "colours")
    # However wide a pen mark is, it does not outvote a node.
    if blue_mm2 <= min(SMALL_NODE_MM2, 0.1 * pink_mm2):
        if dyes.has_red_among_blue_nuclei:
            return ProposedStain("immunostain", "red")
        return ProposedStain("he", None if dyes.is_plainly_pink else "colours")
    if dyes.has_brown_cells:
        is_clear = pink_mm2 < 0.1 * blue_mm2 and dyes.stained_stroma_share < _STAINED_STROMA
        return ProposedStain("immunostain", None if is_clear else "colours")
    if dyes.stained_stroma_share > _STAINED_STROMA or pink_mm2 > 3 * blue_mm2:
        return ProposedStain("he", "little eosin")
    return ProposedStain("immunostain", "red" if pink_mm2 > 0.1 * blue_mm2 else "no chromogen")
