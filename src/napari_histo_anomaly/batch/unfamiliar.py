"""What a result folder says about unfamiliar tissue as a whole.

A scan has no verdicts, and only confirmed tumour explains unfamiliar tissue. So a node is named whatever the detector
found in it, and the warning says how much its findings would explain.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import shapely

from napari_histo_anomaly.batch.results import UnfamiliarNode
from napari_histo_anomaly.findings import Doubts, Finding, explained_by
from napari_histo_anomaly.findings.familiarity import LEAST_MM2, MUCH, Familiarity
from napari_histo_anomaly.review.maps.familiarity import judges_nodes
from napari_histo_anomaly.scan import SlideMap
from napari_histo_anomaly.slide import Slide
from napari_histo_anomaly.slide.nodes import propose_nodes


def unfamiliar_tissue(
    slide: Slide, found: Mapping[SlideMap, Sequence[Finding]], doubts: Doubts | None
) -> tuple[float | None, list[UnfamiliarNode]]:
    """Give the slide's unfamiliar share, and the nodes of which much is unfamiliar. `found` has each map's findings."""
    if not (scorer := next((each for each in found if each.card.kind.finds_unfamiliar), None)):
        return None, []
    solid = Familiarity.of(scorer).of_solid_tissue(doubts)
    if (share := solid.whole.share) is None:
        return None, []
    # The slide's own share would hide one changed node among several healthy ones.
    could_have_one = judges_nodes(scorer.card) and solid.whole.unfamiliar_mm2 >= LEAST_MM2
    return round(share, 6), _unfamiliar_nodes(slide, solid, found, doubts) if could_have_one else []


def node_warning(node: UnfamiliarNode) -> str:
    fact = f"Much of Node {node.number} (at x {node.x}, y {node.y}) is unlike a healthy node"
    advice = "Look at it as a whole: lymphoma, granulomas or a missed metastasis can look like this."
    if node.share - node.share_under_findings < MUCH and node.share_under_findings >= node.share / 2:
        advice = "The detector's findings cover most of that, but explain it only if you confirm them as tumour."
    return f"{fact}: {node.share:.0%} of it is unfamiliar. {advice}"


def _unfamiliar_nodes(
    slide: Slide, solid: Familiarity, found: Mapping[SlideMap, Sequence[Finding]], doubts: Doubts | None
) -> list[UnfamiliarNode]:
    outlines = propose_nodes(slide, doubts.may_be_tissue if doubts else None) or [shapely.box(0, 0, *slide.size_um)]
    is_marked, nodes = np.zeros(solid.grid.shape, bool), []
    for slide_map, findings in found.items():
        if slide_map.card.kind.finds_tumour and findings:
            is_marked |= explained_by(slide_map, findings).on(solid.grid)
    for number, outline in enumerate(outlines, 1):
        areas = solid.areas_in(outline)
        if areas.is_much(areas.unfamiliar_mm2):
            x_px, y_px = slide.require_pixel_size().to_px(*outline.representative_point().coords[0])
            share, marked = areas.share or 0, float(is_marked.take(solid.unfamiliar_in(outline)).mean())
            shares = {"share": round(share, 4), "share_under_findings": round(share * marked, 4)}
            nodes.append(UnfamiliarNode(number=number, x=int(x_px), y=int(y_px), **shares))
    return nodes
