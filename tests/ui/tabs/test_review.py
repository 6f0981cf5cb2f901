import numpy as np
import pytest
import shapely
from qtpy.QtCore import Qt, QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QLineEdit

from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.models import SCORE_TITLES
from napari_histo_anomaly.review import SlideReview
from tests.slides import write_svs
from tests.ui.driver import LEFT, NO_MODIFIER
from tests.ui.green_slides import BIG, MIDDLE, SMALL, circle, detected


@pytest.fixture
def tab(user, slides):
    user.scanned(slides.first)
    assert user.dock.review_tab.isVisible()
    return user.dock.review_tab


def rows(tab):
    model = tab.findings.table.model()
    return [[model.index(row, column).data() for column in range(4)] for row in range(model.rowCount())]


def calls(review):
    return [item.call for item in detected(review)]


def is_in_view(user, spot):
    x, y, radius = spot
    view = shapely.box(*user.view.bounds_um)
    return view.contains(shapely.Point(x, y).buffer(radius)) and view.centroid.distance(shapely.Point(x, y)) < 20


def test_a_point_a_row_and_bare_tissue_each_open_the_inspector(user, tab):
    inspector = tab.inspector
    y, x = user.layer("Tumour findings").data[1]
    user.click(x + 3, y - 3)
    assert inspector.title.text() == f"Finding 2: {detected(user.review)[1].size_mm:.2f} mm"
    assert tab.findings.table.currentIndex().row() == 2
    assert "Tumour probability 0.9" in inspector.facts.text()
    assert "of healthy tissue" in inspector.facts.text()
    assert not inspector.disagreement.isVisible()  # this scorer does not measure any
    red, green, _ = inspector.close_up.picture.toImage().pixelColor(320, 320).getRgb()[:3]
    assert green > 2 * red

    user.click(600, 720)
    assert inspector.title.text() == "No finding here"
    assert "Tumour probability 0.0" in inspector.facts.text()
    user.press("K")
    assert "Choose a finding first" in user.error

    table = tab.findings.table
    QTest.mouseClick(table.viewport(), LEFT, NO_MODIFIER, table.visualRect(table.model().index(3, 1)).center())
    user.settle()
    assert inspector.title.text().startswith("Finding 3")
    assert is_in_view(user, SMALL)

    user.layer("Tumour findings").selected_data = {0}
    assert inspector.title.text().startswith("Finding 1")


def test_keys_fly_between_findings_and_outlines_replace_the_heat_up_close(user, tab):
    user.viewer.scene.camera.zoom = 0.3
    assert user.layer("Tumour heatmap").opacity > 0
    user.press(".", ".")
    assert is_in_view(user, MIDDLE)
    user.press(",")
    assert is_in_view(user, BIG)
    assert user.layer("Tumour heatmap").opacity == 0
    outlines = user.layer("Outlines")
    painted = np.argwhere((outlines.data == (255, 255, 0, 255)).all(axis=-1)) * outlines.scale + outlines.translate
    from_centre = np.hypot(*(painted - BIG[1::-1]).T)
    assert np.median(from_centre[(from_centre > 100) & (from_centre < 260)]) == pytest.approx(BIG[2], abs=20)


