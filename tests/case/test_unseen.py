"""Tissue that the models did not see never passes for negative, whether the slide is open or closed."""

import numpy as np
import pytest

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review import SlideReview, note_scan, open_review
from napari_histo_anomaly.scan import SlideMap, empty_map, store_map
from tests.doubts import checked
from tests.findings.maps import GRID, discs
from tests.review.bench import LEFT_NODE, MICRO, case_of, examine, finish, model, review_of, scanned, slide

COLUMNS = np.indices(GRID.shape)[1]


def headline(review):
    on_screen = Case.of(review).summary().stage.text
    assert Case.of(SlideReview(review.info)).summary().stage.text == on_screen
    return on_screen.replace("not seen by the models: ", "")


def with_unreadable(*places):
    its_slide = slide()
    return SlideReview(
        its_slide, [scanned(its_slide, values=np.where(discs(*places) > 0.5, np.nan, 0)), checked(its_slide)]
    )


def test_unreadable_tissue_in_a_node_is_open_until_it_was_examined_elsewhere():
    review = with_unreadable((*LEFT_NODE[:2], 2650))
    left, right = review.state.sections
    (caveat,) = review.nodes.mark_examined(left)
    assert "could not be read: 5.52 mm² (5.52 mm² in this node)" in caveat
    assert "none of it in this node" in review.nodes.mark_examined(right)[0]
    assert headline(review) == "not staged, 1 open"
    assert review.state.unreadable_mm2(left) == pytest.approx(5.52, abs=0.01)
    assert [node.is_settled for node in Case.of(review).summary().nodes] == [False, True]
    with pytest.raises(DataError, match="No unreadable tissue"):
        review.nodes.mark_examined_elsewhere(right)

    review.nodes.mark_examined_elsewhere(left)
    assert headline(review) == "pN0; 69% of Node 1 (unreadable, examined elsewhere)"
    review.undo()
    assert headline(review) == "not staged, 1 open"


def test_a_deposit_that_borders_on_unreadable_tissue_may_be_of_any_larger_class():
    its_slide, hole = slide(), (MICRO[0] + 450, MICRO[1], 500)
    values = np.where(discs(hole) > 0.5, np.nan, discs(MICRO, (1700, 3000, 600)))
    review = finish(SlideReview(its_slide, [scanned(its_slide, values=values), checked(its_slide)]), accept=False)
    whole, cut_off = review.state.deposits
    assert (whole.near_boundary, cut_off.near_boundary) == (False, True)

    review.nodes.mark_examined_elsewhere(review.state.sections[0])
    review.verdicts.accept_size(review.state.item_of(whole))
    (step,) = Case.of(SlideReview(review.info)).summary().steps
    assert step.item.size_mm == cut_off.size_mm and "may go on in unreadable tissue" in step.text
    review.verdicts.accept_size(step.item)
    assert headline(review).startswith("pN1mi")
    assert "borders on unreadable tissue" in Case.of(review).summary().notes[0]


def test_the_statement_does_not_cover_damage_that_comes_later():
    review = finish(with_unreadable(MICRO))
    review.nodes.mark_examined_elsewhere(review.state.sections[0])
    assert headline(with_unreadable(MICRO)).startswith("pN0; 2% of Node 1")
    worse = with_unreadable(MICRO, (1700, 3000, 500))
    worse.save()
    assert headline(worse) == "not staged, 1 open"


def test_an_unreadable_area_that_may_hide_a_whole_node_is_open_too():
    review = finish(with_unreadable((3900, 4400, 760)))
    assert headline(review) == "not staged, 1 open"
    review.nodes.mark_examined_elsewhere(None)
    assert headline(review) == "pN0; 0.45 mm² outside the nodes (unreadable)"


def test_the_headline_names_what_was_not_scanned():
    its_slide = slide()
    assert headline(finish(SlideReview(its_slide))) == "pN0; this slide (not scanned)"
    review = SlideReview(its_slide, [scanned(its_slide, where=COLUMNS < 312)])
    review.save()
    assert headline(review).startswith("pN0; 50% of Node 2 (not scanned), ")


def test_the_headline_names_a_node_that_the_tissue_mask_missed():
    its_slide = slide()
    slide_map = SlideMap(model(), its_slide.fingerprint, its_slide.pixel_size, discs(LEFT_NODE) > 0)
    slide_map.put(GRID.box, discs()[None])
    review = finish(SlideReview(its_slide, [slide_map, checked(its_slide)]))
    assert ["bare glass" in "".join(each.examined.caveats) for each in review.state.sections] == [False, True]
    assert headline(review) == "pN0; 100% of Node 2 (taken for glass)"


def test_the_headline_names_a_foreign_slide_of_a_case():
    its_slide = slide(name="skin.svs")
    detector = model(channels=("tumor", "foreign"))
    foreign = SlideMap(detector, its_slide.fingerprint, its_slide.pixel_size, np.ones(GRID.shape, bool))
    foreign.put(GRID.box, np.stack([discs(), np.full(GRID.shape, 5)]))
    review = finish(SlideReview(its_slide, [foreign, checked(its_slide)]))
    assert "not to be trusted" in review.state.sections[0].examined.caveats[0]
    case_of(review, finish(review_of(MICRO, seed=1)))
    assert headline(review) == "pN1mi; skin.svs (unlike their training tissue)"


def test_a_rescan_at_the_right_pixel_size_reopens_the_case_and_measures_at_that_size():
    case = case_of(finish(review_of()), gross="2 nodes")
    closed = Case.named("S24-17")
    assert closed.summary().stage.text == "pN0"

    rescan = SlideReview(slide(mpp=16)).info
    slide_map = empty_map(slide(mpp=16), model())
    note_scan(rescan, [slide_map, checked(slide(mpp=16))], corrects_pixel_size=True)
    slide_map.put(slide_map.grid.box, discs((3000, 4800, 800), grid=slide_map.grid)[None])
    store_map(slide_map)  # and then the scan is killed

    assert closed.summary().stage.text == case.summary().stage.text == "not staged, 1 open"
    assert [round(item.size_mm, 2) for item in closed.reviews[0].state.open_items] == [0.8]

    still_at_the_old_size = finish(case.reviews[0])
    assert case.summary().open_work == ("1 slide scanned again at another pixel size",)
    assert "scanned again at 16 µm/px" in still_at_the_old_size.state.caveats[0]
    assert headline(finish(open_review(slide(mpp=16)))) == "pN1mi"


def test_a_scan_that_was_set_aside_stays_so_when_it_is_noted_again():
    review = review_of()
    examine(review)
    trial = scanned(review.slide, MICRO, by=model(name="trial"))
    note_scan(review.info, [trial])
    review.refresh()
    assert review.state.can_set_aside and headline(review) == "not staged, 1 open"
    review.verdicts.set_aside_earlier()
    note_scan(review.info, [trial])
    assert headline(review) == "pN0"
