"""The detector and its domain check for ONNX Runtime. `classifier` and `domain` explain them."""

import math

from napari_histo_anomaly.models.convolutions import ConvGraph
from napari_histo_anomaly.models.detector.shape import BLANK_ABOVE, GLASS, DetectorShape
from napari_histo_anomaly.models.separable.graph import add_trunk


def add_features(graph: ConvGraph, shape: DetectorShape) -> str:
    """Add the features from which each cell's tumour probability is computed."""
    return add_trunk(graph, shape, "trunk")[0]


def add_detector(graph: ConvGraph, shape: DetectorShape) -> str:
    """Add the whole first pass, whose output has the channels "tumor" and "foreign"."""
    add, (features, early) = graph.add, add_trunk(graph, shape, "trunk", shape.early_step)
    tumour = add("Sigmoid", graph.convolve(features, "head", shape.width, 1, bias=True))
    textures, colours = _mean_textures(graph, shape, early), _mean_colours(graph, shape)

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
    return graph.average(early, side // shape.early_step, 1)


def _mean_colours(graph: ConvGraph, shape: DetectorShape) -> str:
    skip = shape.colour_skip_px
    step = shape.stride_px // skip
    return graph.average(
        graph.average(graph.sampled_pixels(skip), step, step), math.ceil(shape.patch_px / skip) // step, 1
    )
