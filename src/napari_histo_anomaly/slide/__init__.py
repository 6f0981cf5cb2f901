"""Reads slide files as RGB pixels at any resolution, and finds the tissue on them."""

from napari_histo_anomaly.slide.discovery import find_slides, is_slide, slides_at
from napari_histo_anomaly.slide.display import DisplayLevel
from napari_histo_anomaly.slide.pixel_size import parse_mpp
from napari_histo_anomaly.slide.pyramid.level import tile_cache
from napari_histo_anomaly.slide.slide import Slide, array_slide, open_slide
from napari_histo_anomaly.slide.tissue import TissueMask, tissue_mask
