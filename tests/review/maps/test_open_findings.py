"""No slider, model, pixel size or lost map hides an open finding or alters a verdict."""

import tempfile
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.geometry import Grid, PixelSize
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.scan import SlideMap, store_map
from tests.findings.maps import GRID, discs
from tests.review.bench import (
    ITC,
    MACRO,
    MICRO,
    RIGHT_MICRO,
    accept_sizes,
    at,
    case_of,
    examine,
    finish,
    model,
    review_of,
    scanned,
    slide,
    stage_of,
)

FAINT = (2600, 2400, 300, 0.6)


@pytest.mark.parametrize("criteria", [Criteria(0.9), Criteria(0.5, 0.35), Criteria(0.45, 0.35)])
def test_a_finding_that_the_criteria_hide_stays_open(criteria):
    review = review_of(RIGHT_MICRO, FAINT)
    review.verdicts.judge(at(review, RIGHT_MICRO), "benign")
    examine(review)
    review.set_criteria("detector", criteria)

    assert at(review, FAINT) is None
    assert stage_of(review) == "not staged, 1 open"
    assert "1 open finding off the list" in review.state.notices_among(attrgetter("title"))[0]


@given(st.integers(0, 1000), st.sampled_from([-15, 0, 20]))
@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_in_a_crowd_a_verdict_closes_one_finding_and_renumbers_none(monkeypatch, tmp_path, seed, offset_um):
    monkeypatch.setenv("HISTO_ANOMALY_HOME", tempfile.mkdtemp(dir=tmp_path))
    its_slide, values = slide(), discs()
    values[100:112, 100:112] = np.random.default_rng(seed).random((12, 12)) ** 3
    review = SlideReview(its_slide, [scanned(its_slide, values=values, by=model(outline_offset_um=offset_um))])
    before = [(item.label, item.x_um, item.y_um) for item in review.state.items]
    for judged, item in enumerate(review.state.items[::-1], 1):
        review.verdicts.judge(item, "benign")
        assert len(review.state.open_items) == len(before) - judged
        assert [(item.label, item.x_um, item.y_um) for item in review.state.items] == before


def test_a_lower_threshold_opens_more():
    review = finish(review_of((2600, 2400, 300, 0.4)))
    assert stage_of(review) == "pN0"
    review.set_criteria("detector", Criteria(0.3))
    assert stage_of(review) == "not staged, 1 open"


def test_a_low_threshold_cannot_sink_an_open_speck_into_a_benign_neighbour():
    speck = (1700 + 1050 + 70, 2700, 40)
    review = review_of(MACRO, speck)
    review.verdicts.judge(at(review, MACRO), "benign")
    review.set_criteria("detector", Criteria(0.36))
    assert [round(item.size_mm, 2) for item in review.state.open_items] == [0.04]
    assert len(SlideReview(review.info).state.open_items) == 1


@pytest.mark.parametrize("threshold", [0.42, 0.6, 0.98, 0.999])
def test_no_slider_changes_a_verdict(threshold):
    review = finish(review_of(MACRO, ITC))
    before = [item.verdict for item in review.state.items]
    review.set_criteria("detector", Criteria(threshold, 1.0))
    assert [item.verdict for item in review.state.items] == before
    assert stage_of(review) == "pN1a"


def test_a_deposit_confirmed_too_small_at_a_raised_threshold_stays_open():
    review = review_of((1700, 2400, 2020))
    review.set_criteria("detector", Criteria(0.6))
    review.verdicts.judge(review.state.items[0], "tumour")
    examine(review)
    assert stage_of(review) == "at least pN1mi"
    review.set_criteria("detector", Criteria(0.5))
    review.verdicts.judge(review.state.open_items[0], "tumour")
    review.verdicts.accept_size(review.state.items[0])
    assert (stage_of(review), len(review.state.items)) == ("pN1a", 1)


def test_a_benign_finding_comes_back_only_when_it_has_grown_well_beyond_its_verdict():
    review = finish(review_of(MICRO), "benign")
    review.set_map(scanned(review.slide, (1510, 1250, 440), by=model(name="second")))
    assert stage_of(review) == "pN0"
    review.set_map(scanned(review.slide, (1500, 1250, 700), by=model(name="third")))
    (back,) = review.state.open_items
    assert (back.status, stage_of(review)) == ("Review again", "not staged, 1 open")


@pytest.mark.parametrize(("diameter_um", "expected"), [(400, "pN1mi"), (150, "pN0(i+)")])
def test_calling_the_growth_benign_closes_it_and_keeps_the_tumour_inside_it(diameter_um, expected):
    review = finish(review_of((1500, 1250, diameter_um)))
    review.set_map(scanned(review.slide, (1500, 1250, 900), by=model(name="second")))
    review.verdicts.judge(review.state.open_items[0], "benign")
    assert stage_of(review) == expected


def test_another_model_leaves_the_first_ones_findings_open_until_they_are_set_aside():
    review = review_of(MICRO, RIGHT_MICRO, ITC)
    examine(review)
    review.set_map(scanned(review.slide, RIGHT_MICRO, by=model(name="second")))
    assert [(item.group, round(item.size_mm, 2)) for item in review.state.items] == [
        ("tumour", 0.5),
        ("earlier", 0.4),
        ("earlier", 0.15),
    ]
    review.verdicts.judge(at(review, RIGHT_MICRO), "benign")
    review.verdicts.judge(at(review, MICRO), "benign")
    assert stage_of(review) == "not staged, 1 open"

    review.verdicts.set_aside_earlier()
    assert stage_of(review) == "pN0"
    assert [(each.model, each.findings) for each in review.state.dismissals] == [("test detector", 1)]
    review.undo()
    assert stage_of(review) == "not staged, 1 open"


