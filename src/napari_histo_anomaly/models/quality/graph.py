"""The quality network for ONNX Runtime. `network` explains it."""

from itertools import pairwise

from napari_histo_anomaly.models.convolutions import ConvGraph
from napari_histo_anomaly.models.faults import CHANNELS
from napari_histo_anomaly.models.quality.shape import FAINTEST_RESPONSE, MID_GREY, QualityShape


def add_quality(graph: ConvGraph, shape: QualityShape) -> str:
    """Add the whole quality network, whose output has the channels of `faults.CHANNELS`."""
    add, count = graph.add, len(CHANNELS)

    def layer(value: str, name: str, inputs: int, outputs: int, step: int = 1) -> str:
        value = graph.convolve(value, f"{name}.0", inputs, outputs, step, step)
        return add("Relu", graph.normalise(value, f"{name}.1", outputs))

    responses, means = graph.pixels(MID_GREY, 1), []
    for index, (inputs, outputs) in enumerate(pairwise((3, *shape.widths))):
        responses = layer(responses, f"layers.{index}", inputs, outputs, shape.steps[index])
        means.append(graph.average(responses, shape.squares_a_cell[index], shape.squares_a_cell[index]))
    features = add("Log", add("Add", graph.average(add("Concat", *means, axis=1), 2, 1), FAINTEST_RESPONSE))

    hidden = layer(
        graph.normalise(features, "head.0", sum(shape.widths)), "head.1", sum(shape.widths), shape.head_width
    )
    hidden = layer(hidden, "head.2", shape.head_width, shape.head_width)
    logits = graph.convolve(hidden, "head.3", shape.head_width, count, bias=True)
    return add("Concat", add("Sigmoid", graph.channels(logits, 0, -1)), graph.channels(logits, -1, count), axis=1)
