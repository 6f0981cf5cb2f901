"""From findings to a finished case: verdicts, nodes, the stage and exports."""

from napari_histo_anomaly.review.colours import HEAT_COLOURS, heat_rgba
from napari_histo_anomaly.review.overview import overview
from napari_histo_anomaly.review.slide_info import SlideInfo
from napari_histo_anomaly.review.spreadsheet import write_csv

__all__ = ["HEAT_COLOURS", "SlideInfo", "heat_rgba", "overview", "write_csv"]
