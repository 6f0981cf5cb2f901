"""Builds a network in torch from a card and its weights. A new architecture needs one more entry here."""

from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load

from napari_histo_anomaly.errors import needing_memory
from napari_histo_anomaly.models.card import Card
from napari_histo_anomaly.models.detector.classifier import Detector
from napari_histo_anomaly.models.detector.shape import DetectorShape
from napari_histo_anomaly.models.flows.feature_scorer import FeatureScorer
from napari_histo_anomaly.models.flows.feature_shape import FeatureScorerShape
from napari_histo_anomaly.models.flows.pixel_flow import PixelScorer, PixelScorerShape
from napari_histo_anomaly.models.immunostain import StainCheck, StainCheckShape, StainReader, StainReaderShape
from napari_histo_anomaly.models.network import Network
from napari_histo_anomaly.models.quality.network import QualityNetwork
from napari_histo_anomaly.models.quality.shape import QualityShape
from napari_histo_anomaly.models.weights import MISFIT

_ARCHITECTURES: dict[str, tuple[Any, Any]] = {
    "detector": (DetectorShape, Detector),
    "feature-flow": (FeatureScorerShape, FeatureScorer),
    "pixel-flow": (PixelScorerShape, PixelScorer),
    "quality": (QualityShape, QualityNetwork),
    "stain-check": (StainCheckShape, StainCheck),
    "stain-reader": (StainReaderShape, StainReader),
}


def restore_network(card: Card, weights: bytes) -> Network:
    """Build a card's network, and load its weights. Raises ValueError where the two do not fit."""
    kind = str(card.network.get("kind"))
    if kind not in _ARCHITECTURES:
        raise ValueError(f'this release knows no network of the kind "{kind}"')
    shape_type, network_type = _ARCHITECTURES[kind]
    shape = card.shape(shape_type)
    # On the meta device a card that claims a huge network costs no memory.
    with torch.device("meta"):
        network = network_type(shape)
    try:
        with needing_memory(f'load the model "{card.name}"'):
            network.load_state_dict(load(weights), assign=True)
    except (SafetensorError, RuntimeError) as error:
        raise ValueError(MISFIT) from error
    return network.eval()
