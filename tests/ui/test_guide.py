"""A case as a whole, from opening to a saved report."""

import shutil

import pytest
import shapely
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication

from tests.exports.reading import pages_of
from tests.ui.green_slides import detected


def test_a_folder_is_scanned_in_turn_and_walked_through_with_one_key(user, slides, tmp_path):
    for path in (slides.first, slides.second):
        shutil.copy(path, tmp_path)
    sessions, guide = user.workspace.slides, user.dock.guide.text
    user.open(tmp_path)
    user.fill("Case", "S-9", 0, 1)
    for row, block in enumerate(("A1", "A2")):
        user.fill("Block", block, row)
    user.confirm()
    assert user.tray == ["A1", "first: 4 open", "A2", "second: 2 open"]
    assert guide.text() == "Next is finding 1: give a verdict. 4 open here, 6 in the case."

    user.press("Space", "Space")
    assert user.state.selected.label == "2"
    user.press("A")
    gallery = user.dock.review_tab.findings.gallery
    assert gallery.isVisible()
    user.paint()
    user.click_cell(gallery, 0, modifier=Qt.KeyboardModifier.ControlModifier)
    user.press("N")
    assert ([item.call for item in detected(user.review)], gallery.isVisible()) == ([None, "benign", "benign"], False)
    user.press("U")
    assert [item.call for item in detected(user.review)] == [None] * 3
    user.press("N")
    assert guide.text().startswith(f"Finding {user.state.selected.label}: give a verdict.")
    user.press("U")
    user.press("A", "N")
    assert guide.text().startswith("A1, node 1: check its outline, and mark it as examined (W).")
    user.press("U")
    assert (user.dock.review_tab.isVisible(), user.state.section_number) == (True, None)
    user.press("Shift+U", "Space", "W", "U")
    assert user.dock.report_tab.isVisible()  # that was no verdict
    user.press("Shift+U")
    assert guide.text() == "This slide is done. 2 open on the case's other slides."

    assert len(sessions.sessions) == 1
    nodes = user.dock.report_tab.nodes
    assert [nodes.table.item(1, column).text() for column in (0, 3, 5)] == ["A2, node 1", "2 ▾", "second"]
    user.click_cell(nodes.table, 1, 3)
    nodes.open_steps.close()
    user.choose(nodes.open_steps, "Finding 1")
    assert (user.session.path.name, user.state.selected.label) == ("second.svs", "1")
    user.press("PgUp", "Space", "K", "W", "Space")
    assert "which decides the stage): accept its size, or measure it (Y or Shift+M)" in guide.text()
    question = user.dock.review_tab.inspector.question
    assert (question.accept.isVisible(), question.from_stain.isVisible()) == (True, False)
    user.push(question.accept)
    assert guide.text().startswith("Next, state the sentinel status") and not question.isVisible()
    assert user.dock.report_tab.tally.text() == "1 of 2 nodes positive"


def test_the_report_takes_the_users_own_words_and_is_copied_as_text(user, slides):
    user.drop(slides.second)
    user.press("Space", "Space", "K", "W", "Space", "Y")
    user.dock.pages.to_report()
    tab, form = user.dock.report_tab, user.dock.report_tab.statements
    effect = form.answers["treatment_effect"]
    user.pick(form.answers["extranodal_extension"], "Present")
    form.treated.value = True
    user.settle()
    user.pick(effect, "No metastasis; scarring")
    user.press("Space")
    assert user.dock.guide.text.text().startswith("Treatment effect") and effect.native.view().isVisible()
    user.press("Esc")
    user.unfold(tab)
    user.pick(effect, "Metastasis without")
    for field, text in (
        (form.extent, "0,2"),
        (form.comment, "See block 3"),
    ):
        field.setFocus(Qt.FocusReason.MouseFocusReason)
        user.press("Ctrl+A")
        user.type(text)
        user.press("Return")
    user.choose(tab.exports, "Copy the report")
    copied = QApplication.clipboard().text()
    assert [each for each in ("ypN1mi", "0.2 mm", "without a definite", "See block 3") if each not in copied] == []


def test_a_matched_stain_offers_its_size_to_one_key(user, small_demo, tmp_path):
    for level in (3, 1):
        user.scanned(shutil.copy(small_demo(level), tmp_path))
        user.name_case("S26-2")
    user.dock.pages.to_review().commands.go_to(item := user.review.items[0])
    user.settle()
    user.press("K")
    user.dock.commands.go_to(user.review.item_of(user.review.deposits[0]))
    user.settle()
    (offer,) = user.workspace.case.summary.stain_sizes.values()
    question = user.dock.review_tab.inspector.question
    assert question.from_stain.text() == f"Take {offer.size_mm:.2f} mm (Shift+Y)" and offer.size_mm != item.size_mm
    user.press("Shift+Y")
    assert (user.review.deposits[0].size_mm, question.isVisible()) == (offer.size_mm, False)


@pytest.mark.minutes
def test_three_real_slides_go_from_the_list_to_a_signed_pdf_in_30_presses(user, shared, tmp_path):
    """It counts presses. Its verdicts, the large deposit as tumour and the rest as benign, are no reading."""
    (folder := tmp_path / "slides").mkdir()
    for block, path in enumerate(("nodes/metastasis.tif", "nodes/benign.tif", "pair/he.tif"), 1):
        shutil.copy(shared / path, folder / f"S26-1_A{block}.tif")
    user.open(folder)
    user.confirm()
    user.close_dock()
    user.viewer.layers.clear()
    user.open_dock()
    user.press("Ctrl+K")
    user.workspace.reader.name, user.presses = "", 0
    user.press("Space", "Space")
    first = user.state.selected
    assert (first.label, first.source, first.size_mm > 2) == ("1", "detector", True)
    assert f"{first.size_mm:.2f} mm" in user.dock.review_tab.inspector.title.text()
    assert first.outline.convex_hull.contains(shapely.Point(4000 * 0.972, 4300 * 0.972))
    user.answer_with_text("Dr Li")
    user.press("K")

    keys = []
    while (words := user.dock.guide.text.text()) and not words.startswith("The case is done"):
        if user.dock.sign_off.dialog:
            pressed = ["Ctrl+Return"]
        elif user.dock.guide.question.isVisible():
            pressed = ["Y"]
        elif "give a verdict" in words and not words.startswith("On "):
            pressed = ["A", "N"] if len(user.review.open_items) > 1 or words.startswith("Next") else ["N"]
        elif words.startswith(("Next", "On ", "This slide is done", "Ready to sign")):
            pressed = ["Space"]
        else:
            asked = {"accept its size": "Y", "clear it": "C", "unlike a healthy node": "O"}
            pressed = [next((key for phrase, key in asked.items() if phrase in words), "W")]
        user.press(*pressed)
        keys += pressed
        assert len(keys) < 40, (words, keys)
    user.answer_with_path(tmp_path / "S-26")
    user.press("Ctrl+P")
    pages = pages_of(tmp_path / "S-26.pdf")
    assert "1 of 6 nodes positive" in pages[0] and "Dr Li" in " ".join(pages) and "draft" not in pages[0].lower()
    assert len(pages) <= 2 and user.presses + 2 <= 30, keys  # and Enter after the name and in the file dialog
