"""Which node a deposit counts in, and which sections are one node."""

import sqlite3
from contextlib import closing
from operator import attrgetter

import pytest
import shapely

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review import verdicts_path
from tests.review.bench import MACRO, RIGHT_MICRO, accept_sizes, case_of, disc, examine, finish, review_of, stage_of

IN_THE_FAT, BESIDE_THE_RIGHT_NODE = (4000, 400, 300), (5000, 1000, 300)


def classes(review):
    return [node.size_class for node in Case.of(review).summary().nodes]


@pytest.mark.parametrize(
    ("right_um", "expected"),
    [(5200, ["macro", "micro"]), (4040, ["macro", "itc"]), (3950, ["macro", None])],
    ids=["much", "little", "a sliver"],
)
def test_an_outline_over_two_nodes_counts_in_both(right_um, expected):
    review = finish(review_of())
    review.verdicts.draw(shapely.box(1000, 2330, right_um, 2470))
    assert classes(review) == expected
    assert bool(expected[1]) == ("Node 1 and Node 2, and counts in each" in "".join(Case.of(review).summary().notes))


def test_the_user_can_call_it_an_extension_of_one_of_them():
    review = finish(review_of())
    review.verdicts.draw(shapely.box(1000, 2000, 5200, 2800))
    review.verdicts.place(review.state.selected, "extension", review.state.sections[1])
    assert classes(review) == [None, "macro"]


@pytest.mark.parametrize(
    ("placement", "stage", "nodes", "extension", "invasion"),
    [
        ("extension", "pN1mi", [None, "micro"], True, False),
        ("nodule", "pN1mi", [None, None, "micro"], None, False),
        ("vessel", "pN0", [None, None], None, True),
    ],
)
def test_tumour_outside_the_nodes_is_open_until_the_user_says_what_it_is(placement, stage, nodes, extension, invasion):
    review = review_of(IN_THE_FAT)
    examine(review)
    assert review.verdicts.judge(review.state.items[0], "tumour").needs_placing
    assert stage_of(review) == "not staged, 1 open"
    assert not any(node.is_settled for node in Case.of(review).summary().nodes)

    assert review.verdicts.place(review.state.selected, placement, review.state.sections[1]) is None
    accept_sizes(review)
    summary = Case.of(review_of(IN_THE_FAT)).summary()
    assert (summary.stage.text, classes(review)) == (stage, nodes)
    assert (summary.stated.extranodal_extension, summary.lymphovascular_invasion) == (extension, invasion)


def test_a_node_drawn_round_it_settles_it_whatever_was_said_before():
    review = finish(review_of(IN_THE_FAT))
    review.verdicts.place(review.state.items[0], "vessel")
    review.nodes.add(disc(4000, 400, 600))
    examine(review)
    assert stage_of(review) == "pN1mi"


def test_an_extension_follows_its_node_and_is_open_again_without_it():
    review = finish(review_of(IN_THE_FAT))
    review.verdicts.place(review.state.items[0], "extension", review.state.sections[1])
    review.nodes.merge(review.state.sections)
    assert classes(review) == ["micro"]
    review.nodes.remove(review.state.sections[0])
    assert stage_of(review) == "not staged, 1 open"


def test_more_tumour_that_adjoins_a_vessel_asks_again():
    review = finish(review_of(IN_THE_FAT))
    review.verdicts.place(review.state.items[0], "vessel")
    review.verdicts.draw(disc(4300, 400, 400))
    assert stage_of(review) == "not staged, 1 open"


def test_tumour_just_beside_a_node_is_that_nodes_only_once_the_user_says_so():
    review = finish(review_of(BESIDE_THE_RIGHT_NODE))
    assert (stage_of(review), classes(review)) == ("not staged, 1 open", [None, None])
    review.verdicts.place(review.state.items[0], "beside")
    assert (stage_of(review), review.state.deposits[0].where_among(attrgetter("title"))) == ("pN1mi", "beside Node 2")
    assert Case.of(review).summary().stated.extranodal_extension is None
    review.verdicts.place(review.state.items[0], "nodule")
    assert Case.of(review).summary().stage.tally == "1 of 3 nodes positive"


