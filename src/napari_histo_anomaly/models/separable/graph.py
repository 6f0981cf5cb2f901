"""A trunk for ONNX Runtime."""

from napari_histo_anomaly.models.convolutions import ConvGraph
from napari_histo_anomaly.models.separable.integers import add_integer_trunk, as_floats
from napari_histo_anomaly.models.separable.shape import TISSUE_MEAN, TISSUE_SPREAD, TrunkShape


def add_trunk(graph: ConvGraph, shape: TrunkShape, name: str, early_pool: int = 1) -> tuple[str, str]:
    """Add a trunk. Returns its output, and its last early layer's as the mean of each square of `early_pool` values."""
    early = shape.early_layers - 1
    if graph.in_integers:
        layers = add_integer_trunk(graph, shape, name)
        return as_floats(graph, layers[-1]), as_floats(graph, layers[early], early_pool)
    outputs = _add_float_trunk(graph, shape, name)
    return outputs[-1], graph.average(outputs[early], early_pool, early_pool)


def _add_float_trunk(graph: ConvGraph, shape: TrunkShape, name: str) -> list[str]:
    """Add a trunk in float32, and return each layer's output. Weights are numbered as in `Trunk.stack`."""
    value, outputs, module = graph.pixels(TISSUE_MEAN, TISSUE_SPREAD), [], 0
    for layer, inputs in zip(shape.layers, shape.input_widths, strict=True):
        if layer.kind == "average":
            value = graph.average(value, layer.kernel, layer.stride)
        else:
            window = layer.kernel, layer.stride, shape.padding(layer)
            if layer.kind == "separable":
                value = graph.convolve(value, f"{name}.stack.{module}", inputs, inputs, *window, groups=inputs)
                module, window = module + 1, (1, 1, 0)
            value = graph.convolve(value, f"{name}.stack.{module}", inputs, layer.width, *window)
            value = graph.add("Relu", graph.normalise(value, f"{name}.stack.{module + 1}", layer.width))
            module += 2
        outputs.append(value)
        module += 1
    return outputs
