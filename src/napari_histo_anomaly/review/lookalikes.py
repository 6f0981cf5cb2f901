"""Findings that look like a confirmed one move up the list, and those that look like a benign one move down."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.review.items import Item
from napari_histo_anomaly.slide import Slide

if TYPE_CHECKING:
    from napari_histo_anomaly.models.network import Network

MAX_DESCRIBED = 300
# An exact lookalike outranks a finding whose rank is e**_PULL times better.
_PULL = 3.0


class Lookalikes:
    """The detector's features at each item's point."""

    def __init__(self, model: ModelFile) -> None:
        self.model = model
        self._network: Network | None = None
        self._features: dict[tuple[float, float], np.ndarray] = {}

    def describe(self, slide: Slide, items: Sequence[Item]) -> None:
        """Compute the features that are missing for the judged items and the first unjudged ones."""
        from napari_histo_anomaly.models.network import embed

        judged = [item for item in items if item.call in ("tumour", "benign")]
        wanted = judged + [item for item in items if item.call is None][:MAX_DESCRIBED]
        if points := list({(item.x_um, item.y_um) for item in wanted} - self._features.keys()):
            card = self.model.card
            self._network = self._network or self.model.load()
            patches = [slide.read(Box.around(*point, card.patch_px, card.mpp), card.mpp).rgb for point in points]
            self._features = self._features | dict(zip(points, embed(self._network, np.stack(patches)), strict=True))

    def knows(self, item: Item) -> bool:
        return (item.x_um, item.y_um) in self._features

    def ordered(self, unjudged: Sequence[Item], judged: Sequence[Item]) -> list[Item]:
        """Described items in the order that the verdicts suggest."""
        # What all the slide's findings share says nothing of which are alike.
        shared = np.mean(list(self._features.values()), axis=0)

        def directions(some: Sequence[Item]) -> np.ndarray:
            features = np.array([self._features[item.x_um, item.y_um] for item in some]) - shared
            return features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-9)

        priority = -np.log([min(item.rank, 1e6) for item in unjudged])
        own = directions(unjudged)
        for call, sign in (("tumour", 1), ("benign", -1)):
            if examples := [item for item in judged if item.call == call and self.knows(item)]:
                priority += sign * _PULL * (own @ directions(examples).T).max(axis=1, initial=0)
        return [unjudged[index] for index in np.argsort(-priority, kind="stable")]
