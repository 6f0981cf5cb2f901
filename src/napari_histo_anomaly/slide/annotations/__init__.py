"""Outlines that people drew in ASAP or QuPath."""

from napari_histo_anomaly.slide.annotations.files import ANNOTATION_SUFFIXES, read_annotations
from napari_histo_anomaly.slide.annotations.groups import ROLES, Annotations, Role, UnknownGroupsError
from napari_histo_anomaly.slide.annotations.shapes import NO_GROUP, Shape

__all__ = [
    "ANNOTATION_SUFFIXES",
    "NO_GROUP",
    "ROLES",
    "Annotations",
    "Role",
    "Shape",
    "UnknownGroupsError",
    "read_annotations",
]
