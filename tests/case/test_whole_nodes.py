"""A node of which much is unfamiliar is one piece of open work, and what the user finds in it reaches every export."""

import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
import tifffile

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports import export, report_text
from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.review import SlideReview, note_scan
from napari_histo_anomaly.scan import store_map
from tests.doubts import checked, within
from tests.exports.reading import text_of
from tests.findings.maps import GRID
from tests.review.bench import (
    LEFT_NODE,
    MACRO,
    RIGHT_MICRO,
    RIGHT_NODE,
    accept_sizes,
    at,
    case_of,
    disc,
    examine,
    model,
    scanned,
    slide,
    stage_of,
)

GRANULOMAS = [(1700 + x, 2400 + y, 420) for x in (-800, -270, 270, 800) for y in (-800, -270, 270, 800)]
"""Specks that take up 31% of the left node."""


def review_with(*unfamiliar, detected=(), where=None, solid=LEFT_NODE):
    its_slide = slide()
    scorer = scanned(its_slide, *unfamiliar, by=model("anomaly", max_findings=10), where=where)
    maps = [scanned(its_slide, *detected), scorer, checked(its_slide, solid=within(solid, RIGHT_NODE))]
    return SlideReview(its_slide, maps, reviewer="Dr Ås")


def asked(review):
    return [step.section.number for step in review.state.steps if step.task == "unfamiliar"]


def shares(review):
    return [each.share for each in review.state.whole_nodes]


def left(review):
    return review.state.sections[0]


def test_a_changed_node_is_one_step_in_place_of_its_specks():
    review = review_with(*GRANULOMAS, RIGHT_MICRO)
    examine(review)
    assert shares(review) == pytest.approx([0.31, 0.06], abs=0.015)
    (step,) = review.state.steps
    assert step.text.startswith("Node 1: Much of this node is unlike a healthy node (3")
    assert [round(item.x_um, -2) for item in review.state.items] == [5000]
    assert stage_of(review) == "not staged, 1 open"
    assert "Node 1: Nothing confirmed yet" in report_text(Case.of(review).summary())

    review.whole_nodes.answer(left(review))
    assert (stage_of(review), len(review.state.items)) == ("pN0", 1)
    text = report_text(Case.of(review).summary(), audit=True)
    assert "unlike a healthy node. The reader has looked" in text and "Looked at as a whole by Dr Ås" in text
    review.undo()
    assert asked(review) == [1]
    review.redo()
    assert asked(review) == []


def test_only_confirmed_tumour_explains_it():
    review = review_with(MACRO, detected=[MACRO])
    assert (asked(review), [item.source for item in review.state.items]) == ([1], ["detector"])
    for call, expected in (("immunostain", [1]), ("benign", [1]), ("tumour", [])):
        review.verdicts.judge(review.state.items[0], call)
        assert asked(review) == expected
        assert shares(review) == pytest.approx([0.49, 0], abs=0.02)


def test_a_large_deposit_that_the_detector_missed_keeps_its_row_and_one_verdict_settles_both():
    review = review_with(MACRO)
    assert asked(review) == [1]
    review.verdicts.judge(at(review, MACRO), "tumour")
    examine(accept_sizes(review))
    assert stage_of(review) == "pN1a"


def test_fat_waters_down_no_share():
    assert shares(review_with((1700, 2400, 700), solid=(1700, 2400, 1000))) == pytest.approx([0.49, 0], abs=0.04)


def test_no_slider_changes_a_share_or_closes_a_step():
    review = review_with(*GRANULOMAS)
    before = shares(review)
    review.set_criteria("anomaly", Criteria(0.9999, 2, score="variance"))
    assert (shares(review), asked(review)) == (before, [1])
    reopened = SlideReview(review.slide, [*review.maps.values(), review.quality.map])
    assert (shares(reopened), asked(reopened)) == (before, [1])


def test_a_half_scanned_node_says_so_and_asks_only_once_the_rest_cannot_matter():
    rows = np.indices(GRID.shape)[0] * GRID.cell_um
    begun = review_with(LEFT_NODE, where=rows < 1200)
    assert (begun.state.whole_nodes[0].share_text[-8:], asked(begun)) == ("% so far", [])
    assert shares(begun) == [pytest.approx(1, abs=0.1), None]
    assert asked(review_with(LEFT_NODE, where=rows < 2400)) == [1]


