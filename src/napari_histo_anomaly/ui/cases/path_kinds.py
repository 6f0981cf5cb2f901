"""What a path that the user opens is."""

from typing import Literal

from napari_histo_anomaly.address import Address, Url
from napari_histo_anomaly.batch import COHORT_TABLE, is_cohort_table, is_result_folder
from napari_histo_anomaly.readings import is_case_file
from napari_histo_anomaly.slide import is_slide
from napari_histo_anomaly.slide.annotations import is_annotation_file

_TABLE_SUFFIXES = ".csv", ".tsv", ".txt", ".xls", ".xlsx"


def kind_of(path: Address) -> Literal["slide", "cases", "result", "cohort", "annotations", "case file"]:
    """Tell what a path holds.

    A folder of slides and a laboratory's table both hold "cases". A DICOM or Zarr folder is one slide.
    """
    if isinstance(path, Url):
        return "slide"
    if is_case_file(path):
        return "case file"
    if path.suffix.lower() in _TABLE_SUFFIXES and not path.is_dir():
        return "cohort" if is_cohort_table(path) else "cases"
    if (path / COHORT_TABLE).is_file():
        return "cohort"
    if is_annotation_file(path):
        return "annotations"
    if is_result_folder(path):
        return "result"
    return "cases" if path.is_dir() and not is_slide(path) else "slide"
