"""The napari layers that lie over the slide. There is one set, which shows whichever slide is on screen."""

from collections.abc import Sequence

import numpy as np
from napari import Viewer
from napari.layers import Image, Layer, Points
from napari.utils import Colormap

from napari_histo_anomaly.map_kinds import MAP_KINDS, QUALITY, MapKind, MapName, Stain
from napari_histo_anomaly.review import DOUBTFUL_COLOUR, UNREADABLE_COLOUR, WAITING_COLOUR, Item, colour_of
from napari_histo_anomaly.ui.canvas.marks import BLANK, Painting, ink_on
from napari_histo_anomaly.ui.state import Cover, MaxPyramid, SlideState
from napari_histo_anomaly.ui.workarounds import adopt_overlay, changing_layers, set_image, set_points

RGBA = tuple[int, int, int, int]

COVER_COLOURS: dict[Cover, RGBA] = {
    Cover.SCORED: (0, 0, 0, 0),
    Cover.SKIPPED: (0, 0, 0, 0),  # inside a node, the Outlines layer marks it
    Cover.PARTLY_SCORED: (255, 255, 255, 80),
    Cover.WAITING: (*WAITING_COLOUR, 170),
    Cover.UNREADABLE: (*UNREADABLE_COLOUR, 215),
}
DOUBTFUL_TINT: RGBA = (*DOUBTFUL_COLOUR, 120)
_POINT_UM, _POINT_LIMITS_PX = 300, (3, 10)
_NO_BACKDROP = BLANK.rgba[..., :3]
_UNITS = ("um", "um")


def heat_ramp(kind: MapKind) -> tuple[RGBA, RGBA]:
    """Give the colours of a kind of map at its threshold and at the highest score."""
    low, high = kind.colours
    return (*low, 170), (*high, 255)


