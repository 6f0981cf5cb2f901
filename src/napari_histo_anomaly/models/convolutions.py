"""The layers of a convolutional network, for ONNX Runtime. Values are images x channels x rows x columns."""

import numpy as np

from napari_histo_anomaly.models.onnx_runtime import FLOAT, Graph
from napari_histo_anomaly.models.weights import Weights

TO_THE_END = np.iinfo(np.int64).max


class ConvGraph(Graph):
    """A graph of convolutional layers. Each layer takes its weights by the name that its module has in torch."""

    def __init__(self, weights: Weights, in_integers: bool = False) -> None:
        super().__init__(("images", "height", "width", 3))
        self.weights = weights
        self.in_integers = in_integers
        """Whether a trunk computes in 8 bits. All that follows it stays in float32."""
        self._pixels = self._interleaved = ""

    def pixels(self, mean: float, spread: float) -> str:
        """Add the input as floats, less `mean` and divided by `spread`."""
        self._interleaved = self.add("DequantizeLinear", self.input, 1 / spread, np.array(mean, np.uint8))
        self._pixels = self._as_planes(self._interleaved)
        return self._pixels

    def sampled_pixels(self, skip: int) -> str:
        """Add every `skip`th pixel of every `skip`th row, from 0 to 255."""
        sampled = self.add("Slice", self.input, [0, 0], [TO_THE_END] * 2, [1, 2], [skip, skip])
        return self.add("Cast", self._as_planes(sampled), to=FLOAT)

    def convolve(
        self,
        value: str,
        name: str,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        padding: int = 0,
        *,
        groups: int = 1,
        bias: bool = False,
    ) -> str:
        weight, across = self.weights.take(f"{name}.weight", outputs, inputs // groups, kernel, kernel), 1
        if value == self._pixels and groups == 1:
            # Read as one grey image of thrice the width, RGB needs no splitting into planes, which is slow.
            value = self.add("Unsqueeze", self.add("Reshape", self._interleaved, [0, 0, -1]), [1])
            weight, across = weight.transpose(0, 2, 3, 1).reshape(outputs, 1, kernel, -1), 3
        biases = [self.weights.take(f"{name}.bias", outputs)] if bias else []
        strides, pads = [stride, across * stride], [padding, across * padding] * 2
        return self.add("Conv", value, weight, *biases, strides=strides, pads=pads, group=groups)

    def dense(self, value: str, name: str, inputs: int, outputs: int) -> str:
        weight, bias = self.weights.take(f"{name}.weight", outputs, inputs), self.weights.take(f"{name}.bias", outputs)
        return self.add("Conv", value, weight[:, :, None, None], bias)

    def normalise(self, value: str, name: str, width: int) -> str:
        parts = ("weight", "bias", "running_mean", "running_var")
        return self.add("BatchNormalization", value, *(self.weights.take(f"{name}.{part}", width) for part in parts))

    def average(self, value: str, side: int, stride: int) -> str:
        return self.add("AveragePool", value, kernel_shape=[side, side], strides=[stride, stride])

    def channels(self, value: str, start: int, stop: int) -> str:
        return self.add("Slice", value, [start], [stop], [1])

    def squared_length(self, value: str) -> str:
        return self.add("ReduceSum", self.add("Mul", value, value), [1])

    def _as_planes(self, interleaved: str) -> str:
        return self.add("Transpose", interleaved, perm=[0, 3, 1, 2])
