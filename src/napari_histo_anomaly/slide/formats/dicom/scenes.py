"""Sorts the images of a DICOM series into scanned regions, focal planes and levels."""

import numpy as np

from napari_histo_anomaly.slide.formats.common.downsamples import level_scales, place
from napari_histo_anomaly.slide.formats.common.refusals import check_counts
from napari_histo_anomaly.slide.formats.common.side_pictures import is_overview
from napari_histo_anomaly.slide.formats.dicom.frames import DicomLevel
from napari_histo_anomaly.slide.formats.dicom.instance import Instance
from napari_histo_anomaly.slide.pyramid.level import Scale
from napari_histo_anomaly.slide.pyramid.likeness import show_the_same

DicomPlane = list[DicomLevel]
"""The levels of one focal plane, finest first."""


def regions_of(levels: list[DicomLevel]) -> list[list[DicomPlane]]:
    """Sort levels, which come widest first, into the focal planes of each scanned region, the main one first."""
    scenes: list[list[DicomPlane]] = []
    sizes = [level.instance.spacing for level in levels]
    for level in levels:
        if _add_as_level(level, scenes) or is_overview(level.instance.spacing, sizes):
            continue
        if (planes := next((planes for planes in scenes if _is_plane_of(level, planes[-1][0])), None)) is None:
            scenes.append(planes := [])
        planes.append([level])
        check_counts(level.instance.address, len(scenes), len(planes))
    # The order must not depend on the files' names, since it gives each scene its coordinates.
    return sorted(scenes, key=lambda planes: _rank(planes[0][0]))


def _add_as_level(level: DicomLevel, scenes: list[list[DicomPlane]]) -> bool:
    """Tell whether a level is a coarser copy of a known scene. If so, add it to the plane that can use it."""
    hosts = [planes for planes in scenes if _is_coarser_copy(level.instance, planes[0][0].instance)]
    if len(hosts) != 1:  # the headers do not tell, so the pixels have to
        hosts = [planes for planes in scenes if _shows(level, planes[0])] or hosts
    if not hosts:
        return False
    lacking = [plane for plane in hosts[0] if plane[-1].instance is not level.instance]
    plane = next((plane for plane in lacking if plane[0].height == level.height), lacking[0] if lacking else None)
    if plane is not None and (scale := _scale(level, plane[0])) and scale > plane[-1].scale:
        plane.append(place(level, plane[0].box, scale))
    return True


def _shows(level: DicomLevel, plane: DicomPlane) -> bool:
    """Tell whether a level is a coarser picture of a plane, by its pixels or else by its stated spacing."""
    if (scale := _scale(level, plane[0])) is None or scale == (1, 1):
        return False
    finer = next(each for each in reversed(plane) if each.scale <= scale)
    answer = show_the_same(finer, level, scale[0] / finer.scale[0])
    return level.instance.spacing != plane[0].instance.spacing if answer is None else answer


def _is_plane_of(level: DicomLevel, base: DicomLevel) -> bool:
    """Tell whether a level is another focal plane of the area that `base` shows."""
    one, other = level.instance, base.instance
    if (level.box, one.spacing) != (base.box, other.spacing) or not _share_a_corner(one, other):
        return False
    is_stated = one is other or (level.height[0] != base.height[0] and one.origin_um != (0, 0))
    return is_stated or bool(show_the_same(base, level) or show_the_same(level, base))


def _is_coarser_copy(instance: Instance, base: Instance) -> bool:
    """Tell whether the headers say that an image covers the same area as `base`, with larger pixels."""
    size, base_size = instance.spacing, base.spacing
    if size is None or base_size is None or size.mpp < 1.2 * base_size.mpp or not _share_a_corner(instance, base):
        return False
    sides, tile = np.array(instance.size_px), instance.tile_px
    wanted = np.array(size.to_px(*base_size.to_um(*base.size_px)))
    padding = np.where(sides % tile == 0, tile, 2)  # Philips pads each level to whole tiles
    return bool(((sides > 0.97 * wanted - 2) & (sides < 1.03 * wanted + padding)).all())


def _share_a_corner(one: Instance, other: Instance) -> bool:
    """Tell whether two images start at the same place on the glass.

    The origin is the centre of the first pixel, so it moves a little from level to level.
    """
    slack_um = 2 * max(each.spacing.mpp if each.spacing else 1 for each in (one, other))
    return bool(np.allclose(one.origin_um, other.origin_um, rtol=0, atol=slack_um))


def _scale(level: DicomLevel, base: DicomLevel) -> Scale | None:
    scales = level_scales(base.box, level.box, (level.tile_width, level.tile_height))
    return scales[0] if len(scales) == 1 else None


def _rank(level: DicomLevel) -> tuple:
    return -level.box.width, level.instance.origin_um, str(level.instance.header.SOPInstanceUID)
