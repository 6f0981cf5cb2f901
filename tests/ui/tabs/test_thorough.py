from contextlib import closing

import numpy as np
import pytest

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.case.listing import current_rows
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.scan import Progress, open_map, scan_blocks
from napari_histo_anomaly.slide import open_slide
from tests.case.test_signing import sign
from tests.looking import TUMOUR, chain_detector, painted
from tests.review.bench import case_of, finish
from tests.scan.test_thorough import MISSED
from tests.slides import write_svs
from tests.ui.driver import wait
from tests.ui.green_slides import detected


@pytest.fixture
def node(slides, tmp_path):
    """The path and the models of a slide with two deposits, of which the first pass sees one."""
    pixels = np.pad(
        painted((160, 320, 60, TUMOUR), (600, 320, 70, MISSED)), ((96, 96), (96, 96), (0, 0)), constant_values=245
    )
    path = tmp_path / "node.svs"
    write_svs(path, pixels, 1.0)
    with open_slide(path) as slide:
        models = chain_detector(tmp_path, outlines=True), slides.scorer
        SlideReview(slide, [open_map(slide, each) for each in models]).save()
    return path, models


def test_the_button_says_how_long_a_node_takes_and_lists_what_the_first_pass_missed(user, node):
    user.scanned(node[0])
    user.press(".", "K")
    button = user.dock.report_tab.nodes.thorough

    asked = user.answer_with("Look at all of it")
    user.push(button)
    wait(lambda: asked)
    user.settle()
    assert "takes about" in asked[0] and "redraw or split findings that have no verdict" in asked[0]
    assert [item.call for item in sorted(detected(user.review), key=lambda item: item.size_mm)] == ["tumour", None]
    user.push(button)
    wait(lambda: "has seen all" in user.notice)

    for seconds_left, text in ((None, "Taking a second look…"), (240, "Taking a second look, 4 min left")):
        user.session.update(progress=Progress((), 0, 0, seconds_left, second_look=True, done_before=2))
        assert user.dock.status.bar.isVisible() and user.dock.status.bar.text() == text
    wait(lambda: user.tray[-1].endswith(": still scanning"))


def interrupted_after_examining(path, models):
    """Make a case of the slide, and leave the thorough scan of its examined node unfinished."""
    with open_slide(path) as slide:
        maps = [open_map(slide, each) for each in models]
        list(scan_blocks(slide, maps))
        review = SlideReview(slide, maps)
        case_of(finish(review), block="A1")
        with closing(scan_blocks(slide, maps, within=review.state.sections[0].outline, thorough=True)) as scan:
            next(progress for progress in scan if progress.second_look)
        review.refresh()
        review.save()
        assert len(detected(review.state)) == 1
    return Case.named("S24-17")


def test_one_that_was_interrupted_goes_on_when_its_slide_opens_though_the_node_is_examined(user, node):
    interrupted_after_examining(*node)
    assert [row.status for row in current_rows()] == ["scanning"]

    user.drop(node[0])

    wait(lambda: all(each.complete for each in user.state.maps_to_scan))
    user.settle()
    assert len(detected(user.review)) == 2


def test_a_scan_that_is_stored_beside_the_window_is_not_taken_for_another_reader(user, node):
    user.drop(node[0])
    with open_slide(node[0]) as slide:
        maps = [open_map(slide, each) for each in node[1]]
        list(scan_blocks(slide, maps))
        SlideReview(slide, maps).save()

    user.press("G", ".", "K")

    assert detected(user.review)[0].call == "tumour" and user.review.is_shared
    assert "Another window" not in user.dock.review_tab.notices.text()


def test_in_a_signed_case_it_waits_to_be_asked(user, node):
    sign(case := interrupted_after_examining(*node))
    assert not case.summary().unscanned

    user.drop(node[0])

    assert "G resumes the scan." in user.dock.status.caveats.text() and len(detected(user.review)) == 1
    user.press("G")
    assert len(detected(user.review)) == 2 and "resumes" not in user.dock.status.caveats.text()
