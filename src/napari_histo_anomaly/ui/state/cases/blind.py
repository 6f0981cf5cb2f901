"""Whether the window shows a case's own reading, or a second reader's blind copy of it."""

from __future__ import annotations

from typing import ClassVar, Literal
from weakref import WeakSet

from qtpy.QtCore import QObject, Signal

from napari_histo_anomaly.readings import Reading
from napari_histo_anomaly.review.store.blind_copy import switch_to_copy
from napari_histo_anomaly.review.store.readers import is_same_reader
from napari_histo_anomaly.ui.state.open_slides import OpenSlides
from napari_histo_anomaly.ui.state.reader import Reader

Manner = Literal["own", "blind", "without models"]


class BlindReading(QObject):
    """Switches the store that the window works on. All slides close first, so that no two readings are open at once."""

    changed = Signal()
    """`reading` or `manner` has changed."""
    _all_windows: ClassVar[WeakSet[BlindReading]] = WeakSet()
    """The store is chosen for the whole program, which may have further windows."""

    def __init__(self, slides: OpenSlides, reader: Reader, parent: QObject) -> None:
        super().__init__(parent)
        self._slides, self._reader = slides, reader
        self.reading: Reading | None = None
        """The second reading that is on screen."""
        self.manner: Manner = "own"
        """How the cases of the list are opened."""
        self._all_windows.add(self)
        slides.opening_by_itself.connect(self.leave)
        reader.changed.connect(self._follow_reader)

    def choose(self, manner: Manner) -> None:
        """Set how the cases of the list are opened from now on."""
        if manner != "own":
            self._switch(None)  # the case that is open behind the list may show another reading
        self.manner = manner
        self.changed.emit()

    def enter(self, reading: Reading) -> None:
        """Switch the window to a second reading's store, unless it is there already."""
        if not (self.reading and self.reading.key == reading.key):
            self._switch(reading)

    def leave(self) -> None:
        """Go back to the cases' own readings. A second reading stays as it is, and can be opened again."""
        if any(each.reading for each in self._all_windows):
            self._switch(None)

    def let_go(self) -> None:
        """Give up the blind store as the window goes. Its slides are not closed."""
        self._all_windows.discard(self)
        if self.reading:
            switch_to_copy(None)

    def _switch(self, reading: Reading | None) -> None:
        for window in self._all_windows:
            window._slides.close_all()
            window.reading = reading if window is self else None
        switch_to_copy(reading.store if reading else None)
        for window in self._all_windows:
            window.changed.emit()

    def _follow_reader(self) -> None:
        if self.reading and not is_same_reader(self.reading.reader, self._reader.name):
            self.leave()
        self.changed.emit()
