"""A trunk in 8-bit whole numbers, with the channels last.

It needs no sample of tissue: the range of every channel follows from the batch normalisation that training left. So a
pixel is rounded the same way in any block, on any slide, and older models are served too.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from napari_histo_anomaly.models.convolutions import TO_THE_END, ConvGraph
from napari_histo_anomaly.models.onnx_runtime import CONTRIB, FLOAT
from napari_histo_anomaly.models.separable.shape import TISSUE_MEAN, TISSUE_SPREAD, Layer, TrunkShape
from napari_histo_anomaly.models.weights import LARGEST_WEIGHT

_SIGMAS = 8
"""A channel is clipped this many standard deviations above its mean."""
_SHARE_OF_EXTREME = 0.4
"""A depthwise filter's inputs are never all at their worst at once, so only this share of that range is kept."""
_WIDEST_BUNDLE_PX = 8
_NORM_EPSILON = 1e-5


class Bytes(NamedTuple):
    """A layer's output in 8 bits, as images x rows x columns x channels. A byte stands for `low + step * byte`."""

    value: str
    low: np.ndarray
    step: np.ndarray
    mean: np.ndarray
    """Each channel's mean byte in training, as far as it is known."""


def suits_integers(shape: TrunkShape) -> bool:
    """Whether a trunk of this shape can run in 8 bits."""
    first, bundle_px = shape.layers[0], _WIDEST_BUNDLE_PX
    is_plain = not shape.padded and first.kind == "full" and all(layer.kind != "average" for layer in shape.layers)
    return is_plain and not (shape.patch_px % bundle_px or shape.stride_px % bundle_px or bundle_px % first.stride)


def add_integer_trunk(graph: ConvGraph, shape: TrunkShape, name: str) -> list[Bytes]:
    """Add a trunk in 8 bits, and return each layer's output. Weights are numbered as in `Trunk.stack`."""
    ones = np.ones(3)
    x = Bytes(graph.input, -TISSUE_MEAN / TISSUE_SPREAD * ones, ones / TISSUE_SPREAD, TISSUE_MEAN * ones)
    outputs, module = [], 0
    for layer, inputs in zip(shape.layers, shape.input_widths, strict=True):
        if layer.kind == "separable":
            filters = graph.weights.take(f"{name}.stack.{module}.weight", inputs, 1, layer.kernel, layer.kernel)
            x = _depthwise(graph, x, filters, layer.stride)
            module, layer = module + 1, layer._replace(kernel=1, stride=1)
        x = _full(graph, x, layer, f"{name}.stack.{module}", f"{name}.stack.{module + 1}")
        outputs.append(x)
        module += 3
    return outputs


def as_floats(graph: ConvGraph, x: Bytes, pool: int = 1) -> str:
    """Convert to floats, as images x channels x rows x columns, taking the mean of each square of `pool` values."""
    value, count = x.value, len(x.step)
    if pool > 1:
        ones, share = np.ones((count, 1, pool, pool)), np.full(count, pool**-2)
        value = _convolve(graph, value, ones, np.zeros(count), share, (pool, pool), count)
    planes = graph.add("Cast", graph.add("Transpose", value, perm=[0, 3, 1, 2]), to=FLOAT)
    return graph.add("Mul", planes, x.step.astype(np.float32)[:, None, None])


def _depthwise(graph: ConvGraph, x: Bytes, filters: np.ndarray, stride: int) -> Bytes:
    """Add a depthwise convolution. `x` comes from a ReLU, so its `low` is zero."""
    weight = filters * x.step[:, None, None, None]
    flat = weight.reshape(len(weight), -1)
    share = np.clip(2 * x.mean / 255, _SHARE_OF_EXTREME, 1)  # A channel that is always on needs more.
    below, above = (
        255 * np.maximum(part.max(axis=1), share * part.sum(axis=1)) for part in ((-flat).clip(0), flat.clip(0))
    )
    step = (below + above) / 255 + 1e-12
    whole, unit = _rounded(weight, 127, step)
    mean = flat.sum(axis=1) * x.mean + below
    bias = mean / unit - whole.sum(axis=(1, 2, 3)) * x.mean
    value = _convolve(graph, x.value, whole, bias, unit / step, (stride, stride), len(weight))
    return Bytes(value, -below, step, mean / step)


