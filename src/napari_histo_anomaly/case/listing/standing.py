"""Puts a case's summary into the words of its row."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from napari_histo_anomaly.case.listing.row import Asked, BlindReader, CaseRow, Status
from napari_histo_anomaly.case.opinions.records import Readings
from napari_histo_anomaly.case.summary import CaseSummary
from napari_histo_anomaly.review import Signing


def with_standing(row: CaseRow, summary: CaseSummary) -> CaseRow:
    """Fill in a row with its case's status, open work, result and requests."""
    stage = summary.stage
    unscanned = tuple(each.fingerprint for each in summary.unscanned if not each.is_awaited)
    has_result = not summary.steps or stage.positive
    row = replace(
        row,
        status=_status(summary, bool(unscanned)),
        open_work=", ".join(summary.open_work),
        open_count=len(summary.steps),
        result=summary.result if has_result else "",
        positive_nodes=stage.positive,
        unscanned=unscanned,
        asked=_asked(summary),
    )
    return _with_readings(with_signing(row, summary.signing, summary.news), summary.readings)


def with_signing(row: CaseRow, signing: Signing, news: Sequence[str]) -> CaseRow:
    """Give the row of a case that was ever signed its signed result, and beside it whatever has come since."""
    if not (signing.latest and signing.status):
        return row
    row = replace(
        row, status=signing.status, result=signing.latest.result, positive_nodes=signing.latest.positive_nodes
    )
    if news and signing.standing:
        return replace(row, status="signed, new work", open_work=", ".join(news), open_count=row.open_count or 1)
    return row


def _with_readings(row: CaseRow, readings: Readings) -> CaseRow:
    """Add the second readings to a row. Until one has ended, the row tells nothing that its reader must not know."""
    row = replace(row, blind_readers=tuple(BlindReader(each.reader, each.hides_models) for each in readings.ended))
    if not readings.open:
        return row
    texts = (
        f"{each.reader} is reading it" if each.reader else f"asked for by {each.asked_by}" for each in readings.open
    )
    status: Status = row.status if row.status in ("scanning", "signed, new work") else "second reading"
    return replace(row, status=status, open_work=", ".join(texts), result="", positive_nodes=0)


def _status(summary: CaseSummary, has_unscanned: bool) -> Status:
    if summary.steps and all(step.is_waiting for step in summary.steps):
        return "awaiting a stain"
    if has_unscanned:
        return "scanning"
    return "to read" if summary.steps else "read"


def _asked(summary: CaseSummary) -> tuple[Asked, ...]:
    """Collect the immunostains and rescans that a case waits for, slide by slide."""
    places = defaultdict(list)
    for step in filter(lambda step: step.is_waiting, summary.steps):
        if step.to_clear:
            places[step.slide.fingerprint, "rescan"].append(
                f"region {step.to_clear.label} ({step.to_clear.region.cause_text})"
            )
        elif step.item:
            places[step.slide.fingerprint, "immunostain"].append(f"finding {step.item.label}")
    return tuple(
        Asked(block.name, slide.name, slide.fingerprint, kind, ", ".join(places[slide.fingerprint, kind]))
        for _, block, slide in summary.record.places()
        for kind in ("immunostain", "rescan")
        if (slide.fingerprint, kind) in places
    )
