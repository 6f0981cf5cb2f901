"""Fitting an anomaly scorer to the user's own healthy tissue."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import shapely

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.map_kinds import ANOMALY
from napari_histo_anomaly.slide import Slide, find_slides, open_slide
from napari_histo_anomaly.ui.settings.model_maker import ModelMaker
from napari_histo_anomaly.ui.view.mouse import Tool
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import button, row
from napari_histo_anomaly.ui.workspace import Workspace

if TYPE_CHECKING:
    from napari_histo_anomaly.training.fitting.anomaly.own_tissue import TaskProgress


class OwnTissue(ModelMaker):
    """The panel that fits an anomaly scorer to tissue that the user outlines, or to a folder of normal slides."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, ANOMALY, "Fit and apply", "My healthy tissue")
        self._folder: Path | None = None
        act = workspace.handler
        tool = Tool("Drag around healthy tissue, as often as you like.", self._add_outline, repeats=True)
        self.outline = button("Outline it", act(lambda: workspace.mouse.take(tool)))
        self.choose_folder = button("Folder of normal slides…", act(self._choose_folder))
        self.clear = button("Clear", act(self._clear))
        self._column.insertLayout(0, row(self.outline, self.choose_folder, self.clear))
        workspace.shown.watch(lambda _: self._show(), "overlay_images", "healthy_um")

    def _add_outline(self, outline_um: shapely.Geometry) -> None:
        session = self._workspace.shown.session
        session.update(healthy_um=(*session.state.healthy_um, outline_um))

    def _choose_folder(self) -> None:
        self._folder = dialogs.folder(self, "Choose a folder of normal slides") or self._folder
        self._show()

    def _clear(self) -> None:
        self._folder = None
        for session in self._workspace.slides.sessions:
            session.update(healthy_um=())
        self._show()

    def _training(self, name: str) -> Generator[TaskProgress, None, None]:
        self._workspace.mouse.take(None)
        outlined = self._outlined()
        if not outlined and self._folder is None:
            raise DataError(
                "There is no healthy tissue to fit to yet. Outline some, or choose a folder of normal slides."
            )
        return _fit(name, outlined, self._folder)

    def _outlined(self) -> list[tuple[Slide, shapely.Geometry]]:
        states = (each.state for each in self._workspace.slides.sessions)
        return [(each.slide, shapely.union_all(each.healthy_um)) for each in states if each.slide and each.healthy_um]

    def _show(self) -> None:
        super()._show()
        state = self._workspace.shown.state
        self.outline.setEnabled(state.review is not None and state.stain == ANOMALY.stain)

    def _idle_text(self) -> str:
        area_mm2 = sum(outline.area for _, outline in self._outlined()) / 1e6
        parts = {f"{area_mm2:.1f} mm² outlined": area_mm2, f"the slides in {self._folder}": self._folder}
        chosen = " and ".join(text for text, is_given in parts.items() if is_given)
        return f"Healthy: {chosen}." if chosen else "Teach the scorer what is normal in your laboratory."


def _fit(
    name: str, outlined: list[tuple[Slide, shapely.Geometry]], folder: Path | None
) -> Generator[TaskProgress, None, None]:
    from napari_histo_anomaly.training.fitting.anomaly.own_tissue import fit_scorer

    paths = find_slides(folder) if folder else []
    if folder and not paths:
        raise DataError(f"There are no slides in {folder}. Choose another folder.")
    with ExitStack() as opened:
        whole = [(opened.enter_context(open_slide(path)), None) for path in paths]
        yield from opened.enter_context(closing(fit_scorer(name, [*outlined, *whole])))
