"""Lists the DICOM series in a folder, each of which is a slide, without importing wsidicom."""

import struct
import warnings
from pathlib import Path

import pydicom
from pydicom import uid
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.slide.formats.common.refusals import incomplete

SERIES_TAG = Tag("SeriesInstanceUID")
RESULTS = (uid.MicroscopyBulkSimpleAnnotationsStorage, uid.ParametricMapStorage, uid.SegmentationStorage)
"""The kinds of object that lie beside a slide, and are no broken slides."""
PARSING_ERRORS = (InvalidDicomError, BytesLengthException, OSError, EOFError, ValueError, RuntimeError, struct.error)


def series_of(path: Path) -> str | None:
    """Read the series UID of a whole-slide file. Any other, such as a CT image or a DICOMDIR, gives None."""
    sop_class, series = _class_and_series(path)
    return series if sop_class == uid.VLWholeSlideMicroscopyImageStorage else None


def largest_of_each_series(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the largest file of each slide, and the .dcm files that are neither of a slide nor a result."""
    members: dict[str | None, list[Path]] = {}
    for file in files:
        members.setdefault(series_of(file), []).append(file)
    strays = [file for file in members.pop(None, []) if file.suffix.lower() == ".dcm"]
    strays = [file for file in strays if _class_and_series(file)[0] not in RESULTS]
    return [max(series, key=lambda file: file.stat().st_size) for series in members.values()], strays


def only_series(folder: Path, files: list[Path]) -> Path:
    """Return the largest file of the one slide in a folder. Raise `SlideError` if there are several, or none."""
    slides, strays = largest_of_each_series(files)
    for stray in strays:
        if _header(stray) is None:  # it may have been the finest level
            raise incomplete(stray, "it ends inside its header")
    if len(slides) != 1:
        found = f"{len(slides)} DICOM slides" if slides else "no OME-Zarr image and no whole-slide DICOM series"
        raise SlideError(f"{folder} is a folder that holds {found}. Choose a slide's file in it.")
    return slides[0]


def _class_and_series(path: Path) -> tuple[str, str | None]:
    try:
        with path.open("rb") as file:
            header = read_partial(file, stop_when=lambda tag, *_: tag > SERIES_TAG)
        return str(header.get("SOPClassUID")), str(header.SeriesInstanceUID) if SERIES_TAG in header else None
    except PARSING_ERRORS:
        return "", None


def _header(path: Path) -> pydicom.Dataset | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # pydicom warns of a file cut short, and drops its pixels
            header = pydicom.dcmread(path, defer_size=1024)
    except PARSING_ERRORS:
        return None
    return header if "SeriesInstanceUID" in header else None
