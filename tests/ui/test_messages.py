"""What the window says, and that saying it moves nothing."""

from qtpy.QtCore import QPoint
from qtpy.QtWidgets import QAbstractButton

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.ui.actions import Action
from tests.ui.green_slides import detected


def places_of_buttons(user):
    user.settle()
    last_fold = user.dock.review_tab.details  # it goes out of sight when its page overflows
    buttons = [each for each in user.dock.findChildren(QAbstractButton) if not last_fold.isAncestorOf(each)]
    return {each: each.mapTo(user.window, QPoint()) for each in buttons if each.isVisible()}


def test_overturning_the_verdict_that_decides_the_stage_is_told_and_so_are_undo_and_redo(user, slides):
    user.scanned(slides.first)
    user.press(".", "K", "N", "N")
    user.dock.commands.edit(lambda review: review.nodes.mark_examined(review.state.sections[0]))
    user.dock.pages.to_review().commands.go_to(detected(user.review)[0])
    user.press("Y")
    assert user.stage == "pN1mi"

    user.press("N")
    assert user.notice == "The stage went from pN1mi to pN0. U undoes that."
    verdict = f"the verdict on finding {detected(user.review)[0].label}"
    for undo, redo in (("U", "Shift+U"), ("Ctrl+Z", Action.USUAL_REDO.sequence)):
        user.press(undo)
        assert user.notice == f"Undone: {verdict}. The stage went from pN0 to pN1mi. Shift+U brings it back."
        user.press(redo)
        assert (user.stage, user.notice) == (
            "pN0",
            f"Redone: {verdict}. The stage went from pN1mi to pN0. U undoes that.",
        )
    user.press("Shift+U")
    assert (user.error, user.dock.review_tab.redo.isEnabled()) == ("There is nothing to redo on this slide.", False)

    user.press("U")
    user.dock.pages.to_review().commands.go_to(detected(user.review)[2])
    user.press("K")
    assert (user.stage, user.notice) == ("pN1mi", "")  # a smaller deposit in a positive node decides nothing


def test_no_message_question_or_progress_moves_a_button(user, slides):
    dock, words = user.dock, "Many words that need several lines. " * 8
    user.scanned(slides.first)
    user.press(".")
    labels = dock.status.caveats, dock.scan_tab.problem, dock.review_tab.notices, dock.review_tab.inspector.flag
    labels += dock.report_tab.open_work, dock.report_tab.counts, dock.guide.text, dock.question.question
    for page in (dock.scan_tab, dock.review_tab, dock.report_tab):
        dock.pages.show_page(page)
        before = places_of_buttons(user)
        user.workspace.messages.report(HistoError(words))
        dock.commands.measure()
        for each in labels:
            each.setText(words)
        for each in (*labels, dock.question, dock.status.scanning):
            each.show()
        after = places_of_buttons(user)
        assert {each: after[each] for each in before} == before
        assert user.canvas.rect().contains(dock.status.error.geometry())
        assert user.canvas.rect().contains(dock.question.geometry())
        user.press("Esc")
        for each in labels:
            each.setText("")


def test_naparis_hint_about_its_own_keys_is_not_shown_on_a_slide(user, slides):
    user.drop(slides.first)
    assert user.viewer.help == ""
    user.dock.open(slides.second)
    user.settle()
    assert user.viewer.help == ""
    user.viewer.status = " » [empty]"
    assert user.viewer.status == ""
