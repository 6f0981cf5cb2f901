"""Which outlines and labels a view of the slide gets."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import shapely

from napari_histo_anomaly.review import NODE_COLOUR, Item, Section, colour_of, size_text
from napari_histo_anomaly.ui.canvas.camera import View
from napari_histo_anomaly.ui.canvas.marks import Mark

_MOST_OUTLINES = 80
_SMALLEST_OUTLINE_PX = 14  # a smaller one lies under its point
_WHITE = (255, 255, 255)


def finding_marks(items: Sequence[Item], selected: Item | None, view: View) -> Iterator[Mark]:
    """A generator, so that outlines are traced on the painter's thread."""
    left, top, right, bottom = view.bounds_um

    def may_show(item: Item) -> bool:
        reach_um = 1000 * item.size_mm
        is_near = left - reach_um < item.x_um < right + reach_um and top - reach_um < item.y_um < bottom + reach_um
        return item is not selected and (is_near or item.verdict is not None)

    for item in [*([selected] if selected else []), *islice(filter(may_show, items), _MOST_OUTLINES)]:
        place_um = item.x_um, item.y_um
        is_wide = 1000 * item.size_mm > _SMALLEST_OUTLINE_PX * view.um_per_px or view.shows_cells
        # Unfamiliar tissue that the detector has marked too would only clutter the detector's outline.
        is_doubled = item.group == "anomaly" and item.verdict is None and item is not selected
        shape = item.outline if is_wide and not is_doubled else shapely.Point(place_um)
        width_px = 3 if item is selected else 1.5
        yield Mark(shape, colour_of(item.call, item.source), item.label, place_um, width_px, item.call == "benign")


def node_mark(section: Section, is_current: bool) -> Mark:
    title = section.title + (" ✓" if section.examined else "")
    return Mark(section.outline, NODE_COLOUR, title, _top_of(section.outline), 3 if is_current else 1.5, dashed=True)


def healthy_mark(outline_um: shapely.Geometry) -> Mark:
    return Mark(outline_um, _WHITE, "Healthy", _top_of(outline_um), dashed=True)


def stroke_mark(stroke_um: shapely.LineString, is_ruler: bool) -> Mark:
    return Mark(stroke_um, _WHITE, size_text(stroke_um.length / 1000) if is_ruler else "", stroke_um.coords[-1], 2)


def spot_mark(spot_um: tuple[float, float], view: View) -> Mark:
    """Four ticks that leave the spot itself uncovered."""
    directions = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])[:, None]
    return Mark(shapely.multilinestrings(spot_um + directions * np.array([[9], [16]]) * view.um_per_px), _WHITE)


def _top_of(shape: shapely.Geometry) -> tuple[float, float]:
    points = shapely.get_coordinates(shape)
    x_um, y_um = points[points[:, 1].argmin()]
    return x_um, y_um
