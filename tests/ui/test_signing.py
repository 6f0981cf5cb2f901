"""Naming the reader, signing and amending, with real keys."""

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QLineEdit

from napari_histo_anomaly.case import Case
from tests.ui.green_slides import detected


def read_a_positive_case(user, slides):
    user.scanned(slides.second)
    user.name_case("S-9")
    user.press("Space", "K", "W", "Space", "Y")


def test_the_reader_is_asked_for_once_by_the_first_verdict_and_can_be_changed(user, slides):
    user.workspace.reader.name = ""
    user.scanned(slides.first)
    user.press("Space", "3", "H", "H")
    user.answer(lambda dialog: QTest.keyClick(dialog, Qt.Key.Key_Escape))
    user.press("K")
    assert "who is reading" in user.error and not any(item.verdict for item in user.review.items)

    user.answer_with_text("Dr <b>Li & Co")
    user.press("N", "N")
    assert user.dock.reader_bar.name.text().startswith("Reader: Dr <b>Li && Co")
    offered = []
    user.answer(lambda dialog: offered.append(dialog.findChild(QLineEdit).text()) or dialog.reject())
    user.push(user.dock.reader_bar.name)
    user.answer(lambda dialog: QTest.keyClicks(dialog.findChild(QLineEdit), "Dr Bell\r"))
    user.push(user.dock.reader_bar.name)
    user.press("N")
    assert sorted(item.verdict.reviewer for item in detected(user.review)) == [*offered, *offered, "Dr Bell"]


def test_space_leads_to_a_signature_that_only_an_amendment_changes(user, slides, tmp_path):
    read_a_positive_case(user, slides)
    guide, question, case = user.dock.guide.text, user.dock.guide.question, Case.named("S-9")
    user.press("Space")
    for item, key in (("Sentinel status of part A", "Y"), ("Side of part A", "Shift+Y"), ("Extranodal", "Y")):
        assert question.question.text().startswith(item) and "done" not in guide.text()
        user.press(key)
    assert guide.text().startswith("Ready to sign: pN1mi(sn)") and case.parts[0].side == "right"

    user.press("Y", "Space", "Return", "Space")
    assert "pN1mi(sn)" in user.dock.sign_off.dialog.report.toPlainText() and case.signing.status is None
    case.set_procedure(comment="From another window")
    user.press("Ctrl+Return")
    assert "was not signed" in user.error
    user.press("Space", "Ctrl+Return")
    assert guide.text().startswith("The case is done and signed") and user.cases[0][1] == "signed"
    user.answer_with_path(tmp_path / "first")
    user.press("Ctrl+P")

    user.dock.pages.to_review().commands.go_to(detected(user.review)[0])
    user.press("N")
    assert "S-9 is signed" in user.error and detected(user.review)[0].call == "tumour"
    user.answer_with_text("They are histiocytes")
    user.push(user.dock.sign_off.amend_button)
    user.press("N")
    user.choose(user.dock.head.case_menu, "Abandon")
    assert "Undo those changes first" in user.error and user.cases[0][1] == "being amended"
    user.press("Space")
    assert "They are histiocytes" in user.dock.sign_off.dialog.report.toPlainText()
    user.press("Ctrl+Return")
    assert user.cases == [("S-9", "amended", "pN0(sn); 0 of 1 node positive")]
    user.answer_with_path(tmp_path / "again")
    user.choose(user.dock.report_tab.versions, "Version 1")
    assert (tmp_path / "again.pdf").read_bytes() == (tmp_path / "first.pdf").read_bytes()
