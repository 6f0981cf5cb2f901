"""The kinds of record on a slide, by what a second reader may know of them."""

from collections.abc import Iterable

from napari_histo_anomaly.case.levels import Decision, StoredAlignment
from napari_histo_anomaly.review.store.entries import Entries, Entry
from napari_histo_anomaly.review.store.node_statement import NodeStatement
from napari_histo_anomaly.review.store.quality_record import ClearingAnswer, QualityRecord
from napari_histo_anomaly.review.store.records import (
    ExaminedElsewhere,
    ProposedNodes,
    Record,
    ReportPicture,
    Sections,
    Verdict,
)
from napari_histo_anomaly.review.store.remark import Remark
from napari_histo_anomaly.review.store.remeasurement import Remeasurement
from napari_histo_anomaly.review.store.scan_record import Dismissal, ScanRecord
from napari_histo_anomaly.review.store.settings import Settings
from napari_histo_anomaly.review.store.signing import LEVELS_SUBJECT
from napari_histo_anomaly.review.store.staining import RecognisedStain, Staining
from napari_histo_anomaly.review.store.whole_node_records import FamiliarityRecord, NodeAnswer

Kinds = tuple[type[Record], ...]

SHARED: Kinds = Settings, Sections, ProposedNodes, Staining, RecognisedStain, StoredAlignment, Decision
"""What the slide is, and where its nodes are."""
SCANNED: Kinds = ScanRecord, QualityRecord, FamiliarityRecord
"""What the models have found. A blind copy takes that from the stored maps."""
DECIDED: Kinds = (
    *(Verdict, Remeasurement, Dismissal, ClearingAnswer, ExaminedElsewhere),
    *(NodeAnswer, NodeStatement, ReportPicture, Remark),
)
"""What a reader has concluded."""


def subject_of(fingerprint: str, kind: type[Record]) -> str:
    return LEVELS_SUBJECT + fingerprint if kind in (StoredAlignment, Decision) else fingerprint


def records_on(entries: Entries, fingerprint: str, kinds: Iterable[type[Record]]) -> dict[Entry, Record]:
    """Read a slide's current records of these kinds."""
    subjects = {kind: subject_of(fingerprint, kind) for kind in kinds}
    return {
        Entry(subject, kind.kind, key): record
        for kind, subject in subjects.items()
        for key, record in entries.all(subject, kind).items()
    }
