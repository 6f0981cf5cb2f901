"""The slides that are open in a viewer, of which one at a time is shown."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from itertools import takewhile
from typing import Any

from napari import Viewer
from napari.layers import Image, Layer
from qtpy.QtCore import QObject, Signal
from superqt.utils import qdebounced

from napari_histo_anomaly.address import Address, Url
from napari_histo_anomaly.batch import Result
from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.map_kinds import MapName
from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.review.steps import AnySlide
from napari_histo_anomaly.slide import Slide, open_slide
from napari_histo_anomaly.ui.layers.slide import show_scale_bar, warm_up_dask
from napari_histo_anomaly.ui.state.loading import open_known
from napari_histo_anomaly.ui.state.messages import Messages
from napari_histo_anomaly.ui.state.session import Phase, Session, SlideState
from napari_histo_anomaly.ui.state.shown_slide import ShownSlide
from napari_histo_anomaly.ui.state.workers import Worker
from napari_histo_anomaly.ui.workarounds import changing_layers, is_opening_files, listen


class OpenSlides(QObject):
    """Keeps a session for each slide in the viewer, whether napari or the dock opened it, and shows one of them."""

    changed = Signal(Session)
    """This slide, shown or not, has been opened or closed, or has a new review state or phase."""
    dropped_together = Signal(list)
    """napari has opened several slides at once. These are their paths."""
    opening_by_itself = Signal()
    """A slide is about to be opened from its file, and not from its case."""

    def __init__(self, viewer: Viewer, shown: ShownSlide, messages: Messages, parent: QObject) -> None:
        super().__init__(parent)
        self._viewer, self._shown, self._messages = viewer, shown, messages
        self._states: dict[Session, SlideState] = {}
        self.models: dict[MapName, ModelFile] = {}
        """Those that the user has chosen in this window, which unscanned slides get too."""
        self.withholds: Callable[[str], bool] = lambda _: False
        """Is given the fingerprint of a slide that was opened from its file, and says if its review must not show."""
        self._shown_in_turn: list[Session] = []
        self._of_cases: set[Session] = set()
        self._dropped: list[Session] = []
        self._is_arranging = False
        # napari may be in the middle of adding or removing more layers when it announces one.
        self._tidy_soon = qdebounced(self._tidy, 0, parent=self)
        Worker(self, messages.report).call(warm_up_dask)

    @property
    def sessions(self) -> list[Session]:
        return list(self._states)

    @property
    def latest_first(self) -> list[Session]:
        """The sessions, with the one that was last on screen first."""
        return self._shown_in_turn[::-1]

    @property
    def reviews(self) -> list[SlideReview]:
        return [each.review for each in self._states if each.review]

    def start(self, connections: ExitStack) -> None:
        """Take up the slides that napari has opened already, and those that it opens later."""
        layers = self._viewer.layers
        for layer in list(layers):
            self._adopt(layer)
        self._dropped = []
        listen(connections, layers.events.inserted, lambda event: self._adopt(event.value))
        listen(connections, layers.events.removed, self._on_removed)
        listen(connections, layers.selection.events.active, lambda event: self._on_layer_chosen(event.value))
        listen(connections, layers.events, self._on_layer_event)

    def open(self, path: Address, mpp: float | None = None) -> Session:
        """Show a slide at once, and read it in the background unless it is open already.

        A URL is always opened anew, since it may have a new signature.
        """
        self.opening_by_itself.emit()
        session = next((each for each in self._states if each.path == path.absolute()), None)
        if session is None or session.state.phase is Phase.FAILED or mpp or isinstance(path, Url):
            return self.open_with(path, partial(open_slide, path, mpp), keep_mpp=mpp is not None)
        self.show(session)
        return session

    def open_result(self, result: Result) -> Session:
        """Show the slide of a result folder, with that folder's maps."""
        return self.open_with(result.slide.path, result.slide.open, result)

    def open_with(
        self, path: Address, opening: Callable[[], Slide], result: Result | None = None, keep_mpp: bool = True
    ) -> Session:
        """Show the slide that `opening` gives, in place of any that is open from the same path."""
        self.opening_by_itself.emit()
        (session := self._replace(path)).start_opening(opening, result, keep_mpp)
        self.show(session)
        return session

    def session_of(self, slide: AnySlide) -> Session | None:
        return next((each for each in self._states if each.fingerprint == slide.fingerprint), None)

    def go_to(self, slide: AnySlide, then: Callable[[], object] | None = None) -> None:
        """Show a slide of a case, opening it if need be. `then` is called once it is ready, if it is still shown.

        If it cannot be opened it stays on screen, with its problem, so that its case does too.
        """
        session = self.session_of(slide)
        if session is None or session.state.phase is Phase.FAILED:
            if session is not None:
                self.close(session)
            self._of_cases.add(session := self._replace(slide.path))
            session.fingerprint = slide.fingerprint
            session.start_opening(partial(open_known, slide))
        self.show(session)
        if then is not None:
            session.when_ready(lambda: session is self._shown.state.session and then())

    def show(self, session: Session | None) -> None:
        """Put a slide on screen, or none."""
        self._shown_in_turn = [each for each in self._shown_in_turn if each is not session]
        self._shown_in_turn += [session] if session else []
        with changing_layers(self._viewer):
            self._shown.show(session.state if session else SlideState())
            self._arrange()

    def close(self, session: Session) -> None:
        """Close a slide. If its settings cannot be stored the user is told, and it still closes."""
        if (state := self._states.pop(session, None)) is None:
            return
        with changing_layers(self._viewer):
            if session is self._shown.state.session:
                self._shown.show(SlideState())
            with self._messages.reporting():
                session.close()
            self._shown_in_turn = [each for each in self._shown_in_turn if each is not session]
            self._of_cases.discard(session)
            self._arrange(remove=state.layer)
        self.changed.emit(session)
        self._tidy_soon()

    def close_all(self) -> None:
        with changing_layers(self._viewer):
            for each in reversed(self.latest_first):
                self.close(each)
            self.remove_annotations()

    def remove_annotations(self, except_of: Collection[str] = ()) -> None:
        """Take the imported annotations of slides that are not open out of the viewer. `except_of` are fingerprints."""
        fingerprints = {None, *except_of, *(each.fingerprint for each in self._states)}
        for layer in [each for each in self._viewer.layers if each.metadata.get("annotates") not in fingerprints]:
            self._viewer.layers.remove(layer)

    def let_go(self) -> list[str]:
        """Store every slide and stop its threads, but leave it in the viewer. Returns what could not be stored."""
        sessions, self._states, failures = self.sessions, {}, []
        for session in sessions:
            session.stop_threads()
            try:
                session.save()
            except HistoError as error:
                failures.append(str(error))
            if session.state.layer:
                session.state.layer.metadata.pop("review", None)
        return failures

    def use_model(self, session: Session, model: ModelFile) -> None:
        """Use a model for this slide, and for the unscanned ones that are opened after it."""
        self.models[model.card.source] = model
        session.when_ready(partial(session.use_model, model))

    def _replace(self, path: Address) -> Session:
        """Make a session for a path, and close any that it had."""
        for session in self.sessions:
            if session.path == path.absolute():
                self.close(session)
        return self._add(path)

    def _add(self, path: Address) -> Session:
        session = Session(path.absolute(), self.models.values(), self._messages, self)
        self._states[session] = session.state
        session.changed.connect(self._on_state)
        return session

    def _adopt(self, layer: Layer) -> None:
        """Make a session for a slide's layer that napari has added."""
        slide = layer.metadata.get("slide")
        if isinstance(layer, Image) and isinstance(slide, Slide) and not self._session_of(layer):
            self._messages.tell("")
            self.opening_by_itself.emit()
            for earlier in (each for each in self._states if each.path == slide.path.absolute()):
                with self._messages.reporting():
                    earlier.save()  # now, or its last words would look like another window's to its successor
            session = self._add(slide.path)
            self._dropped.append(session)
            session.load(layer)
            self.show(session)
            self._tidy_soon()

    def _on_state(self, state: SlideState) -> None:
        """Take in a session's new state, unless its review is withheld."""
        if state.session is None or (before := self._states.get(state.session)) is None:
            return
        is_new_by_itself = not before.review and state.session not in self._of_cases
        if state.review and is_new_by_itself and self.withholds(state.review.info.fingerprint):
            return
        self._states[state.session] = state
        with changing_layers(self._viewer):
            if state.layer is not before.layer:
                self._arrange(add=state.layer, remove=before.layer)
            if state.session is self._shown.state.session:
                self._shown.show(state)
        if state.review is not before.review or state.phase is not before.phase:
            self.changed.emit(state.session)
        if state.phase is not before.phase:
            self._tidy_soon()

    def _arrange(self, add: Layer | None = None, remove: Layer | None = None) -> None:
        """Put a slide's layer into the viewer or take one out, and let only the shown slide be visible."""
        layers, shown = self._viewer.layers, self._shown.state.session
        was_arranging, self._is_arranging = self._is_arranging, True
        try:
            if remove is not None and remove in layers:
                layers.remove(remove)
            if add is not None and add not in layers:
                show_scale_bar(self._viewer)
                add.visible = shown is self._session_of(add)
                overlays_on_top = list(takewhile(lambda each: "is_overlay" in each.metadata, reversed(layers)))
                layers.insert(len(layers) - len(overlays_on_top), add)
            if shown is None:
                return
            for session, state in self._states.items():
                if state.layer and state.layer.visible != (session is shown):
                    state.layer.visible = session is shown
            layers.selection.active = shown.state.layer if shown.state.layer in layers else None
        finally:
            self._is_arranging = was_arranging

    def _tidy(self) -> None:
        """Close slides that could not be read or were opened twice, and show another if none is shown."""
        newest = {session.path: session for session in self._states}
        for session, state in list(self._states.items()):
            is_lost = state.phase is Phase.FAILED and state.layer is None and session not in self._of_cases
            if newest[session.path] is not session or is_lost:
                self.close(session)
        if self._shown.state.session is None:
            self.show(next(iter(self.latest_first), None))
        if self._dropped and is_opening_files():
            self._tidy_soon()
            return
        dropped, self._dropped = self._dropped, []
        if len(paths := list(dict.fromkeys(each.path for each in dropped))) > 1:
            self.dropped_together.emit(paths)

    def _on_removed(self, event: Any) -> None:
        if session := self._session_of(event.value):
            self.close(session)

    def _on_layer_event(self, event: Any) -> None:
        if event.type == "visible" and (layer := event.sources[0]).visible:
            self._on_layer_chosen(layer)

    def _on_layer_chosen(self, layer: Layer | None) -> None:
        """Show the slide whose layer the user has selected or made visible."""
        session, shown = self._session_of(layer), self._shown.state
        if session and not self._is_arranging and shown.session not in (None, session):
            self.show(session)

    def _session_of(self, layer: Layer | None) -> Session | None:
        return next((each for each, state in self._states.items() if layer and state.layer is layer), None)
