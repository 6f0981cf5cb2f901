"""How cases are stored, found and changed."""

from napari_histo_anomaly.case.filing.placing import place_slides
from napari_histo_anomaly.case.filing.store import case_keys, entry_spans, read_cases
