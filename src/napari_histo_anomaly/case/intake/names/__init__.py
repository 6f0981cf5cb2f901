"""Reads a slide's accession, block, level and stain from its file and folder names. Nothing here opens a file."""

from napari_histo_anomaly.case.intake.names.accessions import bare_name, loosely, read_name, stem_of
from napari_histo_anomaly.case.intake.names.details import read_details
from napari_histo_anomaly.case.intake.names.folders import read_paths
from napari_histo_anomaly.case.intake.names.name_parts import NameParts, Origin
from napari_histo_anomaly.case.intake.names.pattern import PATTERN_HELP, NamePattern, keep_pattern, kept_pattern
from napari_histo_anomaly.case.intake.names.stains import stain_in