def test_the_controls_act_without_a_rescan_and_come_back_with_the_slide(user, tab, slides):
    user.pick(user.dock.settings.models.choices["anomaly"], "anomaly")  # which has several scores
    user.press("G")
    controls, revision = tab.thresholds, user.state.maps["detector"].revision
    size_mm = detected(user.review)[0].size_mm
    QTest.keyClick(controls.sliders["detector"], Qt.Key.Key_End)
    user.settle()
    assert len(user.layer("Tumour findings").data) == 0
    assert "3 open findings" in tab.notices.text()
    assert user.stage.startswith("not staged")

    controls.sliders["detector"].setFocus()  # which takes the arrows from the microscope
    QTest.keyClick(controls.sliders["detector"], Qt.Key.Key_Home)
    for _ in range(10):
        QTest.keyClick(controls.sliders["detector"], Qt.Key.Key_Right)
    user.settle()
    assert controls.captions["detector"].text() == "Tumour probability over 0.15"
    assert user.layer("Tumour heatmap").contrast_limits == [0.15, 1]
    assert detected(user.review)[0].size_mm > size_mm
    assert [row[0] for row in rows(tab)[:4]] == [f"Detector ({len(detected(user.review))})", "1", "2", "3"]

    listed = detected(user.review)
    user.pick(controls.min_size, "From 0.2 mm")
    assert len(user.layer("Tumour findings").data) == sum(each.size_mm >= 0.2 for each in listed) < len(listed)
    anomaly = user.state.maps["anomaly"]
    assert len(controls.scores["anomaly"]) == len(set(anomaly.card.scores) - {"variance"})
    for name in ("mean_log_p", "spot_variance", "log_p", "waic", "typicality"):
        user.pick(controls.scores["anomaly"], SCORE_TITLES[name])
        shown = user.layer("Unfamiliar heatmap").data[0][anomaly.grid.box.slices]
        assert np.array_equal(shown, anomaly.score(name), equal_nan=True)
    assert user.state.maps["detector"].revision == revision

    path = user.state.slide.path
    user.close_slide()
    user.drop(path)
    assert (controls.min_size.current_choice, controls.scores["anomaly"].current_choice) == (
        "From 0.2 mm",
        "Typicality",
    )
    assert user.layer("Tumour heatmap").contrast_limits == [0.15, 1]
    user.push(controls.reset)
    assert rows(tab)[1][1] == f"{size_mm:.2f} mm"


def test_verdict_keys_work_from_any_control_but_not_while_typing(user, tab):
    user.press(".", "J")
    user.type("keep, not <b>quite</b>.")
    user.press("Return")
    assert calls(user.review) == [None] * 3

    user.click_cell(tab.findings.table, 1)
    user.press("K")
    assert tab.findings.table.hasFocus()  # although the verdict has made all its rows anew
    tab.thresholds.min_size.native.setFocus()
    user.press("Shift+N", "1")
    user.press("Q")
    assert sorted(row[3] for row in rows(tab)[1:4]) == ["Benign: histiocytes", "Needs immunostain", "Tumour ✎"]
    user.press("U")
    stored = detected(SlideReview(user.state.slide).state)
    assert {(item.call, item.note) for item in stored if item.call} == {
        ("tumour", "keep, not <b>quite</b>."),
        ("benign", ""),
    }
    assert (user.review.selected.source, user.review.selected.call) == ("detector", None)


def test_a_note_stays_with_its_finding_when_the_user_clicks_on(user, tab):
    user.press(".", "J")
    user.type("on the first")
    QTest.mouseClick(tab.verdicts["tumour"], LEFT)
    user.press("J")
    user.type("on the second")
    second = user.review.selected.label
    user.viewer.reset_view()
    user.click(*BIG[:2])
    assert {item.label: item.note for item in user.review.items if item.note} == {
        "1": "on the first",
        second: "on the second",
    }
    assert tab.note.text() == "on the first"


def test_a_verdict_s_key_first_brings_back_a_finding_that_has_left_the_screen(user, tab):
    user.press(".")
    for _ in range(6):
        user.press("Down")
    user.press("N")
    assert calls(user.review) == [None] * 3
    assert "Finding 1 was off screen" in user.dock.status.notice.text()
    user.press("N")
    assert calls(user.review) == ["benign", None, None]