def test_clearing_the_maps_leaves_findings_open_until_the_rescan_reaches_them():
    examine(review_of(MICRO, RIGHT_MICRO))
    its_slide = slide()
    assert stage_of(SlideReview(its_slide)) == "not staged, 2 open"

    left = np.indices(GRID.shape)[1] < 200
    review = SlideReview(its_slide, [scanned(its_slide, MICRO, RIGHT_MICRO, where=left)])
    review.save()
    assert [item.group for item in review.state.items] == ["tumour", "earlier"]
    with pytest.raises(DataError, match="Finish this model's scan"):
        review.verdicts.set_aside_earlier()
    assert stage_of(SlideReview(its_slide)) == "not staged, 2 open"


@pytest.mark.parametrize("is_on_screen", [False, True])
def test_a_scan_that_was_cut_short_elsewhere_holds_up_the_stage(is_on_screen):
    its_slide, columns = slide(), np.indices(GRID.shape)[1]
    review = SlideReview(its_slide, [scanned(its_slide, where=columns < 0)])
    examine(review)
    case_of(review)
    case = Case.named("S24-17", [review] if is_on_screen else [])
    assert case.summary().stage.category == "pN0"

    store_map(scanned(its_slide, MICRO, RIGHT_MICRO, where=columns < 200))
    assert case.summary().stage.category == "not staged, 1 open"
    case.reviews[0].verdicts.judge(case.reviews[0].state.items[0], "benign")
    assert case.summary().stage.category == "pN0"
    store_map(scanned(its_slide, MICRO, RIGHT_MICRO))
    assert case.summary().stage.category == "not staged, 1 open"


def test_lowering_the_threshold_on_a_half_scanned_slide_invents_nothing():
    its_slide = slide()
    review = SlideReview(its_slide, [scanned(its_slide, MICRO, where=np.indices(GRID.shape)[1] < 200)])
    review.save()
    review.set_criteria("detector", Criteria(0.1))
    review.refresh()
    assert len(review.state.items) == len(SlideReview(its_slide).state.items) == 1
    assert SlideReview(its_slide).state.items[0].size_mm == pytest.approx(0.56, abs=0.02)


def test_a_new_pixel_size_keeps_places_and_sizes_and_asks_for_confirmation():
    review = review_of((1700, 2700, 1200), RIGHT_MICRO)
    review.verdicts.judge(review.state.items[0], "tumour")
    examine(review)

    doubled = SlideReview(slide(mpp=16))
    confirmed, left_open = doubled.state.items

    assert (confirmed.x_um, confirmed.size_mm) == (2 * review.state.items[0].x_um, review.state.items[0].size_mm)
    assert left_open.x_um == pytest.approx(2 * RIGHT_MICRO[0], abs=32)
    assert (confirmed.status, stage_of(doubled)) == ("Review again", "at least pN1mi")
    doubled.verdicts.judge(confirmed, "tumour")
    doubled.verdicts.judge(left_open, "benign")
    assert (round(doubled.state.items[0].size_mm, 2), stage_of(accept_sizes(doubled))) == (
        2.4,
        "pN1a",
    )


def test_open_findings_follow_their_pixels_from_oblong_to_square():
    square = slide()
    oblong = SlideReview(square).info.model_copy(update={"pixel_size": PixelSize(8, 4)})
    grid = Grid(150, 400, 16.0)
    slide_map = SlideMap(model(), square.fingerprint, oblong.pixel_size, np.ones(grid.shape, bool))
    slide_map.put(grid.box, discs((3000, 1000, 200), grid=grid)[None])
    SlideReview(oblong, [slide_map]).save()

    (item,) = SlideReview(square).state.items
    assert (item.x_um, item.y_um) == pytest.approx((3000, 2000), abs=32)


def test_an_unscanned_slide_is_not_staged_and_says_why():
    review = SlideReview(slide())
    assert stage_of(review) == "not staged, 2 open"
    assert review.nodes.mark_examined(review.state.sections[0]) == ["The detector has not scanned this slide."]


CRITERIA = st.builds(Criteria, st.floats(0.05, 0.999), st.floats(0, 1))


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(CRITERIA, st.integers(0, 3), st.booleans()), max_size=4))
def test_no_sequence_of_sliders_and_models_closes_a_finding_that_was_never_shown(monkeypatch, tmp_path, steps):
    monkeypatch.setenv("HISTO_ANOMALY_HOME", tempfile.mkdtemp(dir=tmp_path))
    review = review_of(MICRO, ITC, FAINT, RIGHT_MICRO)
    examine(review)
    for number, (criteria, index, swap_model) in enumerate(steps):
        if swap_model:
            review.set_map(scanned(review.slide, MICRO, by=model(name=f"model {number}")))
        review.set_criteria("detector", criteria)
        if on_the_left := [item for item in review.state.items if item.x_um < 4000]:
            review.verdicts.judge(on_the_left[index % len(on_the_left)], "benign")
        assert any(item.x_um > 4000 for item in review.state.open_items)
        assert Case.of(review).summary().stage.open
