"""Unfamiliar tissue in the window: a node as a whole, the folded rows, and the inspector."""

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QLineEdit

from napari_histo_anomaly.exports import export
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.models.scores import SPOT_VARIANCE
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.scan import empty_map, open_map, store_map
from napari_histo_anomaly.slide import open_slide
from tests.doubts import checked
from tests.scanning import green_detector, node
from tests.scorers import colour_scorer
from tests.slides import write_svs


def listed(user):
    return [getattr(row, "label", None) or row.text for row in user.dock.review_tab.findings.table.model().rows]


def as_solid(path):
    """The real quality check takes noise for no tissue, and green for ink."""
    with open_slide(path) as slide:
        store_map(checked(slide))
    return path


def test_a_node_whose_findings_were_benign_takes_one_key_and_may_get_an_other_finding(user, slides, tmp_path):
    user.scanned(slides.chosen_for(as_solid(slides.first), colour_scorer(tmp_path, finds_green=True)))
    question, report = user.dock.whole_node, user.dock.report_tab
    assert "Much of Node 1 is unlike a healthy node" in user.dock.review_tab.notices.text()
    user.press("Space", "N", "N", "N")
    assert question.isVisible() and "Much of this node is unlike a healthy node" in question.text.text()
    assert report.nodes.table.item(0, 4).text() == user.review.whole_nodes[0].share_text != ""
    user.press("W")
    assert user.stage == "not staged, 1 open"

    user.dock.pages.to_review()
    user.press("O")
    assert user.stage == "not staged, 1 open"  # The first press only shows the node.
    user.press("O")
    assert user.stage == "pN0"
    user.press("U", "Shift+O", "2")
    assert (user.stage, report.other_findings.text()) == ("pN0", "Other findings: Granulomas (Node 1)")

    def type_finding(dialog):
        QTest.keyClicks(dialog.findChild(QLineEdit), "no known kind")
        QTest.keyClick(dialog.findChild(QLineEdit), Qt.Key.Key_Return)

    user.answer(type_finding)
    user.press("Shift+O", "3")
    assert user.review.other_findings == ["Granulomas", "no known kind"]
    user.press("Shift+O", "0")
    assert (user.stage, report.other_findings.isVisible()) == ("not staged, 1 open", False)


def test_optional_rows_are_folded_until_their_heading_is_clicked(user, tmp_path):
    path = write_svs(tmp_path / "odd.svs", node((400, 400, 90), (850, 500, 70), width=1200, height=900), 1.0)
    with open_slide(path) as slide:
        models = green_detector(tmp_path, "blind", gain=0.0, threshold=0.6), colour_scorer(tmp_path, finds_green=True)
        SlideReview(slide, [open_map(slide, each) for each in models]).save()
    user.scanned(as_solid(path))
    table, heading = user.dock.review_tab.findings.table, "Unfamiliar, and the detector calls it normal (2)"
    assert listed(user)[1:] == ["The models can miss tumour: examine every node.", f"▸ {heading}"]
    user.press(".")
    assert (user.state.selected, len(user.layer("Unfamiliar findings").data)) == (None, 0)

    user.click_cell(table, 2)
    user.press(".", "N")
    assert (listed(user), user.state.selected.label) == ([f"▾ {heading}", "A1", "A2"], "A2")
    assert len(user.layer("Unfamiliar findings").data) == 2
    user.click_cell(table, 0)
    assert (listed(user), user.state.selected) == ([f"▸ {heading}", "A1"], None)


def test_the_inspector_says_how_far_the_flows_disagree(user, slides):
    scorer = find_model("anomaly")
    healthy = scorer.card.healthy
    with open_slide(path := slides.chosen_for(slides.second, scorer)) as slide:
        slide_map = empty_map(slide, scorer)
    channels = np.zeros(slide_map.channels.shape, np.float32)
    shares = np.where(np.arange(slide_map.grid.cols) * slide_map.grid.cell_um < 600, 0.5, 0.99)
    channels[-1] = np.exp(np.interp(shares, healthy.shares, healthy.quantiles[SPOT_VARIANCE]))
    slide_map.put(slide_map.grid.box, channels, np.indices(slide_map.grid.shape)[0] * slide_map.grid.cell_um < 700)
    store_map(slide_map)
    user.drop(path)

    panel = user.dock.review_tab.inspector.disagreement
    user.click(250, 450)
    assert (panel.words.text(), panel.scale.share) == (
        "The scorer's models agree",
        pytest.approx(0.5, abs=0.01),
    )
    user.click(950, 450)
    assert panel.words.text() == "The scorer's models disagree"
    assert panel.scale.share == pytest.approx(0.99, abs=0.001)
    user.click(600, 860)
    assert not panel.isVisible()


def test_messages_call_a_node_what_its_case_does(user, slides, tmp_path):
    user.scanned(slides.chosen_for(as_solid(slides.first), colour_scorer(tmp_path, finds_green=True)))
    user.press("Space", "N", "N", "N")
    user.name_case("S-3", block="B2")
    assert "Much of B2, node 1 is unlike" in user.dock.review_tab.notices.text()
    assert user.dock.whole_node.text.text().startswith("B2, node 1: Much of this node")
    user.press("Shift+O", "2")
    assert user.notice.startswith("The report has your finding in B2, node 1.")
    user.workspace.handler(user.session.require_review().statements.state, user.review.sections[0])()
    assert user.error.startswith("B2, node 1 has no confirmed metastasis")
    (exported,) = export(user.workspace.case.of_shown_slide(), tmp_path / "a.geojson")
    assert "Much of B2, node 1 is unlike" in exported.read_text(encoding="utf-8")
