"""Findings that look like a confirmed one move up the list, and those that look like a benign one move down."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.review.queue.items import Item
from napari_histo_anomaly.slide import Slide

if TYPE_CHECKING:
    from napari_histo_anomaly.models.onnx_runtime import Runnable

MAX_DESCRIBED = 300
_POINTS_AT_ONCE = 8
# An exact lookalike outranks a finding whose rank is e**_PULL times better.
_PULL = 3.0

Point = tuple[float, float]


class Lookalikes:
    """Holds the detector's features at each item's point, and orders items by their likeness to the judged ones."""

    def __init__(self, model: ModelFile) -> None:
        self.model = model
        self._network: Runnable | None = None
        self._features: dict[Point, np.ndarray] = {}
        self._directions: dict[Point, np.ndarray] = {}
        self._busy = threading.Lock()

    def describe(self, slide: Slide, items: Sequence[Item], give_way: Callable[[], bool]) -> None:
        """Compute the features that are missing for the judged items and the first unjudged ones."""
        judged = [item for item in items if item.call in ("tumour", "benign")]
        wanted = judged + [item for item in items if item.call is None][:MAX_DESCRIBED]
        with self._busy:
            self._learn(slide, {(item.x_um, item.y_um) for item in wanted}, give_way)

    def knows(self, item: Item) -> bool:
        return (item.x_um, item.y_um) in self._directions

    def ordered(self, unjudged: Sequence[Item], judged: Sequence[Item]) -> list[Item]:
        """Sort described items into the order that the verdicts suggest."""
        known = self._directions
        own = np.array([known[item.x_um, item.y_um] for item in unjudged])
        priority = -np.log([min(item.rank, MAX_DESCRIBED) for item in unjudged])
        for call, sign in (("tumour", 1), ("benign", -1)):
            points = [(item.x_um, item.y_um) for item in judged if item.call == call]
            if examples := [known[point] for point in points if point in known]:
                priority += sign * _PULL * (own @ np.transpose(examples)).max(axis=1, initial=0)
        return [unjudged[index] for index in np.argsort(-priority, kind="stable")]

    def _learn(self, slide: Slide, wanted: set[Point], give_way: Callable[[], bool]) -> None:
        missing = sorted(wanted - self._features.keys())
        while missing and not give_way():
            points, missing = missing[:_POINTS_AT_ONCE], missing[_POINTS_AT_ONCE:]
            self._features.update(zip(points, self._embed(slide, points), strict=True))
        if len(self._directions) < len(self._features) and not give_way():
            directions = _as_directions(np.array(list(self._features.values())))
            self._directions = dict(zip(self._features, directions, strict=True))

    def _embed(self, slide: Slide, points: Sequence[Point]) -> np.ndarray:
        from napari_histo_anomaly.models.graphs import load_features

        card = self.model.card
        network = self._network = self._network or load_features(self.model)
        patches = np.stack([slide.read(Box.around(*point, card.patch_px, card.mpp), card.mpp).rgb for point in points])
        # Tissue has no upright, so the mean over four turns keeps what it is and drops how it lies.
        return np.mean([network(np.rot90(patches, turns, (1, 2)))[:, :, 0, 0] for turns in range(4)], axis=0)


def _as_directions(features: np.ndarray) -> np.ndarray:
    """Turn features into unit vectors whose dot product says how alike two findings are.

    What they all share is removed. Half whitening keeps the detector's own score, which the rank has already used, from
    drowning out the rest.
    """
    places, spreads, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    directions = places * np.sqrt(spreads)
    return directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-9)
