"""The plugin's keys. napari and its layers bind none of them."""

from collections.abc import Callable, Mapping
from enum import Enum

from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QShortcut, QWidget


class Key(Enum):
    SCAN = "G", "Go: scan the slide"
    NEXT = ".", "Next finding"
    PREVIOUS = ",", "Previous finding"
    TUMOUR = "K", "Keep as tumour"
    BENIGN = "N", "Not tumour: benign"
    BENIGN_BECAUSE = "Shift+N", "Benign, with a reason"
    IMMUNOSTAIN = "Q", "Query: needs immunostain"
    UNDO = "U", "Undo"
    NOTE = "J", "Jot a note"
    HIDE = "H", "Hide or show all overlays"
    EXAMINED = "W", "Whole node examined"
    NEXT_SLIDE = "PgDown", "Next slide"
    PREVIOUS_SLIDE = "PgUp", "Previous slide"
    CASE = "Ctrl+K", "Name the slide's case"
    REPORT = "Ctrl+P", "Save the report"

    def __init__(self, sequence: str, meaning: str) -> None:
        self.sequence = sequence
        self.meaning = meaning

    @property
    def label(self) -> str:
        """The key as this platform writes it."""
        return QKeySequence(self.sequence).toString(QKeySequence.SequenceFormat.NativeText)

    def on(self, text: str) -> str:
        """A button's text, followed by its key."""
        return f"{text} ( {self.label} )" if self.sequence in ",." else f"{text} ({self.label})"


def bind_keys(window: QWidget, actions: Mapping[Key, Callable[[], object]]) -> list[QShortcut]:
    """Make the keys work anywhere in a window. Qt leaves letters to a field that is being typed in."""
    shortcuts = []
    for key, action in actions.items():
        shortcut = QShortcut(QKeySequence(key.sequence), window)
        shortcut.setContext(Qt.ShortcutContext.WindowShortcut)
        # A key that is held down must not give a verdict on findings that nobody has seen.
        shortcut.setAutoRepeat(key in (Key.NEXT, Key.PREVIOUS))
        shortcut.activated.connect(action)
        shortcuts.append(shortcut)
    return shortcuts
