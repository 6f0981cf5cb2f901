"""What the verdict store holds on a slide. Shapes are in micrometres, with the pixel size that they were stored under.

A new field needs a default, so that records from earlier releases still open.
"""

from napari_histo_anomaly.review.store.records.base import Record, ShapeRecord, Stamp
from napari_histo_anomaly.review.store.records.filing import Filing
from napari_histo_anomaly.review.store.records.map_copies import (
    Dismissal,
    FamiliarityRecord,
    QualityRecord,
    ScanRecord,
    checked_stain,
    familiarity_key,
    quality_key,
    scan_key,
)
from napari_histo_anomaly.review.store.records.marks import (
    ClearingAnswer,
    ClearingCall,
    ExaminedElsewhere,
    Remark,
    ReportPicture,
    arrow,
)
from napari_histo_anomaly.review.store.records.nodes import (
    COUNTING_RULES,
    OTHER_TITLES,
    Examination,
    NodeAnswer,
    NodeStatement,
    OtherKind,
    ProposedNodes,
    Section,
    Sections,
)
from napari_histo_anomaly.review.store.records.settings import Settings
from napari_histo_anomaly.review.store.records.signing import (
    CASE_SUBJECT,
    LEVELS_SUBJECT,
    Amendment,
    SignedError,
    SignedSlide,
    SignedStatus,
    SignedVersion,
    Signing,
)
from napari_histo_anomaly.review.store.records.slide_info import SlideInfo, StoredAddress
from napari_histo_anomaly.review.store.records.staining import RecognisedStain, Staining
from napari_histo_anomaly.review.store.records.verdict import (
    DRAWN,
    GRAVEST_FIRST,
    Call,
    DepositSite,
    SectionCells,
    Verdict,
    kind_of,
)
