"""Confirmed deposits, and the tissue that was not scored, as Microscopy Bulk Simple Annotations."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import highdicom as hd
import numpy as np
import shapely
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from shapely.geometry.base import BaseGeometry

from napari_histo_anomaly.exports.dicom.referenced_image import PRODUCT, ReferencedImage
from napari_histo_anomaly.review import CALL_COLOURS, DOUBTFUL_COLOUR, ReviewState

_ABNORMAL, _NEOPLASM = Code("49755003", "SCT", "Morphologically abnormal structure"), codes.SCT.Neoplasm
_NOT_SCORED = Code("NOT_SCORED", "99HISTOANOMALY", "Tissue that was not scored")


def outlines_of(state: ReviewState, region: ReferencedImage) -> hd.ann.MicroscopyBulkSimpleAnnotations | None:
    """Make the annotations of one region, in pixels of its finest image. None if there is nothing to outline there."""
    groups: list[hd.ann.AnnotationGroup] = []

    def add(label: str, category: Code, kind: Code, polygons: list[np.ndarray], colour: Any, **more: Any) -> None:
        program = hd.AlgorithmIdentificationSequence(PRODUCT, codes.DCM.ArtificialIntelligence, version(PRODUCT))
        more |= {"algorithm_identification": program, "display_color": hd.color.CIELabColor.from_rgb(*colour)}
        groups.append(
            hd.ann.AnnotationGroup(len(groups) + 1, hd.UID(), label, category, kind, "POLYGON", polygons, **more)
        )

    if pieces := [(each, piece) for each in state.deposits for piece in _polygons(each.outline, region)]:
        sizes_mm = np.array([deposit.size_mm for deposit, _ in pieces])
        sizes = [hd.ann.Measurements(codes.SCT.LongAxis, sizes_mm, codes.UCUM.Millimeter)]
        polygons, colour = [piece for _, piece in pieces], CALL_COLOURS["tumour"]
        add(
            "Confirmed tumour",
            _ABNORMAL,
            _NEOPLASM,
            polygons,
            colour,
            algorithm_type="SEMIAUTOMATIC",
            measurements=sizes,
        )
    if unscored := _polygons(state.unscored(), region):
        add("Not scored", codes.SCT.Tissue, _NOT_SCORED, unscored, DOUBTFUL_COLOUR, algorithm_type="AUTOMATIC")
    if not groups:
        return None
    title = " and ".join(each.label.lower() for each in groups).capitalize()
    return region.derive(
        hd.ann.MicroscopyBulkSimpleAnnotations, title, annotation_coordinate_type="2D", annotation_groups=groups
    )


def _polygons(outline_um: BaseGeometry, region: ReferencedImage) -> list[np.ndarray]:
    """Cut out the part of an outline that lies in the region.

    DICOM wants open rings, clockwise as seen on the glass.
    """
    outline = shapely.transform(outline_um, lambda points: (points - region.corner_um) / region.step_um)
    inside = outline & shapely.box(0, 0, region.width_px, region.height_px)
    row_x, row_y, _, col_x, col_y, _ = region.orientation
    oriented = shapely.orient_polygons(list(_without_holes(inside)), exterior_cw=row_x * col_y > row_y * col_x)
    return [np.array(each.exterior.coords[:-1], np.float32) for each in oriented]


def _without_holes(shape: BaseGeometry) -> Iterator[shapely.Polygon]:
    """Split a shape into polygons without holes, as DICOM needs, by cutting through each hole, the middle one first."""
    for part in shapely.get_parts(shape):
        if not isinstance(part, shapely.Polygon) or not part.area:
            continue
        if not part.interiors:
            yield part
            continue
        cuts = sorted((hole.bounds[0] + hole.bounds[2]) / 2 for hole in part.interiors)
        cut, (left, top, right, bottom) = cuts[len(cuts) // 2], part.bounds
        for half in shapely.box(left, top, cut, bottom), shapely.box(cut, top, right, bottom):
            yield from _without_holes(part & half)
