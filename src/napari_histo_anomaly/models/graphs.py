"""Builds a network for ONNX Runtime from a card and its weights. None of it imports torch."""

from collections.abc import Callable
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load

from napari_histo_anomaly.models.card import Card
from napari_histo_anomaly.models.convolutions import ConvGraph
from napari_histo_anomaly.models.detector.graph import add_detector, add_features
from napari_histo_anomaly.models.detector.shape import DetectorShape
from napari_histo_anomaly.models.files import ModelFile
from napari_histo_anomaly.models.flows.feature_graph import add_feature_scorer
from napari_histo_anomaly.models.flows.feature_shape import FeatureScorerShape
from napari_histo_anomaly.models.onnx_runtime import Runnable
from napari_histo_anomaly.models.quality.graph import add_quality
from napari_histo_anomaly.models.quality.shape import QualityShape
from napari_histo_anomaly.models.separable.integers import suits_integers
from napari_histo_anomaly.models.separable.shape import TrunkShape
from napari_histo_anomaly.models.weights import MISFIT, Weights

_BUILDERS: dict[object, tuple[Any, Callable[[ConvGraph, Any], str]]] = {
    "detector": (DetectorShape, add_detector),
    "feature-flow": (FeatureScorerShape, add_feature_scorer),
    "quality": (QualityShape, add_quality),
}


def has_graph(card: Card) -> bool:
    return str(card.network.get("kind")) in _BUILDERS


def load_graph(model: ModelFile, allows_integers: bool) -> tuple[Runnable, bool]:
    """Load a network that turns N x H x W x 3 bytes into N x channels x rows x cols, and tell if it runs in 8 bits.

    The quality check never does: it reads blur from responses that are too faint for that.
    """
    shape_type, build = _BUILDERS[model.card.network["kind"]]
    with model.unpacking() as packed:
        shape = model.card.shape(shape_type)
        graph = ConvGraph(_weights(packed), allows_integers and isinstance(shape, TrunkShape) and suits_integers(shape))
        output = build(graph, shape)
        graph.weights.require_all_taken()
    return graph.runnable(output), graph.in_integers


def load_features(detector: ModelFile) -> Runnable:
    """Load a detector without its last layer, so that it describes each cell by its features."""
    with detector.unpacking() as packed:
        graph = ConvGraph(_weights(packed))
        return graph.runnable(add_features(graph, detector.card.shape(DetectorShape)))


def _weights(packed: bytes) -> Weights:
    try:
        return Weights(load(packed))
    except (SafetensorError, KeyError, TypeError) as error:  # NumPy lacks some of the format's types.
        raise ValueError(MISFIT) from error
