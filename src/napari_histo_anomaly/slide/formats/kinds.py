"""Recognises formats by a file's name and first bytes, without opening it as a slide."""

import re
import zipfile
from pathlib import Path

from napari_histo_anomaly.address import Address, Url

VENDOR_SUFFIXES = frozenset(
    {".avs", ".bif", ".czi", ".isyntax", ".kfb", ".mrxs", ".ndpi", ".scn", ".svslide", ".vms", ".vmu", ".vsi"}
)
TIFF_SUFFIXES = frozenset({".btf", ".ptif", ".ptiff", ".qptiff", ".svs", ".tf2", ".tf8", ".tif", ".tiff"})
SNAPSHOT_SUFFIXES = frozenset({".jpeg", ".jpg", ".png"})
UNREAD_SUFFIXES = frozenset({".i2syntax", ".mds", ".mdsx", ".sdpc", ".tmap"})
"""Scanners' formats that are refused by name."""
SCANNED_SUFFIXES = VENDOR_SUFFIXES | TIFF_SUFFIXES
SLIDE_SUFFIXES = (
    VENDOR_SUFFIXES | TIFF_SUFFIXES | SNAPSHOT_SUFFIXES | UNREAD_SUFFIXES | {".dcm", ".ome", ".ozx", ".zarr", ".zip"}
)
"""Every ending that a slide's name may have."""
ZARR_MARKERS = ("zarr.json", ".zgroup", ".zattrs")


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ZARR_MARKERS)


def is_zarr_url(url: Url) -> bool:
    """Tell whether a URL is named like a Zarr, or like an image in one."""
    return re.search(r"\.zarr(/\d+)?$", url.route, re.IGNORECASE) is not None


def is_zipped_zarr(path: Path) -> bool:
    """Tell whether a file is a zip file that holds one Zarr.

    A file whose name says so counts even if it is broken, so that opening it explains what is wrong.
    """
    if path.suffix.lower() not in (".zip", ".ozx") or not path.is_file():
        return False
    if path.name.lower().endswith((".zarr.zip", ".ozx")):
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return zarr_root(archive.namelist()) is not None
    except (zipfile.BadZipFile, OSError):
        return False


def zarr_root(names: list[str]) -> str | None:
    """Find the folder that holds a zip file's only Zarr: "" for the top, or with a closing slash. Else return None."""
    folders = {name.removesuffix(marker) for name in names if (marker := name.rpartition("/")[2]) in ZARR_MARKERS}
    top = min(folders, key=len, default=None)
    return top if top is not None and all(folder.startswith(top) for folder in folders) else None


def head_of(path: Path) -> bytes:
    """Read a file's first bytes, enough to tell its format."""
    with path.open("rb") as file:
        return file.read(132)


def is_tiff(head: bytes) -> bool:
    return head.startswith((b"II", b"MM"))


def is_dicom(head: bytes) -> bool:
    return head[128:] == b"DICM"


def is_dicom_address(address: Address) -> bool:
    """Tell whether a slide's file, folder or URL is a DICOM series."""
    if isinstance(address, Url):
        return address.dicomweb is not None
    return not is_zarr(address) and (address.is_dir() or is_dicom(head_of(address)))


def dicom_files(folder: Path) -> list[Path]:
    """List the DICOM files in a folder. Archives often name them by a bare number, so their first bytes count too."""
    named_otherwise = VENDOR_SUFFIXES | TIFF_SUFFIXES | SNAPSHOT_SUFFIXES
    files = [file for file in sorted(folder.iterdir()) if file.is_file() and not file.name.startswith(".")]
    return [
        file
        for file in files
        if file.suffix.lower() == ".dcm" or (file.suffix.lower() not in named_otherwise and _starts_as_dicom(file))
    ]


def _starts_as_dicom(file: Path) -> bool:
    try:
        return is_dicom(head_of(file))
    except OSError:  # such as a spreadsheet that another program has locked
        return False
