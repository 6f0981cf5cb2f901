"""What a DICOM slide says of its specimen, after the standard's Specimen Module and its template TID 8001.

Nothing about the patient is read, and no free-text description, which may hold a name.
"""

import binascii
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pydicom

from napari_histo_anomaly.address import Address, Url
from napari_histo_anomaly.slide.formats import kinds
from napari_histo_anomaly.slide.formats.dicom.series import PARSING_ERRORS, only_series

_TAGS = ["SpecificCharacterSet", "PatientID", "AccessionNumber", "ContainerIdentifier", "SpecimenDescriptionSequence"]
# Codes of content items. Files from before 2019 use SNOMED's older ones.
_SPECIMEN, _PARENT = ("121041",), ("111705",)
_EMBEDDING_MEDIUM, _SUBSTANCE = ("430863003", "F-6221A"), ("424361007", "G-C350")
_SIDES = {"7771000": "left", "G-A101": "left", "24028007": "right", "G-A100": "right"}


@dataclass(frozen=True)
class Specimen:
    """The laboratory's identifiers for a slide, and for the block and the part that it was cut from."""

    accession: str = ""
    slide: str = ""
    block: str = ""
    part: str = ""
    stain: str = ""
    """The substances that it was stained with."""
    site: str = ""
    side: str = ""
    patient: str = ""
    """A digest of the patient's ID: long enough to tell two apart, and too short to say who either is."""


def read_specimen(address: Address) -> Specimen:
    """Read a DICOM slide's file, folder or URL. What is absent or damaged is left empty."""
    try:
        with warnings.catch_warnings(action="ignore"):  # pydicom warns of every value that is too long
            return _specimen(_from_archive(address) if isinstance(address, Url) else _from_file(address))
    except (*PARSING_ERRORS, AttributeError, LookupError, TypeError):
        return Specimen()


def _from_file(path: Path) -> pydicom.Dataset:
    file = only_series(path, kinds.dicom_files(path)) if path.is_dir() else path
    return pydicom.dcmread(file, stop_before_pixels=True, specific_tags=_TAGS)


def _from_archive(url: Url) -> pydicom.Dataset:
    from napari_histo_anomaly.slide.formats.dicom.archive import Archive, header_of

    wanted = {f"{pydicom.tag.Tag(keyword):08X}" for keyword in _TAGS}
    with Archive(url) as archive:
        return header_of({tag: value for tag, value in archive.headers()[0].items() if tag in wanted})


def _specimen(header: pydicom.Dataset) -> Specimen:
    specimen, *others = header.get("SpecimenDescriptionSequence") or [pydicom.Dataset()]
    if others:  # A control or a microarray shares the glass, and the standard does not say which comes first.
        specimen = pydicom.Dataset()
    preparation = specimen.get("SpecimenPreparationSequence") or ()
    steps = [each.get("SpecimenPreparationStepContentItemSequence") or [] for each in preparation]
    parents = {_first(step, _SPECIMEN): _first(step, _PARENT) for step in steps if _first(step, _PARENT)}
    embedded = (_first(step, _SPECIMEN) for step in reversed(steps) if _first(step, _EMBEDDING_MEDIUM))
    block = next(embedded, "")
    site = (specimen.get("PrimaryAnatomicStructureSequence") or [pydicom.Dataset()])[0]
    modifiers = (_text(each, "CodeValue") for each in site.get("PrimaryAnatomicStructureModifierSequence") or ())
    return Specimen(
        accession=_text(header, "AccessionNumber"),
        slide=_text(header, "ContainerIdentifier") or _text(specimen, "SpecimenIdentifier"),
        block=block,
        part=parents.get(block, ""),
        stain=", ".join(substance for step in steps for substance in _values(step, _SUBSTANCE)),
        site=_text(site, "CodeMeaning"),
        side=next((_SIDES[code] for code in modifiers if code in _SIDES), ""),
        patient=f"{binascii.crc_hqx(patient.encode(), 0):04x}" if (patient := _text(header, "PatientID")) else "",
    )


def _values(step: list[pydicom.Dataset], codes: tuple[str, ...]) -> Iterator[str]:
    """Yield what a step of the preparation states under any of some codes."""
    for item in step:
        if any(_text(name, "CodeValue") in codes for name in item.get("ConceptNameCodeSequence") or ()):
            yield from (_text(code, "CodeMeaning") for code in item.get("ConceptCodeSequence") or ())
            yield from filter(None, [_text(item, "TextValue")])


def _first(step: list[pydicom.Dataset], codes: tuple[str, ...]) -> str:
    return next(_values(step, codes), "")


def _text(dataset: pydicom.Dataset, keyword: str) -> str:
    return str(dataset.get(keyword) or "").strip()
