"""Opens a DICOM series as a slide, from its files or from an archive."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace

from napari_histo_anomaly.address import Address, Url
from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.migrations.slides import dicom
from napari_histo_anomaly.slide.formats.common.opened_file import OpenedFile
from napari_histo_anomaly.slide.formats.common.photos import PhotosByKind, level_photos
from napari_histo_anomaly.slide.formats.common.refusals import incomplete, not_colour
from napari_histo_anomaly.slide.formats.dicom.files import file_instances
from napari_histo_anomaly.slide.formats.dicom.frames import ImageParts, levels_of, planes_of
from napari_histo_anomaly.slide.formats.dicom.instance import HEADER_ERRORS, Instance
from napari_histo_anomaly.slide.formats.dicom.lighting import in_brightfield
from napari_histo_anomaly.slide.formats.dicom.scenes import DicomPlane, regions_of
from napari_histo_anomaly.slide.pyramid.mosaic import Scene

FIRST_PICTURE_PX = 12_000_000
"""The largest coarse level that is fetched as a slide opens, since its first picture is made of those."""
OTHER_PATHS = "shows its tissue in several optical paths. Only one, in brightfield, was scanned."
POSSIBLE_LABEL = "holds a picture of no stated type, which may be its label. That was not scanned."


def open_dicom(address: Address) -> OpenedFile:
    """Open a series by its folder, by any of its files, or by its DICOMweb address."""
    with ExitStack() as cleanup:
        try:
            if isinstance(address, Url):
                from napari_histo_anomaly.slide.formats.dicom.web import Archive, web_instances

                instances = web_instances(cleanup.enter_context(Archive(address)))
            else:
                instances = file_instances(address)
            for instance in instances:
                cleanup.callback(instance.close)
            opened = _opened(address, instances)
        except OSError:
            raise
        except HEADER_ERRORS as error:
            raise incomplete(address, f"its DICOM header cannot be read ({error})") from error
        return replace(opened, close=cleanup.pop_all().close)


def _opened(address: Address, instances: list[Instance]) -> OpenedFile:
    tissue = _images(each for each in instances if each.kind in ("VOLUME", ""))
    if not tissue:
        raise SlideError(f"{address} holds a label or an overview, but no scan of tissue. Copy the whole series again.")
    if not (images := [parts for parts in tissue if parts[0].header.SamplesPerPixel == 3]):
        raise not_colour(address, "a grey or multichannel image")
    levels = levels_of(images)
    lit = in_brightfield(levels)
    found = regions_of(lit)
    regions = [planes for planes in found if not _may_be_label(planes)] or found[:1]
    _check_ends(regions)
    has_other_paths = len(lit) < len(levels)
    released = dicom.ReleasedSeries(instances, images, regions, has_other_paths)
    bases = [planes[0][0] for planes in regions]
    sizes, doubts = zip(*(base.instance.pixel_size() for base in bases), strict=True)
    origins = map(released.origin_px, bases)
    warnings = {OTHER_PATHS: has_other_paths or len(images) < len(tissue), POSSIBLE_LABEL: len(regions) < len(found)}
    for level in regions[0][0][1:]:
        if level.box.area <= FIRST_PICTURE_PX:
            level.prefetch(level.box)
    # An archive finds the profile fastest in the smallest object.
    profiles = (level.instance.icc_profile(level.optical_path) for level in reversed(regions[0][0]))
    return OpenedFile(
        [Scene(planes, size, origin_px=origin) for planes, size, origin in zip(regions, sizes, origins, strict=True)],
        released.fingerprint,
        icc_profile=next(filter(None, profiles), None),
        is_corrected=has_other_paths,
        warnings=[warning for warning, applies in warnings.items() if applies],
        pixel_size_doubt=next(filter(None, doubts), ""),
        photos=lambda: _photos(instances),
    )


def _images(instances: Iterable[Instance]) -> list[ImageParts]:
    """Group objects into images, the widest first. Copies are left out."""
    images: dict[str, ImageParts] = {}
    for name, instance in {each.header.SOPInstanceUID: each for each in instances}.items():
        images.setdefault(instance.header.get("ConcatenationUID") or name, []).append(instance)
    for parts in images.values():
        parts.sort(key=lambda part: int(part.header.get("InConcatenationNumber") or 0))
    return sorted(images.values(), key=lambda parts: (-parts[0].size_px[0], parts[0].height_um))


def _may_be_label(planes: list[DicomPlane]) -> bool:
    """Tell whether a region is a lone picture of no stated type, in one piece or without a pixel size."""
    (base, *coarser), *_ = planes
    return not (base.instance.kind or coarser) and (base.instance.frame_count == 1 or base.instance.spacing is None)


def _check_ends(regions: list[list[DicomPlane]]) -> None:
    """Refuse a concatenation that may lack its last parts, if no coarser level can show what they held."""
    for base, *coarser in (planes[0] for planes in regions):
        stored = base.stored_tiles()
        if base.may_lose_tiles and not coarser and stored is not None and not stored[-1].any():
            raise incomplete(base.instance.address, "one of the files that hold its frames seems to be missing")


def _photos(instances: list[Instance]) -> PhotosByKind:
    photos: PhotosByKind = {}
    for parts in _images(each for each in instances if each.kind in ("LABEL", "OVERVIEW")):
        if (parts[0].header.get("SamplesPerPixel"), parts[0].header.get("BitsAllocated")) == (3, 8):
            with suppress(*HEADER_ERRORS, SlideError):
                photos |= level_photos([(parts[0].kind, planes_of(parts)[0])])
    return photos