def test_no_finding_is_judged_unseen_or_left_behind_unstored(user, tab, monkeypatch):
    user.press(".")
    user.dock.pages.show_page(user.dock.report_tab)
    user.press("N")
    assert tab.isVisible()
    user.dock.parent().hide()
    user.press("N")
    user.dock.parent().show()
    assert calls(user.review) == [None] * 3

    def full_disk(*_):
        raise StorageError("Cannot write <the store>: no space left.")

    monkeypatch.setattr(user.session.review.verdicts, "judge_all", full_disk)
    user.press("K")
    assert user.error == "Cannot write <the store>: no space left."
    assert user.review.selected.label == "1"


def test_the_gallery_shows_each_finding_best_first(user, tab):
    user.push(tab.gallery_toggle)
    gallery = tab.findings.gallery
    user.paint()
    user.settle()
    index = gallery.model().index(1, 0)
    assert index.data().startswith("2 ")
    red, green, _ = index.data(Qt.ItemDataRole.DecorationRole).pixmap(100).toImage().pixelColor(50, 50).getRgb()[:3]
    assert green > 2 * red
    QTest.mouseClick(gallery.viewport(), LEFT, NO_MODIFIER, gallery.visualRect(index).center())
    user.settle()
    assert is_in_view(user, MIDDLE)


def test_drawing_tools_change_findings_and_leave_the_camera_still(user, tab):
    view = user.view.bounds_um

    def use(tool, *stroke):
        user.choose(tab.tools, tool)
        user.drag(*stroke)
        assert (user.error, user.view.bounds_um) == ("", view)
        return user.review.selected

    drawn = use("Draw a missed", *circle(300, 720, 60))
    assert (drawn.label, drawn.call, drawn.size_mm) == ("D1", "tumour", pytest.approx(0.12, abs=0.01))
    assert use("Add to", *circle(380, 720, 60)).size_mm == pytest.approx(0.2, abs=0.01)
    assert use("Take from", *circle(420, 720, 70)).size_mm == pytest.approx(0.16, abs=0.01)
    assert use("Redraw", *circle(300, 720, 50)).size_mm == pytest.approx(0.1, abs=0.01)
    assert use("Set its size", (200, 720), (300, 600), (350, 720)).size_mm == pytest.approx(0.15, abs=0.005)
    user.choose(tab.tools, "Class as micro")
    assert user.stage == "at least pN1mi"
    user.choose(tab.tools, "Remove the lesion")

    user.click(*BIG[:2])
    use("Split", (400, 150), (400, 400), (400, 650))
    assert len(detected(user.review)) == 4
    user.answer_with("One deposit")
    use("Merge", *circle(*BIG[:2], 260))
    assert len(detected(user.review)) == 3

    use("Ruler", (200, 200), (500, 600))
    assert "0.50 mm" in user.notice
    user.press("Esc")
    user.drag((200, 200), (300, 200), (400, 200))
    assert user.view.bounds_um != view


def test_a_point_deleted_in_napari_comes_back(user, tab):
    points = user.layer("Tumour findings")
    points.selected_data = {0, 1}
    points.remove_selected()
    user.settle()
    assert len(points.data) == 3


def test_the_points_table_of_features_follows_the_list(user, tab):
    tab.thresholds.sliders["detector"].setValue(tab.thresholds.sliders["detector"].value() - 10)
    user.settle()
    features = user.layer("Tumour findings").features
    items = [item for item in user.review.items if item.source == "detector"]
    assert list(features["finding"]) == [item.label for item in items] != []
    assert list(features["size_mm"]) == [item.size_mm for item in items]


def test_a_pan_leaves_naparis_layer_list_alone_but_hiding_a_layer_reaches_it(user, tab):
    heard = []
    listener = user.viewer.layers.events.connect(lambda event: heard.append(event.type))
    try:
        for item in user.review.items[:3]:
            user.viewer.scene.camera.center, user.viewer.scene.camera.zoom = (item.y_um, item.x_um), 0.6
            user.seen_at(item.x_um, item.y_um)
            user.settle()
        assert not {"set_data", "reload"} & set(heard)
        user.press("H")
        assert "visible" in heard
    finally:
        user.viewer.layers.events.disconnect(listener)


