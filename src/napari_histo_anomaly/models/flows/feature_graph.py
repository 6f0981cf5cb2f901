"""The default anomaly scorer for ONNX Runtime. `feature_scorer` and `feature_flow` explain it."""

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

    planes, flows = add("Transpose", whitened, perm=[1, 0, 2, 3]), stack_flows(shape, graph.weights)
    columns = add("Reshape", planes, [shape.dimensions, -1])
    # One flow at a time, because all of them together would not fit the processor's cache.
    log_p = add("Concat", *(_log_likelihood(graph, columns, flows, flow) for flow in range(shape.checkpoints)), axis=0)
    planes = add("Reshape", log_p, add("Concat", [shape.checkpoints], add("Shape", planes, start=1), axis=0))
    spots = add("Transpose", planes, perm=[1, 0, 2, 3])
    if shape.spot_variance:
        squares = graph.squared_length(add("Sub", spots, add("ReduceMean", spots, [1])))
        spots = add("Concat", spots, add("Div", squares, float(shape.checkpoints)), axis=1)
    return graph.average(spots, shape.window, shape.step)


def _log_likelihood(graph: ConvGraph, x: str, flows: StackedFlows, flow: int) -> str:
    """Every value here has a column for each spot."""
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
