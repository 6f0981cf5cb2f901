import numpy as np
import pytest
import shapely

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review import Case, Procedure, SlideReview, list_cases
from napari_histo_anomaly.scan import SlideMap
from napari_histo_anomaly.slide import array_slide, open_slide
from tests.findings.maps import GRID, discs
from tests.review.bench import (
    LEFT_NODE,
    MACRO,
    MICRO,
    RIGHT_MICRO,
    RIGHT_NODE,
    disc,
    examine,
    finish,
    model,
    review_of,
    scanned,
    slide,
    stage_of,
)


def case_of(*reviews, name="S24-17"):
    case = Case.named(name)
    for review in reviews:
        case.add(review)
    return case


def leftmost(nodes):
    return min(nodes, key=lambda section: section.outline.bounds[0])


def test_nodes_are_proposed_from_the_tissue():
    for section, node in zip(review_of().nodes, (LEFT_NODE, RIGHT_NODE), strict=True):
        assert section.outline.contains(disc(*node)) and section.outline.area < 1.35 * disc(*node).area


@pytest.mark.parametrize(("name", "expected"), [("benign.tif", 4), ("metastasis.tif", 1)])
def test_real_nodes_are_told_from_the_fat_and_vessels_around_them(shared, name, expected):
    with open_slide(shared / "nodes" / name) as real:
        assert len(SlideReview(real).nodes) == expected


@pytest.mark.parametrize("shape", [(300, 400), (1, 1), (2, 900)])
def test_a_slide_without_a_proposal_still_has_to_be_examined(shape):
    review = SlideReview(array_slide(np.full((*shape, 3), 243, np.uint8), 8))
    assert stage_of(review) == "not staged, 1 open"
    review.nodes.remove(next(iter(review.nodes)))
    assert stage_of(review) == "pNX"


def test_sizes_are_never_added():
    review = finish(review_of((900, 2400, 900), (1900, 1700, 700), (2200, 3000, 600)))
    stage, (node, _) = Case.of(review).stage(), Case.of(review).nodes()
    assert (stage.text, stage.positive, round(node.largest_mm, 2)) == ("pN1mi", 1, 0.9)


def test_touching_outlines_are_one_deposit():
    review = finish(review_of((1100, 2400, 1200)))
    review.draw(disc(2200, 2400, 1100))
    (deposit,) = review.deposits
    assert (round(deposit.size_mm, 2), stage_of(review)) == (2.25, "pN1")


def test_a_deposit_outside_every_node_counts_and_stays_open_until_it_has_one():
    review = finish(review_of((4000, 400, 300)))
    assert stage_of(review) == "at least pN1mi"
    assert "outside every node" in Case.of(review).open_work()[0][1]
    for section in list(review.nodes):
        review.nodes.remove(section)
    assert stage_of(review) == "at least pN1mi"
    review.nodes.add(disc(4000, 400, 600))
    examine(review)
    assert stage_of(review) == "pN1mi"


def test_a_deposit_in_the_fat_beside_a_node_belongs_to_it():
    review = finish(review_of((5000, 1100, 150)))
    assert (stage_of(review), review.deposits[0].section.number) == ("pN0(i+)", 2)


def test_nodes_can_be_corrected():
    review = finish(review_of(MACRO, MICRO, RIGHT_MICRO))
    nodes = review.nodes
    nodes.split(leftmost(nodes), [(0, 1550), (3600, 1550)])
    assert (len(nodes), Case.of(review).stage().positive) == (3, 3)
    nodes.merge(list(nodes))
    assert (len(nodes), stage_of(review)) == (1, "pN1")
    nodes.reshape(leftmost(nodes), shapely.box(0, 0, 6400, 4800))
    assert stage_of(review) == "at least pN1"
    review.undo()
    assert stage_of(review) == "pN1"


def test_gaps_are_named_when_a_node_is_marked_as_examined():
    its_slide = slide()
    values = discs()
    values[140:160, 100:120] = np.nan
    review = SlideReview(its_slide, [scanned(its_slide, values=values)])
    left, right = review.nodes
    (caveat,) = review.nodes.mark_examined(left)
    assert "could not be read: 0.10 mm² (0.10 mm² in this node)" in caveat
    assert "none of it in this node" in review.nodes.caveats(right)[0]
    assert next(iter(review.nodes)).examined.caveats == (caveat,)


