"""A size or a count from a model that the report rests on waits for one key, and no other does."""

import sqlite3
from contextlib import closing

import pytest

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.exports import export, report_text
from napari_histo_anomaly.review import SlideReview, verdicts_path
from napari_histo_anomaly.scan import empty_map
from tests.case.test_levels import SIDE_UM, he, keratin
from tests.exports.reading import text_of
from tests.findings.maps import discs
from tests.review.bench import MACRO, MICRO, RIGHT_MICRO, at, case_of, disc, finish, model, review_of, stage_of
from tests.sections import MPP


def confirmed(*places, seed=0):
    return finish(review_of(*places, seed=seed), accept=False)


def asked(review):
    return [step.why for step in Case.of(review).summary().steps if step.is_acceptance]


def accept_asked(*reviews):
    by_slide = {review.info.fingerprint: review for review in reviews}
    for step in Case.of(reviews[0], reviews).summary().steps:
        by_slide[step.slide.fingerprint].verdicts.accept_size(step.item)
    return Case.of(reviews[0], reviews).summary().stage.category


@pytest.mark.parametrize(
    ("places", "why", "stage"),
    [
        ([(1700, 2400, 2060)], ["2.06 mm, which decides the stage"], "pN1a"),
        ([(1700, 2400, 2900), RIGHT_MICRO], ["2.90 mm, which decides the stage"], "pN1a"),
        ([(1700, 2400, 900), MICRO, RIGHT_MICRO], ["0.90 mm, which decides the stage"], "pN1mi"),
        ([(1700, 2400, 100), (5000, 2400, 80)], ["0.10 mm, which is the largest deposit"], "pN0(i+)"),
        (
            [(1700, 2400, 1950), (5000, 2400, 1880)],
            ["1.95 mm, which decides the stage", "1.88 mm, which decides the stage"],
            "pN1mi",
        ),
    ],
)
def test_only_what_the_report_rests_on_is_asked(places, why, stage):
    review = confirmed(*places)
    assert asked(review) == why
    assert accept_asked(review) == stage


def test_four_positive_nodes_of_six_are_enough_for_pn2a():
    reviews = [confirmed(MACRO, RIGHT_MICRO, seed=seed) for seed in range(3)]
    assert len(case_of(*reviews).summary().steps) == 4
    assert accept_asked(*reviews) == "pN2a"


def test_another_site_has_only_its_largest_deposit_to_accept():
    review = confirmed(MACRO, RIGHT_MICRO)
    Case.of(review).set_procedure(scheme="other")
    assert accept_asked(review) == "tumour confirmed in 2 of 2 nodes"
    assert not at(review, RIGHT_MICRO).deposit.is_size_settled


def test_the_users_own_size_needs_no_acceptance_and_may_spare_the_others():
    review = confirmed(MICRO)
    review.verdicts.draw(disc(*RIGHT_MICRO))
    assert stage_of(review) == "pN1mi"
    review.verdicts.set_size(at(review, RIGHT_MICRO), 0.3)
    assert asked(review) == ["0.40 mm, which is the largest deposit"]


def test_an_accepted_size_is_open_again_once_its_deposit_grows_or_shrinks():
    review = finish(review_of((1100, 2400, 1200)))
    review.verdicts.draw(disc(2200, 2400, 1100))
    assert asked(review) == ["2.25 mm, which decides the stage"]
    assert review.state.deposits[0].axis.length == pytest.approx(2250, abs=5)
    assert accept_asked(review) == "pN1a"
    review.verdicts.withdraw(at(review, (2500, 2400)))
    assert asked(review) == ["1.20 mm, which decides the stage"]


@pytest.mark.parametrize(("was_accepted", "stage"), [(True, "pN1a"), (False, "at least pN1mi")])
def test_a_case_of_the_last_release_keeps_its_verdicts_and_what_was_accepted(was_accepted, stage):
    review = finish(review_of(MACRO), accept=was_accepted)
    with closing(sqlite3.connect(verdicts_path())) as database, database:
        database.execute("UPDATE entries SET body = json_remove(body, '$.accepted_mm', '$.is_provisional')")
    summary = Case.of(SlideReview(review.info)).summary()
    assert (summary.stage.category, summary.stage.positive) == (stage, 1)
    assert ("1 size from a model, on which the report rests" in report_text(summary)) != was_accepted


def stained(third_um):
    return finish(keratin((1300, 1500, 110), (1800, 1500, 108), (1500, 2100, third_um)), accept=False)


@pytest.mark.parametrize(("third_um", "stage"), [(85, "pN0(i+)"), (105, "pN1mi")])
def test_an_estimate_of_cells_that_decides_the_stage_takes_one_key(third_um, stage):
    review = stained(third_um)
    (step,), cells = Case.of(review).summary().steps, sum(item.cell_count for item in review.state.items)
    assert cells == pytest.approx(200, abs=20)
    assert step.text == f"Finding K1 (about {cells} cells in Node 1): accept the count, or give your own"
    assert stage_of(review) == "not staged, 1 open"
    assert accept_asked(review) == stage


def test_the_question_on_a_count_of_cells_calls_the_node_what_its_case_does():
    (step,) = case_of(stained(85), block="A1").summary().steps
    assert "cells in A1, node 1)" in step.text


def test_the_users_total_stands_until_the_findings_change():
    review = stained(85)
    first, second, third = review.state.items
    review.verdicts.set_section_cells(first, 400)
    assert accept_asked(review) == "pN1mi"
    assert "about 400 tumour cells" in report_text(Case.of(review).summary())
    review.verdicts.judge_all([second, third], "benign")
    assert [step.task for step in Case.of(review).summary().steps] == ["count"]
    assert accept_asked(review) == "pN0(i+)"


@pytest.mark.parametrize("is_same", [True, False])
def test_a_matched_stain_offers_its_size_and_taking_it_settles_both(is_same, tmp_path):
    its_slide, stain = he().slide, finish(keratin((1500, 1500, 280)), accept=False)
    slide_map = empty_map(its_slide, model(mpp=MPP))
    slide_map.put(slide_map.grid.box, discs((SIDE_UM - 1500, 1500, 600), grid=slide_map.grid)[None])
    first = finish(SlideReview(its_slide, [slide_map]), accept=False)
    case = case_of(first, stain, block="A1")
    case.matcher.decide(case.summary().proposals[0], is_same)

    (step,), offers = case.summary().steps, case.summary().stain_sizes
    assert bool(offers) == is_same
    if is_same:
        assert offers[step.key].size_mm == pytest.approx(0.28, abs=0.01)
        first.verdicts.take_size(step.item, *offers[step.key])
        assert case.summary().stage.category == "pN1mi"
        text = report_text(case.summary())
        assert f"Largest confirmed deposit: {offers[step.key].size_mm:.2f} mm" in text
        assert "has its size from A1 L4 CK.svs" in text
        page = text_of(*export(case, tmp_path / "report.html"))
        assert "The size is that of the stained cells on A1 L4 CK.svs (immunostain), not of this outline." in page
