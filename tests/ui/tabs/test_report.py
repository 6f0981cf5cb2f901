import re
import subprocess
import sys
from pathlib import Path

from qtpy.QtCore import Qt

from napari_histo_anomaly.batch import scan_to_folder
from tests.exports.reading import text_of
from tests.review.bench import finish
from tests.slides import damage_tile, tissue, write_svs
from tests.ui.driver import wait
from tests.ui.green_slides import circle, detected


def test_a_two_slide_case_is_finished_by_keyboard_after_the_program_is_killed(user, slides, tmp_path):
    first = slides.first
    command = [sys.executable, "-m", "tests.ui.first_half", first, slides.second]
    with subprocess.Popen(command, cwd=Path(__file__).parents[3], stdout=subprocess.PIPE, text=True) as program:
        try:
            assert program.stdout.readline() == "halfway\n"
        finally:
            program.kill()

    user.open_by_keyboard(first)
    assert user.dock.review_tab.isVisible()
    assert user.state.maps["detector"].complete
    verdicts = [(item.call, item.note) for item in detected(user.review)]
    assert verdicts[0] == ("tumour", "subcapsular")
    assert set(verdicts[1:]) == {("benign", ""), (None, "")}
    assert user.stage == "at least pN1mi"

    while not (user.review.selected and user.review.selected.is_open):
        user.press(".")
    user.press("N", "W", "W", "PgDown")
    assert user.state.slide.name == "second.svs"
    user.press(".", "K", "W", "W", "Space", "Y")
    assert user.stage == "pN1mi"

    user.answer_with_path(tmp_path / "S-17")
    user.choose(user.dock.report_tab.exports, "Report with its audit")
    report = text_of(tmp_path / "S-17.pdf")
    assert all(text in report for text in ("S-17", "pN1mi", "subcapsular", "first.svs", "second.svs"))
    assert "at least" not in report


def test_marking_an_unscanned_node_as_examined_names_the_gap_first(user, slides):
    user.drop(slides.second)
    questions = []
    user.press("W")
    user.answer(lambda box: (questions.append(box.text()), box.reject()))
    user.press("W")
    assert "has not scanned" in questions[0]
    assert user.stage == "not staged, 1 open"
    user.answer(lambda box: box.defaultButton().click())
    user.press("W")
    assert user.stage == "pN0; not seen by the models: this slide (not scanned)"

    tab = user.dock.report_tab.statements
    tab.sentinel.native.click()
    tab.treated.native.click()
    assert user.stage.startswith("ypN0(sn); ")
    user.pick(tab.answers["extranodal_extension"], "Not identified")
    user.pick(tab.scheme, "Another tumour")
    assert user.stage.startswith("tumour confirmed in 0 of 1 node; ")
    assert user.workspace.case.summary.procedure.extranodal_extension is False


def test_nodes_are_corrected_on_the_slide_and_joined_across_slides_by_name(user, slides):
    nodes, counts = user.dock.report_tab.nodes, user.dock.report_tab.counts
    for path in (slides.first, slides.second):
        user.drop(path)
        user.name_case("S-1")
        user.press("W")
        user.choose(nodes.menu, "Name this node")
        user.press("Ctrl+A")
        user.type("Sentinel")
        user.press("Return")
    assert counts.text().startswith("1 node:")

    user.choose(nodes.menu, "Split")
    user.drag((600, 10), (600, 450), (600, 890))
    assert counts.text().startswith("2 nodes:"), user.error
    user.choose(nodes.menu, "Merge")
    user.drag((400, 450), (800, 450))
    user.choose(nodes.menu, "Draw")
    user.drag(*circle(60, 60, 40))
    assert [nodes.table.item(row, 0).text() for row in range(nodes.table.rowCount())] == [
        "Sentinel",
        "Sentinel",
        "A1, node 2",
    ]
    assert [nodes.table.verticalHeaderItem(row).text() for row in range(3)] == ["a", "a", ""]

    user.answer(lambda box: box.defaultButton().click())
    nodes.table.item(2, 2).setCheckState(Qt.CheckState.Checked)
    user.settle()
    assert [bool(each.examined) for each in user.review.sections] == [False, True]
    user.click_cell(nodes.table, 2, 0)
    user.choose(nodes.menu, "Remove")
    assert counts.text().startswith("1 node:")


def test_a_case_is_reported_after_one_of_its_slides_was_closed(user, slides, tmp_path):
    for path in (slides.first, slides.second):
        user.scanned(path)
        user.press(".", "K")
        user.name_case("S-2")
    assert slides.first not in [each.path for each in user.workspace.slides.sessions]
    user.answer_with_path(tmp_path / "case")
    user.press("Ctrl+P")
    assert user.error == ""
    report = text_of(tmp_path / "case.pdf")
    assert "first.svs" in report and "second.svs" in report


