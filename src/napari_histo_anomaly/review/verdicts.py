"""How verdicts are made and changed. Nothing here stores them."""

import uuid
from collections.abc import Sequence

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import Finding, greatest_dimension_mm
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.review.items import Item
from napari_histo_anomaly.review.journal import now
from napari_histo_anomaly.review.records import GRAVEST_FIRST, Call, Verdict
from napari_histo_anomaly.review.staging import SIZE_CLASSES, size_class


def frozen(item: Item, pixel_size: PixelSize) -> Verdict:
    """The item as a verdict, with no call yet if it is a finding."""
    finding = item.subject
    if not isinstance(finding, Finding):
        return finding
    return Verdict(
        id=_new_id(),
        call=None,
        source=finding.source,
        model=item.model,
        score=finding.score,
        pixel_size=pixel_size,
        point=shapely.Point(finding.x_um, finding.y_um),
        outline=finding.outline,
        covers=finding.contour.simplify(0.5),
        size_mm=finding.size_mm,
        area_mm2=finding.area_mm2,
        measured_mpp=pixel_size.mpp,
        accuracy_um=item.accuracy_um,
        reviewer="",
        at=now(),
    )


def drawn(outline: BaseGeometry, call: Call | None, pixel_size: PixelSize) -> Verdict:
    return Verdict(
        id=_new_id(),
        call=call,
        source="drawn",
        pixel_size=pixel_size,
        point=outline.point_on_surface(),
        outline=outline,
        covers=shapely.Polygon(),
        size_mm=greatest_dimension_mm(outline),
        area_mm2=outline.area / 1e6,
        measured_mpp=pixel_size.mpp,
        edited=True,
        reviewer="",
        at=now(),
    )


def resized(verdict: Verdict, size_mm: float) -> Verdict:
    """A class that the user has set goes with the old size, unless it stands for more than 200 cells."""
    is_cell_count = verdict.override == "micro" and size_class(max(size_mm, verdict.size_mm)) == "itc"
    holds = is_cell_count or round(size_mm, 3) == round(verdict.size_mm, 3)
    return verdict.but(size_mm=size_mm, override=verdict.override if holds else None)


def remeasured(verdict: Verdict) -> Verdict:
    """The verdict's size and area under today's pixel size."""
    scale = verdict.rescale
    return resized(verdict, verdict.size_mm * scale).but(
        area_mm2=verdict.area_mm2 * scale**2, measured_mpp=verdict.pixel_size.mpp
    )


def reshaped(verdict: Verdict, outline: BaseGeometry) -> Verdict:
    return resized(verdict, greatest_dimension_mm(outline)).but(
        point=verdict.point if outline.contains(verdict.point) else outline.point_on_surface(),
        outline=outline,
        area_mm2=outline.area / 1e6,
        measured_mpp=verdict.pixel_size.mpp,
        edited=True,
    )


def split(verdict: Verdict, pieces: Sequence[BaseGeometry]) -> list[Verdict]:
    """Each piece keeps the call and the note. A size class that was set for the whole holds for none of them."""
    shares = [verdict.covers - shapely.union_all(pieces[1:]), *(verdict.covers & piece for piece in pieces[1:])]
    return [
        reshaped(verdict.but(id=_new_id(), covers=share.buffer(0), override=None), piece)
        for share, piece in zip(shares, pieces, strict=True)
    ]


def merged(verdicts: Sequence[Verdict]) -> Verdict:
    """One deposit, measured across all its parts, with the gravest of their calls."""
    call = min((verdict.call for verdict in verdicts), key=GRAVEST_FIRST.index)
    # The detector's part leads, so that merging never makes an open finding optional.
    lead = min(verdicts, key=lambda verdict: (verdict.source == "anomaly", -verdict.size_mm))
    whole = reshaped(lead, shapely.union_all([verdict.outline for verdict in verdicts]))
    size_mm = max(whole.size_mm, *(remeasured(each).size_mm for each in verdicts))
    override = max(
        [size_class(size_mm), *(each.size_class for each in verdicts if each.override)], key=SIZE_CLASSES.index
    )
    return whole.but(
        id=_new_id(),
        call=call,
        covers=shapely.union_all([verdict.covers for verdict in verdicts]),
        size_mm=size_mm,
        accuracy_um=max(verdict.accuracy_um for verdict in verdicts),
        override=None if override == size_class(size_mm) else override,
        reason=lead.reason if call == "benign" else "",
        note="\n".join(dict.fromkeys(verdict.note for verdict in verdicts if verdict.note)),
    )


def superseded_by(new: Verdict, verdicts: Sequence[Verdict]) -> list[Verdict]:
    """The verdicts on earlier, smaller states of a finding. Tumour, doubt and the user's own work never give way."""
    return [
        old
        for old in verdicts
        if old.source == new.source
        and old.call in ("benign", new.call)
        and not (old.edited or old.override or old.note)
        and new.covers.contains(old.point)
        and old.size_mm <= new.size_mm
    ]


def _new_id() -> str:
    return str(uuid.uuid4())
