"""A DICOM slide is a series of files. OpenSlide finds the rest from any one of them."""

import struct
from pathlib import Path

import pydicom
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.uid import VLWholeSlideMicroscopyImageStorage

from napari_histo_anomaly.errors import SlideError


def series_of(path: Path) -> str | None:
    """The series of a whole-slide file; None for any other, such as a CT image or a DICOMDIR."""
    try:
        header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=["SOPClassUID", "SeriesInstanceUID"])
        is_slide = header.get("SOPClassUID") == VLWholeSlideMicroscopyImageStorage
        return str(header.SeriesInstanceUID) if is_slide else None
    except (InvalidDicomError, BytesLengthException, OSError, EOFError, ValueError, AttributeError, struct.error):
        return None


def largest_of_each_series(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """One file for each slide, and the files that belong to none."""
    members: dict[str | None, list[Path]] = {}
    for file in files:
        members.setdefault(series_of(file), []).append(file)
    strays = members.pop(None, [])
    return [max(series, key=lambda file: file.stat().st_size) for series in members.values()], strays


def only_series(folder: Path, files: list[Path]) -> Path:
    slides, _ = largest_of_each_series(files)
    if len(slides) != 1:
        found = f"{len(slides)} DICOM slides" if slides else "no OME-Zarr image and no whole-slide DICOM series"
        raise SlideError(f"{folder} is a folder that holds {found}. Choose a slide's file in it.")
    return slides[0]
