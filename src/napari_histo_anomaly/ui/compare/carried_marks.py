"""One section's findings, marked at their places on another."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import shapely

from napari_histo_anomaly.alignment import Warp
from napari_histo_anomaly.review import Item, ReviewState, colour_of
from napari_histo_anomaly.ui.canvas.marks import WHITE, Mark
from napari_histo_anomaly.ui.canvas.outlines import finding_marks, remark_marks, top_of
from napari_histo_anomaly.ui.view.camera import View

_MOST_MARKS = 60
_ON_THE_SECTION_UM = 700
_MARGIN_UM, _MARGIN_PX = 25, 5
_LABELLED_UM_PER_PX = 2.5


def carried_marks(slide: ReviewState, warp: Warp, view: View) -> Iterator[Mark]:
    """Yield a slide's findings at their places on another. They are dashed and loose, since those are not exact."""
    items = [each for each in _worth_marking(slide) if each.call != "benign"]
    items.sort(key=lambda each: each is not slide.selected)
    points = np.reshape([(each.x_um, each.y_um) for each in items], (-1, 2))
    in_view = shapely.Polygon(view.corners_um)
    is_shown = warp.distance_um(points) < _ON_THE_SECTION_UM
    is_shown &= shapely.dwithin(in_view, shapely.points(warp(points)), [1000 * each.size_mm for each in items])
    for index in islice(np.flatnonzero(is_shown), _MOST_MARKS):
        item = items[index]
        loose = item.outline.simplify(5).buffer(_MARGIN_UM + _MARGIN_PX * view.um_per_px, quad_segs=4)
        shape = shapely.transform(loose, warp)
        label = f"{item.label} on {'H&E' if slide.staining.stain == 'he' else 'the stain'}"
        label = label if view.um_per_px < _LABELLED_UM_PER_PX or item is slide.selected else ""
        yield Mark(shape, colour_of(item.call, item.source), label, top_of(shape, view), 1, dashed=True)


def own_marks(slide: ReviewState, view: View) -> Iterator[Mark]:
    """Yield the second section's own marks. It has no points, so a finding too small to outline gets a ring."""
    for mark in finding_marks(_worth_marking(slide), None, view):
        yield mark if mark.shape.area else replace(mark, shape=mark.shape.buffer(_MARGIN_PX * view.um_per_px))
    yield from remark_marks(slide, view)


def click_marks(points_um: Sequence[np.ndarray], view: View) -> Iterator[Mark]:
    """Yield a numbered ring for each point that the user has clicked."""
    for number, point in enumerate(points_um, 1):
        yield Mark(shapely.Point(point).buffer(5 * view.um_per_px), WHITE, str(number), (point[0], point[1]))


def _worth_marking(slide: ReviewState) -> list[Item]:
    return [each for each in slide.items if each.call or each.kind.finds_tumour]
