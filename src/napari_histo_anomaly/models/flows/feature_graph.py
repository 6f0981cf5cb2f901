"""The default anomaly scorer for ONNX Runtime. `feature_scorer` and `feature_flow` explain it."""

from napari_histo_anomaly.models.convolutions import ConvGraph
from napari_histo_anomaly.models.flows.feature_shape import (
    LEAST_VARIANCE,
    MOST_FOREIGN,
    SHORTEST_DESCRIPTION,
    FeatureScorerShape,
)
from napari_histo_anomaly.models.flows.stacking import Linear, StackedFlows, stack_flows
from napari_histo_anomaly.models.separable.graph import add_trunk


def add_feature_scorer(graph: ConvGraph, shape: FeatureScorerShape) -> str:
    """Add the whole anomaly scorer, whose output has each flow's log-likelihood and any variance."""
    add, described = graph.add, add_trunk(graph, shape, "describer.trunk")[0]
    rescaled = _rescaled(
        graph, graph.convolve(described, "describer.embed", shape.width, shape.outputs, bias=True), shape
    )
    whitened = graph.dense(rescaled, "whiten", shape.embedding, shape.dimensions)

    planes, flows = add("Transpose", whitened, perm=[1, 0, 2, 3]), stack_flows(shape, graph.weights)
    columns = add("Reshape", planes, [shape.dimensions, -1])
    # One flow at a time, because all of them together would not fit the processor's cache.
    log_p = add("Concat", *(_log_likelihood(graph, columns, flows, flow) for flow in range(shape.checkpoints)), axis=0)
    planes = add("Reshape", log_p, add("Concat", [shape.checkpoints], add("Shape", planes, start=1), axis=0))
    spots = add("Transpose", planes, perm=[1, 0, 2, 3])
    cells = graph.average(spots, shape.window, shape.step)
    return add("Concat", cells, _variance(graph, spots, shape), axis=1) if shape.spot_variance else cells


def _rescaled(graph: ConvGraph, outputs: str, shape: FeatureScorerShape) -> str:
    add, embeddings = graph.add, graph.channels(outputs, 0, shape.embedding)
    length = add("Max", add("Sqrt", graph.squared_length(embeddings)), SHORTEST_DESCRIPTION)
    log_stretch = add("Mul", add("Log", length), -float(shape.length_power))
    if shape.foreign_gain:
        foreignness = add("Min", graph.channels(outputs, shape.embedding, shape.outputs), MOST_FOREIGN)
        log_stretch = add("Add", log_stretch, add("Mul", foreignness, float(shape.foreign_gain)))
    return add("Mul", embeddings, add("Exp", log_stretch))


def _variance(graph: ConvGraph, spots: str, shape: FeatureScorerShape) -> str:
    add = graph.add
    squares = graph.squared_length(add("Sub", spots, add("ReduceMean", spots, [1])))
    variance = add("Div", squares, float(shape.checkpoints))
    if not shape.geometric_variance:
        return graph.average(variance, shape.window, shape.step)
    return add("Exp", graph.average(add("Log", add("Add", variance, LEAST_VARIANCE)), shape.window, shape.step))


def _log_likelihood(graph: ConvGraph, x: str, flows: StackedFlows, flow: int) -> str:
    """Add one flow's log-likelihood of each spot. Every value here has a column for each spot."""
    add, log_dets = graph.add, []

    def through(linear: Linear, value: str) -> str:
        return add("Gemm", linear.weight[flow], value, linear.bias[flow, :, None])

    for enter, widen, narrow, diagonal in flows.blocks:
        x = through(enter, x)
        widened = through(widen, x)
        gate = add("Sigmoid", widened)
        hidden = add("Mul", widened, gate)
        slope = add("Add", add("Sub", gate, add("Mul", gate, hidden)), hidden)
        x = add("Add", x, through(narrow, hidden))
        log_dets.append(add("ReduceSum", add("Log", through(diagonal, slope)), [0]))
    components = through(flows.components, add("Concat", x, add("Mul", x, x), axis=0))
    # Written out, because ReduceLogSumExp is several times slower.
    largest = add("ReduceMax", components, [0])
    total = add("ReduceSum", add("Exp", add("Sub", components, largest)), [0])
    return add("Sum", largest, add("Log", total), *log_dets)
