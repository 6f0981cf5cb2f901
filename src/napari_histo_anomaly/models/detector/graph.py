"""The detector and its domain check for ONNX Runtime. `classifier` and `domain` explain them."""

import math

from napari_histo_anomaly.models.convolutions import ConvGraph
from napari_histo_anomaly.models.detector.shape import BLANK_ABOVE, GLASS, DetectorShape
from napari_histo_anomaly.models.separable.graph import add_trunk


def add_features(graph: ConvGraph, shape: DetectorShape) -> str:
    """The description of each cell from which its tumour probability is computed."""
    return add_trunk(graph, shape, "trunk")[-1]


def add_detector(graph: ConvGraph, shape: DetectorShape) -> str:
    add, layers = graph.add, add_trunk(graph, shape, "trunk")
    tumour = add("Sigmoid", graph.convolve(layers[-1], "head", shape.width, 1, bias=True))
    textures, colours = _mean_textures(graph, shape, layers[shape.early_layers - 1]), _mean_colours(graph, shape)

    whitened = graph.dense(textures, "domain.texture", shape.early_width, shape.early_width)
    texture_distance = add("Div", graph.squared_length(whitened), add("Add", graph.squared_length(textures), 1e-6))
    density = add("Log", add("Div", add("Clip", colours, 1.0, GLASS - 1), GLASS))
    hues = graph.channels(add("Div", density, add("ReduceSum", density, [1])), 0, 2)
    distance = add("Max", texture_distance, graph.squared_length(graph.dense(hues, "domain.hue", 2, 2)))
    is_blank = add("Greater", add("ReduceMin", colours, [1]), BLANK_ABOVE)
    return add("Concat", tumour, add("Where", is_blank, -1.0, distance), axis=1)


def _mean_textures(graph: ConvGraph, shape: DetectorShape, early: str) -> str:
    side = shape.patch_px
    for layer in shape.layers[: shape.early_layers]:
        side = (side + 2 * shape.padding(layer) - layer.kernel) // layer.stride + 1
    return _patch_means(graph, early, side, shape.early_step)


def _mean_colours(graph: ConvGraph, shape: DetectorShape) -> str:
    skip = shape.colour_skip_px
    return _patch_means(graph, graph.sampled_pixels(skip), math.ceil(shape.patch_px / skip), shape.stride_px // skip)


def _patch_means(graph: ConvGraph, values: str, side: int, step: int) -> str:
    """The mean of a map over each cell's patch, where patches are `side` wide and `step` apart."""
    return graph.average(graph.average(values, step, step), side // step, 1)
