"""From findings to a finished case: verdicts, nodes, the stage and exports."""

from napari_histo_anomaly.review.case import Case, Node, list_cases
from napari_histo_anomaly.review.colours import (
    CALL_COLOURS,
    HEAT_COLOURS,
    NODE_COLOUR,
    RGB,
    UNREADABLE_COLOUR,
    WAITING_COLOUR,
    colour_of,
    heat_rgba,
)
from napari_histo_anomaly.review.deposits import Deposit
from napari_histo_anomaly.review.drawing import thumbnail
from napari_histo_anomaly.review.exports import EXPORT_FORMATS, export, export_format, export_patches
from napari_histo_anomaly.review.items import GROUP_TITLES, Group, Item
from napari_histo_anomaly.review.journal import verdicts_path
from napari_histo_anomaly.review.overview import overview
from napari_histo_anomaly.review.records import Call, Section, Verdict
from napari_histo_anomaly.review.slide_info import SlideInfo
from napari_histo_anomaly.review.slide_review import SlideReview
from napari_histo_anomaly.review.spreadsheet import write_csv
from napari_histo_anomaly.review.staging import SIZE_TITLES, Procedure, SizeClass, Stage, size_class, size_text, stage
from napari_histo_anomaly.review.stored import chosen_models, note_scan, open_review, stored_info
from napari_histo_anomaly.review.wording import BENIGN_REASONS, CALL_TITLES, area_text, count, threshold_text

__all__ = [
    "BENIGN_REASONS",
    "CALL_COLOURS",
    "CALL_TITLES",
    "EXPORT_FORMATS",
    "GROUP_TITLES",
    "HEAT_COLOURS",
    "NODE_COLOUR",
    "RGB",
    "SIZE_TITLES",
    "UNREADABLE_COLOUR",
    "WAITING_COLOUR",
    "Call",
    "Case",
    "Deposit",
    "Group",
    "Item",
    "Node",
    "Procedure",
    "Section",
    "SizeClass",
    "SlideInfo",
    "SlideReview",
    "Stage",
    "Verdict",
    "area_text",
    "chosen_models",
    "colour_of",
    "count",
    "export",
    "export_format",
    "export_patches",
    "heat_rgba",
    "list_cases",
    "note_scan",
    "open_review",
    "overview",
    "size_class",
    "size_text",
    "stage",
    "stored_info",
    "threshold_text",
    "thumbnail",
    "verdicts_path",
    "write_csv",
]
