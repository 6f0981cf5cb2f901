"""How verdicts are made and changed. Nothing here stores them."""

import uuid
from collections.abc import Sequence

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import Finding, greatest_dimension_mm
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.review.items import Item
from napari_histo_anomaly.review.journal import now
from napari_histo_anomaly.review.records import Call, Verdict
from napari_histo_anomaly.review.staging import SIZE_CLASSES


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
        covers=outline,
        reviewer="",
        at=now(),
        **_measured(outline, pixel_size),
    )


def remeasured(verdict: Verdict) -> Verdict:
    """The verdict's size and area under today's pixel size."""
    scale = verdict.rescale
    return verdict.but(
        size_mm=verdict.size_mm * scale, area_mm2=verdict.area_mm2 * scale**2, measured_mpp=verdict.pixel_size.mpp
    )


def reshaped(verdict: Verdict, outline: BaseGeometry) -> Verdict:
    return verdict.but(
        point=verdict.point if outline.contains(verdict.point) else outline.point_on_surface(),
        covers=verdict.covers.union(outline),
        **_measured(outline, verdict.pixel_size),
    )


def split(verdict: Verdict, pieces: Sequence[BaseGeometry]) -> list[Verdict]:
    """Each piece keeps the call and the note. A size class that was set for the whole holds for none of them."""
    trimmed = verdict.covers.difference(verdict.outline)
    return [
        reshaped(verdict.but(id=_new_id(), covers=piece if index else trimmed, override=None), piece)
        for index, piece in enumerate(pieces)
    ]


def merged(verdicts: Sequence[Verdict]) -> Verdict:
    """One deposit, measured across all its parts. It is tumour if any part is, and open if they differ otherwise."""
    calls = {verdict.call for verdict in verdicts}
    call = "tumour" if "tumour" in calls else calls.pop() if len(calls) == 1 else None
    # The detector's part leads, so that merging never makes an open finding optional.
    lead = min(verdicts, key=lambda verdict: (verdict.source == "anomaly", -verdict.size_mm))
    whole = reshaped(lead, shapely.union_all([verdict.outline for verdict in verdicts]))
    raised = [each.override for each in verdicts if each.override]
    measured = whole.but(override=None).size_class
    override = max([measured, *raised], key=SIZE_CLASSES.index)
    return whole.but(
        id=_new_id(),
        call=call,
        covers=shapely.union_all([verdict.covers for verdict in verdicts]),
        accuracy_um=max(verdict.accuracy_um for verdict in verdicts),
        override=None if override == measured else override,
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


def _measured(outline: BaseGeometry, pixel_size: PixelSize) -> dict:
    return {
        "outline": outline,
        "size_mm": greatest_dimension_mm(outline),
        "area_mm2": outline.area / 1e6,
        "measured_mpp": pixel_size.mpp,
        "edited": True,
    }


def _new_id() -> str:
    return str(uuid.uuid4())
