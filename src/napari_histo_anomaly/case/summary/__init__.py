"""How a case stands at one moment: its nodes, what is still open, and its stage."""

from napari_histo_anomaly.case.summary.summarising import restaged, summarise
from napari_histo_anomaly.case.summary.summary import CaseSummary
