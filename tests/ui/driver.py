"""A user at a real napari window: keys, clicks and drags arrive as Qt events, and dialogs really open."""

import time

import psutil
from qtpy.QtCore import QEvent, QPointF, Qt, QTimer
from qtpy.QtGui import QKeySequence, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QOpenGLWidget

from napari_histo_anomaly.ui.canvas.camera import View
from napari_histo_anomaly.ui.launch import dock_of, open_window

LEFT, NO_BUTTON, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier


def wait(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the window never got there"
        pause(10)
    return value


def pause(milliseconds):
    """Unlike `QTest.qWait`, this lets Python's other threads run under every Qt binding."""
    deadline = time.monotonic() + milliseconds / 1000
    while True:
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        if time.monotonic() >= deadline:
            return
        time.sleep(0.003)


class User:
    def __init__(self, size=(1100, 720)):
        self.viewer, self.dock = open_window()
        self.window = self.dock.window()
        self.window.resize(*size)
        self.canvas = self.window.findChild(QOpenGLWidget)
        self.focus_canvas()
        self._open_dialog = None
        self._watchdog = QTimer(self.window)
        self._watchdog.timeout.connect(self._refuse_forgotten_dialog)
        self._watchdog.start(10_000)

    def open_dock(self):
        self.dock = dock_of(self.viewer)
        self.focus_canvas()

    def close_dock(self):
        self.viewer.window.remove_dock_widget(self.dock)
        pause(5)

    @property
    def workspace(self):
        return self.dock.workspace

    @property
    def session(self):
        return self.workspace.active

    @property
    def review(self):
        return self.workspace.review

    @property
    def error(self):
        return self.dock.status.error.text()

    @property
    def stage(self):
        self.settle()
        return self.dock.report_tab.stage.text()

    def layer(self, name):
        return self.viewer.layers[name]

    def focus_canvas(self):
        self.window.activateWindow()
        wait(self.window.isActiveWindow)
        self.canvas.setFocus()

    def settle(self):
        """Wait until nothing that shows on screen is still being worked on."""
        for _ in range(3):  # one queued event may queue the next
            pause(1)
            wait(lambda: self.workspace.is_idle)

    def drop(self, path):
        layers = self.viewer.open(path, plugin="napari-histo-anomaly")
        self.settle()
        return layers

    def close_slide(self):
        """And wait for its file to be closed, which comes after its settings are stored."""
        path = str(self.session.slide.path)
        self.choose(self.dock.slides.menu, "Close this slide")
        wait(lambda: all(each.path != path for each in psutil.Process().open_files()))

    def scanned(self, path):
        self.drop(path)
        self.press("G")
        assert self.error == "", self.error

    def seen_at(self, x_um, y_um):
        """The colour on the screen over a place on the slide."""
        wait(lambda: all(layer.loaded for layer in self.viewer.layers))
        picture = self.canvas.grabFramebuffer()
        place = self._on_canvas(x_um, y_um) * picture.devicePixelRatio()
        return picture.pixelColor(place.toPoint()).getRgb()[:3]

    def open_by_keyboard(self, path):
        self.answer_with_path(path)
        self.press("Ctrl+O")

    def tap(self, key):
        if QApplication.activePopupWidget() is None and not self.window.isActiveWindow():
            self.focus_canvas()  # without a window manager, nothing gives the focus back after a dialog
        QTest.keySequence(self._focus, QKeySequence(key))

    def press(self, *keys):
        for key in keys:
            self.tap(key)
            self.settle()

    def type(self, text):
        QTest.keyClicks(self._focus, text)

    def push(self, button):
        assert button.isEnabled()
        QTest.mouseClick(button, LEFT)
        self.settle()

    def pick(self, choice, text):
        index = choice.findText(text, Qt.MatchFlag.MatchStartsWith)
        assert index >= 0
        choice.setCurrentIndex(index)
        choice.activated.emit(index)
        self.settle()

    def choose(self, menu, text):
        menu.aboutToShow.emit()
        action = next(action for action in menu.actions() if action.text().startswith(text))
        assert action.isEnabled()
        action.trigger()
        self.settle()

    def click(self, x_um, y_um):
        self.drag((x_um, y_um))

    def drag(self, *points_um):
        first, *rest = (self._on_canvas(*point) for point in points_um)
        self._mouse(QEvent.Type.MouseButtonPress, first, LEFT, LEFT)
        for point in rest:
            self._mouse(QEvent.Type.MouseMove, point, NO_BUTTON, LEFT)
            pause(25)  # napari drops moves that follow each other closely
        self._mouse(QEvent.Type.MouseButtonRelease, [first, *rest][-1], LEFT, NO_BUTTON)
        self.settle()

    def answer(self, respond):
        """Have `respond(dialog)` deal with the next modal dialog."""

        def look():
            if (dialog := QApplication.activeModalWidget()) is None:
                QTimer.singleShot(10, look)
            else:
                respond(dialog)

        look()

    def answer_with_path(self, path):
        def type_path(dialog):
            field = dialog.focusWidget()
            field.setText(str(path))
            QTest.keyClick(field, Qt.Key.Key_Return)

        self.answer(type_path)

    def _refuse_forgotten_dialog(self):
        """A dialog that nobody answers fails its test, where it would otherwise hang the run."""
        before, self._open_dialog = self._open_dialog, QApplication.activeModalWidget()
        if before is not None and before is self._open_dialog:
            before.reject()
            raise AssertionError(f"nobody answered the dialog {before.windowTitle()!r}")

    def _on_canvas(self, x_um, y_um):
        view = View.of(self.viewer)
        return QPointF(x_um - view.bounds_um[0], y_um - view.bounds_um[1]) / view.um_per_px

    @property
    def _focus(self):
        return QApplication.activePopupWidget() or QApplication.focusWidget() or self.window

    def _mouse(self, kind, point, button, buttons):
        event = QMouseEvent(kind, point, self.canvas.mapToGlobal(point), button, buttons, NO_MODIFIER)
        QApplication.sendEvent(self.canvas, event)
