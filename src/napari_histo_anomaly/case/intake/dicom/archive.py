"""Finds slides in a DICOMweb archive, whose address is remembered."""

from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import cast

from napari_histo_anomaly.address import AddressLike, Url, address_of, recorded_address
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.storage import data_folder, write_file


def search_archive(place: AddressLike, accession: str = "", days: tuple[date, date] | None = None) -> list[Url]:
    """Find the slides of an accession number, of the studies between two days, or both. `propose` takes the result."""
    from napari_histo_anomaly.slide.formats.dicom.archive import Archive  # its libraries are slow to import

    if days and days[0] > days[1]:
        raise DataError(f"The first day, {days[0]}, comes after the last, {days[1]}.")
    with Archive(url := archive_at(place)) as archive:
        slides = archive.search(accession, days)
    write_file(_address_file(), str(url))
    if not slides:
        raise DataError("The archive has no such slides. Check the accession number and the dates.")
    return slides


def archive_at(place: AddressLike) -> Url:
    """Return the archive at an address, which may be that of a slide in it. Any secrets are kept for this process."""
    if not isinstance(url := address_of(place), Url) or url.is_s3:
        raise DataError("Give the archive's DICOMweb address, such as https://pacs.example.org/dicom-web.")
    service = url.beside(url.dicomweb.service.removeprefix(url.origin) if url.dicomweb else url.route)
    return cast(Url, recorded_address(str(service)))


def kept_archive() -> str:
    """Return the address of the archive that was last searched, without any token. It is empty if there is none."""
    with suppress(OSError, ValueError):
        return _address_file().read_text(encoding="utf-8-sig").strip()
    return ""


def _address_file() -> Path:
    return data_folder() / "archive.txt"
