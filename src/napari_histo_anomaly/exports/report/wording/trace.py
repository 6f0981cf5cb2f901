"""The audit appendix's list of verdicts that were changed."""

import shapely

from napari_histo_anomaly.exports.report.wording.phrases import author_text
from napari_histo_anomaly.review import CALL_TITLES, ReviewState, Verdict
from napari_histo_anomaly.review.store.record_store import RecordStore


def changed_verdicts(slide: ReviewState) -> list[str]:
    """Write a sentence for each call that was once given at a place, and differs from the call there now."""
    present = {item.key: item for item in slide.items if item.verdict}
    items = list(present.values())
    outlines = shapely.STRtree([item.outline for item in items])
    sentences = {}
    for old in RecordStore(slide.info.fingerprint).history(Verdict):
        if old.call is None:
            continue
        # Merging, splitting and undoing give the verdict at a place another id.
        point = old.at_pixel_size(slide.info.pixel_size).point
        there = [present[old.id]] if old.id in present else [items[i] for i in outlines.query(point, "dwithin", 10)]
        if not any(item.call == old.call for item in there):
            label = there[0].label if there else next(iter(old.labels), "")
            now = CALL_TITLES[there[0].call].lower() if there and there[0].call else "without a verdict"
            given = f"{CALL_TITLES[old.call].lower()} ({author_text(old)})"
            sentences[label or old.id, old.call] = (
                f"{f'Finding {label}' if label else 'A finding'}: {given}, now {now}."
            )
    return list(sentences.values())
