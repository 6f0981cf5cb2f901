"""What a finished scan makes of a verdict that was given while it still ran."""

from collections.abc import Mapping

from napari_histo_anomaly.review.store.record_store import RecordStore
from napari_histo_anomaly.review.store.records import ShapeRecord, Verdict
from napari_histo_anomaly.shape_field import Shape


class Remeasurement(ShapeRecord):
    """The program's new outline and size for the verdict of the same key. The verdict itself stays as it was given."""

    kind = "remeasurement"

    point: Shape
    outline: Shape
    covers: Shape
    size_mm: float
    area_mm2: float
    size_error_um: tuple[float, float]
    cell_count: int | None
    is_unmarked: bool = False
    """Whether the finished scan marks nothing there, so that all else is as it was."""

    def applied_to(self, verdict: Verdict) -> Verdict:
        """Give a verdict with this outline and size.

        Its size has to be accepted again if it has changed, or if nothing bears it out any more.
        """
        changes = dict(self) | {"is_provisional": False}
        if not verdict.is_count_estimated:
            changes["cell_count"] = verdict.cell_count
        if self.is_unmarked or round(self.size_mm, 3) != round(verdict.size_mm, 3):
            changes |= {"provisional_mm": verdict.size_mm, "size_accepted": False, "accepted": None}
        return verdict.with_changes(**changes)


def current_verdicts(store: RecordStore) -> Mapping[str, Verdict]:
    """Read a slide's verdicts by their ids, as the finished scan measures them."""
    return {key: as_measured(verdict, store) for key, verdict in store.all(Verdict).items()}


def as_measured(verdict: Verdict, store: RecordStore) -> Verdict:
    """Give a verdict as the finished scan measures it, if it was given before the scan ended."""
    again = store.get(Remeasurement, verdict.id) if verdict.awaits_scan else None
    return again.applied_to(verdict) if again else verdict