def test_labels_stay_and_a_verdict_on_the_last_row_goes_back_to_what_is_required(user, tab):
    labels = {item.label: (round(item.x_um), round(item.y_um)) for item in detected(user.review)}
    user.press(".", ".", ".")
    assert user.review.selected.label == "3"
    user.press("N")
    assert user.review.selected.label == "1"
    user.press("K", "Q")
    assert {item.label: (round(item.x_um), round(item.y_um)) for item in detected(user.review)} == labels


def test_another_slides_list_starts_at_its_top(user, slides):
    for path in (slides.second, slides.first):
        user.scanned(path)
        for number in range(12):
            user.dock.commands.edit(lambda review, x=150 + 70 * number: review.verdicts.draw(circle(x, 780, 10)))
        user.dock.commands.go_to(None)
    bar = user.dock.review_tab.findings.table.verticalScrollBar()
    user.paint()
    bar.setValue(bar.maximum())
    assert bar.value() > 0
    user.press("PgDown")
    assert bar.value() == 0


def test_merging_across_a_gap_asks_whether_it_is_one_deposit(user, tab):
    user.press(".", "K", "K", "K")
    user.dock.report_tab.statements.treated.value = True
    for answer, largest_mm in (("Separate foci", 0.4), ("One deposit", 0.85)):
        user.viewer.reset_view()
        user.choose(tab.tools, "Merge")
        asked = user.answer_with(answer)
        user.drag((150, 130), (1090, 130), (1090, 500), (150, 620))
        assert "one contiguous deposit?" in asked[0]
        assert "fibrosis" in asked[0]
        assert user.review.deposits[0].size_mm == pytest.approx(largest_mm, abs=0.06)
    assert "fibrosis" in tab.inspector.facts.text()


def test_tumour_outside_the_node_is_placed_by_key_or_by_mouse(user, slides):
    user.scanned(slides.named("wide.svs"))
    tab, counts = user.dock.review_tab, user.dock.report_tab.counts
    user.dock.commands.edit(lambda review: review.nodes.reshape(review.state.sections[0], circle(400, 300, 180)))
    user.press("W", "W", ".", "K")
    assert tab.places.isVisible() and "with a number key" in user.notice
    user.press("Esc")
    assert "with a number key" not in user.notice
    assert "outside the nodes" in user.dock.report_tab.open_work.text()

    def select_and_ask():
        user.dock.commands.go_to(detected(user.review)[0])
        user.press("Shift+K")

    select_and_ask()
    user.press("3")
    assert (user.stage, "lymphovascular" in counts.text()) == ("pN0", True)
    select_and_ask()
    user.press("2")
    user.dock.commands.edit(lambda review: review.verdicts.accept_size(detected(review.state)[0]))
    assert (user.stage, counts.text()[:7]) == ("pN1mi", "2 nodes")
    user.dock.commands.go_to(detected(user.review)[0])
    user.choose(tab.places, "&1  Extension of Node 1")
    assert (user.stage, counts.text()[:7]) == ("pN1mi", "1 node:")
    assert user.dock.report_tab.statements.answers["extranodal_extension"].current_choice == "Present"


def test_next_goes_back_to_what_is_required_when_the_selected_finding_has_become_optional(user, tab, monkeypatch):
    monkeypatch.setattr("napari_histo_anomaly.review.queue.minor._CAPSULE_UM", 20)  # the slide is small
    lower_part = [(0, 300), (1200, 300), (1200, 900), (0, 900)]
    user.press(".", "K")
    user.dock.commands.go_to(next(item for item in detected(user.review) if item.label == "3"))
    assert user.review.selected.is_open
    user.dock.commands.edit(lambda review: review.nodes.reshape(review.state.sections[0], lower_part))
    user.press("W", "W")
    assert user.review.selected.group == "minor"
    user.press(".")
    assert user.review.selected.label == "2"


