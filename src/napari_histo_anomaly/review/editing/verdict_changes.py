"""How verdicts are made and changed. Nothing here stores them."""

import uuid
from collections.abc import Iterator, Sequence

import shapely
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.findings import Finding, greatest_dimension_mm
from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.review.queue.items import Item
from napari_histo_anomaly.review.store.database import now
from napari_histo_anomaly.review.store.records import DRAWN, GRAVEST_FIRST, Call, Verdict, kind_of
from napari_histo_anomaly.schemes import largest_class, size_class

_UNPLACED = {"placement": None, "extends": None}
_NEW_SIZE = {"size_accepted": False, "accepted": None, "accepted_mm": None, "measured_on": "", "provisional_mm": None}


def from_finding(item: Item, pixel_size: PixelSize, is_provisional: bool) -> Verdict:
    """Make a verdict without a call, which freezes a finding's label, outline and size."""
    finding = item.subject
    assert isinstance(finding, Finding)
    return Verdict(
        id=_new_id(),
        labels=(item.label,),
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
        size_error_um=item.size_error_um,
        cell_count=finding.cell_count,
        is_provisional=is_provisional,
        reviewer="",
        at=now(),
    )


def drawn(outline: BaseGeometry, label: str, call: Call | None, pixel_size: PixelSize) -> Verdict:
    """Make the verdict for a lesion that the user has drawn."""
    return Verdict(
        id=_new_id(),
        labels=(label,),
        call=call,
        source=DRAWN,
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


def with_call(verdict: Verdict, call: Call | None, reason: str = "", settled_on: str = "") -> Verdict:
    """Give a verdict a new call, which has no author until it is stored."""
    unplaced, reason = {} if call == verdict.call else _UNPLACED, reason if call == "benign" else ""
    return verdict.with_changes(call=call, reason=reason, settled_on=settled_on, reviewer="", **unplaced)


def with_labels_of(verdict: Verdict, replaced: Sequence[Verdict]) -> Verdict:
    """Add the labels of the verdicts that one replaces, so that no other finding is given one of them."""
    labels = dict.fromkeys(label for each in (verdict, *replaced) for label in each.labels)
    return verdict.with_changes(labels=tuple(labels))


def resized(verdict: Verdict, size_mm: float) -> Verdict:
    """Give a verdict a new size. That drops a class that the user had set, unless it stands for over 200 cells."""
    is_cell_count = verdict.override == "micro" and size_class(max(size_mm, verdict.size_mm)) == "itc"
    if round(size_mm, 3) == round(verdict.size_mm, 3):
        return verdict.with_changes(size_mm=size_mm)
    return verdict.with_changes(size_mm=size_mm, override="micro" if is_cell_count else None, **_NEW_SIZE)


def measured_by_user(verdict: Verdict, size_mm: float, ruler: BaseGeometry | None, measured_on: str) -> Verdict:
    """Give a verdict the user's size, which has no error, with their ruler or the stain that it came from."""
    return resized(remeasured(verdict), size_mm).with_changes(
        size_error_um=(0, 0), ruler=ruler, edited=True, measured_on=measured_on
    )


def remeasured(verdict: Verdict) -> Verdict:
    """Convert a verdict's size and area to today's pixel size."""
    scale = verdict.rescale
    return resized(verdict, verdict.size_mm * scale).with_changes(
        area_mm2=verdict.area_mm2 * scale**2, measured_mpp=verdict.pixel_size.mpp
    )


def reshaped(verdict: Verdict, outline: BaseGeometry) -> Verdict:
    """Give a verdict a new outline, and measure that. Its count of cells shrinks with what is cut away."""
    kept = verdict.cell_count and max(
        1, round(verdict.cell_count * (verdict.outline & outline).area / verdict.outline.area)
    )
    return resized(verdict, greatest_dimension_mm(outline)).with_changes(
        cell_count=kept,
        is_count_estimated=verdict.is_count_estimated or kept != verdict.cell_count,
        point=verdict.point if outline.contains(verdict.point) else outline.point_on_surface(),
        outline=outline,
        ruler=None,
        area_mm2=outline.area / 1e6,
        measured_mpp=verdict.pixel_size.mpp,
        edited=True,
    )


def split(verdict: Verdict, pieces: Sequence[BaseGeometry], spare_labels: Iterator[str]) -> list[Verdict]:
    """Make a verdict for each piece, with the call and the note. A class or place set for the whole is dropped."""
    verdict = verdict.with_changes(override=None, **_UNPLACED)
    shares = [verdict.covers - shapely.union_all(pieces[1:]), *(verdict.covers & piece for piece in pieces[1:])]
    labels = [verdict.labels, *((next(spare_labels),) for _ in pieces[1:])]
    return [
        reshaped(verdict.with_changes(id=_new_id(), labels=its_labels, covers=share.buffer(0)), piece)
        for piece, share, its_labels in zip(pieces, shares, labels, strict=True)
    ]


def merged(verdicts: Sequence[Verdict]) -> Verdict:
    """Merge verdicts into one, measured across all of them, with the gravest of their calls and that call's author."""
    gravest = min(verdicts, key=lambda verdict: (GRAVEST_FIRST.index(verdict.call), -verdict.size_mm))
    # A tumour finding leads, so that merging never makes an open finding optional.
    lead = min(verdicts, key=lambda verdict: (not kind_of(verdict.source).finds_tumour, -verdict.size_mm))
    whole = reshaped(with_labels_of(lead, verdicts), shapely.union_all([verdict.outline for verdict in verdicts]))
    size_mm = max(whole.size_mm, *(remeasured(each).size_mm for each in verdicts))
    override = largest_class([size_class(size_mm), *(each.size_class for each in verdicts if each.override)])
    return whole.with_changes(
        id=_new_id(),
        call=gravest.call,
        reviewer=gravest.reviewer,
        at=gravest.at,
        covers=_covered_by(verdicts),
        size_mm=size_mm,
        cell_count=sum(verdict.cell_count or 0 for verdict in verdicts) or None,
        is_count_estimated=any(verdict.is_count_estimated for verdict in verdicts),
        section_cells=next((verdict.section_cells for verdict in verdicts if verdict.section_cells), None),
        is_provisional=all(verdict.awaits_scan for verdict in verdicts),
        size_accepted=False,
        accepted=None,
        size_error_um=tuple(map(max, *(verdict.size_error_um for verdict in verdicts))),
        override=None if override == size_class(size_mm) else override,
        reason=lead.reason if gravest.call == "benign" else "",
        note="\n".join(dict.fromkeys(verdict.note for verdict in verdicts if verdict.note)),
        **({} if all(each.placement == lead.placement for each in verdicts) else _UNPLACED),
    )


def adopted(theirs: Sequence[Verdict], own: Sequence[Verdict], marked: Sequence[BaseGeometry]) -> list[Verdict]:
    """Return what replaces `own` when another reader's calls on the same place are taken. The calls stay theirs.

    `marked` are the contours of the findings under `own`. Any of them that the other has not judged is open again.
    """
    if not theirs:
        return [with_call(each, "benign") for each in own]
    lead, judged = theirs[0], shapely.union_all([each.outline for each in theirs])
    is_one_call = all(each.call == lead.call for each in theirs) and all(map(judged.intersects, marked))
    if own and lead.call != "tumour" and is_one_call:
        return [
            with_call(each, lead.call, lead.reason).with_changes(reviewer=lead.reviewer, at=lead.at) for each in own
        ]
    lead, *rest = (each.with_changes(id=_new_id(), labels=(), is_provisional=False) for each in theirs)
    # A finding that they have outlined more tightly stays answered, as it would if this reader had trimmed it.
    alike = shapely.union_all([each.outline for each in theirs if each.call == lead.call])
    trimmed = shapely.union_all(list(filter(alike.intersects, marked))) & _covered_by(own)
    covers = lead.covers | (trimmed - _covered_by(rest)).buffer(0)
    note = "\n".join(dict.fromkeys(each.note for each in (*own, lead) if each.note))
    return [with_labels_of(lead, own).with_changes(covers=covers, note=note), *rest]


def superseded_by(new: Verdict, verdicts: Sequence[Verdict]) -> list[Verdict]:
    """List the verdicts that were given on this finding when it was smaller, and that the new one makes needless.

    A graver call is never among them, and nor is anything that the user has edited.
    """
    return [
        old
        for old in verdicts
        if old.source == new.source
        and old.call in ("benign", new.call)
        and not (old.edited or old.override or old.note or old.placement)
        and new.covers.contains(old.point)
        and old.size_mm <= new.size_mm
    ]


def _covered_by(verdicts: Sequence[Verdict]) -> BaseGeometry:
    return shapely.union_all([each.covers for each in verdicts])


def _new_id() -> str:
    return str(uuid.uuid4())
