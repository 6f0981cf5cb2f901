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
from napari_histo_anomaly.models.weights import MISFIT, Weights

_BUILDERS: dict[object, tuple[Any, Callable[[ConvGraph, Any], str]]] = {
    "detector": (DetectorShape, add_detector),
    "feature-flow": (FeatureScorerShape, add_feature_scorer),
    "quality": (QualityShape, add_quality),
}


def has_graph(card: Card) -> bool:
    return str(card.network.get("kind")) in _BUILDERS


def load_graph(model: ModelFile) -> Runnable:
    """From N x H x W x 3 bytes to N x channels x rows x cols, as the model's network in torch gives them."""
    shape_type, build = _BUILDERS[model.card.network["kind"]]
    with model.unpacking() as packed:
        graph = _empty_graph(packed)
        output = build(graph, model.card.shape(shape_type))
        graph.weights.require_all_taken()
    return graph.runnable(output)


def load_features(detector: ModelFile) -> Runnable:
    """The same, but it gives the features from which a detector computes each cell's tumour probability."""
    with detector.unpacking() as packed:
        graph = _empty_graph(packed)
        return graph.runnable(add_features(graph, detector.card.shape(DetectorShape)))


def _empty_graph(packed: bytes) -> ConvGraph:
    try:
        return ConvGraph(Weights(load(packed)))
    except (SafetensorError, KeyError, TypeError) as error:  # NumPy lacks some of the format's types.
        raise ValueError(MISFIT) from error