class OverlayLayers:
    """The napari layers of heat, findings and outlines, and the backdrop. It skips updates that change nothing."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._pyramids: dict[Image, tuple[MaxPyramid | None, int]] = {}
        self._stale_thumbnails: set[Image] = set()
        self._features: dict[MapName, dict[str, list]] = {}
        self.items: dict[MapName, Sequence[Item]] = dict.fromkeys(MAP_KINDS, ())
        """The item behind each point."""
        kinds = list(reversed(MAP_KINDS.values()))
        self.coverage = _map_layer("Not scored", list(COVER_COLOURS.values()), len(Cover) - 1, np.uint8, "nearest")
        self.doubtful = _map_layer(QUALITY.layer_title, [(0, 0, 0, 0), DOUBTFUL_TINT], 1, np.uint8, "nearest")
        self.heat = {
            kind.source: _map_layer(f"{kind.layer_title} heatmap", heat_ramp(kind), 1, np.float32, "linear")
            for kind in kinds
        }
        self.points = {kind.source: _points_layer(kind) for kind in kinds}
        self.outlines = Image(BLANK.rgba, name="Outlines", rgb=True, interpolation2d="linear", units=_UNITS)
        maps = self.coverage, self.doubtful, *self.heat.values()
        self.all: list[Layer] = [*maps, *self.points.values(), self.outlines]
        for layer in self.all:
            layer.metadata["is_overlay"] = True  # a slide that opens goes under these
        self.backdrop = Image(_NO_BACKDROP, name="Low power", rgb=True, interpolation2d="linear", units=_UNITS)
        """It lies under the slide, and shows wherever the slide's tiles have yet to come."""

    def is_for(self, layer: Layer, stain: Stain) -> bool:
        """Whether a layer is shown on slides of this stain. Only heat and points belong to one stain."""
        others = (source for source, kind in MAP_KINDS.items() if kind.stain != stain)
        return not any(layer in (self.heat.get(source), self.points.get(source)) for source in others)

    def add(self, stain: Stain) -> None:
        """Put a stain's layers above the slides, including any that the user has removed."""
        layers = self._viewer.layers
        ours = [layer for layer in self.all if layer in layers or self.is_for(layer, stain)]
        with changing_layers(self._viewer):
            for layer in (self.backdrop, *ours):
                if layer not in layers:
                    layers.insert(0 if layer is self.backdrop else len(layers), layer)
                    adopt_overlay(layer)
            if list(layers)[-len(ours) :] != ours:
                for layer in ours:  # napari's move_multiple scrambles the list when given layers that are out of order
                    layers.move(layers.index(layer), len(layers))

    def remove(self) -> None:
        if present := [layer for layer in (*self.all, self.backdrop) if layer in self._viewer.layers]:
            with changing_layers(self._viewer):
                for layer in present:
                    self._viewer.layers.remove(layer)

    def show_backdrop(self, state: SlideState) -> None:
        """Show the slide's coarsest level under it, or nothing while it has no review."""
        if state.review:
            pixels = state.coarsest_level
            set_image(self.backdrop, pixels, np.divide(state.review.info.size_um[::-1], pixels.shape[:2]))
        elif self.backdrop.data is not _NO_BACKDROP:
            set_image(self.backdrop, _NO_BACKDROP, 1)

    def show_map(self, layer: Image, pyramid: MaxPyramid | None) -> None:
        """Show a pyramid in one of the map layers, or blank the layer for None."""
        before, now = self._pyramids.get(layer, (None, 0)), (pyramid, pyramid.revision if pyramid else 0)
        if now == before:
            return
        if pyramid is before[0]:
            layer.events.set_data()
        else:
            set_image(layer, pyramid.levels if pyramid else _blank(layer.dtype), pyramid.grid.cell_um if pyramid else 1)
        self._pyramids[layer] = now
        self._stale_thumbnails.add(layer)

    def show_threshold(self, source: MapName, threshold: float) -> None:
        if self.heat[source].contrast_limits[0] != threshold:
            self.heat[source].contrast_limits = (threshold, 1)

    def show_painting(self, painting: Painting) -> None:
        if painting.rgba is not self.outlines.data:
            set_image(self.outlines, painting.rgba, painting.um_per_px, (painting.top_um, painting.left_um))

    def show_points(self, all_items: Sequence[Item]) -> None:
        """Put a point for each item into the layer of the map that found it."""
        for source, layer in self.points.items():
            items = self.items[source] = [item for item in all_items if item.kind.source == source]
            places_um = np.column_stack([[item.y_um for item in items], [item.x_um for item in items]])
            colours = np.reshape([colour_of(item.call, item.source) for item in items], (-1, 3)) / 255
            if not (np.array_equal(places_um, layer.data) and np.allclose(colours, layer.face_color[:, :3])):
                self._features.pop(source, None)
                set_points(layer, places_um, colours)

    def describe(self, with_thumbnails: bool) -> None:
        """Bring up to date what only napari's own panels show: tables of features, and thumbnails."""
        for source, items in self.items.items():
            features: dict[str, list] = {
                "finding": [item.label for item in items],
                "score": [np.nan if item.score is None else item.score for item in items],
                "size_mm": [item.size_mm for item in items],
            }
            if features != self._features.get(source):
                self.points[source].features = self._features[source] = features
        while with_thumbnails and self._stale_thumbnails:
            self._stale_thumbnails.pop().refresh(data_displayed=False, extent=False, highlight=False)


def _blank(dtype: np.dtype) -> list[np.ndarray]:
    return [np.zeros((4, 4), dtype), np.zeros((2, 2), dtype)]


def _map_layer(name: str, colours: Sequence[RGBA], highest: int, dtype: type, interpolation: str) -> Image:
    return Image(
        _blank(np.dtype(dtype)),
        name=name,
        colormap=Colormap(np.divide(colours, 255), name=name, low_color="transparent"),
        contrast_limits=(0, highest),
        interpolation2d=interpolation,
        multiscale=True,
        cache=False,
        units=_UNITS,
    )


def _points_layer(kind: MapKind) -> Points:
    return Points(
        ndim=2,
        name=f"{kind.layer_title} findings",
        symbol=kind.point_symbol,
        face_color=[np.divide(kind.colours[1], 255)],
        border_color=ink_on(kind.colours[1]).name(),
        border_width=0.15,
        size=_POINT_UM,
        canvas_size_limits=_POINT_LIMITS_PX,
        units=_UNITS,
    )
