"""The differences that are open work, and what settles each."""

from collections.abc import Iterator, Sequence

from napari_histo_anomaly.case.choices import Choice, OpenQuestion
from napari_histo_anomaly.case.opinions.concluding import with_times
from napari_histo_anomaly.case.opinions.differences import Difference, differences
from napari_histo_anomaly.case.opinions.records import Opinion, Readings, Settlement
from napari_histo_anomaly.review import ReviewState, Step
from napari_histo_anomaly.review.store.database import now
from napari_histo_anomaly.review.store.record_store import RecordStore, Undo
from napari_histo_anomaly.review.store.records import CASE_SUBJECT
from napari_histo_anomaly.schemes import Scheme


def unsettled(own: Opinion, readings: Readings, slides: Sequence[ReviewState], scheme: Scheme) -> Iterator[Difference]:
    """Yield the differences from each ended reading, less those on which the signer has kept this one."""
    kept = {key for key, each in readings.settlements.items() if each.outcome == "kept"}
    for reading in readings.ended:
        yield from (each for each in differences(own, reading, slides, scheme) if each.key not in kept)


def question_on(difference: Difference) -> OpenQuestion:
    """Make the step that settles a difference, with its answers: keep this side, or take the other if possible."""
    info, key = difference.slide.info, difference.key
    task = "differ" if difference.reading else "two calls"
    step = Step(task, info, why=difference.sides, topic=difference.about, difference=key)
    if difference.reading:
        keep, take = f"Keep “{difference.own}”", f"Take “{difference.other}”"
    else:
        keep, take = f"Keep “{difference.own.rpartition(': ')[2]}”", f"Keep “{difference.other}”"
    choices = (
        Choice(keep, "keep", info.fingerprint, difference=key),
        Choice(take, "take", info.fingerprint, difference=key),
    )
    return OpenQuestion(step, choices if difference.can_be_taken else choices[:1])


def note_settlement(case_key: str, difference: Difference, is_taken: bool) -> Undo:
    """Store that the signer has kept their own side of a difference, or taken the other."""
    store, of_slide = RecordStore(CASE_SUBJECT + case_key), f" of {difference.slide.info.name}"
    settlement = Settlement(
        reading=difference.reading,
        about=difference.about + of_slide * bool(difference.outline),
        own=difference.own,
        other=difference.other,
        outcome="taken" if is_taken else "kept",
        reviewer=store.reviewer,
        at=now(),
    )
    return store.commit({(Settlement, difference.key): settlement})


def keep_own_opinion(case_key: str, own: Opinion) -> None:
    """Store the case's own result once, before another reading can sway it. Agreement is measured on that."""
    if not (store := RecordStore(CASE_SUBJECT + case_key)).get(Opinion):
        store.overwrite({(Opinion, ""): with_times(own)})
