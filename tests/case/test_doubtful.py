import csv
import json

import pytest

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports import export
from napari_histo_anomaly.review import SlideReview, note_scan
from napari_histo_anomaly.slide import array_slide
from tests.doubts import checked, within
from tests.review import bench

BLURRED = (1700, 2400, 1000)
IN_NODES = within(bench.LEFT_NODE, bench.RIGHT_NODE)


def examined(slide=None, **readings):
    slide = slide or bench.slide()
    review = SlideReview(slide, [bench.scanned(slide), checked(slide, **readings)], reviewer="Dr Ås")
    bench.examine(review)
    return review


def headline(review):
    return Case.of(review).summary().stage.text


def closed(review):
    return SlideReview(review.info)


def test_a_doubtful_region_holds_the_stage_until_it_is_cleared_and_then_stays_in_the_headline():
    review = examined(blur=within(BLURRED))
    summary = Case.of(review).summary()
    assert (summary.stage.text, summary.open_work) == ("not staged, 1 open", ("1 doubtful region to look at",))
    assert [node.is_settled for node in summary.nodes] == [False, True]

    review.quality.answer(review.state.regions_to_clear[0], "cleared")
    assert headline(review).startswith("pN0; not seen by the models: 1")
    assert headline(review).endswith("% of Node 1 (out of focus, cleared by eye)")
    assert headline(closed(review)) == headline(review)
    review.undo()
    assert headline(review) == headline(closed(review)) == "not staged, 1 open"


def test_the_stage_waits_for_a_rescan():
    review = examined(ink=within(BLURRED))
    review.quality.answer(review.state.regions_to_clear[0], "rescan")
    assert Case.of(closed(review)).summary().open_work == ("1 doubtful region waiting for a rescan",)
    review.quality.answer(review.state.regions_to_clear[0], "cleared")
    assert bench.stage_of(review) == "pN0"


@pytest.mark.parametrize(
    ("answer", "status"), [(None, "not cleared"), ("cleared", "cleared by eye"), ("rescan", "rescan requested")]
)
def test_every_export_gives_the_cause_and_the_answer(tmp_path, answer, status):
    review = examined(fold=within(BLURRED))
    review.quality.answer(review.state.regions_to_clear[0], answer)
    texts = {
        kind: export(review, tmp_path / f"a.{kind}")[0].read_text("utf-8-sig")
        for kind in ("html", "txt", "csv", "geojson")
    }
    for kind in ("html", "txt"):
        assert f"in Node 1 (folded): {status}." in texts[kind]
        audit = export(review, tmp_path / f"audit.{kind}", audit=True)[0].read_text("utf-8-sig")
        assert "Doubtful region Q1" in audit and f"in Node 1: {status}{' (Dr Ås' if answer else '.'}" in audit
    (row,) = csv.DictReader(texts["csv"].splitlines())
    assert (row["finding"], row["status"], row["reason"]) == ("Q1", f"doubtful, {status}", "folded")
    marks = [each["properties"] for each in json.loads(texts["geojson"])["features"]]
    assert [each["metadata"] for each in marks if each["classification"]["name"] == "Doubtful"] == [
        {"Reason": "folded", "Status": status}
    ]


def test_away_from_the_nodes_only_what_could_be_a_node_is_work():
    assert headline(examined(blur=within((5500, 500, 400)))) == "pN0"
    (to_clear,) = examined(bench.slide(1), blur=within((5500, 500, 900))).state.regions_to_clear
    assert to_clear.where.endswith("outside the nodes")


def test_a_region_that_grows_needs_another_look_and_one_that_shifts_does_not():
    review = examined(blur=within(BLURRED))
    review.quality.answer(before := review.state.regions_to_clear[0], "cleared")
    review.set_map(checked(review.slide, blur=within((1750, 2400, 1000))))
    assert bench.stage_of(review) == "pN0"
    review.set_map(checked(review.slide, blur=within((1700, 2400, 1600))))
    assert bench.stage_of(review) == "not staged, 1 open"
    with pytest.raises(DataError, match="has changed"):
        review.quality.answer(before, "cleared")


def test_doubts_outlast_their_map():
    review = examined(blur=within(BLURRED))
    review.set_map(checked(review.slide, where=within(bench.RIGHT_NODE)))
    review.save()
    assert headline(review) == headline(closed(review)) == "not staged, 1 open"


def test_a_case_that_was_finished_without_a_check_keeps_its_stage_until_a_check_reopens_it():
    slide = bench.slide()
    review = bench.finish(SlideReview(slide, [bench.scanned(slide, bench.MICRO)]))
    assert headline(closed(review)) == "pN1mi; 1 slide not checked for blur, ink and other faults"
    note_scan(review.info, [checked(slide, pale=within((5000, 2400, 800)))])
    assert headline(closed(review)).startswith("at least pN1mi; not seen by the models: ")


def test_clearing_the_pixel_size_clears_no_blur():
    review = examined(cell_size=-1, blur=within(BLURRED))
    assert "it is about 16 µm/px" in review.state.caveats[0]
    review.quality.answer(review.state.regions_to_clear[0], "cleared")
    assert [(each.region.cause, each.is_open) for each in review.state.regions_to_clear] == [
        ("cell_size", False),
        ("blur", True),
    ]
    assert not review.state.caveats


def test_the_report_says_how_wrong_its_sizes_are_if_a_kept_pixel_size_is_wrong():
    review = examined(cell_size=-1)
    assert "correct the pixel size or confirm it" in review.state.steps[0].text
    review.quality.answer(review.state.regions_to_clear[0], "cleared")
    assert Case.of(review).summary().notes == ()
    review.verdicts.draw(bench.disc(*bench.MICRO))
    assert Case.of(review).summary().notes == (
        "Sizes on node.svs are measured at 8 µm/px. Its cells suggest 16, which would multiply them by 2.",
    )


def test_a_pen_mark_is_no_node_once_the_slide_is_checked():
    rgb = bench.pixels()
    rgb[10:110, 480:780] = 20
    slide = array_slide(rgb, bench.MPP)
    review = SlideReview(slide, [bench.scanned(slide)])
    assert any(each.outline.centroid.y < 1000 for each in review.state.sections)
    review.save()
    review.set_map(checked(slide, solid=IN_NODES))
    review.save()
    for each in (review, closed(review)):
        assert [round(node.outline.centroid.y, -2) for node in each.state.sections] == [2400, 2400]
