"""One slide's findings, verdicts and nodes. `store` keeps them, `queue` orders them, and `editing` changes them."""

from napari_histo_anomaly.review.colours import (
    CALL_COLOURS,
    DOUBTFUL_COLOUR,
    NODE_COLOUR,
    REMARK_COLOUR,
    UNREADABLE_COLOUR,
    WAITING_COLOUR,
    colour_of,
    heat_rgba,
)
from napari_histo_anomaly.review.deposits import Deposit
from napari_histo_anomaly.review.editing.editor import NodeError
from napari_histo_anomaly.review.editing.stain import note_guess, note_stain, staining_of
from napari_histo_anomaly.review.editing.verdicts import GapError
from napari_histo_anomaly.review.maps.to_clear import RegionToClear
from napari_histo_anomaly.review.maps.whole_nodes import WholeNode
from napari_histo_anomaly.review.opening import (
    chosen_models,
    models_for,
    note_scan,
    open_review,
    reviewed_fingerprints,
    stored_info,
    stored_verdicts,
)
from napari_histo_anomaly.review.queue.items import Item, ListGroup
from napari_histo_anomaly.review.slide_review import SlideReview
from napari_histo_anomaly.review.state import ReviewState
from napari_histo_anomaly.review.steps import Step
from napari_histo_anomaly.review.store.database import verdicts_path
from napari_histo_anomaly.review.store.last_reader import last_reader, remember_reader
from napari_histo_anomaly.review.store.readers import (
    NoReaderError,
    checked_reader,
    login_name,
    reading_as,
    require_reader,
)
from napari_histo_anomaly.review.store.records import (
    OTHER_TITLES,
    Call,
    ClearingCall,
    DepositSite,
    NodeAnswer,
    OtherKind,
    Remark,
    Section,
    SignedError,
    SignedVersion,
    Signing,
    SlideInfo,
    Staining,
    Verdict,
)
from napari_histo_anomaly.review.viewed import seen_text
from napari_histo_anomaly.review.wording import (
    BENIGN_REASONS,
    CALL_TITLES,
    area_text,
    count,
    hiding_text,
    threshold_text,
)
from napari_histo_anomaly.schemes import SizeClass, size_class, size_text
