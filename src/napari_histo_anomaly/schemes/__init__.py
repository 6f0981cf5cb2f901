"""The staging schemes: a table of rules for each kind of tumour. No other package knows one organ from another."""

from napari_histo_anomaly.schemes.organs import DEFAULT_SCHEME, SCHEMES, scheme_named
from napari_histo_anomaly.schemes.procedure import Procedure
from napari_histo_anomaly.schemes.questions import ReportItem
from napari_histo_anomaly.schemes.scheme import Scheme, SizeName
from napari_histo_anomaly.schemes.sizes import SIZE_CLASSES, SizeClass, largest_class, size_class, size_text
