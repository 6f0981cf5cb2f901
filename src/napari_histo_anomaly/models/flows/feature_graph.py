"""The default anomaly scorer for ONNX Runtime. `feature_scorer` and `feature_flow` explain it."""

import numpy as np

from napari_histo_anomaly.models.convolutions import ConvGraph
from napari_histo_anomaly.models.flows.feature_shape import SHORTEST_DESCRIPTION, FeatureScorerShape
from napari_histo_anomaly.models.flows.stacking import Linear, StackedFlows, stack_flows
from napari_histo_anomaly.models.separable.graph import add_trunk


def add_feature_scorer(graph: ConvGraph, shape: FeatureScorerShape) -> str:
    add, described = graph.add, add_trunk(graph, shape, "describer.trunk")[0]
    embeddings = graph.convolve(described, "describer.embed", shape.width, shape.embedding, bias=True)
    length = add("Max", add("Sqrt", graph.squared_length(embeddings)), SHORTEST_DESCRIPTION)
    rescaled = add("Div", embeddings, add("Pow", length, float(shape.length_power)))
    whitened = graph.dense(rescaled, "whiten", shape.embedding, shape.dimensions)

    log_p = _log_likelihoods(
        graph, add("Reshape", whitened, [0, 1, shape.dimensions, -1]), stack_flows(shape, graph.weights)
    )
    spots = add("Reshape", log_p, add("Concat", [0, 0], add("Shape", whitened, start=2), axis=0))
    if shape.spot_variance:
        squares = graph.squared_length(add("Sub", spots, add("ReduceMean", spots, [1])))
        spots = add("Concat", spots, add("Div", squares, float(shape.checkpoints)), axis=1)
    return graph.average(spots, shape.window, shape.step)


def _log_likelihoods(graph: ConvGraph, x: str, flows: StackedFlows) -> str:
    """Every value here is images x flows x dimensions x spots."""
    add, log_dets = graph.add, []

    def through(linear: Linear, value: str) -> str:
        return add("Add", add("MatMul", linear.weight, value), linear.bias[..., np.newaxis])

    for enter, widen, narrow, diagonal in flows.blocks:
        x = through(enter, x)
        widened = through(widen, x)
        gate = add("Sigmoid", widened)
        hidden = add("Mul", widened, gate)
        slope = add("Add", add("Sub", gate, add("Mul", gate, hidden)), hidden)
        x = add("Add", x, through(narrow, hidden))
        log_dets.append(add("ReduceSum", add("Log", through(diagonal, slope)), [2]))
    components = through(flows.components, add("Concat", x, add("Mul", x, x), axis=2))
    # Written out, because ReduceLogSumExp is several times slower.
    largest = add("ReduceMax", components, [2])
    total = add("ReduceSum", add("Exp", add("Sub", components, largest)), [2])
    return add("Sum", largest, add("Log", total), *log_dets)
