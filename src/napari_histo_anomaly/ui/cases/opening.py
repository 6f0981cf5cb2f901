"""The ways to open things: the menu, a drop and the command line all come here."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QMenu, QWidget

from napari_histo_anomaly.address import Address, AddressLike, Url, address_of
from napari_histo_anomaly.batch import read_result
from napari_histo_anomaly.case.intake import is_case_table
from napari_histo_anomaly.demo import demo_slide
from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.readings import CASE_SUFFIX
from napari_histo_anomaly.slide import is_slide
from napari_histo_anomaly.ui.cases.intake import Intake
from napari_histo_anomaly.ui.cases.path_kinds import kind_of
from napari_histo_anomaly.ui.layers.annotations import annotation_layers
from napari_histo_anomaly.ui.signing.colleagues import Colleagues
from napari_histo_anomaly.ui.state import Session, Worker
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import add_action
from napari_histo_anomaly.ui.workarounds import drop_target
from napari_histo_anomaly.ui.workspace import Workspace

_ANNOTATION_FILES = "Annotations (*.geojson *.json *.gz *.zip *.xml *.ndpa)"
_SCHEMES = ("https", "http")


class Opener(QObject):
    """Opens a single slide at once. A folder, several slides or a table first go through the table of cases."""

    def __init__(
        self, workspace: Workspace, intake: Intake, colleagues: Colleagues, home: QWidget, dock: QWidget
    ) -> None:
        super().__init__(dock)
        self._workspace, self._intake, self._colleagues, self._dock = workspace, intake, colleagues, dock
        self._demo_maker = Worker(self, workspace.messages.report)
        self._unopened: list[str] = []
        """The addresses that were typed last, for as long as no slide has opened from them."""
        workspace.slides.changed.connect(self._forget_opened)
        self._canvas = drop_target(workspace.viewer)
        for widget in (self._canvas, home, dock):
            widget.setAcceptDrops(True)
            widget.installEventFilter(self)

    def open(self, paths: Sequence[AddressLike], mpp: float | None = None) -> None:
        """Open slides, URLs, folders, tables, result folders and annotations. `mpp` is the slides' pixel size."""
        kinds, slides = {path: kind_of(path) for path in map(address_of, paths)}, self._workspace.slides
        if set(kinds.values()) - {"annotations"}:
            self._workspace.blind.leave()
        sources = [path for path, kind in kinds.items() if kind in ("slide", "cases")]
        if is_proposed := len(sources) > 1 or "cases" in kinds.values():
            self._intake.propose(sources, mpp)
        opened = []
        for path, kind in kinds.items():
            with self._workspace.messages.reporting():
                if isinstance(path, Url) or kind == "slide":
                    opened += [] if is_proposed else [slides.open(path, mpp)]
                elif kind == "result":
                    opened.append(slides.open_result(read_result(path)))
                elif kind == "cohort":
                    self._intake.open_cohort(path)
                elif kind == "case file":
                    self._colleagues.receive(path)
                elif kind == "annotations":
                    self._annotate_shown_slide(path)
        if opened:
            slides.show(opened[0])

    def ask_for_folder(self) -> None:
        self._ask_and_open(dialogs.folder, "Open a folder")

    def fill(self, menu: QMenu) -> None:
        """Add the entries of the Open menu."""
        act = self._workspace.handler
        add_action(menu, "Folder of slides or results…", act(self.ask_for_folder))
        for text, *asking in (
            ("Slides…", dialogs.files_to_open, "Open one or more slides"),
            ("Table of cases, or a cohort…", dialogs.file_to_open, "Open a table", "Table (*.csv *.tsv *.txt)"),
            ("A case from another computer…", dialogs.file_to_open, "Open a case", f"Case (*{CASE_SUFFIX})"),
            ("Annotations…", dialogs.file_to_open, "Import annotations", _ANNOTATION_FILES),
        ):
            add_action(menu, text, act(self._ask_and_open, *asking))
        add_action(menu, "Address of a slide…", act(self._ask_for_addresses))
        add_action(menu, "Synthetic demo slide", act(self._draw_demo))
        menu.addSeparator()
        add_action(menu, "Close this slide", act(lambda: self._workspace.slides.close(self._workspace.shown.session)))

    def remove(self) -> None:
        self._canvas.removeEventFilter(self)

    def eventFilter(self, target: QObject, event: Any) -> bool:
        """Take drops. napari would read a folder as a stack of pictures, but keeps the files that are not ours."""
        if event.type() == QEvent.Type.DragEnter and target is not self._canvas:
            event.setAccepted(bool(_dropped_paths(event)))
            return True
        if event.type() != QEvent.Type.Drop:
            return False
        if self._takes(target, paths := _dropped_paths(event)):
            event.accept()
            self._workspace.handler(self.open)(paths)
        else:
            self._canvas.dropEvent(event)
        return True

    def _takes(self, target: QObject, paths: list[Address]) -> bool:
        """Say whether a drop is for us to open, and not for napari."""
        if target is self._canvas and not (self._dock.isVisible() and self._workspace.shown.state.session):
            return False
        return target is self._dock or any(map(_is_ours, paths))

    def _ask_and_open(self, ask: Callable[..., Path | list[Path] | None], *args: str) -> None:
        if answer := ask(self._dock, *args):
            self.open(answer if isinstance(answer, list) else [answer])

    def _ask_for_addresses(self) -> None:
        """Ask for URLs, and open them. Those that failed last time are offered again, without their secrets."""
        title = "Address (https:// or s3://)" + (". Tokens and passwords are not kept." if self._unopened else "")
        answer, text = dialogs.ask_text(self._dock, title, " ".join(self._unopened), "Open", replacing=True)
        if answer and text:
            typed = re.split(r"\s+(?=\w+://)", text)
            self._unopened = list(filter(None, map(_without_secrets, typed)))
            self.open(typed)

    def _forget_opened(self, session: Session) -> None:
        if session.state.slide:
            self._unopened = [each for each in self._unopened if not str(session.path).startswith(each)]

    def _annotate_shown_slide(self, path: Path) -> None:
        if (session := self._workspace.shown.state.session) is None:
            raise HistoError(f"{path} holds annotations, which need their slide. Open the slide first.")
        session.when_ready(partial(self._annotate, session, path))

    def _annotate(self, session: Session, path: Path) -> None:
        if slide := session.require_review().slide:
            for layer_data in annotation_layers(path, slide):
                self._workspace.viewer.add_layer(Layer.create(*layer_data))

    def _draw_demo(self) -> None:
        self._workspace.messages.tell("Drawing the synthetic slide…")
        self._demo_maker.call(demo_slide, self._open_demo)

    def _open_demo(self, path: Path) -> None:
        self.open([path])
        self._workspace.messages.tell("This slide is synthetic: the program drew it, and it is no patient's tissue.")


def _without_secrets(typed: str) -> str:
    """Take the query and the login from an address. Empty if it is so malformed that a password could be anywhere."""
    with suppress(HistoError):
        if isinstance(url := address_of(typed), Url):
            return url.origin + url.route
    return "" if "@" in typed else re.split("[?#]", typed)[0]


def _dropped_paths(event: Any) -> list[Address]:
    urls = [url for url in event.mimeData().urls() if url.isLocalFile() or (url.host() and url.scheme() in _SCHEMES)]
    return [
        Path(url.toLocalFile()) if url.isLocalFile() else address_of(bytes(url.toEncoded()).decode()) for url in urls
    ]


def _is_ours(path: Address) -> bool:
    if isinstance(path, Url):
        return is_slide(path)
    return path.is_dir() or is_slide(path) or is_case_table(path) or kind_of(path) in ("cohort", "case file")
