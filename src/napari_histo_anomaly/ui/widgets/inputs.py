"""Controls that take a value from the user, and only when the user means to give one."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from magicgui.widgets import ComboBox, Container, Widget
from qtpy.QtCore import QEvent, QObject, QPoint, Qt, Signal
from qtpy.QtWidgets import QComboBox, QLabel, QLineEdit, QSizePolicy, QWidget

_Store = Callable[[str], object]
_Reason = Qt.FocusReason
_HANDED_ON = _Reason.TabFocusReason, _Reason.BacktabFocusReason
_INTERRUPTED = _Reason.ActiveWindowFocusReason, _Reason.PopupFocusReason


def form(*fields: Widget, layout: str = "vertical", labels: bool = True) -> QWidget:
    """Lay out magicgui fields with their captions, which are shown as plain text."""
    container: Container = Container(widgets=fields, layout=layout, labels=labels)
    container.margins = (0, 0, 0, 0)
    for caption in container.native.findChildren(QLabel):
        caption.setTextFormat(Qt.TextFormat.PlainText)
    return container.native


def show_value(field: Any, value: object) -> None:
    """Set a magicgui field's value without its `changed` signal, which is kept for what the user does."""
    with field.changed.blocked():
        field.value = value


def start_typing(field: QWidget) -> None:
    """Give a field the focus, with its text selected."""
    field.setFocus(_Reason.ShortcutFocusReason)
    if isinstance(field, QLineEdit):
        field.selectAll()


def leave(field: QWidget) -> None:
    """Take the focus from a field. It stays close by, so that Tab goes on from there."""
    if field.hasFocus():
        field.parentWidget().setFocus()


def fields_of(panel: QWidget, also: QWidget | None = None) -> list[QWidget]:
    """List a panel's usable text fields and dropdowns in reading order. `also` gets its place among them."""

    def place(widget: QWidget) -> tuple[int, int]:
        corner = widget.mapToGlobal(QPoint())
        return corner.y(), corner.x()

    def is_folded_away(widget: QWidget) -> bool:
        return any(each.height() == 0 for each in _ancestors(widget))

    fields = [each for each in panel.findChildren((QLineEdit, QComboBox)) if each is not also]
    fields = [each for each in fields if each.window() is panel.window()]  # a dialog of the panel's has its own
    usable = [each for each in fields if each.isVisible() and each.isEnabled() and not is_folded_away(each)]
    return sorted(usable if also is None else [also, *usable], key=place)


def _ancestors(widget: QWidget) -> Iterator[QWidget]:
    while (widget := widget.parentWidget()) is not None:
        yield widget


class Dropdown(ComboBox):
    """A dropdown whose options may change. It calls `on_pick` with an option's value only when the user picks it."""

    def __init__(self, on_pick: Callable[[Any], object], **options: Any) -> None:
        self._titles: list[str] = []
        self._values: list[Any] = []
        super().__init__(choices=lambda _: [(title, place) for place, title in enumerate(self._titles)], **options)
        self.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.native.setMinimumContentsLength(6)  # or a long option would widen the dock
        self.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.native.activated.connect(lambda place: on_pick(self._values[place]))

    def offer(self, options: Sequence[tuple[str, Any]], current: object) -> None:
        """Show these titles and values, with `current` chosen. A title that comes twice gets a number."""
        titles, seen = [], Counter[str]()
        for title, _ in options:
            seen[title] += 1
            titles.append(title if seen[title] == 1 else f"{title} ({seen[title]})")
        self._values = [value for _, value in options]
        if titles != self._titles:
            self._titles = titles
            self.native.clear()
            self.reset_choices()
        self.native.setCurrentIndex(self._values.index(current) if current in self._values else -1)


class TextField(QLineEdit):
    """A line of text, which is stored on Enter or on leaving the field, for whatever it showed when typing began.

    Enter leaves the field too, unless it `stays`: where a user may go on to a second line, that would reach the keys.
    """

    def __init__(self, placeholder: str, stays: bool = False) -> None:
        super().__init__()
        self.setPlaceholderText(placeholder)
        self._offered: tuple[str, _Store | None] = "", None
        self._store: _Store | None = None
        self._is_staying = False
        self.returnPressed.connect(self._store_and_stay if stays else lambda: self.store(by_enter=True))

    def offer(self, text: str, store: _Store | None) -> None:
        """Show stored text, unless the user is typing, and say what stores an edit. None disables the field."""
        self._offered = text, store
        if not (self.isModified() or self._is_staying):
            self._store = store
            self.setEnabled(store is not None)
            if text != self.text():
                self.setText(text)
                self.selectAll() if self.hasFocus() else self.setCursorPosition(0)

    def store(self, by_enter: bool = False) -> None:
        """Store what has been typed, if anything. Only Enter also leaves the field."""
        text, store = self.text(), self._store if self.isModified() else None
        self.setModified(False)
        if by_enter:
            leave(self)
        if store is not None:
            store(text)
        self.offer(*self._offered)

    def focusOutEvent(self, event: Any) -> None:
        super().focusOutEvent(event)
        if event.reason() not in _INTERRUPTED:  # whoever looks something up in another window comes back to type on
            self._is_staying = False
            self.store()

    def hideEvent(self, event: Any) -> None:
        if self.isModified() and not event.spontaneous():  # the window may be closing, and is not just minimised
            self.store()

    def _store_and_stay(self) -> None:
        self._is_staying = True
        self.store()
        self.setText(f"{self.text().rstrip()} ".lstrip())  # This is no edit, so Esc cannot go back beyond it.


class InputGuard(QObject):
    """Keeps the review's keys and a passing scroll from changing a panel's values, and lets Esc take typing back."""

    missed = Signal()
    """The user has clicked a field that is disabled, and may type all the same."""

    def __init__(self, panel: QWidget) -> None:
        super().__init__(panel)
        for control in panel.findChildren((QLineEdit, QComboBox)):
            if control.focusPolicy() != Qt.FocusPolicy.NoFocus:
                control.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
            control.installEventFilter(self)

    def eventFilter(self, control: QObject, event: Any) -> bool:
        kind = event.type()
        if isinstance(control, QLineEdit):
            return self._filter_field(control, event)
        if kind == QEvent.Type.Wheel or (kind == QEvent.Type.KeyPress and event.text().isalnum()):
            event.ignore()
            return True
        return False

    def _filter_field(self, field: QLineEdit, event: Any) -> bool:
        kind = event.type()
        if kind == QEvent.Type.FocusIn and event.reason() in _HANDED_ON:
            leave(field)  # Qt gives a page that comes back its last focus, where the next key would land
        elif kind == QEvent.Type.KeyPress and event.key() == Qt.Key.Key_Escape:
            while field.isModified() and field.isUndoAvailable():
                field.undo()
            field.setModified(False)
            leave(field)
        elif kind == QEvent.Type.MouseButtonPress and not field.isEnabled():
            self.missed.emit()
        else:
            return False
        return True
