"""Tells typing from the review's keys, which are plain letters too."""

from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QLineEdit,
    QPlainTextEdit,
    QTextEdit,
    QWidget,
)

from napari_histo_anomaly.ui.state import Messages
from napari_histo_anomaly.ui.widgets.inputs import InputGuard, TextField, fields_of, leave, start_typing

_ENDING_KEYS = Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape
_TAB_KEYS = Qt.Key.Key_Tab, Qt.Key.Key_Backtab
_NOT_TEXT = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier


class TypingGuard(QObject):
    """Knows whether the user is typing, in any field of the window.

    Typing begins in a field, and only the user ends it: with Enter, Esc, a click elsewhere or a command such as Ctrl+P.
    A field can lose the focus in many other ways. The letters that follow are then dropped, and the user is told.
    """

    changed = Signal()

    def __init__(self, panel: QWidget, messages: Messages) -> None:
        super().__init__(panel)
        self._panel, self._messages = panel, messages
        self._has_begun = self._is_filtering = False
        self._last_field: QWidget | None = None
        QApplication.instance().focusChanged.connect(self._on_focus)
        messages.acting.connect(self.store_text)

    @property
    def is_typing(self) -> bool:
        return self._has_begun or _takes_text(QApplication.focusWidget())

    def guard_fields(self) -> None:
        """Protect the panel's fields from stray keys and scrolling. Call it once the panel has all of them."""
        InputGuard(self._panel).missed.connect(self.begin)

    def begin(self) -> None:
        """Take the next letters for text, even if no field can take them."""
        self._set_begun(True)

    def end(self) -> None:
        """Store what was typed, and give the keys back to the review."""
        self.leave_field()
        self._set_begun(False)

    def leave_field(self) -> None:
        """Take the focus from the field that has it. A dialog's field keeps it, whatever happens behind the dialog."""
        if isinstance(field := QApplication.focusWidget(), QLineEdit) and not _is_in_dialog(field):
            leave(field)

    def store_text(self) -> None:
        """Store what has been typed, also in a field whose window is not in front."""
        for field in self._panel.findChildren(TextField):
            field.store()

    def remove(self) -> None:
        self.end()
        QApplication.instance().focusChanged.disconnect(self._on_focus)
        QApplication.instance().removeEventFilter(self)

    def tab(self, forward: bool) -> None:
        """Go to the panel's next or previous field. Buttons are passed over, since a typed space would press one."""
        focus = QApplication.focusWidget()
        if focus is None or not (focus.isVisible() and focus.isEnabled()):
            self._panel.setFocus()  # nobody pressed Tab: Qt wants a new home for the focus of a control that has gone
            return
        for field in fields_of(self._panel):
            if field.parentWidget() is focus and field is self._last_field:  # it was left with Enter or Esc
                focus = field
        stops = fields_of(self._panel, also=focus)
        following = stops[(stops.index(focus) + (1 if forward else -1)) % len(stops)]
        if not following.hasFocus():
            start_typing(following)
        self.begin()

    def eventFilter(self, target: QObject, event: Any) -> bool:
        kind = event.type()
        if kind == QEvent.Type.KeyPress and isinstance(target, QWidget):
            return self._on_key(target, event)
        if kind == QEvent.Type.MouseButtonPress and isinstance(target, QWidget):
            if isinstance(target, QAbstractButton):
                self.end()  # on macOS a button takes no focus
            elif QApplication.activePopupWidget() is None or _is_open_list(QApplication.focusWidget()):
                self._set_begun(isinstance(target, QLineEdit) and not _is_in_dialog(target))
        return False

    def _on_key(self, target: QWidget, event: Any) -> bool:
        """Follow a key press, and return True if it must go no further."""
        focus, key = QApplication.focusWidget(), event.key()
        if key in _ENDING_KEYS:
            if self._has_begun and not _takes_text(focus):
                self._messages.tell("")  # the advice to press Esc has been followed
            self._set_begun(False)
        elif _takes_text(focus):
            self.begin()
        elif _is_open_list(focus) and key == Qt.Key.Key_Space:
            focus.keyboardSearch(" ")  # it would close the list in the middle of an option's name
            return True
        elif self._has_begun and _is_text(event) and not (QApplication.activePopupWidget() or _is_in_dialog(target)):
            self._messages.tell("No field takes this text. Click one, or press Esc to use the keys.")
            return True
        return False

    def _on_focus(self, _before: QWidget | None, focus: QWidget | None) -> None:
        if _takes_text(focus):
            self._last_field = focus
        self._set_begun(self.is_typing)

    def _set_begun(self, has_begun: bool) -> None:
        self._has_begun = has_begun and self._panel.isVisible()
        # Every event of the program passes such a filter, so it is there only while it is needed.
        is_needed = self._panel.isVisible() and (self.is_typing or _is_open_list(QApplication.focusWidget()))
        if is_needed != self._is_filtering:
            self._is_filtering, program = is_needed, QApplication.instance()
            program.installEventFilter(self) if is_needed else program.removeEventFilter(self)
        self.changed.emit()


def _takes_text(widget: QWidget | None) -> bool:
    """Say whether a widget is a field for text. A dialog's fields do not count, since it keeps all keys to itself."""
    is_field = isinstance(widget, QLineEdit | QAbstractSpinBox | QTextEdit | QPlainTextEdit)
    return (is_field or (isinstance(widget, QComboBox) and widget.isEditable())) and not _is_in_dialog(widget)


def _is_in_dialog(widget: QWidget) -> bool:
    return isinstance(widget.window(), QDialog)


def _is_open_list(widget: QWidget | None) -> bool:
    """Say whether a widget is the opened list of a combo box."""
    return isinstance(widget, QAbstractItemView) and isinstance(widget.window().parentWidget(), QComboBox)


def _is_text(event: Any) -> bool:
    return bool(event.text()) and event.key() not in _TAB_KEYS and not event.modifiers() & _NOT_TEXT
