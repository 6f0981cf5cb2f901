"""Which files and folders are slides."""

from collections.abc import Iterator
from pathlib import Path

from napari_histo_anomaly.address import AddressLike, Url, address_of
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.slide.formats import kinds, open_file
from napari_histo_anomaly.slide.formats.common.refusals import NotColourError
from napari_histo_anomaly.slide.formats.tiff.generic import is_slide_tiff

MAX_DEPTH = 16


def is_slide(path: AddressLike) -> bool:
    """Tell whether a path is one slide, as opposed to a photograph, an image stack or a folder of slides.

    A file with a scanner's own suffix counts even if it is broken, so that opening it explains what is wrong. A URL is
    judged by its ending alone.
    """
    if isinstance(path := address_of(path), Url):
        return bool(path.dicomweb) or kinds.is_zarr_url(path) or path.suffix.lower() in kinds.SCANNED_SUFFIXES
    suffix = path.suffix.lower()
    try:
        # These hold far more fluorescence than H&E.
        if kinds.is_zarr(path) or kinds.is_zipped_zarr(path) or suffix == ".czi":
            open_file(path).close()
            return True
        if path.is_dir():
            return _slides_directly_in(path) == [path] and not any(_slides_below(path, 1))
        if suffix == ".svs" or suffix in kinds.VENDOR_SUFFIXES:
            return path.is_file()
        if suffix in kinds.TIFF_SUFFIXES:
            return is_slide_tiff(path)
        if kinds.is_dicom(kinds.head_of(path)):
            from napari_histo_anomaly.slide.formats.dicom.series import series_of

            return series_of(path) is not None
    except (SlideError, OSError):
        pass
    return False


def find_slides(folder: AddressLike) -> list[Path]:
    """List each slide in a folder and its subfolders, once.

    Broken and unsupported files are listed too, so that a cohort reports them. PNG and JPEG files count only where
    there is no slide, since they are usually previews.
    """
    if isinstance(folder := address_of(folder), Url):
        raise SlideError(f"{folder} is on a server, whose folders are not searched. Give each slide's own address.")
    try:
        if kinds.is_zarr(folder):
            return [folder]
        slides = sorted([*_slides_directly_in(folder), *_slides_below(folder, 1)])
        return slides or [path for path in _visible(folder) if path.suffix.lower() in kinds.SNAPSHOT_SUFFIXES]
    except OSError as error:
        raise SlideError(
            f"Cannot list {error.filename or folder}: {error.strerror}. Check the folder's name and permissions."
        ) from error


def slides_at(url: Url) -> list[Url]:
    """Ask an archive for the slides of a DICOMweb study. Any other URL is taken for one slide."""
    if url.name.lower() in ("dicom-web", "dicomweb", "studies"):
        raise SlideError(
            f'{url} is a whole archive. Name a study, or search it with "cases add URL --accession NUMBER".'
        )
    if not url.dicomweb or url.dicomweb.series:
        return [url]
    from napari_histo_anomaly.slide.formats.dicom.archive import Archive

    with Archive(url) as archive:
        if not (slides := archive.slides(url.dicomweb.study)):
            raise SlideError(f"The archive has no slides in the study {url}. Check the address.")
    return slides


def _slides_directly_in(folder: Path) -> list[Path]:
    suffixes = kinds.VENDOR_SUFFIXES | kinds.TIFF_SUFFIXES | kinds.UNREAD_SUFFIXES
    slides = [path for path in _visible(folder) if path.suffix.lower() in suffixes and not path.is_dir()]
    slides += [path for path in _visible(folder) if kinds.is_zipped_zarr(path) and not _is_not_colour(path)]
    if files := kinds.dicom_files(folder):
        from napari_histo_anomaly.slide.formats.dicom.series import largest_of_each_series

        series, strays = largest_of_each_series(files)
        slides += strays
        # A folder's name means more to a person than a DICOM file's.
        return [folder] if len(series) == 1 and not slides else slides + series
    return slides


def _slides_below(folder: Path, depth: int) -> Iterator[Path]:
    for child in _visible(folder):
        if not child.is_dir() or _is_part_of_a_slide(child):
            continue
        if child.is_symlink() and folder.resolve().is_relative_to(child.resolve()):
            continue
        if depth > MAX_DEPTH:
            raise SlideError(f"{child} lies more than {MAX_DEPTH} folders deep. Choose a folder nearer to the slides.")
        if not kinds.is_zarr(child):
            yield from _slides_directly_in(child)
            yield from _slides_below(child, depth + 1)
        elif not _is_not_colour(child):
            yield child


def _is_part_of_a_slide(folder: Path) -> bool:
    """Tell whether a folder holds the pixels of a MIRAX or Olympus file that lies beside it."""
    return (folder / "Slidedat.ini").exists() or folder.with_name(f"{folder.name[1:-1]}.vsi").is_file()


def _is_not_colour(zarr: Path) -> bool:
    """Tell whether a Zarr is a grey or multichannel image, such as a heatmap.

    Results are often written inside the folder that was scanned.
    """
    try:
        open_file(zarr).close()
    except SlideError as error:
        return isinstance(error, NotColourError)
    return False


def _visible(folder: Path) -> list[Path]:
    """List a folder, without hidden files such as macOS's `._` twins, and without a drive's system folders."""
    hidden = (".", "$RECYCLE.BIN", "System Volume Information", "lost+found")
    return sorted(path for path in folder.iterdir() if not path.name.startswith(hidden))
