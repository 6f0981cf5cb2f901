"""A user at a real napari window: keys, clicks and drags arrive as Qt events, and dialogs really open."""

import gc
import logging
import sys
import threading
import time
import traceback
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import psutil
from napari.settings import get_settings
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLineEdit, QOpenGLWidget
from superqt import QCollapsible

from napari_histo_anomaly.case import Placement, place_slides
from napari_histo_anomaly.ui.cases.table.cells import COLUMNS
from napari_histo_anomaly.ui.cases.table.dialog import CaseDialog
from napari_histo_anomaly.ui.launch import dock_of, open_window
from napari_histo_anomaly.ui.workarounds import changing_layers

LEFT, NO_BUTTON, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
READER = "Dr Ås"


def wait(condition, seconds=90):
    started = time.monotonic()
    while not (value := condition()):
        waited_s = time.monotonic() - started
        assert waited_s < seconds, "the window never got there"
        pause(min(10 + 50 * waited_s, 250))  # asking whether the dock is idle takes milliseconds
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
    def __init__(self, size=(870, 720)):
        self.viewer, self.dock = open_window()
        self.workspace.reader.name = READER
        get_settings().experimental.async_ = True
        self.faults, self._run, self.presses = [], None, 0
        self.window = self.dock.window()
        self.window.showNormal()
        self.window.resize(*size)
        self.canvas = self.window.findChild(QOpenGLWidget)
        self.focus_canvas()
        pause(50)
        self.window.setUpdatesEnabled(False)  # without a graphics card, frames would take most of the time: see `draw`
        self._open_dialog = None
        self._watchdog = QTimer(self.window)
        self._watchdog.timeout.connect(self._refuse_forgotten_dialog)
        self._watchdog.start(10_000)

    @contextmanager
    def at_work(self):
        """A fresh dock, which is cleared away afterwards. Whatever went wrong meanwhile, on any thread, is raised."""

        def note(error):
            self.faults.append("".join(traceback.format_exception(error)))

        log = logging.Handler(logging.WARNING)  # vispy and thread pools log an exception, and go on
        log.emit = lambda record: record.exc_info and note(record.exc_info[1])
        with (
            patch.object(sys, "excepthook", lambda _, error, __: note(error)),
            patch.object(threading, "excepthook", lambda raised: note(raised.exc_value)),
            patch.object(notification_manager, "receive_error", lambda _, error, __: note(error)),
            patch.object(logging.root, "handlers", [*logging.root.handlers, log]),
        ):
            self.faults.clear()
            self._run = object()
            self.open_dock()
            try:
                yield
                self.paint()
            finally:
                self._clear_away()
        self.check_nothing_went_wrong()

    def check_nothing_went_wrong(self):
        assert not self.faults, "\n".join(self.faults)

    def _clear_away(self):
        while popup := QApplication.activePopupWidget():
            popup.close()
        if self.dock.intake.dialog:
            self.dock.intake.dialog.reject()
        gc.freeze()  # napari collects all garbage when layers go, which would take half of the time
        with changing_layers(self.viewer):
            self.viewer.layers.clear()
        self.settle()
        self.close_dock()
        get_settings().experimental.async_ = True
        self.viewer.dims.order = (0, 1)
        # Nothing may still be writing when the next test's data folder takes over.
        wait(lambda: not any(thread.name.startswith("histo-anomaly-ui") for thread in threading.enumerate()))

    def open_dock(self):
        self.dock = dock_of(self.viewer)
        self.workspace.reader.name = READER
        self.focus_canvas()

    def close_dock(self):
        self.viewer.window.remove_dock_widget(self.dock)
        pause(5)

    @property
    def workspace(self):
        return self.dock.workspace

    @property
    def state(self):
        return self.workspace.shown.state

    @property
    def view(self):
        return self.workspace.camera.view

    @property
    def notice(self):
        return self.dock.status.notice.text()

    @property
    def session(self):
        return self.state.session

    @property
    def review(self):
        return self.state.review

    @property
    def error(self):
        return self.dock.status.error.text()

    @property
    def stage(self):
        self.settle()
        return "; ".join(filter(None, (self.dock.report_tab.stage.text(), self.dock.report_tab.unseen.text())))

    def layer(self, name):
        return self.viewer.layers[name]

    def focus_canvas(self):
        self.window.activateWindow()
        wait(self.window.isActiveWindow)
        self.canvas.setFocus()

    def settle(self, seconds=90):
        """Wait until nothing that shows on screen is still being worked on."""
        for _ in range(3):  # one queued event may queue the next
            pause(1)
            wait(lambda: self.dock.is_idle, seconds)

    def drop(self, path):
        layers = self.viewer.open(path, plugin="napari-histo-anomaly")
        self.settle()
        return layers

    def drop_on(self, widget, *paths):
        data, copy = QMimeData(), Qt.DropAction.CopyAction
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        QApplication.sendEvent(widget, QDragEnterEvent(QPoint(), copy, data, LEFT, NO_MODIFIER))
        QApplication.sendEvent(widget, QDropEvent(QPointF(), copy, data, LEFT, NO_MODIFIER))
        self.settle()

    def close_slide(self):
        """And wait for its file to be closed, which comes after its settings are stored."""
        path = str(self.session.path)
        self.choose(self.dock.head.menu, "Close this slide")
        wait(lambda: all(each.path != path for each in psutil.Process().open_files()))

    def scanned(self, path):
        self.drop(path)
        self.press("G")
        assert self.error == "", self.error

    def draw(self):
        return self.canvas.grabFramebuffer()

    def paint(self):
        """The whole window, once."""
        self.window.setUpdatesEnabled(True)
        self.window.repaint()
        self.window.setUpdatesEnabled(False)

    def seen_at(self, x_um, y_um):
        """The colour on the screen over a place on the slide."""
        self.draw()  # which asks for the tiles in view
        wait(lambda: all(layer.loaded for layer in self.viewer.layers))
        picture = self.draw()
        place = self._on_canvas(x_um, y_um) * picture.devicePixelRatio()
        return picture.pixelColor(place.toPoint()).getRgb()[:3]

    def open_by_keyboard(self, path):
        self.answer_with_path(path)
        self.press("Ctrl+O")

    def tap(self, key):
        # Without a window manager, nothing gives the focus to a dialog, or back after it.
        if QApplication.activePopupWidget() is None and not self._front.isActiveWindow():
            wait(lambda: self._front.activateWindow() or self._front.isActiveWindow())
            if self._front is self.window and not self.dock.home.is_in_front:
                self.canvas.setFocus()
        self.presses += 1
        QTest.keySequence(self._focus, QKeySequence(key))

    def press(self, *keys):
        for key in keys:
            self.tap(key)
            self.settle()

    def type(self, text):
        """Each letter goes to wherever the focus is by then."""
        for letter in text:
            QTest.keyClicks(self._focus, letter)

    def click_on(self, widget):
        """Whether it is enabled or not."""
        QTest.mouseClick(widget, LEFT)

    def unfold(self, page):
        self.dock.pages.show_page(page)
        for fold in page.findChildren(QCollapsible):
            fold.expand(animate=False)
        self.settle()

    def push(self, button):
        assert button.isEnabled()
        for fold in self.dock.findChildren(QCollapsible):
            if fold.isAncestorOf(button) and not fold.isExpanded():
                self.dock.pages.show_page(next(each for each in self.dock.pages.all if each.isAncestorOf(fold)))
                fold.expand(animate=False)
                self.settle()
        assert not button.size().isEmpty()
        QTest.mouseClick(button, LEFT)
        self.settle()

    def click_cell(self, view, row, column=0, modifier=NO_MODIFIER):
        QTest.mouseClick(view.viewport(), LEFT, modifier, view.visualRect(view.model().index(row, column)).center())
        self.settle()

    def pick(self, choice, text):
        choice = choice.native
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

    def drag(self, *points_um, quickly=False):
        """A quick hand lets go beyond the last move that napari hears of."""
        first, *rest = (self._on_canvas(*point) for point in points_um)
        self._mouse(QEvent.Type.MouseButtonPress, first, LEFT, LEFT)
        for point in [(first + rest[-1]) / 2] if quickly else rest:
            self._mouse(QEvent.Type.MouseMove, point, NO_BUTTON, LEFT)
            pause(25)  # napari drops moves that follow each other closely
        self._mouse(QEvent.Type.MouseButtonRelease, [first, *rest][-1], LEFT, NO_BUTTON)
        self.draw()  # napari's camera learns of a pan only then
        self.settle()

    def answer(self, respond):
        """Have `respond(dialog)` deal with the next modal dialog."""

        run = self._run

        def look():
            if run is not self._run:
                return  # its test is over
            if (dialog := QApplication.activeModalWidget()) is None:
                QTimer.singleShot(10, look)
            else:
                respond(dialog)

        look()

    def answer_with(self, button_text):
        """Press a button of the next message box. The list that is returned gets its question."""
        asked = []

        def press(box):
            asked.append(box.text())
            next(each for each in box.buttons() if each.text().replace("&", "") == button_text).click()

        self.answer(press)
        return asked

    def answer_with_text(self, text):
        def type_text(dialog):
            dialog.findChild(QLineEdit).setText(text)
            QTest.keyClick(dialog, Qt.Key.Key_Return)

        self.answer(type_text)

    def name_case(self, name, block="A1", **details):
        """Put the shown slide into a case, without the table. Cases then scan only when they are asked to."""
        self.workspace.scans.pause(True)
        place_slides([Placement(case=name, part="A", block=block, path=self.session.path, **details)], may_move=True)
        self.workspace.cases.note_edit()
        self.settle()

    def open(self, *paths):
        self.dock.open(*paths)
        self.settle()

    @property
    def table(self):
        """The table of cases, which has the keyboard."""
        dialog = self.dock.intake.dialog
        dialog.activateWindow()
        wait(dialog.isActiveWindow)
        return dialog

    def fill(self, heading, text, *rows):
        """Select some cells of a column of the table, and type."""
        view, column = self.table.view, [each.title for each in COLUMNS].index(heading)
        view.clearSelection()
        for row in rows:
            view.scrollTo(view.model().index(row, column))
            self.click_cell(view, row, column, Qt.KeyboardModifier.ControlModifier)
        self.type(text)
        self.press("Return")

    def column(self, heading):
        cells, column = self.table.cells, [each.title for each in COLUMNS].index(heading)
        return [cells.index(row, column).data() for row in range(cells.rowCount())]

    def confirm(self):
        assert self.table.confirm.isEnabled()
        self.tap("Return")
        self.settle(seconds=900)  # which includes the cases' scans
        assert self.dock.intake.dialog is None, self.table.error.text()

    @property
    def cases(self):
        """The list of cases: each one's title, status and result."""
        return [(row.title, row.status, row.result) for row in self.dock.home.table.model.rows]

    @property
    def tray(self):
        slides = self.dock.tray.slides
        return [slides.item(place).text().replace("\n", ": ") for place in range(slides.count())]

    def answer_with_path(self, path):
        def type_path(dialog):
            field = dialog.focusWidget()
            field.setText(str(path))
            QTest.keyClick(field, Qt.Key.Key_Return)

        self.answer(type_path)

    def _refuse_forgotten_dialog(self):
        """A dialog that nobody answers fails its test, where it would otherwise hang the run."""
        before, self._open_dialog = self._open_dialog, QApplication.activeModalWidget()
        if before is not None and before is self._open_dialog and not isinstance(before, CaseDialog):
            before.reject()
            raise AssertionError(f"nobody answered the dialog {before.windowTitle()!r}")

    def _on_canvas(self, x_um, y_um):
        view = self.view
        return QPointF(*(view.turn @ np.subtract((x_um, y_um), view.centre_um) / view.um_per_px + view.size_px / 2))

    @property
    def _front(self):
        return self.dock.intake.dialog or self.dock.sign_off.dialog or self.window

    @property
    def _focus(self):
        return QApplication.activePopupWidget() or QApplication.focusWidget() or self.window

    def _mouse(self, kind, point, button, buttons):
        event = QMouseEvent(kind, point, self.canvas.mapToGlobal(point), button, buttons, NO_MODIFIER)
        QApplication.sendEvent(self.canvas, event)
