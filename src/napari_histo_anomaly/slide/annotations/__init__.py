"""Outlines that people drew in QuPath, ASAP, ImageScope or NDP.view."""

from napari_histo_anomaly.slide.annotations.files import annotations_on, is_annotation_file, read_annotations
from napari_histo_anomaly.slide.annotations.groups import ROLES, AnnotationRole, Annotations, UnknownGroupsError
from napari_histo_anomaly.slide.annotations.origin import (
    ORIGIN,
    ORIGIN_MEMBER,
    CoordinateOrigin,
    UnclearOriginError,
    region_origin,
)
from napari_histo_anomaly.slide.annotations.pairing import pair_files
from napari_histo_anomaly.slide.annotations.shapes import NO_GROUP
