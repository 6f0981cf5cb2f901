"""A stain that a slide's case states."""

import pytest

from napari_histo_anomaly.case import Case, place_slides
from napari_histo_anomaly.case.levels.counterparts import can_settle
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review import SlideReview, note_stain, open_review, staining_of, stored_info
from napari_histo_anomaly.schemes.stain_names import stain_of
from napari_histo_anomaly.slide import array_slide
from tests.review.bench import finish, placement_for
from tests.sections import MPP, drawn_node, restained


def stated(stain, rgb, **fields):
    review = SlideReview(array_slide(rgb, MPP))
    place_slides([placement_for(review, block="A1", stain=stain, **fields)])
    return open_review(review.slide)


@pytest.mark.parametrize(
    ("names", "in_carcinoma", "in_melanoma"),
    [
        (["H&E", "HE", "h+e", "H & E stain", "Haematoxylin and eosin"], "he", "he"),
        (["AE1/AE3", "CK AE1/3", "pan-CK", "Cytokeratin", "CAM5.2", "CK19 IHC", "CK8/18"], "immunostain", "other"),
        (["S-100", "SOX10", "Melan-A", "HMB45"], "other", "immunostain"),
        (["CD3", "PAS", "Ki-67", "CD3/CK", "check"], "other", "other"),
    ],
)
def test_only_a_marker_of_the_cases_tumour_is_read_as_an_immunostain(names, in_carcinoma, in_melanoma):
    readings = {(stain_of(name, "carcinoma"), stain_of(name, "melanoma")) for name in names}
    assert readings == {(in_carcinoma, in_melanoma)}


def test_a_stated_stain_answers_what_the_colours_leave_open_and_chooses_the_scan():
    rgb = restained(drawn_node(0))
    assert not staining_of(array_slide(rgb, MPP)).is_certain
    review = stated("AE1/AE3", rgb)
    assert (review.state.staining.title, can_settle(review.state)) == ("AE1/AE3 immunostain", True)
    assert (staining_of(review.slide).stain, staining_of(review.slide).is_certain) == ("immunostain", True)

    review.stain.confirm_control()
    Case.of(review).change_slide(review.info.fingerprint, stain="CK19")
    assert (review.state.staining.antibody, review.state.staining.control) == ("CK19", None)
    Case.of(review).set_procedure(scheme="melanoma")
    assert (staining_of(review.slide).stain, can_settle(review.state)) == ("other", False)


@pytest.mark.parametrize(
    ("stain", "rgb", "read_as", "why"),
    [
        ("CK", drawn_node(0), "immunostain", "say otherwise"),
        ("H&E", restained(drawn_node(0)), "he", "say otherwise"),
        ("IHC", restained(drawn_node(0)), "immunostain", "is not known"),
        ("GATA3", restained(drawn_node(0)), "other", "is not known"),
    ],
    ids=["keratin", "H&E", "no antibody", "unknown"],
)
def test_a_disagreement_is_a_question_until_it_is_answered(stain, rgb, read_as, why):
    review = stated(stain, rgb)
    review.stain.name_antibody("x")
    for each in (review, SlideReview(stored_info(review.info.fingerprint))):
        assert (each.state.staining.stain, each.state.steps[0].task) == (read_as, "stain")
        assert why in each.state.staining.question

    review.stain.set("he")
    assert (staining_of(review.slide).stain, staining_of(review.slide).is_certain) == ("he", True)
    Case.of(review).change_slide(review.info.fingerprint, stain="CK7")
    assert (review.state.staining.stain, review.state.staining.is_certain) == ("immunostain", False)


def test_a_scan_that_was_told_another_stain_raises_the_question():
    review = stated("CK", restained(drawn_node(0)))
    note_stain(review.info.fingerprint, "he")
    assert (staining_of(review.slide).stain, staining_of(review.slide).is_certain) == ("immunostain", False)


def test_a_stain_that_does_not_mark_the_tumour_clears_nothing():
    review = finish(stated("CD3", restained(drawn_node(0))))
    assert (review.state.staining.title, can_settle(review.state)) == ("CD3", False)
    assert Case.of(review).summary().stage.category == "not staged, 1 open"
    with pytest.raises(DataError, match="CD3 does not mark"):
        review.stain.set("immunostain")
