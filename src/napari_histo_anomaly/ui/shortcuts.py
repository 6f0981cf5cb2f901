"""Makes a Qt shortcut for each action, and decides when its key is ours and when napari's or a field's."""

from napari.layers import Image
from qtpy.QtCore import QObject
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QAbstractItemView, QAbstractSlider, QApplication, QComboBox, QShortcut, QWidget

from napari_histo_anomaly.ui.actions import ARROWS, WHILE_TYPING, Action
from napari_histo_anomaly.ui.typing_guard import TypingGuard
from napari_histo_anomaly.ui.workarounds import listen
from napari_histo_anomaly.ui.workspace import Workspace


class Shortcuts(QObject):
    """The actions' keys.

    They belong to the main window, so that they work while the dock floats, but not while it is hidden.
    """

    def __init__(self, workspace: Workspace, dock: QWidget, typing: TypingGuard) -> None:
        super().__init__(dock)
        self._workspace, self._dock, self._typing = workspace, dock, typing
        self._shortcuts: dict[Action, QShortcut] = {}
        workspace.mouse.tool_changed.connect(self.refresh)
        workspace.shown.watch(lambda _: self.refresh())
        listen(workspace.connections, workspace.viewer.layers.selection.events.active, self.refresh)
        typing.changed.connect(self.refresh)  # also with every change of focus

    def refresh(self) -> None:
        """Switch each shortcut on or off, as the window stands now. They are made when the dock is first shown."""
        if not self._shortcuts and self._dock.isVisible():
            window = self._dock
            while window.parentWidget() is not None:
                window = window.parentWidget()
            for action in Action:
                self._shortcuts[action] = QShortcut(QKeySequence(action.sequence), window, autoRepeat=action.repeats)
                self._shortcuts[action].activated.connect(self._workspace.handler(self._on_key, action))
        for action, shortcut in self._shortcuts.items():
            shortcut.setEnabled(self._dock.isVisible() and self._is_ours(action))

    def remove(self) -> None:
        while self._shortcuts:
            self._shortcuts.popitem()[1].deleteLater()

    def _on_key(self, action: Action) -> None:
        self._typing.end()
        self._workspace.actions.run(action)

    def _is_ours(self, action: Action) -> bool:
        """Say whether an action's key should call it now, or be left to napari or to the focused control."""
        workspace, focus = self._workspace, QApplication.focusWidget()
        if (overriding := workspace.actions.overriding) is not None:
            return action in overriding and not (self._typing.is_typing and action is Action.GO_ON)
        if self._typing.is_typing:
            return action in WHILE_TYPING
        if action is Action.PUT_DOWN:
            return workspace.mouse.tool is not None
        is_in_a_list = isinstance(focus, QAbstractItemView) and not self._dock.isAncestorOf(focus)
        if action in ARROWS and (is_in_a_list or isinstance(focus, QAbstractSlider | QComboBox)):
            return False
        is_viewing = workspace.shown.state.session and isinstance(
            workspace.viewer.layers.selection.active, Image | None
        )
        return bool(is_viewing) or not action.is_borrowed
