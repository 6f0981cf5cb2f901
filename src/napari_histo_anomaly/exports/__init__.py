"""A review or a case becomes a file. docs/reference/review/exports.md describes each format."""

from napari_histo_anomaly.exports.dicom.sending import DICOM_IDENTIFIES, export_dicom
from napari_histo_anomaly.exports.formats import EXPORT_FORMATS, REPORT_FORMATS, export, export_format
from napari_histo_anomaly.exports.patches import export_patches
from napari_histo_anomaly.exports.pictures.drawing import field_picture, thumbnail
from napari_histo_anomaly.exports.pictures.overview import backdrop, overview
from napari_histo_anomaly.exports.report.versions import report_text, sign_report, slides_not_at_hand
