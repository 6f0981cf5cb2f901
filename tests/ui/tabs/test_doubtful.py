from scipy.ndimage import gaussian_filter

from napari_histo_anomaly.geometry import Box
from napari_histo_anomaly.slide import open_slide
from tests.slides import write_svs


def test_a_blurred_area_shows_and_holds_the_stage_until_it_is_cleared(user, slides, shared, tmp_path):
    with open_slide(shared / "nodes" / "benign.tif") as slide:
        rgb = slide.read(Box(1750, 7400, 900, 900), 1.0).rgb
    rgb[:, 500:] = gaussian_filter(rgb[:, 500:], (4, 4, 0))
    user.scanned(slides.chosen_for(write_svs(tmp_path / "blurred.svs", rgb, 1.0)))
    assert "1 doubtful region (out of focus)" in user.dock.status.caveats.text()
    (red, green, _), (clean_red, clean_green, _) = user.seen_at(700, 250), user.seen_at(200, 450)
    assert green - red > clean_green - clean_red + 40

    regions = user.dock.review_tab.doubtful
    user.push(regions.answers["rescan"])
    assert regions.regions.currentText().endswith("rescan requested")
    user.press("W", "W")
    assert user.stage == "not staged, 1 open"
    assert [(row.title, len(row.steps)) for row in user.dock.report_tab.nodes.rows] == [("Node 1", 1)]
    user.press("C")
    assert user.stage == "not staged, 1 open"  # The first press only shows the region.
    assert (user.state.selected, user.layer("Tumour heatmap").opacity) == (None, 0)
    user.press("Space", "C")
    assert user.stage.startswith("pN0")
    assert user.dock.status.caveats.text() == ""
    user.press("U")
    assert [each.isChecked() for each in regions.answers.values()] == [False, True]
    user.name_case("S-3", block="B2")
    assert " in B2, node 1: " in regions.regions.currentText()


def test_clearing_a_doubted_pixel_size_asks_which_is_right_and_can_correct_it(user, slides, shared, tmp_path):
    with open_slide(shared / "nodes" / "benign.tif") as slide:
        rgb = slide.read(Box(875, 3700, 500, 500), 2.0).rgb
    user.scanned(slides.chosen_for(write_svs(tmp_path / "halved.svs", rgb, 1.0)))
    user.press("C")
    user.answer_with("Keep 1")
    user.press("C")
    assert user.review.regions_to_clear[0].status == "cleared by eye"

    user.press("U")
    user.answer_with("Use 2, and scan again")
    user.press("C")
    user.settle()
    assert (user.review.info.pixel_size.mpp, user.review.was_scanned) == (2, True)
    assert "cell_size" not in [each.region.cause for each in user.review.regions_to_clear]