def test_tumour_far_from_every_node_is_part_of_none():
    review = finish(review_of(IN_THE_FAT))
    with pytest.raises(DataError, match="from every node"):
        review.verdicts.place(review.state.items[0], "beside")


@pytest.mark.parametrize(
    ("placement", "nodes", "extension"),
    [("extension", [None, "micro"], True), ("beside", [None, "micro"], None), ("nodule", [None, None, "micro"], None)],
)
def test_tumour_that_only_touches_a_node_is_asked_about(placement, nodes, extension):
    review = finish(review_of((5000, 900, 1000)))
    # It may yet be called lymphovascular invasion, so not even "at least" holds.
    assert (stage_of(review), review.state.deposits[0].where_among(attrgetter("title"))) == (
        "not staged, 1 open",
        "partly outside Node 2",
    )
    review.verdicts.place(review.state.items[0], placement, review.state.sections[1])
    summary = Case.of(review).summary()
    assert (summary.stage.text, classes(review), summary.stated.extranodal_extension) == ("pN1mi", nodes, extension)


@pytest.mark.parametrize(("y_um", "is_asked"), [(1650, True), (1900, False)])
def test_tumour_that_bulges_out_of_its_node_is_asked_about_unless_the_outline_is_only_imprecise(y_um, is_asked):
    review = finish(review_of((5000, y_um, 1300)))
    assert (review.state.items[0].needs_placing, classes(review)) == (is_asked, [None, "micro"])
    with pytest.raises(DataError, match="reaches into Node 2"):
        review.verdicts.place(review.state.items[0], "nodule")


def test_tumour_in_a_nodes_capsule_cannot_be_called_anything_else():
    review = finish(review_of((5000, 1400, 300)))
    for placement in ("vessel", "nodule", "extension"):
        with pytest.raises(DataError, match="reaches into Node 2"):
            review.verdicts.place(review.state.items[0], placement, review.state.sections[0])
    assert classes(review) == [None, "micro"]


@pytest.fixture
def case():
    """Two slides, with two positive nodes on each."""
    return case_of(*(finish(review_of(MACRO, RIGHT_MICRO, seed=i, name=f"{'ab'[i]}.svs")) for i in range(2)))


def rename(case, slide_index, number, name):
    review = case.reviews[slide_index]
    review.nodes.rename(next(each for each in review.state.sections if each.number == number), name)


@pytest.mark.parametrize(
    "names",
    [
        [(0, 2, "Node 1")],
        [(1, 1, " node  2")],
        [(0, 1, "Sentinel 1"), (1, 1, " sentinel  1")],
        [(0, 1, "R\u00e9f"), (1, 2, "Re\u0301f")],
    ],
)
def test_sections_that_go_by_one_name_are_one_node(case, names):
    assert case.summary().stage.text == "pN2a"
    for each in names:
        rename(case, *each)
    summary = case.summary()
    assert (summary.stage.nodes, summary.stage.text, summary.notes) == (3, "pN1a", ())


def test_a_name_joins_nothing_in_another_part(case):
    for index in range(2):
        rename(case, index, 1, "SN1")
    case.change_slide(case.reviews[1].info.fingerprint, part="B", block="B1")
    assert [node.title for node in case.summary().nodes] == ["SN1", "A1, node 2", "SN1", "B1, node 2"]


def test_a_new_node_never_takes_a_title_that_was_typed(case):
    rename(case, 0, 1, "Node 3")
    case.reviews[0].nodes.add(disc(*IN_THE_FAT))
    assert case.summary().stage.nodes == 5


def test_a_finished_case_is_told_why_it_now_has_fewer_nodes(case):
    rename(case, 0, 2, "Node 1")
    with closing(sqlite3.connect(verdicts_path())) as database, database:
        database.execute("UPDATE entries SET body = json_remove(body, '$.rules') WHERE kind = 'nodes'")
    summary = Case.named("S24-17").summary()
    assert summary.stage.text == "pN1a" and "now count as one node" in summary.notes[0]
