"""Second looks as release 0.2.0 stored them, in model files of format 2: one kind of transformer, given by its sizes.

The card is not converted, since its hash is the model's identity, under which maps are stored.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field


class TransformerShape(BaseModel):
    """The encoder of a format 2 card: a plain vision transformer at the first pass's resolution."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    patch_px: int = Field(gt=0, le=2048)
    input_px: int = Field(gt=0, le=2048)
    blocks: int = Field(gt=0, le=64)
    heads: int = Field(gt=0, le=64)


def as_timm_encoder(
    shape: TransformerShape, mpp: float, stored: Mapping[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Give the fields of today's `EncoderCard` for the same network, and its weights under today's names."""
    tensors = dict(stored)
    mean, spread = ((tensors.pop(name) / 255).tolist() for name in ("pixel_mean", "pixel_spread"))
    head = {"head.weight": tensors.pop("head.weight").reshape(1, -1), "head.bias": tensors.pop("head.bias").reshape(1)}
    width, _, _, token_px = tensors["patch_embed.proj.weight"].shape
    options = {
        "img_size": shape.input_px,
        "patch_size": token_px,
        "embed_dim": width,
        "depth": shape.blocks,
        "num_heads": shape.heads,
        "mlp_ratio": len(tensors["blocks.0.mlp.fc1.bias"]) / width,
    }
    sizes = {"mpp": mpp, "patch_px": shape.patch_px, "input_px": shape.input_px}
    card = {"architecture": "vit_small_patch16_224", "options": options, "mean": mean, "spread": spread, **sizes}
    return card, {f"encoder.net.{name}": tensor for name, tensor in tensors.items()} | head
