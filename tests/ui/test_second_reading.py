"""A colleague's blind reading, its differences and a study, with real keys."""

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QLineEdit

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.exports import export
from napari_histo_anomaly.readings import Study
from napari_histo_anomaly.review import stored_verdicts
from tests.ui.driver import READER, wait
from tests.ui.green_slides import detected


def read_a_case(user, slides, call):
    user.scanned(slides.second)
    user.name_case("S-9", sentinel=True, side="left")
    user.press("Space", call, "W")


def sits_down(user, name):
    user.press("Ctrl+K")
    user.workspace.reader.rename(name)
    user.settle()


def test_a_colleague_reads_blind_and_their_disagreement_leads_to_an_amended_report(user, slides):
    read_a_case(user, slides, "N")
    user.press("Space", "Ctrl+Return")
    user.answer_with_text("Are those histiocytes?")
    user.choose(user.dock.head.case_menu, "Ask for a second")
    sits_down(user, "Dr Li")
    assert user.cases == [("S-9", "second reading", "")]

    user.press("Space")
    assert user.dock.reader_bar.status.text() == "Blind second reading" and detected(user.review)[0].call is None
    assert "Are those histiocytes?" in user.dock.readings_tab.readings.text()
    assert user.dock.pages.page is user.dock.readings_tab
    user.press("Space", "K", "J")
    user.type("glands")
    user.press("Return", "Ctrl+K", "Space")  # a reading can be left, and taken up again
    assert detected(user.review)[0].verdict.reviewer == "Dr Li" and user.workspace.blind.reading
    user.press("Space", "W", "Space", "Y", "Space")
    user.answer_with_text("No, it is carcinoma")
    user.press("Y")
    assert user.workspace.blind.reading is None and detected(user.review)[0].call == "benign"
    assert user.dock.pages.page is user.dock.readings_tab and user.dock.readings_tab.differences.count() == 1
    asked = user.answer_with("Leave it to them")
    user.press("Space", "Y")
    assert "is your own" in asked[0] and "whoever signs will settle" in user.dock.guide.text.text()

    sits_down(user, READER)
    assert user.cases[0][1] == "signed, new work"
    user.press("Space", "Space")
    assert "benign here; Dr Li: tumour" in user.dock.guide.question.question.text()
    assert "glands" in user.dock.guide.question.question.text()
    user.press("Shift+Y")
    assert "S-9 is signed" in user.error
    user.answer_with_text("Second reading")
    user.push(user.dock.sign_off.amend_button)
    user.press("Shift+Y", "U")
    assert detected(user.review)[0].call == "benign" and user.dock.guide.question.isVisible()
    user.press("Shift+Y")
    assert detected(user.review)[0].call == "tumour", user.error
    user.press("Space", "Y")
    assert "by Dr Li; differences were settled" in user.dock.sign_off.dialog.report.toPlainText()
    user.press("Ctrl+Return")
    assert user.cases == [("S-9", "amended", "pN1mi(sn); 1 of 1 node positive")]


def test_the_first_reading_stays_hidden_from_a_new_reader_whichever_way_they_come(user, slides):
    read_a_case(user, slides, "N")
    user.answer_with_text("Benign?")
    user.choose(user.dock.head.case_menu, "Ask for a second")
    user.workspace.reader.rename("Dr Li")
    user.settle()
    assert user.state.session is None

    calls = []
    user.workspace.shown.watch(lambda state: calls.extend(item.call for item in state.items), "review")
    user.drop(user.workspace.cases.rows[0].case().placements[0].path)
    assert user.workspace.blind.reading.reader == "Dr Li" and set(calls) == {None}

    sits_down(user, READER)
    user.press("Space")
    asked = user.answer_with("Withdraw it")
    user.choose(user.dock.head.case_menu, "Withdraw")
    assert "Dr Li has begun" in asked[0] and detected(user.review)[0].call == "benign"
    user.workspace.blind.choose("blind")
    assert user.state.session is None


def test_a_study_hides_the_models_and_the_results_and_times_the_reader(user, slides):
    read_a_case(user, slides, "N")
    sits_down(user, "Dr Li")
    for _ in range(2):
        QTest.keyClick(user.dock.home.manner, Qt.Key.Key_Down)
    assert user.cases == [("S-9", "to read", "")]
    user.press("Space", "G")
    assert "without the models" in user.error and not (user.state.maps or user.review.items)
    for _ in range(90):
        user.dock.stopwatch.timerEvent(None)
    user.press("Space", "W")
    user.answer_with_text("")
    user.press("Space")
    assert user.dock.home.is_in_front and user.cases == [("S-9", "read", "")]
    (unaided,) = Study.read().arms[True].results
    assert unaided.category == "pN0" and 60 <= unaided.opinion.seconds < 85  # the clock stops for an idle reader


def receive_a_case_file(user, slides, tmp_path, monkeypatch):
    """Send a read case to Dr Li, who opens it on another computer."""
    read_a_case(user, slides, "N")
    export(Case.named("S-9"), tmp_path / "S-9.histocase", question="Benign?", with_slides=True)
    user.close_slide()
    monkeypatch.setenv("HISTO_ANOMALY_HOME", str(tmp_path / "another computer"))
    user.workspace.slides.models.update(detector=slides.detector, anomaly=slides.scorer)
    user.workspace.reader.rename("Dr Li")
    user.drop_on(user.dock.home, tmp_path / "S-9.histocase")


def test_a_case_file_opens_blind_and_a_slide_dropped_meanwhile_is_no_part_of_it(user, slides, tmp_path, monkeypatch):
    receive_a_case_file(user, slides, tmp_path, monkeypatch)
    assert user.workspace.blind.reading.question == "Benign?" and not any(item.call for item in user.review.items)

    user.scanned(slides.first)
    user.press("Space", "N")
    assert user.workspace.blind.reading is None and len(stored_verdicts(user.review.info)) == 1


def test_the_answers_dialog_keeps_the_keys_when_the_list_comes_up_behind_it(user, slides, tmp_path, monkeypatch):
    receive_a_case_file(user, slides, tmp_path, monkeypatch)
    has_keys = []

    def look_at(dialog):
        wait(lambda: dialog.activateWindow() or QApplication.activeWindow() is dialog)
        wait(lambda: user.dock.home.is_in_front)
        has_keys.append(QApplication.focusWidget() is dialog.findChild(QLineEdit))
        dialog.reject()

    def end(dialog):
        QTest.keyClick(dialog, Qt.Key.Key_Return)
        user.answer(look_at)

    user.answer(end)
    user.dock.colleagues.finish(may_stop_early=True)
    wait(lambda: has_keys)
    user.settle()
    assert has_keys == [True]
