"""Builds graphs for ONNX Runtime and runs them. Nothing else imports that library, because it reports usage."""

import os
import runpy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

from napari_histo_anomaly.errors import ModelError

# The library reads this once, as it loads, and otherwise sends usage data to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

try:
    import onnxruntime
except ImportError as error:
    raise ModelError(
        f"The models need ONNX Runtime, which does not load ({error}). Reinstall it. On Windows, also install "
        "Microsoft's latest Visual C++ Redistributable, and PyQt6 6.12 or later in place of an older PyQt."
    ) from error

onnxruntime.disable_telemetry_events()  # Some Windows builds ignore the variable.

# Only the format's messages are needed. Importing the package that holds them takes half a second.
_MESSAGES = runpy.run_path(str(distribution("onnx").locate_file("onnx/onnx_ml_pb2.py")))
_TENSOR = _MESSAGES["TensorProto"]
_ELEMENT_TYPES = {"float32": _TENSOR.FLOAT} | {
    name: getattr(_TENSOR, name.upper()) for name in ("uint8", "int8", "int32", "int64")
}
_ATTRIBUTE_FIELDS = {int: ("INT", "i"), float: ("FLOAT", "f"), bytes: ("STRING", "s"), list: ("INTS", "ints")}

INPUT = "input"
FLOAT = _TENSOR.FLOAT
CONTRIB = "com.microsoft"
"""The domain of the operators that ONNX Runtime adds to the standard."""

Operand = str | np.ndarray | float | list[int]
"""An earlier value or a constant. "" leaves an input out."""
Runnable = Callable[[np.ndarray], np.ndarray]
"""Each run stays on the thread that calls it and lets go of Python's lock. Many threads may call at once."""


def runnable(model: bytes | Path, input_type: type | np.dtype) -> Runnable:
    """Load an ONNX model that has one input and one output."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every size of block.
    options.log_severity_level = 4
    with _as_runtime_error():
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(pixels: np.ndarray) -> np.ndarray:
        with _as_runtime_error():
            return session.run(None, {INPUT: np.ascontiguousarray(pixels, input_type)})[0]

    return run


def quantise_matrices(source: str, target: str) -> None:
    """Write a copy of an ONNX model whose matrix products are in whole numbers. Convolutions would get slower."""
    from onnxruntime.quantization import quantize_dynamic

    # The reduced range is for processors without VNNI, which add pairs of products in 16 bits.
    quantize_dynamic(source, target, ["MatMul"], per_channel=True, reduce_range=True, use_external_data_format=True)


class Graph:
    """A network for ONNX Runtime, built node by node, from RGB pixels to one float32 output.

    Values are known by the names that `add` returns.
    """

    input = INPUT

    def __init__(self, input_shape: Sequence[int | str], input_type: type = np.uint8) -> None:
        """Begin a graph with one input. A name in `input_shape` stands for any size."""
        self._input_type: np.dtype = np.dtype(input_type)
        self._sizes = [{"dim_param" if isinstance(size, str) else "dim_value": size} for size in input_shape]
        self._nodes: list[dict[str, Any]] = []
        self._constants: dict[str, dict[str, Any]] = {}

    def add(
        self, operator: str, *inputs: Operand, domain: str = "", **attributes: int | float | bytes | list[int]
    ) -> str:
        output = f"value{len(self._nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        settings = [_attribute(name, value) for name, value in attributes.items()]
        self._nodes.append(
            {"op_type": operator, "domain": domain, "input": names, "output": [output], "attribute": settings}
        )
        return output

    def runnable(self, output: str) -> Runnable:
        return runnable(self._model(output), self._input_type)

    def _model(self, output: str) -> bytes:
        needed, nodes = {output}, []
        for node in reversed(self._nodes):  # ONNX Runtime would also compute what the output does not depend on.
            if node["output"][0] in needed:
                needed.update(node["input"])
                nodes.append(node)
        pixels = {"elem_type": _ELEMENT_TYPES[self._input_type.name], "shape": {"dim": self._sizes}}
        graph = {
            "name": "network",
            "node": nodes[::-1],
            "initializer": [tensor for name, tensor in self._constants.items() if name in needed],
            "input": [{"name": self.input, "type": {"tensor_type": pixels}}],
            "output": [{"name": output, "type": {"tensor_type": {"elem_type": FLOAT}}}],
        }
        versions = [{"domain": "", "version": 18}, {"domain": CONTRIB, "version": 1}]
        return _MESSAGES["ModelProto"](ir_version=8, opset_import=versions, graph=graph).SerializeToString()

    def _constant(self, value: Operand) -> str:
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        name, kind = f"constant{len(self._constants)}", _ELEMENT_TYPES[array.dtype.name]
        self._constants[name] = {"name": name, "dims": array.shape, "data_type": kind, "raw_data": array.tobytes()}
        return name


def _attribute(name: str, value: object) -> dict[str, Any]:
    kind, field = _ATTRIBUTE_FIELDS[type(value)]
    return {"name": name, "type": kind, field: value}


@contextmanager
def _as_runtime_error() -> Iterator[None]:
    """Turn ONNX Runtime's errors, which have no common base, into RuntimeError. A lack of memory stays as it is."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise RuntimeError(str(error)) from error
