"""The second look in torch: any timm model as its encoder, and one linear layer as its head."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_histo_anomaly.migrations.second_look_format_2 import as_timm_encoder
from napari_histo_anomaly.models.card import Card, EncoderCard
from napari_histo_anomaly.models.second_look.answers import TELLING_SHARE, TUMOUR, middle_span
from napari_histo_anomaly.models.weights import MISFIT


class Encoder(nn.Module):
    """Turns N x 3 x side x side pixels, from 0 to 255, into N x rows x columns x features: a grid of tokens.

    One that is `pooled` gives a single token for the whole patch, pooled as its architecture does for a classifier.
    """

    mean: Tensor
    spread: Tensor
    shrinking: Tensor
    """Shrinks one axis without aliasing. Torch's own way to do that cannot be exported."""

    def __init__(self, card: EncoderCard, pooled: bool) -> None:
        super().__init__()
        self.card, self.pooled = card, pooled
        build = timm.models.model_entrypoint(card.architecture)
        self.net: Any = build(pretrained=False, **timm_options(card.options))
        self.net.reset_classifier(0)
        for name in ("mean", "spread"):
            self.register_buffer(name, 255 * torch.tensor(getattr(card, name))[:, None, None], persistent=False)
        each_pixel, size = torch.eye(card.patch_px)[None, None], (card.input_px, card.patch_px)
        shrinking = functional.interpolate(each_pixel, size, mode="bilinear", antialias=True)[0, 0]
        self.register_buffer("shrinking", shrinking, persistent=False)

    @property
    def width(self) -> int:
        """The number of features in a token."""
        return self.net.head_hidden_size if self.pooled else self.net.num_features

    def forward(self, pixels: Tensor) -> Tensor:
        return self.describe(pixels)[self.pooled]

    def describe(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Give both the grid of tokens and the pooled token."""
        tokens = self.net.forward_features(self.prepared(pixels))
        return self.as_grid(tokens), self.net.forward_head(tokens, pre_logits=True)[:, None, None]

    def prepared(self, pixels: Tensor) -> Tensor:
        """Standardise and resize pixels, as the network takes them."""
        image = (pixels - self.mean) / self.spread
        if self.card.input_px >= self.card.patch_px:
            return functional.interpolate(image, self.card.input_px, mode="bilinear")
        return torch.einsum("yh,nchx->ncyx", self.shrinking, torch.einsum("nchw,xw->nchx", image, self.shrinking))

    def as_grid(self, tokens: Tensor) -> Tensor:
        if tokens.ndim == 3:  # A transformer's sequence, which may begin with a class token and registers.
            tokens = tokens[:, getattr(self.net, "num_prefix_tokens", 0) :]
            return tokens.unflatten(1, (math.isqrt(int(tokens.shape[1])), -1))
        return tokens if getattr(self.net, "output_fmt", "NCHW") == "NHWC" else tokens.permute(0, 2, 3, 1)


class LookNetwork(nn.Module):
    """A whole second look in torch. It gives the logits of every token, as N x outputs x rows x columns."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.Linear(encoder.width, 1 if encoder.pooled else 2)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.logits(self.encoder(pixels))

    def logits(self, tokens: Tensor) -> Tensor:
        with torch.autocast(tokens.device.type, enabled=False):
            return self.head(tokens.float()).permute(0, 3, 1, 2)


def middle_mean(values: Tensor, logits: Tensor) -> Tensor:
    """Average N x rows x columns x features over each patch's most telling tokens, as `middle_token` does."""
    span = middle_span(logits.shape[-1])
    middle = logits[:, TUMOUR, span, span].flatten(1)
    likeliest = middle.topk(max(1, round(TELLING_SHARE * middle.shape[1]))).indices
    return values[:, span, span].flatten(1, 2).take_along_dim(likeliest[..., None], dim=1).mean(dim=1)


def patch_logits(logits: Tensor) -> Tensor:
    """Give the tumour logit of each whole patch, from those of its tokens."""
    return middle_mean(logits[:, TUMOUR, :, :, None], logits)[:, 0]


def restore_look_network(card: Card, tensors: Mapping[str, np.ndarray]) -> LookNetwork:
    """Build a detector's second look, and load its weights. Raises ValueError where they do not fit its card."""
    assert card.second_look
    encoder = card.second_look.network
    try:
        if not isinstance(encoder, EncoderCard):
            fields, tensors = as_timm_encoder(encoder, card.mpp, tensors)
            encoder = EncoderCard(**fields)
        network = LookNetwork(Encoder(encoder, not card.second_look.outlines))
        network.load_state_dict({name: torch.tensor(tensor) for name, tensor in tensors.items()})
    except (LookupError, TypeError, AttributeError, AssertionError, RuntimeError) as error:  # timm's checks vary
        raise ValueError(MISFIT) from error
    return network.eval()


def timm_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a card's options for timm. Where timm wants the class of an MLP, a card has its name."""
    return {name: getattr(timm.layers, value) if name == "mlp_layer" else value for name, value in options.items()}
