"""The parts of a node that a scan took for bare glass. Glass has no tint, so these would pass for clear tissue."""

from weakref import WeakKeyDictionary

import shapely
from shapely.affinity import translate

from napari_histo_anomaly.scan import CellState, SlideMap, outline_of

_LOOSE_OUTLINE_UM = 150
"""A node's outline may run this far outside its capsule."""

_known: WeakKeyDictionary[SlideMap, dict[shapely.Geometry, shapely.Geometry]] = WeakKeyDictionary()


def skipped_in(node_um: shapely.Geometry, slide_map: SlideMap) -> shapely.Geometry:
    """Outline what a map leaves out of a node. It is traced once for each map and node."""
    known, grid = _known.setdefault(slide_map, {}), slide_map.grid
    if node_um not in known:
        box = grid.cells_over(*node_um.bounds)
        cells = outline_of(slide_map.state[box.slices] == CellState.SKIPPED.value, grid)
        skipped = translate(cells, box.x * grid.cell_um, box.y * grid.cell_um) & node_um.buffer(-_LOOSE_OUTLINE_UM)
        known[node_um] = shapely.MultiPolygon([part for part in shapely.get_parts(skipped) if part.area])
    return known[node_um]