def test_one_key_spares_the_rest_of_a_positive_node(user, tab):
    user.press(".", "D")
    assert "no confirmed metastasis" in user.error
    user.press("K")
    assert tab.nothing_larger.isVisible()
    user.press("D")
    assert "That spares 2 findings" in user.notice and not user.review.open_items
    user.press("U")
    assert len(user.review.open_items) == 2


def test_the_next_deposit_outside_the_nodes_is_asked_about_at_once(user, tab):
    corner = [(0, 0), (150, 0), (150, 150), (0, 150)]
    user.dock.commands.edit(lambda review: review.nodes.reshape(review.state.sections[0], corner))
    user.press("A", "K")
    for _ in range(3):
        assert tab.places.isVisible()
        QTest.keyClick(tab.places, "3")
        user.settle()
    assert not tab.places.isVisible() and [each.place for each in user.review.deposits] == ["vessel"] * 3


def test_tumour_on_a_slide_without_a_node_makes_no_positive_node_in_the_colon_unasked(user, tmp_path):
    user.drop(write_svs(tmp_path / "fat.svs", np.full((900, 1200, 3), 243, np.uint8), 1.0))
    user.name_case("S-3", scheme="colorectal")
    user.dock.commands.edit(lambda review: review.verdicts.draw(circle(400, 300, 150)))
    user.press("W")
    asked = user.answer_with("It holds no node")
    user.press("W")
    assert "No node could be outlined" in asked[0] and not user.review.sections

    user.press("Space")
    user.press("2")  # as on a slide with a node
    assert [each.place for each in user.review.deposits] == ["nodule"]


@pytest.mark.parametrize(("answer", "examined"), [("It holds no node", []), ("It holds a node", [True])])
def test_a_slide_of_fat_adds_no_negative_node_unasked(user, tmp_path, answer, examined):
    user.drop(write_svs(tmp_path / "fat.svs", np.full((900, 1200, 3), 243, np.uint8), 1.0))
    user.press("W")

    def then_accept_that_it_was_not_scanned(box):
        next(each for each in box.buttons() if each.text().replace("&", "") == answer).click()
        QTimer.singleShot(0, lambda: examined and user.answer_with("Mark as examined"))

    user.answer(then_accept_that_it_was_not_scanned)
    user.press("W")

    assert [each.examined.holds_node for each in user.review.sections] == examined


def test_the_readers_name_is_asked_for_before_whether_a_slide_holds_a_node(user, tmp_path):
    user.drop(write_svs(tmp_path / "fat.svs", np.full((900, 1200, 3), 243, np.uint8), 1.0))
    user.press("W")
    user.workspace.reader.name = ""

    def type_name(dialog):
        dialog.findChild(QLineEdit).setText("Dr Li")
        QTest.keyClick(dialog, Qt.Key.Key_Return)
        user.answer_with("It holds no node")

    user.answer(type_name)
    user.press("W")

    assert (user.workspace.reader.name, user.review.sections) == ("Dr Li", ())


def test_a_verdict_that_has_to_ask_for_the_readers_name_still_goes_to_all_the_chosen_findings(user, tab):
    user.workspace.reader.name = ""
    user.press("A")
    chosen = len(user.state.chosen)

    user.answer_with_text("Dr Li")
    user.press("N")

    assert [item.call for item in detected(user.review)] == ["benign"] * chosen and chosen == 3


def test_the_inspectors_text_is_whole_in_a_small_window(user, tab):
    user.press(".", "K", ",")
    user.dock.commands.edit(lambda review: review.verdicts.draw(circle(600, 400, 60)))
    name = "the larger of the two blue sentinel nodes from the lower left axilla"
    user.dock.commands.edit(lambda review: review.nodes.rename(review.state.sections[0], name))
    user.settle()
    facts = tab.inspector.facts

    assert facts.height() >= facts.heightForWidth(facts.width())