def test_it_holds_on_a_closed_slide_and_while_another_scan_is_unfinished():
    review = review_with(*GRANULOMAS)
    examine(review)
    case_of(review)
    closed = Case.named("S24-17").summary()
    assert (closed.open_work, closed.nodes[0].wholes[0].share) == (
        ("1 node largely unlike a healthy node, to look at",),
        shares(review)[0],
    )
    assert asked(SlideReview(review.slide)) == [1]

    other = model("anomaly", "another scorer")
    review.set_map(scanned(review.slide, by=other, where=np.indices(GRID.shape)[0] < 200))
    review.save()
    assert (asked(review), Case.named("S24-17").summary().stage.open) == ([1], 1)
    review.set_map(scanned(review.slide, by=other))
    assert asked(review) == []


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_scan_outside_the_window_reopens_a_finished_case(is_killed):
    review = review_with(where=np.zeros(GRID.shape, bool))
    examine(review)
    assert case_of(review).summary().stage.category == "pN0"
    slide_map = scanned(review.slide, LEFT_NODE, by=review.maps["anomaly"].model)
    store_map(slide_map) if is_killed else note_scan(review.info, [slide_map])
    assert Case.named("S24-17").summary().stage.category == "not staged, 1 open"


def test_the_pixel_flow_neither_opens_nor_closes_it():
    review = review_with(where=np.zeros(GRID.shape, bool))
    review.save()
    slow = scanned(review.slide, LEFT_NODE, by=model("anomaly", "slow", whole_slide=False))
    note_scan(review.info, [slow])
    review.set_map(slow)
    assert shares(review) == [None, None]


def test_an_answer_stays_with_its_tissue():
    review = review_with(LEFT_NODE, RIGHT_NODE)
    nodes, answers = review.nodes, review.whole_nodes

    def findings():
        return [each.findings for each in review.state.whole_nodes]

    answers.answer(left(review), "lymphoma")
    nodes.reshape(left(review), disc(*LEFT_NODE[:2], 3150))
    assert asked(review) == [2]
    nodes.merge(review.state.sections)
    assert (asked(review), findings()) == ([1], [["Lymphoma suspected"]])
    answers.answer(left(review))
    assert (asked(review), findings()) == ([], [["Lymphoma suspected"]])
    review.undo()
    review.undo()

    nodes.split(left(review), shapely.LineString([(0, 2600), (3600, 2600)]))
    assert (asked(review), findings()) == ([2], [["Lymphoma suspected"], [], ["Lymphoma suspected"]])
    answers.withdraw(left(review))
    assert (asked(review), findings()) == ([1, 2], [[], [], ["Lymphoma suspected"]])

    nodes.remove(review.state.sections[2])
    assert Case.of(review).summary().other_findings == ["Lymphoma suspected (outside the nodes)"]
    answers.withdraw(None)
    assert review.state.other_findings == []


def test_an_answer_follows_a_corrected_pixel_size():
    review = review_with(LEFT_NODE)
    review.whole_nodes.answer(left(review), "granulomas")
    examine(review)
    halved = review.info.model_copy(update={"pixel_size": replace(review.info.pixel_size, x_um=4, y_um=4)})
    assert [each.findings for each in SlideReview(halved).state.whole_nodes] == [["Granulomas"], []]


@pytest.mark.parametrize(("finding", "message"), [("other", "Say in a few words"), ("sarcoid", "Choose from")])
def test_an_empty_or_unknown_finding_is_refused(finding, message):
    review = review_with(LEFT_NODE)
    with pytest.raises(DataError, match=message):
        review.whole_nodes.answer(left(review), finding, "  ")
    assert asked(review) == [1]


def test_every_export_carries_an_other_finding_as_text_and_the_stage_does_not_count_it(tmp_path):
    review, typed = review_with(*GRANULOMAS), '=<b>Silikon</b> & "Rußpigment" 硅'
    review.whole_nodes.answer(left(review), "other", typed)
    review.whole_nodes.answer(review.state.sections[1], "lymphoma")
    examine(review)
    assert stage_of(review) == "pN0"

    def written(suffix):
        return export(review, tmp_path / f"a{suffix}", audit=True)[0]

    share, text = review.state.whole_nodes[0].share_text, written(".txt").read_text(encoding="utf-8")
    assert f"not counted in the stage: {typed} (Node 1); Lymphoma suspected (Node 2)" in text
    assert "Node 2: No metastasis; Lymphoma suspected" in text
    assert f"Unfamiliar tissue: {share}" in text
    assert f"Node 1 No metastasis; {typed} Node 2" in text_of(written(".html"))
    assert "<b>" not in written(".html").read_text(encoding="utf-8")

    rows = csv.DictReader(written(".csv").read_text(encoding="utf-8-sig").splitlines())
    assert sorted((row["node"], row["status"], row["reason"], row["note"]) for row in rows) == [
        ("Node 1", "other finding", "Other", f"'{typed}"),
        ("Node 1", "unlike a healthy node, looked at", "", ""),
        ("Node 2", "other finding", "Lymphoma suspected", ""),
    ]
    features = [each["properties"] for each in json.loads(written(".geojson").read_bytes())["features"]]
    names = {each["name"] for each in features if each["classification"]["name"] == "Other finding"}
    assert names == {typed, "Lymphoma suspected"}
    assert names <= {each.get("Name") for each in ElementTree.parse(written(".xml")).iter("Annotation")}
    with tifffile.TiffFile(written(".ome.tif")) as tiff:
        description = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Description").text
    assert all(name in description for name in names)
