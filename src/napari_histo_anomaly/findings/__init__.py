"""Finds the regions of a map that lie above a threshold, and ranks, outlines and measures them."""

from napari_histo_anomaly.findings.clusters import find_suspect_clusters
from napari_histo_anomaly.findings.compare import called_normal
from napari_histo_anomaly.findings.doubts import (
    CAUSES,
    MICROMETASTASIS_MM2,
    DoubtfulRegion,
    Doubts,
    is_out_of_domain,
)
from napari_histo_anomaly.findings.finder import Criteria, Finder, cells_of, find_in
from napari_histo_anomaly.findings.finding import Finding
from napari_histo_anomaly.findings.listed import explained_by, find, find_together
from napari_histo_anomaly.findings.outlines import greatest_dimension_mm, longest_line, piece_at
from napari_histo_anomaly.findings.peaks import peaks
from napari_histo_anomaly.findings.unfamiliar import Explained, find_unfamiliar
