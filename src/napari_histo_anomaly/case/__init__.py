"""A case's parts, blocks and slides; how its slides become nodes, and its nodes a stage."""

from napari_histo_anomaly.case.case import Case
from napari_histo_anomaly.case.choices import Choice
from napari_histo_anomaly.case.filing import place_slides
from napari_histo_anomaly.case.gross import Gross, read_gross
from napari_histo_anomaly.case.layout import Block, CaseRecord, CaseSlide, Part, Placement
from napari_histo_anomaly.case.levels import Link, SectionMatcher
from napari_histo_anomaly.case.levels.stain_sizes import StainSize
from napari_histo_anomaly.case.nodes import Node
from napari_histo_anomaly.case.signing.versions import Signable
from napari_histo_anomaly.case.staging import Stage, stage
from napari_histo_anomaly.case.summary import CaseSummary
from napari_histo_anomaly.schemes import Procedure
