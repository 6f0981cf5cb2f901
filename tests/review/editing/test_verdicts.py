import numpy as np
import pytest
import shapely

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports import thumbnail
from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.review import GapError, SlideReview, chosen_models, stored_info
from tests.doubts import checked
from tests.findings.maps import GRID, discs
from tests.review.bench import (
    ITC,
    MACRO,
    MICRO,
    RIGHT_MICRO,
    accept_sizes,
    at,
    disc,
    examine,
    finish,
    model,
    review_of,
    scanned,
    slide,
    stage_of,
)


def rows(review):
    return [(item.label, item.call, round(item.size_mm, 2)) for item in review.state.items]


def test_reopening_under_another_name_restores_verdicts_thresholds_and_models():
    review = review_of(MACRO, MICRO)
    review.set_map(scanned(review.slide, by=model("anomaly")))
    review.set_criteria("detector", Criteria(0.4, 0.1))
    review.verdicts.judge(review.state.items[0], "tumour")
    review.verdicts.set_note(review.state.items[1], "compare with level 2")

    again = review_of(MACRO, MICRO, name="renamed.svs")

    assert again.state.criteria["detector"] == Criteria(0.4, 0.1)
    assert rows(again) == rows(review)
    assert (again.state.items[0].verdict.reviewer, again.state.items[1].note) == ("Dr Ås", "compare with level 2")
    assert again.state.items[1].is_open
    assert [each.card.name for each in chosen_models(again.info.fingerprint).values()] == [
        "test detector",
        "test anomaly",
        "immunostain",
    ]
    assert stored_info(again.info.fingerprint).pixel_size.mpp == 8
    assert [item.call for item in review_of(MACRO, MICRO, seed=1).state.items] == [None, None]


def test_a_colleagues_note_leaves_the_verdict_in_its_authors_name():
    finish(review_of(MICRO, name="caf\udce9.svs"))
    colleague = SlideReview(slide(), reviewer="Dr Bell")
    colleague.verdicts.set_note(colleague.state.items[0], "agreed")
    assert colleague.state.items[0].verdict.reviewer == "Dr Ås"
    colleague.verdicts.judge(colleague.state.items[0], "benign")
    assert colleague.state.items[0].verdict.reviewer == "Dr Bell"


def test_a_scan_in_progress_fills_the_list():
    its_slide = slide()
    left = np.zeros(GRID.shape, bool)
    left[:, :200] = True
    slide_map = scanned(its_slide, MICRO, RIGHT_MICRO, where=left)
    review = SlideReview(its_slide, [slide_map, checked(its_slide)])
    selected = review.queue.step()
    assert "has not been scanned: 15.36 mm²" in review.state.caveats[0]

    slide_map.put(GRID.box, discs(MICRO, RIGHT_MICRO)[None])
    review.refresh()

    assert (len(review.state.items), review.state.selected.key, review.state.caveats) == (2, selected.key, [])


def test_another_slides_map_and_impossible_criteria_are_refused():
    review = review_of(MICRO)
    with pytest.raises(DataError, match="not of node"):
        review.set_map(scanned(slide(seed=1), MACRO))
    with pytest.raises(DataError, match="between 0 and 1"):
        review.set_criteria("detector", Criteria(float("nan")))
    assert rows(review) == [("1", None, 0.4)]


def test_a_size_near_a_boundary_is_flagged_until_the_user_settles_it():
    review = review_of((1500, 1250, 180), RIGHT_MICRO)
    assert [item.is_near_boundary(review.state.scheme) for item in review.state.items] == [False, True]
    review.verdicts.accept_size(finish(review, accept=False).state.items[0])
    assert stage_of(review) == "pN1mi"
    review.verdicts.judge(review.state.items[0], "benign")
    assert Case.of(review).summary().open_work == ("1 size from a model, on which the report rests, to accept",)
    review.verdicts.override(review.state.items[1], "micro")
    assert (stage_of(review), review.state.items[1].is_near_boundary(review.state.scheme)) == ("at least pN1mi", False)
    assert stage_of(accept_sizes(review)) == "pN1mi"


@pytest.mark.parametrize(
    "enlarge",
    [
        lambda review, item: review.verdicts.reshape(item, disc(*MACRO)),
        lambda review, item: review.verdicts.set_size(item, 2.1),
        lambda review, item: review.verdicts.draw(disc(2300, 2700, 1200)),
    ],
    ids=["redrawn", "ruler", "adjoined"],
)
def test_a_class_that_was_set_for_a_smaller_deposit_does_not_cap_a_larger_one(enlarge):
    review = finish(review_of((1700, 2700, 1980)))
    review.verdicts.override(review.state.items[0], "micro")
    enlarge(review, review.state.items[0])
    assert stage_of(accept_sizes(review)) == "pN1a"


