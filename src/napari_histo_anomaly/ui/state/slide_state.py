"""All that the window shows of a slide, as one immutable value."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

import numpy as np
import shapely
from napari.layers import Image
from qtpy.QtCore import QObject, Signal

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.models import MapName, Stain
from napari_histo_anomaly.review import Item, ReviewState
from napari_histo_anomaly.scan import Progress, SlideMap
from napari_histo_anomaly.slide import Slide
from napari_histo_anomaly.ui.state.loading import maps_to_scan
from napari_histo_anomaly.ui.state.pictures import OverlayImages

if TYPE_CHECKING:
    from napari_histo_anomaly.ui.state.session import Session


class Phase(Enum):
    OPENING = auto()
    """Also while the slide takes on another pixel size or another model."""
    NEEDS_PIXEL_SIZE = auto()
    READY = auto()
    SCANNING = auto()
    FAILED = auto()


@dataclass(frozen=True, eq=False)
class SlideState:
    """The defaults stand for a window without a slide."""

    session: Session | None = None
    phase: Phase | None = None
    layer: Image | None = None
    problem: str = ""
    """Why the slide cannot be scanned, if it cannot."""
    review: ReviewState | None = None
    """None unless the slide is ready or scanning. The same holds for `pictures`, which show the same maps."""
    pictures: OverlayImages | None = None
    criteria: Mapping[MapName, Criteria] = field(default_factory=dict)
    """As the controls stand. The review may take a moment to catch up with them."""
    progress: Progress | None = None
    spot_um: tuple[float, float] | None = None
    """The place that the inspector shows."""
    section_number: int | None = None
    """The node that is chosen in the Report tab."""
    chosen_keys: frozenset[str] = frozenset()
    """Of the items that take the next verdict together, if there are several."""
    healthy_um: tuple[shapely.Geometry, ...] = ()
    rulers_um: tuple[shapely.Geometry, ...] = ()

    @property
    def slide(self) -> Slide | None:
        return self.layer.metadata["slide"] if self.layer else None

    @property
    def coarsest_level(self) -> np.ndarray:
        """The whole slide, which is in memory."""
        assert self.layer is not None
        return np.asarray(self.layer.data[-1] if self.layer.multiscale else self.layer.data)

    @property
    def chosen(self) -> list[Item]:
        return [item for item in self.items if item.key in self.chosen_keys] if self.chosen_keys else []

    @property
    def maps(self) -> dict[MapName, SlideMap]:
        return {source: each.map for source, each in self.review.maps.items()} if self.review else {}

    @property
    def stain(self) -> Stain:
        return self.review.staining.stain if self.review else "he"

    @property
    def maps_to_scan(self) -> list[SlideMap]:
        return maps_to_scan(self.review) if self.review else []

    @property
    def items(self) -> Sequence[Item]:
        """Those that are not folded away."""
        return self.review.shown_items if self.review else ()

    @property
    def selected(self) -> Item | None:
        return self.review.selected if self.review else None


class ShownSlide(QObject):
    """The state of whichever slide is on screen, so that no panel has to follow the sessions itself."""

    changed = Signal(set)
    """The names of the fields of `state` that have changed."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.state = SlideState()

    @property
    def session(self) -> Session:
        if self.state.session is None:
            raise HistoError("Open a slide first.")
        return self.state.session

    def watch(self, show: Callable[[SlideState], object], *fields: str) -> None:
        """Call `show` now, whenever another slide comes on screen, and whenever one of these fields changes."""
        watched = {"session", *fields}
        if not watched <= vars(self.state).keys():
            raise ValueError(f"a slide's state has no such fields: {fields}")
        self.changed.connect(lambda changed: show(self.state) if changed & watched else None)
        show(self.state)

    def show(self, state: SlideState) -> None:
        before, self.state = vars(self.state), state
        self.changed.emit({name for name, value in vars(state).items() if value is not before[name]})