def _full(graph: ConvGraph, x: Bytes, layer: Layer, name: str, norm: str) -> Bytes:
    """Add a convolution, its batch normalisation and its ReLU, which is the clipping at the byte 0."""
    weight = graph.weights.take(f"{name}.weight", layer.width, len(x.step), layer.kernel, layer.kernel)
    gain, shift, mean, variance = (
        graph.weights.take(f"{norm}.{part}", layer.width) for part in ("weight", "bias", "running_mean", "running_var")
    )
    factor = gain / np.sqrt(variance + _NORM_EPSILON)
    spread, weight = np.abs(factor) * np.sqrt(variance) + 1e-6, weight * factor[:, None, None, None]
    step = np.maximum(shift + _SIGMAS * spread, spread) / 255
    whole, unit = _rounded(weight * x.step[:, None, None], LARGEST_WEIGHT, step)
    # The bias makes up for what rounding the weights does to the mean input.
    at_mean = shift - factor * mean + weight.sum(axis=(2, 3)) @ (x.low + x.step * x.mean)
    bias = at_mean / unit - whole.sum(axis=(2, 3)) @ x.mean
    if x.value == graph.input:
        value = _convolve_pixels(graph, whole, bias, unit / step, layer)
    else:
        value = _convolve(graph, x.value, whole, bias, unit / step, (layer.stride, layer.stride))
    mean_after_relu = shift * ndtr(shift / spread) + spread * np.exp(-((shift / spread) ** 2) / 2) / np.sqrt(2 * np.pi)
    return Bytes(value, np.zeros(layer.width), step, mean_after_relu / step)


def _convolve_pixels(graph: ConvGraph, whole: np.ndarray, bias: np.ndarray, scale: np.ndarray, layer: Layer) -> str:
    """Add the first convolution. A bundle of pixels in a row counts as one pixel, with all their channels.

    The fast kernels need a multiple of four channels. A wider bundle than that would only multiply more zeros.
    """
    bundle_px = math.lcm(4, layer.stride)
    together, overhang = bundle_px // layer.stride, layer.kernel // layer.stride - 1
    bundles = -(-(bundle_px - layer.stride + layer.kernel) // bundle_px)
    shifted = np.zeros((together, layer.width, layer.kernel, bundles * bundle_px, 3))
    for index in range(together):
        shifted[index, :, :, index * layer.stride :][:, :, : layer.kernel] = whole.transpose(0, 2, 3, 1)
    whole = shifted.reshape(together * layer.width, layer.kernel, bundles, -1).transpose(0, 3, 1, 2)
    value = graph.add("Reshape", graph.input, [0, 0, -1, 3 * bundle_px])
    value = _convolve(
        graph, value, whole, np.tile(bias, together), np.tile(scale, together), (layer.stride, 1), pad=bundles - 1
    )
    value = graph.add("Reshape", value, [0, 0, -1, layer.width])
    return graph.add("Slice", value, [0], [-overhang or TO_THE_END], [2])


def _rounded(weight: np.ndarray, largest: int, output_step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round weights to whole numbers, and give what 1 stands for in each filter."""
    # The floor is for filters that have died in training, whose bias would otherwise overflow.
    unit = np.maximum(np.abs(weight).max(axis=(1, 2, 3)) / largest, 1e-6 * output_step)
    return np.round(weight / unit[:, None, None, None]), unit


def _convolve(
    graph: ConvGraph,
    value: str,
    whole: np.ndarray,
    bias: np.ndarray,
    scale: np.ndarray,
    strides: tuple[int, int],
    groups: int = 1,
    pad: int = 0,
) -> str:
    """Add a convolution whose bytes are `scale * (whole * input + bias)`, rounded and clipped.

    `pad` adds columns on the right.
    """
    plain = 1.0, np.array(0, np.uint8)
    weight = whole.astype(np.int8), scale.astype(np.float32), np.zeros(len(whole), np.int8)
    return graph.add(
        "QLinearConv",
        *(value, *plain, *weight, *plain, np.round(bias).clip(-(2**30), 2**30).astype(np.int32)),
        domain=CONTRIB,
        channels_last=1,
        group=groups,
        strides=list(strides),
        pads=[0, 0, 0, pad],
    )
