"""A second look's transformer, cut into parts that each end in a small head: an exit."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.models.second_look.network import Encoder

_WIDTH = 48


class Exit(nn.Module):
    """Guesses the second look's logits from an inner grid of tokens. Both have their features on the last axis."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.narrow, self.mix = nn.Linear(features, _WIDTH), nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, groups=_WIDTH)
        self.hidden, self.logits = nn.Linear(_WIDTH, _WIDTH), nn.Linear(_WIDTH, 2)

    def forward(self, grid: Tensor) -> Tensor:
        narrow = functional.relu(self.narrow(standardised(grid)))
        with_neighbours = narrow + self.mix(narrow.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return self.logits(functional.relu(self.hidden(with_neighbours)))


class EncoderPart(nn.Module):
    """Some of an encoder's blocks. The first part takes pixels, and the last gives the encoder's grid of tokens.

    All tokens go from part to part, the class token too. An exit adds its logits to them, as two more features.
    """

    def __init__(self, encoder: Encoder, start: int, stop: int | None, its_exit: Exit | None) -> None:
        super().__init__()
        self.encoder, self.exit, self._start, self._stop = encoder, its_exit, start, stop

    def forward(self, values: Tensor) -> Tensor:
        net = self.encoder.net
        tokens = values if self._start else net.norm_pre(net._pos_embed(net.patch_embed(self.encoder.prepared(values))))
        tokens = net.blocks[self._start : self._stop](tokens)
        if self._stop is None:
            return self.encoder.as_grid(net.norm(tokens))
        if self.exit is None:
            return tokens
        logits = self.exit(self.encoder.as_grid(tokens)).flatten(1, 2)
        return torch.cat([tokens, functional.pad(logits, (0, 0, net.num_prefix_tokens, 0))], dim=2)


def stages(encoder: Encoder, blocks: Sequence[int], exits: Sequence[Exit] = ()) -> Iterator[EncoderPart]:
    """Cut an encoder after each of these blocks."""
    net = encoder.net
    if encoder.pooled or type(net).__name__ != "VisionTransformer" or max(blocks) >= len(net.blocks):
        raise ModelError(f"Early exits need a plain vision transformer that outlines, with over {max(blocks)} blocks.")
    for index, (start, stop) in enumerate(pairwise([0, *blocks, None])):
        yield EncoderPart(encoder, start or 0, stop, exits[index] if index < len(exits) else None)


def standardised(tokens: Tensor) -> Tensor:
    return functional.layer_norm(tokens, [int(tokens.shape[-1])])
