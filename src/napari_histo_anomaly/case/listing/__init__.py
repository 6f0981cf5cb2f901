"""The list of all cases, with each one's status, open work and result."""

from napari_histo_anomaly.case.listing.case_list import checked_rows, current_rows, list_cases
from napari_histo_anomaly.case.listing.row import STATUSES, CaseRow
from napari_histo_anomaly.case.listing.slide_table import write_slides