def test_a_melanoma_is_asked_its_questions_and_has_none_of_the_breasts_words(user, slides):
    tab, review_tab = user.dock.report_tab, user.dock.review_tab
    user.scanned(slides.first)
    user.dock.pages.to_report()
    user.pick(tab.statements.scheme, "Melanoma")
    user.dock.commands.go_to(detected(user.review)[-1])
    user.dock.pages.to_review()
    user.settle()
    assert "clears nothing" in review_tab.notices.text()
    shown = [review_tab.inspector.facts.text()]
    user.press("K", "A", "N")
    user.dock.commands.go_to(detected(user.review)[-1])
    shown.append(review_tab.inspector.facts.text())
    user.press("W", "W", "Space", "Y")
    assert user.stage.startswith("at least pN1a; not screened by the detector")

    user.press("Space")
    for item in ("Clinical detection", "Matted nodes", "In-transit"):
        assert user.dock.guide.question.question.text().startswith(item)
        user.press("Y")
    assert user.stage.startswith("pN1a; ")
    shown += [tab.counts.text(), tab.rules.text(), tab.nodes.table.item(0, 1).text()]
    assert not re.search(r"(?i)isolated|itc|m[ia]cro|probability", " ".join(shown))


def test_undoing_an_answer_on_the_case_says_so_and_leaves_the_answers_that_came_later(user, slides):
    user.scanned(slides.first)
    user.workspace.case.set_procedure("scheme", "melanoma")
    user.dock.commands.edit(finish)
    user.press("Space", "Y", "Y", "Y")
    if dialog := user.dock.sign_off.dialog:  # the last answer may bring up the report to sign
        dialog.reject()
    user.workspace.case.set_procedure("matted", True)
    user.dock.pages.to_review()
    user.press("U")
    procedure = user.workspace.case.summary.procedure
    assert (user.error, procedure.satellites, procedure.matted) == ("", None, True)
    assert user.notice.startswith("Undone: the answer on “In-transit, satellite or microsatellite metastases” (Not id")
    assert "The stage went from" in user.notice
    user.press("U")
    assert user.error == "Matted nodes: this has been changed since, and stays as it is now."
    user.press("U", "Shift+U")
    assert user.notice.startswith("Redone: the answer on “Clinical detection")
    assert user.workspace.case.summary.procedure.clinically_detected is False


def test_a_long_name_leaves_room_for_the_slides(user, slides):
    user.drop(slides.first)
    user.dock.commands.edit(lambda review: review.nodes.rename(review.state.sections[0], "Sentinel node " * 6))
    table = user.dock.pages.to_report().nodes.table
    user.settle()
    assert table.columnWidth(5) >= table.fontMetrics().horizontalAdvance("first")
    assert not table.horizontalScrollBar().maximum()


def test_a_nodes_name_goes_to_the_slide_that_it_was_typed_on(user, slides):
    user.drop(slides.first)
    user.drop(slides.second)
    user.press("W")
    user.choose(user.dock.report_tab.nodes.menu, "Name this node")
    user.type("Sentinel")
    user.press("PgDown")
    titles = [each.state.review.sections[0].title for each in user.workspace.slides.sessions]
    assert (user.session.path.name, titles) == ("first.svs", ["Node 1", "Sentinel"])


def test_a_nodes_name_outlasts_the_stagings_while_it_is_typed(user, slides):
    user.drop(slides.first)
    user.press("W")
    nodes = user.dock.report_tab.nodes
    user.choose(nodes.menu, "Name this node")
    for part in ("Sentinel ", "node ", "1"):
        user.type(part)
        user.workspace.case.when_staged(lambda _: None)
        user.settle()
    user.press("Return")
    assert user.review.sections[0].title == nodes.table.item(0, 0).text() == "Sentinel node 1"
    user.press("G")
    user.press("A", "N")
    user.dock.pages.to_review()
    user.settle()
    assert user.dock.guide.text.text().startswith("Next is Sentinel node 1: ")


def test_unreadable_tissue_keeps_the_stage_open_until_it_was_examined_elsewhere(user, slides, tmp_path):
    damage_tile(path := write_svs(tmp_path / "damaged.svs", tissue(900, 700, 1.0), 1.0), 1, 1)
    user.scanned(slides.chosen_for(path))
    user.press("W")
    asked = []
    user.answer(lambda box: (box.defaultButton().click(), asked.append(user.answer_with("Not yet"))))
    user.press("W")
    assert "Was it examined elsewhere" in asked[0][0]
    assert user.stage == "not staged, 1 open"
    user.answer_with("Examined elsewhere")
    user.press("W")
    assert user.stage.startswith("pN0; not seen by the models:")
    assert "unreadable" in user.stage


def test_a_rescan_by_another_program_opens_the_case_on_screen(user, slides, tmp_path):
    user.scanned(slides.second)
    user.press(".", "K", "W", "W", "Space", "Y")
    assert user.stage == "pN1mi"
    scan_to_folder(slides.second, tmp_path / "out", mpp=1.8, detector=slides.detector.path)
    wait(lambda: user.stage.startswith("at least pN1mi"))  # with no key pressed
    assert "scanned again at 1.8" in user.dock.status.caveats.text()
