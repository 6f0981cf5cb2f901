"""Text that is meant for a field never reaches the review's keys."""

from itertools import permutations

import pytest
from qtpy.QtCore import QEvent, Qt, QTimer
from qtpy.QtGui import QFocusEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLineEdit, QSpinBox

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.ui.widgets import dialogs
from tests.ui.green_slides import detected

HARMFUL = "Ann Lund, unq"
"""As keys, this calls a finding benign, undoes, queries and moves on."""


@pytest.fixture
def details(user, slides):
    """The report's fields, with a confirmed deposit selected. It must still be confirmed and selected in the end."""
    user.scanned(slides.first)
    user.press(".", "K", ",")
    user.unfold(user.dock.report_tab)
    yield user.dock.report_tab.statements
    user.settle()
    assert [item.call for item in detected(user.review)] == ["tumour", None, None]
    assert user.state.selected.call == "tumour"


def test_a_second_line_of_comment_is_text_and_esc_takes_back_only_what_enter_has_not_stored(user, details):
    user.click_on(details.comment)
    for line in ("First line.", HARMFUL):
        user.type(line)
        user.press("Return")
    user.type("never mind")
    user.press("Esc")
    assert user.workspace.case.summary.procedure.comment == details.comment.text() == f"First line. {HARMFUL}"
    assert not user.dock.typing.is_typing


def test_a_click_gives_any_field_the_text_whichever_field_came_before(user, details):
    user.pick(details.answers["extranodal_extension"], "Present")
    for before, field in permutations((details.extent, details.comment), 2):
        user.click_on(before)
        user.type("1")
        user.click_on(field)
        user.tap("Ctrl+A")
        user.type(HARMFUL)
        assert (QApplication.focusWidget(), field.text()) == (field, HARMFUL)
        user.press("Esc")


def test_tab_goes_from_field_to_field_and_stores_and_esc_takes_typing_back(user, details):
    user.pick(details.answers["extranodal_extension"], "Present")
    user.click_on(details.comment)
    user.type("no")
    user.press("Up", "Down", "Shift+Up")
    user.type(" nuclei")
    user.press("Shift+Tab")
    user.type("0.1")
    user.press("Tab")
    user.type("unwanted")
    user.press("Esc")
    assert (user.workspace.case.summary.procedure.comment, details.comment.text()) == ("no nuclei", "no nuclei")
    assert user.workspace.case.summary.procedure.extension_mm == 0.1

    user.press("Shift+Tab")
    assert details.extent.hasFocus()
    user.press("Tab")
    user.press("Tab")
    user.type(HARMFUL)
    assert "press Esc" in user.notice
    user.press("Esc")
    assert user.notice == ""


def test_text_for_a_field_that_is_disabled_or_goes_away_is_dropped_until_esc(user, details):
    assert not details.extent.isEnabled()
    user.click_on(details.extent)
    user.type(HARMFUL)
    assert "No field takes this text" in user.notice

    user.click_on(details.comment)
    user.type("a")
    user.dock.pages.to_review()
    user.type(HARMFUL)
    user.press("Esc", "J")
    user.dock.review_tab.note.setEnabled(False)
    user.type(HARMFUL)
    user.press("Esc", "H")
    assert user.dock.overlays.hidden


def test_typing_in_a_table_a_list_or_a_field_of_naparis_stays_there(user, details):
    tab = user.dock.report_tab
    user.click_cell(tab.nodes.table, 0)
    user.choose(tab.nodes.menu, "Name this node")
    assert isinstance(QApplication.focusWidget(), QLineEdit)
    user.type("Sentinel")
    user.press("Tab")
    user.type(HARMFUL)
    user.press("Esc")
    assert user.review.sections[0].name == "Sentinel"

    tab.nodes.table.cellDoubleClicked.emit(0, 0)  # on a slide that is not open, no editor comes of it
    user.type(HARMFUL)
    user.press("Esc")

    details.answers["extranodal_extension"].native.showPopup()
    user.settle()
    user.type("Not identified " + HARMFUL)
    assert details.answers["extranodal_extension"].native.view().isVisible()
    user.press("Esc")

    user.focus_canvas()
    box = QSpinBox(user.window)
    box.show()
    box.setFocus()
    user.press("Up")
    assert box.value() == 1
    box.clearFocus()  # as napari's own do, at each new value
    user.type(HARMFUL)
    user.press("Esc")
    box.deleteLater()


def test_a_note_without_a_finding_is_no_row_of_keys(user, slides):
    user.scanned(slides.first)
    user.press(".", "K")
    user.click(600, 720)
    user.press("J")
    user.type(HARMFUL)
    user.press("Return")
    assert [item.call for item in detected(user.review)] == ["tumour", None, None]


@pytest.mark.parametrize("going", ["slide", "dock"])
def test_typing_outlasts_a_look_at_another_window_and_is_stored_if_all_closes_meanwhile(user, slides, going):
    user.drop(slides.first)
    user.unfold(user.dock.report_tab)
    review, field = user.session.review, user.dock.report_tab.statements.comment
    user.click_on(field)
    for text in ("See ", "block 3"):
        user.type(text)
        assert field.hasFocus()
        QApplication.sendEvent(field, QFocusEvent(QEvent.Type.FocusOut, Qt.FocusReason.ActiveWindowFocusReason))
        user.settle()
    assert Case.of(review).procedure.comment == ""
    user.viewer.layers.clear() if going == "slide" else user.dock.hide()
    assert Case.of(review).procedure.comment == "See block 3"


@pytest.mark.parametrize(("key", "answer"), [(Qt.Key.Key_Space, None), (Qt.Key.Key_Return, "Smaller")])
def test_a_space_from_habit_answers_no_question(user, key, answer):
    def press_and_leave(box):
        QTest.keyClick(box.defaultButton(), key)
        if box.isVisible():
            QTest.keyClick(box, Qt.Key.Key_Escape)

    QTimer.singleShot(0, lambda: user.answer(press_and_leave))
    assert dialogs.choose(user.dock, "Which size?", "Smaller", "Larger") == answer
