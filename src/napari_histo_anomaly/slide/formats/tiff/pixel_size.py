"""Where each kind of TIFF keeps its pixel size."""

import re
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile, TiffPage

from napari_histo_anomaly.geometry import PixelSize
from napari_histo_anomaly.slide.pixel_size import UM_PER_UNIT, stated_pixel_size

TAG_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
APERIO_MPP = re.compile(r"\|\s*MPP\s*=\s*([^|;\s]+)")
IMAGEJ_UNIT = re.compile(r"^unit=(\S+)", re.MULTILINE)


def tiff_pixel_size(tiff: TiffFile, base: TiffPage, ome_pixels: ElementTree.Element | None = None) -> PixelSize | None:
    """Read a page's pixel size. A vendor's own record comes first, since the tags are often left at a default."""
    description = tiff.pages.first.description
    size = _from_philips(description) or _from_ome(ome_pixels) or _from_tags(base, description)
    # Motic and others write Aperio's fields under their own name.
    is_wanted = description.startswith("Aperio") or not (size and size.is_plausible)
    return stated_pixel_size(match[1], match[1]) if is_wanted and (match := APERIO_MPP.search(description)) else size


def philips_downsamples(description: str) -> list[int]:
    """Read the downsample of each level of a Philips TIFF. Any other file gives none.

    Philips pads each level, so only the stated spacings tell its scale; and those are rounded.
    """
    spacings = _philips_spacings(description, "PixelDataRepresentation")
    return [round(spacing.x_um / spacings[0].x_um) for spacing in spacings]


def _from_philips(description: str) -> PixelSize | None:
    scans, levels = (_philips_spacings(description, kind) for kind in ("DPScannedImage", "PixelDataRepresentation"))
    # The scan's spacing is the calibrated one, but an export may have left out the finest levels.
    if levels and (not scans or round(levels[0].x_um / scans[0].x_um) != 1):
        return levels[0]
    return scans[0] if scans else None


def _philips_spacings(description: str, kind: str) -> list[PixelSize]:
    if "DPUfsImport" not in description or (root := parse_xml(description)) is None:
        return []
    sizes = []
    for entry in root.iterfind(f".//DataObject[@ObjectType='{kind}']"):
        is_tissue = entry.findtext("Attribute[@Name='PIM_DP_IMAGE_TYPE']", "WSI").strip() == "WSI"
        rows_first = entry.findtext("Attribute[@Name='DICOM_PIXEL_SPACING']", "").replace('"', " ").split()
        if is_tissue and rows_first and (size := stated_pixel_size(rows_first[-1], rows_first[0], ("mm", "mm"))):
            sizes.append(size)
    return sizes


def _from_ome(pixels: ElementTree.Element | None) -> PixelSize | None:
    if pixels is None:
        return None
    x, x_unit = pixels.get("PhysicalSizeX"), pixels.get("PhysicalSizeXUnit", "um")
    y, y_unit = pixels.get("PhysicalSizeY"), pixels.get("PhysicalSizeYUnit", "um")
    return stated_pixel_size(x, y, (x_unit, y_unit))


def _from_tags(base: TiffPage, description: str) -> PixelSize | None:
    unit = TAG_UNITS.get(base.resolutionunit)
    # ImageJ leaves the tag's unit unset. libvips copies ImageJ's description, but writes the tags in its own unit.
    is_unset = unit is None or "ResolutionUnit" not in base.tags
    if is_unset and description.startswith("ImageJ") and (match := IMAGEJ_UNIT.search(description)):
        unit = match[1].replace("\\u00B5", "u")
    x, y = base.resolution
    if unit not in UM_PER_UNIT or "XResolution" not in base.tags or min(x, y) <= 0:
        return None
    return stated_pixel_size(1 / x, 1 / y if "YResolution" in base.tags else 1 / x, (unit, unit))


def parse_xml(text: str) -> ElementTree.Element | None:
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError:
        return None
