"""The kinds of record on a slide, by what a second reader may know of them."""

from collections.abc import Iterable

from napari_histo_anomaly.case.levels import Decision, StoredAlignment
from napari_histo_anomaly.review.store.entries import Entries, Entry
from napari_histo_anomaly.review.store.records import (
    LEVELS_SUBJECT,
    ClearingAnswer,
    Dismissal,
    ExaminedElsewhere,
    FamiliarityRecord,
    NodeAnswer,
    NodeStatement,
    ProposedNodes,
    QualityRecord,
    RecognisedStain,
    Record,
    Remark,
    ReportPicture,
    ScanRecord,
    Sections,
    Settings,
    Staining,
    Verdict,
)
from napari_histo_anomaly.review.store.remeasurement import Remeasurement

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
    """Give the subject under which a slide's records of this kind are stored."""
    return LEVELS_SUBJECT + fingerprint if kind in (StoredAlignment, Decision) else fingerprint


def records_on(entries: Entries, fingerprint: str, kinds: Iterable[type[Record]]) -> dict[Entry, Record]:
    """Read a slide's current records of these kinds."""
    subjects = {kind: subject_of(fingerprint, kind) for kind in kinds}
    return {
        Entry(subject, kind.kind, key): record
        for kind, subject in subjects.items()
        for key, record in entries.all(subject, kind).items()
    }
