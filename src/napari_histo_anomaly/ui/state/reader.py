"""Who is reading in this window."""

from qtpy.QtCore import QObject, Signal

from napari_histo_anomaly.review import checked_reader, remember_reader


class Reader(QObject):
    """The name that this window's entries are stored under. Each window asks, since a login may be shared."""

    changed = Signal()
    wanted = Signal()
    """A name is needed now. Whoever takes this signal asks the user, and returns when they have answered."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.name = ""

    def rename(self, name: str) -> None:
        """Read under another name from now on. What is stored already keeps its author."""
        remember_reader(name := checked_reader(name))
        self.name = name
        self.changed.emit()

    def ask_if_unnamed(self) -> bool:
        """Ask for a name if there is none, and return whether there is one now."""
        if not self.name:
            self.wanted.emit()
        return bool(self.name)