def test_a_node_that_the_tissue_mask_missed_is_named():
    its_slide = slide()
    slide_map = SlideMap(model(), its_slide.fingerprint, its_slide.pixel_size, discs(LEFT_NODE) > 0)
    slide_map.put(GRID.box, discs()[None])
    nodes = SlideReview(its_slide, [slide_map]).nodes
    assert ["bare glass" in "".join(nodes.caveats(each)) for each in nodes] == [False, True]


def test_a_foreign_slide_is_named():
    review = review_of()
    scorer = model("anomaly", channels=("log_p", "foreign"))
    foreign = SlideMap(scorer, review.info.fingerprint, review.info.pixel_size, np.ones(GRID.shape, bool))
    foreign.put(GRID.box, np.full((2, *GRID.shape), 5, np.float32))
    review.set_map(foreign)
    assert "not to be trusted" in review.nodes.mark_examined(leftmost(review.nodes))[0]


def test_a_node_that_spans_slides_counts_once():
    first, second = (finish(review_of(MACRO, RIGHT_MICRO, seed=seed)) for seed in (0, 1))
    case = case_of(first, second)
    assert (case.stage().nodes, case.stage().text) == (4, "pN2")
    first.nodes.rename(leftmost(first.nodes), "Sentinel 1")
    second.nodes.rename(leftmost(second.nodes), " sentinel  1")
    assert (case.stage().nodes, case.stage().text) == (3, "pN1")
    second.nodes.mark_examined(leftmost(second.nodes), False)
    assert case.stage().text == "at least pN1"


def test_a_case_is_staged_from_the_store_when_its_slides_are_closed():
    done, unfinished = finish(review_of(MICRO)), review_of(RIGHT_MICRO, seed=1)
    examine(unfinished)
    case_of(done, unfinished).set_procedure(sentinel=True)

    reopened = Case.named(" s24-17 ")
    assert (reopened.name, reopened.stage().text, reopened.stage().open) == ("S24-17", "at least pN1mi(sn)", 1)
    unfinished.judge(unfinished.items[0], "benign")
    assert reopened.stage().text == "pN1mi(sn)"


def test_closing_a_slide_keeps_its_proposed_nodes_apart():
    review = review_of(MACRO, RIGHT_MICRO)
    before = len(review.nodes)
    for item in review.items:
        review.judge(item, "tumour")
    assert Case.of(SlideReview(review.info)).stage().positive == before == 2


def test_a_slide_brings_what_was_said_of_it_into_its_case():
    first, second = review_of(), review_of(seed=1)
    case_of(first).set_procedure(sentinel=True, extranodal_extension=False)
    Case.of(second).set_procedure(prior_treatment=True, extranodal_extension=True)
    assert case_of(second).procedure == Procedure(sentinel=True, prior_treatment=True, extranodal_extension=True)


def test_a_renamed_case_keeps_its_slides_and_never_takes_anothers_name():
    case = case_of(review_of(), review_of(seed=1), name="s24-71")
    case_of(review_of(seed=2), name="S24-18")
    case.rename("s24-17")
    case.rename(" S24-17")
    with pytest.raises(DataError, match="exists already"):
        case.rename("s24-18")
    assert (list_cases(), len(Case.named("S24-17").reviews)) == (["S24-17", "S24-18"], 2)


def test_a_closed_slide_that_nobody_looked_at_keeps_its_case_open():
    done = finish(review_of())
    case_of(done, SlideReview(slide(seed=1)))
    assert stage_of(done) == "not staged, 1 open"


def test_a_slide_is_in_one_case_and_takes_its_procedure_to_a_new_one():
    first, second = review_of(), review_of(seed=1)
    Case.of(first).set_procedure(prior_treatment=True)
    assert case_of(first, second, name="wrong").procedure.prior_treatment
    case_of(second, name="right")
    assert (list_cases(), len(Case.of(first).reviews)) == (["right", "wrong"], 1)
    Case.of(first).remove(first)
    assert (list_cases(), Case.of(first).name) == (["right"], "")
    with pytest.raises(DataError, match="needs a name"):
        Case.named("  ")
