"""Which nodes a deposit counts in. Tumour outside the nodes' outlines counts only once the user has said what it is."""

from collections.abc import Sequence
from dataclasses import replace

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import greatest_dimension_mm
from napari_histo_anomaly.review.deposits.deposit import Deposit, DepositPlace, Share
from napari_histo_anomaly.review.store.records import Section
from napari_histo_anomaly.schemes import SIZE_CLASSES

NEAR_NODE_UM = 500
"""The distance from a node's outline within which tumour may be in its capsule, or in one of its vessels."""
# An outline that runs less far than this into a second node, or out of all nodes, may only be imprecise.
_SLIVER_UM = 60
_OVERHANG_UM = 200


def placed(deposit: Deposit, sections: Sequence[Section], nodes: shapely.STRtree) -> Deposit:
    """Give a deposit its place and its shares. `nodes` indexes the outlines of the `sections`."""

    def whole_in(section: Section, place: DepositPlace, *others: Share) -> Deposit:
        return replace(deposit, place=place, shares=(Share(section, deposit.size_mm, deposit.size_class), *others))

    lead = deposit.verdicts[0]
    said = lead.placement if all(each.placement == lead.placement for each in deposit.verdicts) else None
    touched = [sections[i] for i in sorted(nodes.query(deposit.outline, "intersects"))]
    named = next((each for each in touched or sections if said and each.outline.intersects(lead.extends)), None)
    if named and said and (said == "extension" or not touched):
        return whole_in(named, said)
    if said in ("nodule", "vessel") and may_be_separate(deposit, touched):
        return replace(deposit, place=said)
    if not touched:
        return deposit
    main = _holder(deposit.outline, touched)
    place: DepositPlace = "undecided" if not named and _overhangs(deposit, touched) else "node"
    return whole_in(main, place, *_other_shares(deposit, main, touched))


def lies_mostly_outside(deposit: Deposit, sections: Sequence[Section]) -> bool:
    return bool(_outside(deposit, sections).area > deposit.outline.area / 2)


def may_be_separate(deposit: Deposit, sections: Sequence[Section]) -> bool:
    """Return whether it can be a nodule in the fat, or lie in a vessel there. A stand-in for a node may be all fat."""
    return lies_mostly_outside(deposit, [each for each in sections if not each.is_stand_in])


def _overhangs(deposit: Deposit, sections: Sequence[Section]) -> bool:
    """Return whether so much of it lies outside that it may be extension, or a node that was not proposed."""
    return lies_mostly_outside(deposit, sections) or bool(_outside(deposit, sections).buffer(-_OVERHANG_UM / 2).area)


def _outside(deposit: Deposit, sections: Sequence[Section]) -> BaseGeometry:
    return deposit.outline - shapely.union_all([shapely.Polygon(), *(each.outline for each in sections)])


def _holder(shape: BaseGeometry, sections: Sequence[Section]) -> Section:
    """Return the section that holds most of a shape."""
    return sections[0] if len(sections) == 1 else max(sections, key=lambda each: (each.outline & shape).area)


def _other_shares(deposit: Deposit, main: Section, touched: Sequence[Section]) -> list[Share]:
    """List the parts that count in the other nodes that it touches. A sliver of a piece in another node does not."""
    shares = []
    for section in touched:
        if section is main or not (part := (deposit.outline & section.outline) - main.outline).area:
            continue
        pieces = [piece for piece in shapely.get_parts(deposit.outline) if piece.intersects(part)]
        if part.buffer(-_SLIVER_UM / 2).area or any(_holder(piece, touched) is section for piece in pieces):
            size_mm = min(greatest_dimension_mm(part) / deposit.verdicts[0].rescale, deposit.size_mm)
            size_class = min(deposit.scheme.size_class(size_mm), deposit.size_class, key=SIZE_CLASSES.index)
            shares.append(Share(section, size_mm, size_class))
    return shares
