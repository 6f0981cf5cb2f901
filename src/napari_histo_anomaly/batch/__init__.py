"""Scanning without a window: a result folder for each slide, and a table for a cohort."""

from napari_histo_anomaly.batch.cohort import list_slides, scan_cohort
from napari_histo_anomaly.batch.results import Result, Summary, is_result_folder, read_result
from napari_histo_anomaly.batch.single import estimate_thorough_scan, scan_to_folder
from napari_histo_anomaly.batch.study import cohort_in, study_rows, write_study
from napari_histo_anomaly.batch.table import COHORT_TABLE, CohortRow, is_cohort_table, read_cohort
from napari_histo_anomaly.batch.worklist import Worklist, result_of
