"""Chooses a file's reader, by content where possible. Readers whose library is slow to import are imported on use."""

from importlib.util import find_spec
from pathlib import Path

from openslide import OpenSlide

from napari_histo_anomaly.address import Address, Url
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.slide.formats import kinds
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.common.refusals import CONVERT, incomplete
from napari_histo_anomaly.slide.formats.extras.pyramids import open_isyntax, open_kfb
from napari_histo_anomaly.slide.formats.extras.vsi import open_vsi
from napari_histo_anomaly.slide.formats.snapshot import open_snapshot
from napari_histo_anomaly.slide.formats.tiff.generic import open_tiff
from napari_histo_anomaly.slide.formats.tiff.leica import open_leica
from napari_histo_anomaly.slide.formats.tiff.ndpi import open_ndpi
from napari_histo_anomaly.slide.formats.tiff.pages import check_whole
from napari_histo_anomaly.slide.formats.vendor import open_vendor

BY_SUFFIX = {".isyntax": open_isyntax, ".kfb": open_kfb, ".vsi": open_vsi}
OWN_TIFFS = (None, "aperio", "philips", "generic-tiff")
"""OpenSlide's names for the formats that we read with tifffile instead, about three times as fast."""


def open_file(path: Address) -> OpenedFile:
    """Open a slide's file, folder or URL with the reader for its format."""
    return _open_url(path) if isinstance(path, Url) else _open_path(path)


def _open_url(url: Url) -> OpenedFile:
    if url.dicomweb:
        return _open_dicom(url)
    from napari_histo_anomaly.slide.formats.remote.opening import open_remote

    return open_remote(url)


def _open_path(path: Path) -> OpenedFile:
    suffix = path.suffix.lower()
    if kinds.is_zarr(path) or kinds.is_zipped_zarr(path):
        from napari_histo_anomaly.slide.formats.ome_zarr.images import open_ome_zarr

        return open_ome_zarr(path)
    if path.is_dir():
        return _open_dicom(path)
    if suffix == ".mrxs":  # the file itself is only a preview, and may be empty
        path.stat()
        return open_vendor(path)
    if not (head := kinds.head_of(path)):
        raise incomplete(path, "it is empty")
    if suffix in kinds.UNREAD_SUFFIXES:
        raise SlideError(f"{path} is in a scanner's format that is not supported. {CONVERT}")
    return BY_SUFFIX[suffix](path) if suffix in BY_SUFFIX else _open_by_content(path, head)


def _open_by_content(path: Path, head: bytes) -> OpenedFile:
    if head.startswith((b"\x89PNG", b"\xff\xd8")):
        return open_snapshot(path, is_png=head.startswith(b"\x89PNG"))
    if kinds.is_dicom(head):
        return _open_dicom(path)
    if head.startswith(b"ZISRAWFILE") and find_spec("pylibCZIrw"):  # it has no wheel for Linux on Arm
        from napari_histo_anomaly.slide.formats.czi.scenes import open_czi

        return open_czi(path)
    vendor, is_tiff = OpenSlide.detect_format(path), kinds.is_tiff(head)
    if vendor == "leica":
        return open_leica(path)
    if path.suffix.lower() in kinds.VENDOR_SUFFIXES or vendor not in OWN_TIFFS:
        try:
            return open_ndpi(path) if vendor == "hamamatsu" and is_tiff else open_vendor(path)
        except SlideError:
            if is_tiff:
                check_whole(path)
            raise
    if is_tiff:
        return open_tiff(path)
    raise SlideError(
        f"{path} is not a slide in a supported format. Use SVS, NDPI, MRXS, SCN, BIF, CZI, VSI, iSyntax, KFB, DICOM, "
        "TIFF, OME-TIFF, OME-Zarr, PNG or JPEG. If it is one of these, copy it again."
    )


def _open_dicom(address: Address) -> OpenedFile:
    from napari_histo_anomaly.slide.formats.dicom.opening import open_dicom

    return open_dicom(address)
