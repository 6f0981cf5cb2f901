import shutil

import numpy as np
import pytest
from qtpy.QtWidgets import QLabel

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.demo import demo_anatomy
from napari_histo_anomaly.demo.levels import LEVELS, place_on_level
from tests.review.bench import case_of


@pytest.fixture
def level(small_demo, tmp_path):
    return lambda number: shutil.copy(small_demo(number), tmp_path)


def test_an_immunostain_is_read_with_the_same_keys_and_its_stain_can_be_overruled(user, level):
    user.scanned(level(3))

    assert list(user.state.maps) == ["immunostain"]
    assert user.layer("Stained findings").visible
    legend = {
        each.text() for each in user.dock.scan_tab.legend.findChildren(QLabel) if each.isVisibleTo(user.dock.scan_tab)
    }
    assert "Stained cells" in legend
    assert not {"Possible tumour", "Unfamiliar tissue", "Both"} & legend
    user.press(".")
    assert "cells" in user.dock.review_tab.inspector.facts.text()
    for _ in user.state.items:
        user.press("N")
    assert "Check its control" in user.dock.question.question.text()
    user.push(user.dock.question.buttons[0])
    assert (user.dock.scan_tab.stain.control.value, user.dock.question.isVisible()) == (True, False)

    user.pick(user.dock.scan_tab.stain.stain, "H&E")
    assert "detector" in user.state.maps
    assert not user.layer("Stained findings").visible
    user.press("U")
    assert list(user.state.maps) == ["immunostain"]
    assert user.state.maps["immunostain"].complete


def test_an_uncertain_stain_is_asked_about_and_the_answer_gets_its_own_scan(user, shared):
    user.scanned(shared / "faults/brown_lymphocytes.tif")
    strip = user.dock.question

    assert "brown nearly everywhere" in strip.question.text()
    assert user.review.steps[0].task == "stain"
    user.push(strip.buttons[2])
    assert (user.review.staining.title, user.state.maps, strip.isVisible()) == ("Another stain", {}, False)
    assert "No model reads this stain" in user.review.caveats[0]

    user.press("U")
    user.push(strip.buttons[0])
    assert user.state.maps["detector"].complete
    assert user.review.quality_map.card.name == "quality"


def test_two_sections_move_together_and_a_waiting_finding_is_settled_on_the_stain(user, level):
    first, comparison = demo_anatomy(small=True), user.dock.comparison
    nest = first.nests[1]
    user.workspace.scans.pause(True)
    for number in (3, 1):
        user.drop(level(number))
    case_of(*user.workspace.slides.reviews, block="A1")
    user.workspace.cases.note_edit()
    user.settle()
    assert "Are they levels of one node?" in user.dock.question.question.text()
    user.push(user.dock.question.buttons[0])
    assert (len(user.workspace.case.summary.nodes), user.dock.question.isVisible()) == (1, False)
    user.dock.commands.edit(lambda review: review.nodes.mark_examined(review.state.sections[0]))
    user.dock.commands.edit(lambda review: review.verdicts.draw(nest.outline, "immunostain"))
    user.settle()

    def offset_um():
        there_um = place_on_level(first, LEVELS[3], user.view.centre_um[None])[0]
        return np.linalg.norm(comparison.pane.view.centre_um - there_um)

    assert comparison.mode == "split"
    assert [each.name for each in user.viewer.layers][1:3] == ["demo-L3.tif", "demo-L1.tif"]  # under every overlay
    assert np.linalg.norm(user.view.centre_um - (nest.x_um, nest.y_um)) < 60
    assert offset_um() < 40
    before = comparison.pane.view.turn
    assert np.linalg.det(before) < 0
    user.press("R", "Right")
    assert offset_um() < 40
    assert np.allclose(comparison.pane.view.turn, [[0, -1], [1, 0]] @ before, atol=0.02)
    user.press("Left", "F")
    assert comparison.pane.geometry() == user.canvas.rect()
    user.press("P")
    assert "A picture is of the open slide" in user.error

    user.dock.pages.to_review()
    user.press("N")
    assert user.review.items[0].verdict.settled_on == "demo-L3.tif (immunostain)"

    user.press("V")
    user.choose(user.dock.comparison_bar.menu, "By clicked points")
    on_first = np.array([(700.0, 600), (1300, 500), (1000, 900)])
    user.press("0")
    for point in on_first:
        user.click(*point)
        comparison.pane.clicked.emit(point + 100)
    user.settle()
    assert np.allclose(comparison.other.alignment.map_um(on_first), on_first + 100, atol=15)

    user.press("F", "PgDown")
    assert (user.state.slide.name, comparison.pane.isVisible()) == ("demo-L3.tif", False)


def test_the_second_pane_offers_the_slides_of_the_same_block_and_no_others(user, slides, level):
    reviews = []
    for path in (slides.second, level(3), level(1)):
        user.drop(path)
        reviews.append(user.session.review)
    case_of(reviews[0], block="A2")
    case_of(*reviews[1:], block="A1")
    user.press("V")
    assert [each.info.name for each in user.dock.comparison.candidates] == ["demo-L3.tif"]

    Case.of(reviews[1]).change_slide(reviews[1].info.fingerprint, block="A3")
    user.workspace.case.stage_soon()
    user.settle()
    assert (user.dock.comparison.mode, user.dock.comparison.other) == ("off", None)
    assert "No other slide of this block" in user.error
