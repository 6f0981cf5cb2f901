"""A review or a case becomes a file. docs/exports.md describes each format."""

from napari_histo_anomaly.review.exports.formats import EXPORT_FORMATS, export, export_format
from napari_histo_anomaly.review.exports.patches import export_patches

__all__ = ["EXPORT_FORMATS", "export", "export_format", "export_patches"]
