"""A vision transformer with whole-number weights, which judges one patch at a time on ONNX Runtime."""

from collections.abc import Mapping

import numpy as np

from napari_histo_anomaly.models.card import TransformerShape
from napari_histo_anomaly.models.weights import LARGEST_WEIGHT

_MATRICES = ("attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2")


def quantised(weights: Mapping[str, np.ndarray], blocks: int) -> dict[str, np.ndarray]:
    """The tensors of a timm transformer, with each block's matrices as whole numbers and a scale for each row."""
    tensors = {name: np.asarray(tensor, np.float32) for name, tensor in weights.items()}
    for block in (f"blocks.{index}" for index in range(blocks)):
        for gain, layer in (("ls1", "attn.proj"), ("ls2", "mlp.fc2")):
            gamma = tensors.pop(f"{block}.{gain}.gamma", np.ones(1, np.float32))
            tensors[f"{block}.{layer}.weight"] = tensors[f"{block}.{layer}.weight"] * gamma[:, None]
            tensors[f"{block}.{layer}.bias"] = tensors[f"{block}.{layer}.bias"] * gamma
        for layer in (f"{block}.{matrix}" for matrix in _MATRICES):
            matrix = tensors[f"{layer}.weight"]
            scale = np.maximum(np.abs(matrix).max(axis=1), 1e-20) / LARGEST_WEIGHT
            tensors[f"{layer}.weight"] = np.round(matrix / scale[:, None]).astype(np.int8)
            tensors[f"{layer}.scale"] = scale
    return tensors


class Transformer:
    """Describes a patch by a vector of features. Many threads may use one at once."""

    def __init__(self, shape: TransformerShape, tensors: Mapping[str, np.ndarray]) -> None:
        from napari_histo_anomaly.models.onnx_runtime import CONTRIB, Graph

        graph = Graph((1, shape.patch_px, shape.patch_px, 3), np.float32)
        add, width = graph.add, tensors["cls_token"].shape[-1]

        def normalised(tokens: str, name: str) -> str:
            return add("LayerNormalization", tokens, tensors[f"{name}.weight"], tensors[f"{name}.bias"], epsilon=1e-6)

        def dense(tokens: str, name: str, rows: slice = slice(None)) -> str:
            weight, scale, bias = (tensors[f"{name}.{part}"][rows] for part in ("weight", "scale", "bias"))
            return add("DynamicQuantizeMatMul", tokens, weight.T.copy(), scale, "", bias, domain=CONTRIB)

        image = add("Div", add("Sub", graph.input, tensors["pixel_mean"]), tensors["pixel_spread"])
        size = [1, 3, shape.input_px, shape.input_px]
        image = add("Resize", add("Transpose", image, perm=[0, 3, 1, 2]), "", "", size, mode=b"linear")
        kernel = tensors["patch_embed.proj.weight"]
        image = add("Conv", image, kernel, tensors["patch_embed.proj.bias"], strides=list(kernel.shape[2:]))
        tokens = add("Transpose", add("Reshape", image, [1, width, -1]), perm=[0, 2, 1])
        tokens = add("Add", add("Concat", tensors["cls_token"], tokens, axis=1), tensors["pos_embed"])
        for index in range(shape.blocks):
            block = f"blocks.{index}"
            asking = asked = normalised(tokens, f"{block}.norm1")
            if index == shape.blocks - 1:
                # Only the class token is read in the end, so the last block updates no other.
                tokens, asking = (add("Slice", each, [0], [1], [1]) for each in (tokens, asking))
            query, key, value = (
                dense(source, f"{block}.attn.qkv", slice(third * width, (third + 1) * width))
                for third, source in enumerate((asking, asked, asked))
            )
            attended = add("MultiHeadAttention", query, key, value, num_heads=shape.heads, domain=CONTRIB)
            tokens = add("Add", tokens, dense(attended, f"{block}.attn.proj"))
            hidden = add("Gelu", dense(normalised(tokens, f"{block}.norm2"), f"{block}.mlp.fc1"), domain=CONTRIB)
            tokens = add("Add", tokens, dense(hidden, f"{block}.mlp.fc2"))
        self._run = graph.runnable(normalised(tokens, "norm"))

    def features(self, rgb: np.ndarray) -> np.ndarray:
        """Patches go singly: activations are scaled by their range, so those in a batch would affect each other."""
        return self._run(rgb[None]).ravel()
