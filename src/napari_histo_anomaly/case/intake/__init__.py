"""Proposes cases from slides' names, DICOM headers and the laboratory's tables. `place_slides` stores them."""

from napari_histo_anomaly.case.intake.arrivals import arrivals, watch
from napari_histo_anomaly.case.intake.dicom.archive import archive_at, kept_archive, search_archive
from napari_histo_anomaly.case.intake.names import PATTERN_HELP, NamePattern, keep_pattern, kept_pattern
from napari_histo_anomaly.case.intake.proposal import Proposal
from napari_histo_anomaly.case.intake.proposing import propose, propose_files
from napari_histo_anomaly.case.intake.table import is_case_table
