"""Each node as a whole: how much of it is unfamiliar, whether that is work for the user, and what they have said."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings.familiarity import LEAST_MM2, Areas, Familiarity, cells_in
from napari_histo_anomaly.review.deposits import Deposit
from napari_histo_anomaly.review.maps.unseen import SAME_EDGE_UM
from napari_histo_anomaly.review.store.records import NodeAnswer, Section

# A cell is scored from a wider patch, so tumour colours the stroma between and around its outlines too.
_TUMOUR_RIM_UM = 100
_SLIVER = 0.1


@dataclass(frozen=True, eq=False)
class WholeNode:
    """One section of a node, as the anomaly scorer and the user see it as a whole."""

    section: Section
    areas: Areas
    """The areas of its solid tissue, whatever the detector found or the user confirmed."""
    is_unlike: bool
    """Whether much of it is unfamiliar, and confirmed tumour does not explain that."""
    is_open: bool
    """Whether the stage waits for the user to look at that tissue."""
    answers: Mapping[str, NodeAnswer]
    """What the user has said of it, by the answers' keys in the store."""

    @property
    def share(self) -> float | None:
        """The unfamiliar share of its scored solid tissue, or None if none is scored."""
        return self.areas.share

    @property
    def share_text(self) -> str:
        """The share in words, such as "34%", or "34% so far" while some of it is not scored. It is empty if none is."""
        return "" if self.share is None else f"{self.share:.0%}" + " so far" * bool(self.areas.waiting_mm2)

    @property
    def findings(self) -> list[str]:
        """The user's other findings in it."""
        return findings_of(self.answers.values())

    @property
    def answer(self) -> NodeAnswer | None:
        """The user's latest answer, or None while the node is open."""
        return None if self.is_open else max(self.answers.values(), key=lambda each: each.at, default=None)

    @property
    def status(self) -> str:
        return "looked at" if self.answer else "not looked at"

    def warning(self, title: str) -> str:
        """Word the warning about it, such as "Much of Node 1 is unlike a healthy node (64% unfamiliar)"."""
        return f"Much of {title} is unlike a healthy node ({self.share_text} unfamiliar)"


def findings_of(answers: Iterable[NodeAnswer]) -> list[str]:
    """List the other findings in some answers, each once."""
    return list(dict.fromkeys(each.finding_text for each in answers if each.finding))


def list_whole_nodes(
    solid: Familiarity | None,
    sections: Sequence[Section],
    deposits: Sequence[Deposit],
    answers: Mapping[str, NodeAnswer],
) -> tuple[WholeNode, ...]:
    """Judge each section as a whole. `solid` is None on a slide that no anomaly scorer has scanned."""
    tumour, nodes = [verdict.outline for deposit in deposits for verdict in deposit.verdicts], []
    for section in sections:
        its = {key: each for key, each in answers.items() if _is_about(each.outline, section)}
        areas = solid.areas_in(section.outline) if solid else Areas(0, 0, 0)
        is_unlike = is_open = False
        if solid and areas.is_much(areas.unfamiliar_mm2):
            unexplained = _outside(solid.unfamiliar_in(section.outline), tumour, _TUMOUR_RIM_UM, solid)
            unseen = _outside(unexplained, [each.outline for each in its.values()], SAME_EDGE_UM, solid)
            is_unlike = areas.is_much(unexplained.size * solid.grid.cell_mm2)
            is_open = is_unlike and unseen.size * solid.grid.cell_mm2 >= LEAST_MM2
        nodes.append(WholeNode(section, areas, is_unlike, is_open, its))
    return tuple(nodes)


def _is_about(outline: BaseGeometry, section: Section) -> bool:
    """Return whether an answer with this outline is about a section. A neighbour's may overlap it by a sliver."""
    pairs = product(shapely.get_parts(outline), shapely.get_parts(section.outline))
    return any((one & other).area > _SLIVER * min(one.area, other.area) for one, other in pairs)


def _outside(cells: np.ndarray, outlines: Sequence[BaseGeometry], rim_um: float, solid: Familiarity) -> np.ndarray:
    """Keep the cells that lie beyond a rim around each of these outlines."""
    is_covered = np.zeros(solid.cells.size, bool)
    for outline in outlines:
        is_covered[cells_in(outline, solid.grid, rim_um)] = True
    return cells[~is_covered[cells]]
