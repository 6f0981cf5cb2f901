"""Runs models over a slide, block by block, and stores the maps that they make."""

from napari_histo_anomaly.scan.blocks import Focus
from napari_histo_anomaly.scan.cells import cells_centred_in, outline_of
from napari_histo_anomaly.scan.engines.devices import Device, DeviceError, choose_device
from napari_histo_anomaly.scan.engines.engine import engine_for
from napari_histo_anomaly.scan.engines.idle_gpu import idle_gpu_advice
from napari_histo_anomaly.scan.map_file import DamagedMapError, read_map, write_causes, write_map, write_score
from napari_histo_anomaly.scan.pipeline import Progress, scan_blocks, warm_up
from napari_histo_anomaly.scan.second_look.looking import thorough_seconds
from napari_histo_anomaly.scan.slide_map import CellState, SlideMap
from napari_histo_anomaly.scan.stored import empty_map, open_map, store_map, stored_map
from napari_histo_anomaly.scan.stored_room import StoredMaps, clear_stored_maps, set_stored_maps_limit, stored_maps
