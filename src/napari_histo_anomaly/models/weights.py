"""A model's tensors without torch, checked against what its card says of them."""

from collections.abc import Mapping

import numpy as np

MISFIT = "the tensors are not those of the network"
LARGEST_WEIGHT = 63
"""In whole numbers. Processors without VNNI add pairs of products in 16 bits, which overflow with larger weights."""


class Weights:
    """Hands out a model's tensors, each once, and checks their shapes."""

    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        # The others are counters and flags, which only training reads.
        self._left = {name: tensor for name, tensor in tensors.items() if tensor.dtype.kind == "f"}

    def take(self, name: str, *shape: int) -> np.ndarray:
        tensor = self._left.pop(name, None)
        if tensor is None or tensor.shape != shape:
            raise ValueError(MISFIT)
        if not np.isfinite(tensor).all():  # In whole numbers it would give scores that look real.
            raise ValueError("some of them are no numbers, as when training has diverged")
        return tensor.astype(np.float32)

    def require_all_taken(self) -> None:
        if self._left:
            raise ValueError(MISFIT)
