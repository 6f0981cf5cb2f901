"""Opens the file or the Zarr at a URL, and refuses the formats whose readers need a file on a disk."""

from contextlib import ExitStack

from tifffile import TiffPage

from napari_histo_anomaly.address import Url
from napari_histo_anomaly.errors import AccessError, ServerError
from napari_histo_anomaly.slide.formats import kinds
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.common.refusals import incomplete, needs_a_disk
from napari_histo_anomaly.slide.formats.remote.file import RemoteFile
from napari_histo_anomaly.slide.formats.tiff.generic import open_tiff
from napari_histo_anomaly.slide.formats.tiff.pages import reading_pages
from napari_histo_anomaly.web.files import WebFiles


def open_remote(url: Url) -> OpenedFile:
    if (suffix := url.suffix.lower()) in kinds.SLIDE_SUFFIXES - kinds.TIFF_SUFFIXES - {".zarr", ".ome"}:
        raise needs_a_disk(url, f"a {suffix} file")
    with ExitStack() as on_failure:
        on_failure.callback((files := _files_at(url)).close)
        try:
            opened = _open_zarr(files) if kinds.is_zarr_url(url) else _open_file_or_zarr(files)
        except FileNotFoundError:
            raise ServerError(f"The server has no slide at {url} (HTTP 404). Check the address.") from None
        on_failure.pop_all()
        return opened


def _files_at(url: Url) -> WebFiles:
    if url.is_s3:
        from napari_histo_anomaly.web.s3 import S3Files  # botocore is slow to import

        return S3Files(url)
    return WebFiles(url)


def _open_file_or_zarr(files: WebFiles) -> OpenedFile:
    """Open a URL as a TIFF or, if the server has no file there, as the folder of a Zarr."""
    try:
        file = RemoteFile(files)
    except (FileNotFoundError, AccessError) as error:  # a server's answers for a folder
        if files.url.suffix.lower() in kinds.TIFF_SUFFIXES:
            raise
        try:
            return _open_zarr(files)
        except FileNotFoundError:
            raise error from None
    if not file.size:
        raise incomplete(file.path, "it is empty")
    if not kinds.is_tiff(file.head):
        raise needs_a_disk(file.path, "a file that is no TIFF")
    with reading_pages(file) as pages:
        if _is_a_vendors(pages.top[0]):
            raise needs_a_disk(file.path, "a TIFF in a scanner's own layout")
    return open_tiff(file)


def _open_zarr(files: WebFiles) -> OpenedFile:
    from napari_histo_anomaly.slide.formats.ome_zarr.images import open_ome_zarr
    from napari_histo_anomaly.slide.formats.remote.zarr_store import ServedStore

    return open_ome_zarr(ServedStore(files))


def _is_a_vendors(first: TiffPage) -> bool:
    """Tell whether a TIFF has the layout of Hamamatsu, Leica, Ventana, Argos, Trestle or Huron.

    On a disk, OpenSlide recognises these whatever their names.
    """
    is_ventana = first.is_bif or "iScan" in str(first.tags.valueof("XMP"))
    is_named = first.software.startswith("MedScan") or str(first.tags.valueof("Make")).startswith("Huron")
    return first.is_ndpi or first.is_scn or first.is_avs or is_ventana or is_named