def test_a_count_of_cells_outlasts_a_corrected_outline():
    review = finish(review_of(ITC))
    review.verdicts.override(review.state.items[0], "micro")
    review.verdicts.reshape(review.state.items[0], disc(*ITC[:2], 170))
    assert stage_of(review) == "pN1mi"


def test_the_ruler_sets_a_size():
    review = finish(review_of(MACRO))
    assert review.state.items[0].axis.length == pytest.approx(2100, abs=5)
    review.verdicts.set_size(review.state.items[0], 1.9, ruler=[(700, 2700), (2600, 2700)])
    assert (stage_of(review), review_of(MACRO).state.items[0].axis.bounds) == ("pN1mi", (700, 2700, 2600, 2700))
    with pytest.raises(DataError, match="cannot be the size"):
        review.verdicts.set_size(review.state.items[0], 1900)


def test_a_drawn_lesion_counts_and_can_be_removed():
    review = finish(review_of())
    review.verdicts.draw([(1000, 2000), (1300, 2400), (1300, 2000), (1000, 2400)])  # it crosses itself
    assert (rows(review), stage_of(review)) == ([("D1", "tumour", 0.5)], "pN1mi")
    review.verdicts.withdraw(review.state.selected)
    assert (rows(review), stage_of(review)) == ([], "pN0")


@pytest.mark.parametrize("outline", [[], [(0, 0), (5, 5)], [(0, 0), (5, 5), (9, 9)], disc(-900, -900, 100)])
def test_an_outline_that_encloses_nothing_is_refused(outline):
    with pytest.raises(DataError, match="encloses nothing"):
        review_of().verdicts.draw(outline)


def test_a_corrected_outline_is_measured_and_its_finding_does_not_come_back():
    review = finish(review_of(MACRO))
    review.verdicts.reshape(review.state.items[0], disc(1300, 2700, 600))
    assert (rows(review), stage_of(review)) == ([("1", "tumour", 0.6)], "pN1mi")
    assert review.state.items[0].outline.contains(shapely.Point(review.state.items[0].x_um, review.state.items[0].y_um))


@pytest.mark.parametrize("is_drawn", [True, False])
def test_a_slip_of_the_pen_that_was_corrected_closes_no_finding(is_drawn):
    review = review_of(ITC, MICRO)
    if is_drawn:
        review.verdicts.draw(disc(1800, 1300, 1500))
    else:
        review.verdicts.judge(at(review, ITC), "tumour")
        review.verdicts.reshape(at(review, ITC), disc(1800, 1300, 1500))
    review.verdicts.reshape(review.state.selected, disc(*ITC))
    assert [round(item.size_mm, 2) for item in review.state.open_items] == [0.4]


def test_split_parts_are_judged_and_measured_apart():
    review = review_of((1000, 2400, 1200), (2100, 2400, 1100))
    with pytest.raises(DataError, match="does not cut"):
        review.verdicts.split(review.state.items[0], [(1000, 2400), (1100, 2400)])
    review.verdicts.split(review.state.items[0], [(1575, 0), (1575, 4000)])
    assert [item.is_open for item in review.state.items] == [True, True]
    assert stage_of(finish(review)) == "pN1mi"
    review.verdicts.merge(review.state.items)
    assert (rows(review), stage_of(accept_sizes(review))) == ([("1", "tumour", 2.25)], "pN1a")
    review.undo()
    review.undo()
    assert stage_of(review) == "pN1mi"


APART = (4150, 2400, 300), (5950, 2400, 400)


def test_merging_asks_before_it_measures_across_a_gap():
    review = finish(review_of(*APART))
    with pytest.raises(GapError, match=r"one contiguous deposit\? As one, it measures 2.15 mm .* 0.40 mm"):
        review.verdicts.merge(review.state.items)
    review.verdicts.merge(review.state.items, contiguous=False)
    assert (rows(review), stage_of(review)) == ([("1", "tumour", 0.4), ("2", "tumour", 0.3)], "pN1mi")
    review.verdicts.merge(review.state.items, contiguous=True)
    assert (rows(review), stage_of(accept_sizes(review_of(*APART)))) == ([("1", "tumour", 2.15)], "pN1a")


def test_nor_is_a_gap_measured_by_drawing_or_redrawing():
    review, both = finish(review_of(APART[0])), disc(*APART[0]) | disc(*APART[1])
    with pytest.raises(GapError):
        review.verdicts.reshape(review.state.items[0], both)
    review.verdicts.reshape(review.state.items[0], both, contiguous=False)
    review.verdicts.draw(both)
    assert [round(each.size_mm, 2) for each in review.state.deposits] == [0.4, 0.3]


def test_merging_never_closes_an_unseen_finding_as_benign():
    review = review_of(MICRO, ITC)
    review.verdicts.judge(review.state.items[0], "benign")
    review.verdicts.merge(review.state.items, contiguous=True)
    assert [item.is_open for item in review.state.items] == [True]


