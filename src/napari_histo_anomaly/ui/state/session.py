"""One open slide. Its threads work on its review and its maps, and each result becomes a new `SlideState`."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np
import shapely
from napari.layers import Image
from qtpy.QtCore import QObject, Signal
from superqt.utils import qdebounced, qthrottled

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.batch import Result
from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.errors import HistoError, PixelSizeError, ServerError, SlideError, StorageError
from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.map_kinds import MapName, Stain
from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.review import Item, ReviewState, Section, SlideReview, models_for, reading_as, require_reader
from napari_histo_anomaly.scan import Focus, Progress, SlideMap, open_map, scan_blocks
from napari_histo_anomaly.slide import Slide, open_slide
from napari_histo_anomaly.ui.layers.distant_tiles import distant_tiles
from napari_histo_anomaly.ui.layers.slide import slide_layer
from napari_histo_anomaly.ui.state.loading import (
    LoadedSlide,
    is_installed,
    maps_to_scan,
    remembered_mpp,
    review_with_maps,
)
from napari_histo_anomaly.ui.state.messages import Messages
from napari_histo_anomaly.ui.state.overlay_images import OverlayImages
from napari_histo_anomaly.ui.state.workers import Worker
from napari_histo_anomaly.ui.workarounds import TileWatch

_SAVE_AFTER_MS = 600
_PROGRESS_MS = 250  # each report costs a frame, which without a graphics card takes the scan's cores
_told_notices: set[str] = set()
_RELIST_EVERY_S = 0.7
_RELIST_SHARE_OF_SCAN = 0.1
_LOADING = threading.Semaphore(2)
"""Slides that are dropped together would otherwise all load at once, and the first would be late."""


class Phase(Enum):
    """What an open slide is doing, or waiting for."""

    OPENING = auto()
    """Also while the slide takes on another pixel size or another model."""
    NEEDS_PIXEL_SIZE = auto()
    READY = auto()
    SCANNING = auto()
    FAILED = auto()


@dataclass(frozen=True, eq=False)
class SlideState:
    """All that the window shows of a slide, as one immutable value. The defaults stand for a window without a slide."""

    session: Session | None = None
    phase: Phase | None = None
    layer: Image | None = None
    problem: str = ""
    """Why the slide cannot be scanned, if it cannot."""
    review: ReviewState | None = None
    """None unless the slide is ready or scanning. The same holds for `overlay_images`, which show the same maps."""
    overlay_images: OverlayImages | None = None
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
        """The pixels of the whole slide at its lowest resolution, which are in memory."""
        assert self.layer is not None
        return np.asarray(self.layer.data[-1] if self.layer.multiscale else self.layer.data)

    @property
    def chosen(self) -> list[Item]:
        """The items that take the next verdict together, if there are several."""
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
        """The findings and verdicts in the list, less those that are folded away."""
        return self.review.shown_items if self.review else ()

    @property
    def selected(self) -> Item | None:
        return self.review.selected if self.review else None

    @property
    def section(self) -> Section | None:
        """The section that is chosen in the table of nodes."""
        sections = self.review.sections if self.review else ()
        return next((each for each in sections if each.number == self.section_number), None)

    def title_of(self, section: Section, case: CaseSummary | None) -> str:
        """Name a section by its node in the case, such as "A1, node 2", or by itself until the case is staged."""
        return case.title_of(self.review, section) if case and self.review else section.title


class Session(QObject):
    """A slide while it is open in the window. It opens, scans, lists and saves, and announces each new `state`."""

    changed = Signal(SlideState)

    def __init__(self, path: Address, models: Iterable[ModelFile], messages: Messages, parent: QObject) -> None:
        super().__init__(parent)
        self.path = path
        self.fingerprint = ""
        """Empty until the file is open, unless a case has named the slide."""
        self.state = SlideState(self, Phase.OPENING)
        self.review: SlideReview | None = None
        self.focus = Focus()
        self._models, self._messages = list(models), messages
        self._waiting: list[Callable[[], object]] = []
        self._stop = threading.Event()
        self._relist_due = 0.0
        self._tiles = TileWatch(self)
        self._scanner = Worker(self, self._on_failure)  # also opens and closes the slide, so that all is in order
        self._lister, self._saver = Worker(self, messages.report), Worker(self, messages.report)
        self.destroyed.connect(lambda: self.stop_threads())
        self._save_soon = qdebounced(self._save_and_learn, _SAVE_AFTER_MS, parent=self)
        self._show_progress = qthrottled(self._publish_progress, _PROGRESS_MS, parent=self)

    def update(self, **changes: Any) -> None:
        """Replace fields of the state, and announce it."""
        self.state = replace(self.state, **changes)
        self.changed.emit(self.state)

    def when_ready(self, request: Callable[[], object]) -> None:
        """Carry out a request now or, in its turn, once the slide has opened and has a pixel size."""
        if self.state.review is None and self.state.phase is not Phase.FAILED:
            self._waiting.append(request)
        else:
            request()

    def require_review(self) -> SlideReview:
        """Get the review, or tell the user why the slide has none yet."""
        if self.review is None or self.state.review is None:
            raise HistoError(self.state.problem or f"{self.path.name} is still opening.")
        return self.review

    def require_editable(self) -> None:
        """Raise now what any change would, before the user types something for it."""
        self.require_review().refuse_if_signed()
        require_reader()

    @contextmanager
    def editing(self, chosen: Iterable[Item] = ()) -> Iterator[SlideReview]:
        """Change the review or its selection. The window then shows it as it is, even if the change failed."""
        review, chosen_keys = self.require_review(), self.state.chosen_keys
        try:
            with reading_as(self._messages.reader.name):
                yield review
            # Only now, since a change that lacked the reader's name is tried again on the same findings.
            chosen_keys = frozenset(each.key for each in chosen)
        finally:
            item = review.state.selected
            self.publish_review(spot_um=item and (item.x_um, item.y_um), chosen_keys=chosen_keys)
            self._save_soon()

    def record_seen(self, field_um: shapely.Geometry, power: float) -> None:
        """Note that a field has been on screen at a magnification."""
        self.require_review().viewed.add(field_um, power)
        self._save_soon()

    # Opening and closing

    def start_opening(self, opening: Callable[[], Slide], result: Result | None = None, keep_mpp: bool = True) -> None:
        """Open the slide in the background with `opening`, and then `load` its layer."""
        self._begin_opening()
        self._scanner.call(
            lambda: slide_layer(opening()), lambda made: self.load(Image(made[0], **made[1]), result, keep_mpp)
        )

    def load(self, layer: Image, result: Result | None = None, keep_mpp: bool = False) -> None:
        """Show a slide's layer, and read its review in the background.

        Unless `keep_mpp`, the slide is opened again if it was last reviewed at another pixel size.
        """
        slide, before = layer.metadata["slide"], self.state.slide
        self._tiles.follow(layer)
        distant_tiles(slide).on_failure = self._messages.report
        self.update(layer=layer, healthy_um=(), rulers_um=())

        def work() -> Callable[[], None]:
            self._tiles.wait()  # the slide goes on screen first: loading would hold that up
            self.fingerprint = slide.fingerprint
            if before is not None:
                before.close()
            if not keep_mpp and (mpp := remembered_mpp(slide)):
                return partial(self._restore_pixel_size, mpp)
            slide.require_pixel_size()
            with nullcontext() if slide.is_remote else _LOADING:  # a slow server must not hold up other slides
                return partial(self._on_loaded, LoadedSlide.of(slide, review_with_maps(slide, result, self._models)))

        self._scanner.call(work, lambda next_step: next_step())

    def set_pixel_size(self, mpp: float) -> None:
        """Open the slide again at another pixel size."""
        if self.review:
            self.review.refuse_if_signed()
        self.save()
        self.review = None
        self.start_opening(partial(open_slide, self.path, mpp))

    def use_model(self, *models: ModelFile) -> None:
        """Switch to these models' maps, in the background."""
        review, slide = self.require_review(), self.state.slide
        assert slide is not None

        def work() -> Generator[LoadedSlide, None, None]:
            try:
                for model in models:
                    review.set_map(open_map(slide, model))
                review.save()
            finally:
                yield LoadedSlide.of(slide, review)  # list and heatmap show the same maps, whichever these now are

        self.save()
        self._begin_opening()
        self._scanner.stream(work(), self._on_loaded)

    def close(self) -> None:
        """Store the settings and the open findings, stop all work and close the file, even if storing fails."""
        slide = self.state.slide

        def close_file() -> None:
            self._tiles.wait()  # napari reports a tile of a closed file as an error
            if slide is not None:
                slide.close()

        if self._waiting:
            self._messages.tell(f"{self.path.name} was closed before it was ready for your last request.")
        try:
            self.save()
        finally:
            if self.state.phase is Phase.OPENING:
                self._scanner.cancel()
            self._begin_opening()
            self._scanner.call(close_file, lambda _: self.deleteLater())

    def stop_threads(self) -> None:
        self._tiles.follow(None)
        for worker in (self._scanner, self._lister, self._saver):
            worker.close()

    def save(self) -> None:
        """Store the thresholds and the open findings now. Verdicts are stored as they are given."""
        if self.review and self.state.review:
            try:
                _catch_up(self.review, self.state)
                self.review.save()
            except StorageError as error:
                lost = f"The thresholds and open findings of {self.path.name} were not stored. Its verdicts are."
                raise StorageError(f"{lost} {error}") from error

    def _begin_opening(self) -> None:
        """Stop the work on the present review, and take it off the screen."""
        self._stop.set()
        self._lister.cancel()
        self._saver.cancel()
        if self.state.layer:
            self.state.layer.metadata.pop("review", None)
        self.update(
            phase=Phase.OPENING,
            problem="",
            review=None,
            overlay_images=None,
            progress=None,
            spot_um=None,
            chosen_keys=frozenset(),
        )

    def _restore_pixel_size(self, mpp: float) -> None:
        self._messages.tell(f"{self.path.name} is shown at {mpp:g} µm per pixel, the size that was last used for it.")
        self.set_pixel_size(mpp)

    def _on_loaded(self, loaded: LoadedSlide) -> None:
        review = self.review = loaded.review
        assert self.state.layer is not None
        self.state.layer.metadata["review"] = lambda: review  # a function, since napari copies metadata deeply
        criteria = dict(review.state.criteria)
        self.update(
            phase=Phase.READY,
            review=review.state,
            overlay_images=loaded.overlay_images,
            criteria=criteria,
            problem=loaded.problem,
        )
        self._save_soon()
        waiting, self._waiting = self._waiting, []
        for request in waiting:
            with self._messages.reporting():
                self.when_ready(request)

    def _on_failure(self, error: BaseException) -> None:
        is_opening = self.state.phase is Phase.OPENING and not self._scanner.busy
        if is_opening and isinstance(error, PixelSizeError) and self.state.layer:
            self.update(phase=Phase.NEEDS_PIXEL_SIZE, problem=str(error))
            return
        if is_opening:
            self._waiting = []
            self.update(phase=Phase.FAILED, problem=f"{self.path.name} could not be opened. {error}")
        self._messages.report(error)

    # Scanning

    def scan(self, thoroughly: shapely.Geometry | None = None) -> None:
        """Scan what is left of the slide, or else let the second look see all the tissue in an outline."""
        slide, images = self.state.slide, self.state.overlay_images
        if self.state.phase is Phase.SCANNING:
            self._messages.tell("This slide is being scanned already.")
            return
        maps = self.state.maps_to_scan
        if self.state.review and self.state.review.hides_models:
            raise SlideError("This reading is made without the models, so there is nothing to scan.")
        if not maps or slide is None or images is None:
            raise SlideError(self.state.problem or "No model is chosen that can scan a whole slide.")
        stop = self._stop = threading.Event()

        def blocks() -> Generator[Progress, None, None]:
            try:
                with closing(scan_blocks(slide, maps, None, self.focus, thoroughly, thorough=bool(thoroughly))) as scan:
                    for progress in scan:
                        for slide_map, box in progress.changed:
                            images.update(slide_map, box)
                        if stop.is_set():
                            break
                        yield progress
            except ServerError:
                if not stop.is_set():  # or it would be told long after, perhaps over another slide
                    raise

        self._relist_due = time.monotonic() + _RELIST_EVERY_S
        self._scanner.stream(blocks(), self._on_progress, self._relist)
        self.update(phase=Phase.SCANNING, progress=Progress((), 0, 0, None))

    def stop_scan(self) -> None:
        self._stop.set()

    def _on_progress(self, progress: Progress) -> None:
        self._show_progress(progress)
        if untold := [each for each in progress.notices if each not in _told_notices]:
            _told_notices.update(untold)
            self._messages.tell("\n".join(untold))
        if not self._lister.busy and time.monotonic() > self._relist_due:
            self._relist()

    def _publish_progress(self, progress: Progress) -> None:
        if self.state.phase is Phase.SCANNING:
            self.update(progress=progress)

    # The list

    def set_criteria(self, source: MapName, **changes: Any) -> None:
        """Change a map's criteria at once. The list follows in the background."""
        self.update(criteria={**self.state.criteria, source: replace(self.state.criteria[source], **changes)})
        self._save_soon.cancel()
        self._relist()

    def _relist(self) -> None:
        """Rebuild the list in the background, and end the scan on screen if it is over."""
        review, state = self.review, self.state
        if review is None or (images := state.overlay_images) is None:
            return
        ends_scan = state.phase is Phase.SCANNING and not self._scanner.busy

        def work() -> Generator[float, None, None]:
            started = time.monotonic()
            try:
                for source, criteria in state.criteria.items():
                    images.heat[source].use_score(criteria.score)
                _catch_up(review, state)
            finally:
                yield time.monotonic() - started  # a scan must come to its end on screen even if this fails

        def on_listed(took_s: float) -> None:
            self._relist_due = time.monotonic() + max(_RELIST_EVERY_S, took_s / _RELIST_SHARE_OF_SCAN)
            self.publish_review(**({"phase": Phase.READY, "progress": None} if ends_scan else {}))
            self._save_soon()

        self._lister.drop_waiting()
        self._lister.stream(work(), on_listed)

    def publish_review(self, **changes: Any) -> None:
        """Show the review as it is now. If its stain has changed, it first gets that stain's maps."""
        if self.review and self.state.review and self.review.state.staining.stain != self.state.review.staining.stain:
            models = models_for(self.review.info.fingerprint, self.review.state.staining.stain)
            was_scanned = self.state.phase is Phase.SCANNING or self.state.review.was_scanned
            self.use_model(*models)
            if models and was_scanned:  # That scan says nothing about this stain.
                self.when_ready(self._scan_if_unseen)
        elif self.review and self.state.review and (changes or self.review.state is not self.state.review):
            self.update(review=self.review.state, **changes)

    def _scan_if_unseen(self) -> None:
        if self.state.phase is Phase.READY and not all(each.complete for each in self.state.maps_to_scan):
            self.scan()

    def _save_and_learn(self) -> None:
        """Store the settings and describe new findings, once the user and the scan have paused."""
        if (review := self.review) is None or self.state.phase is not Phase.READY:
            return

        def work() -> None:
            review.save()
            if all(is_installed(each.model) for each in review.maps.values() if each.card.kind.finds_tumour):
                review.queue.learn_lookalikes(give_way=lambda: self._lister.busy)

        self._saver.call_latest(work, lambda _: self.publish_review())


def _catch_up(review: SlideReview, state: SlideState) -> None:
    """Bring a review up to where the controls stand, and to what a scan has added."""
    for source, criteria in state.criteria.items():
        if criteria != review.state.criteria.get(source, criteria):
            review.set_criteria(source, criteria, save=False)
    review.refresh()
