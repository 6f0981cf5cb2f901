"""What the panels that make a model share: a name, a button that starts and stops, and the progress."""

from __future__ import annotations

from collections.abc import Generator
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QLineEdit, QProgressBar, QWidget

from napari_histo_anomaly.map_kinds import MapKind
from napari_histo_anomaly.models import list_models, user_model_path
from napari_histo_anomaly.ui.state import Session, Worker
from napari_histo_anomaly.ui.widgets.controls import button, column, label, row
from napari_histo_anomaly.ui.widgets.inputs import leave
from napari_histo_anomaly.ui.workspace import Workspace

if TYPE_CHECKING:
    from napari_histo_anomaly.training.progress import TaskProgress


class ModelMaker(QWidget):
    """Trains a model in the background, saves it under the typed name, and scans the slide on screen with it."""

    def __init__(self, workspace: Workspace, kind: MapKind, title: str, default_name: str) -> None:
        super().__init__()
        self._workspace, self._kind, self._title, self._default_name = workspace, kind, title, default_name
        self._trainer = Worker(self, workspace.messages.report)
        self._outcome = ""
        self.name = QLineEdit()
        self.name.returnPressed.connect(lambda: leave(self.name))
        self.fit = button("", workspace.handler(self._start_or_stop))
        self.status = label(kind="hint")
        self._bar = QProgressBar()
        self._column = column(row(self.name, self.fit), self._bar, self.status, on=self)
        self._trainer.busy_changed.connect(self._show)

    def _training(self, name: str) -> Generator[TaskProgress, None, None]:
        """Return the training as a generator that has not begun. It will run on another thread."""
        raise NotImplementedError

    def _idle_text(self) -> str:
        """Word what the panel says while it is not training."""
        raise NotImplementedError

    def _start_or_stop(self) -> None:
        if self._trainer.busy:
            self._trainer.cancel()
            return
        name = self.name.text().strip() or self.name.placeholderText()
        user_model_path(name)  # a name that is taken is refused before the work, not after it
        self._outcome = ""
        self._bar.setValue(0)
        self._trainer.stream(self._training(name), partial(self._on_progress, self._workspace.shown.state.session))

    def _on_progress(self, session: Session | None, progress: TaskProgress) -> None:
        self._bar.setValue(round(100 * progress.fraction))
        self.status.setText(progress.message)
        if progress.model is not None:
            self._outcome = progress.message
            self.name.clear()
            self._workspace.messages.tell(
                f'"{progress.model.card.name}" is saved, and listed under Models in the settings.'
            )
            if session and session in self._workspace.slides.sessions and session.state.stain == self._kind.stain:
                with self._workspace.messages.reporting():
                    self._workspace.slides.use_model(session, progress.model)
                    session.when_ready(session.scan)

    def _show(self) -> None:
        self.fit.setText("Stop" if self._trainer.busy else self._title)
        self._bar.setVisible(self._trainer.busy)
        if not self._trainer.busy:
            taken = {model.card.name for model in list_models(self._kind.source)}
            names = (f"{self._default_name} {number}" for number in count(1))
            self.name.setPlaceholderText(next(name for name in names if name not in taken))
            self.status.setText(self._idle_text())