def test_merging_never_shrinks_a_size_from_the_ruler():
    review = finish(review_of(MICRO, ITC))
    review.verdicts.set_size(review.state.items[0], 2.1)
    review.verdicts.merge(review.state.items, contiguous=True)
    assert stage_of(accept_sizes(review)) == "pN1a"


def test_a_withdrawn_verdict_is_open_again():
    review = finish(review_of(MICRO), "benign")
    review.verdicts.withdraw(review.state.items[0])
    assert stage_of(review) == "not staged, 1 open"


def test_a_thumbnail_shows_the_outline_and_no_mirrored_tissue():
    review = review_of((40, 40, 300))
    picture = thumbnail(review.slide, review.state.items[0], 100)
    assert picture.shape == (100, 100, 3)
    assert (picture[0, 0] == 255).all() and (picture == (255, 255, 0)).all(axis=2).any()


class TestUnfamiliarTissue:
    def review(self, detected, unfamiliar, where=None, **fields):
        its_slide = slide()
        anomaly = scanned(its_slide, *unfamiliar, by=model("anomaly", **fields))
        return SlideReview(its_slide, [anomaly, scanned(its_slide, *detected, where=where)])

    def test_what_the_detector_calls_normal_has_its_own_place(self):
        left = np.indices(GRID.shape)[1] < 200
        review = self.review([MACRO], [MACRO, MICRO, RIGHT_MICRO], where=left)
        review.verdicts.judge(review.state.items[0], "tumour")  # until then its node is unfamiliar as a whole
        groups = [(item.label, item.group) for item in review.state.items]
        assert groups == [("1", "tumour"), ("A2", "missed"), ("A1", "unfamiliar")]

    def test_what_the_detector_lists_is_not_listed_again(self):
        review = self.review([MICRO, RIGHT_MICRO], [MICRO, RIGHT_MICRO, ITC], max_findings=2)
        assert [round(item.size_mm, 2) for item in review.state.items if item.source == "anomaly"] == [0.15]

    def test_it_counts_only_once_confirmed(self):
        review = self.review([], [MICRO])
        examine(review)
        assert stage_of(review) == "pN0"
        review.verdicts.judge(review.state.items[0], "immunostain")
        assert stage_of(review) == "not staged, 1 open"
        review.verdicts.judge(review.state.items[0], "tumour")
        assert stage_of(accept_sizes(review)) == "pN1mi"

    def test_confirmed_tumour_explains_it_and_a_benign_finding_gives_it_back(self):
        review = self.review([MICRO, RIGHT_MICRO], [MICRO, RIGHT_MICRO, ITC])
        review.verdicts.judge(at(review, RIGHT_MICRO), "tumour")
        review.verdicts.judge(at(review, MICRO), "benign")
        rows = [(item.label, item.call, round(item.size_mm, 2)) for item in review.state.items]
        assert rows == [("1", "tumour", 0.5), ("2", "benign", 0.4), ("A1", None, 0.15), ("A2", None, 0.4)]
        review.verdicts.judge(review.state.items[-1], "benign")
        assert [item.call for item in review.state.items] == ["tumour", "benign", None, "benign"]
        assert review.state.open_items == []

    def test_merging_keeps_a_request_for_an_immunostain(self):
        review = self.review([], [MICRO, ITC])
        review.verdicts.judge(review.state.items[1], "immunostain")
        review.verdicts.merge(review.state.items, contiguous=True)
        assert [item.call for item in review.state.open_items] == ["immunostain"]

    def test_what_was_trimmed_from_it_leaves_the_detectors_finding_open(self):
        review = self.review([(*MACRO[:2], 250)], [MACRO])
        review.verdicts.judge(review.state.items[1], "tumour")
        review.verdicts.reshape(review.state.items[0], disc(1000, 2700, 150))
        assert [item.source for item in review.state.open_items] == ["detector"]

    def test_a_note_on_it_closes_nothing(self):
        review = self.review([], [MICRO])
        review.verdicts.set_note(review.state.items[0], "odd")
        review.set_map(scanned(review.slide, MICRO))
        assert [item.source for item in review.state.open_items] == ["detector"]

    def test_dismissing_a_wide_region_leaves_the_detectors_speck_in_it_open(self):
        review = self.review([(*MACRO[:2], 250)], [MACRO])
        review.verdicts.judge(review.state.items[1], "benign")
        assert at(review, MACRO).is_open


def test_repeating_a_call_keeps_the_stain_that_it_was_settled_on_and_another_call_drops_it():
    review = review_of(MICRO)
    review.verdicts.judge_all([at(review, MICRO)], "tumour", settled_on="CK.svs (immunostain)")
    review.verdicts.judge(at(review, MICRO), "tumour")
    assert any("was settled on CK.svs" in note for note in Case.of(review).summary().notes)
    review.verdicts.judge(at(review, MICRO), "benign")
    assert not any("was settled on" in note for note in Case.of(review).summary().notes)
