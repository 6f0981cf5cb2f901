"""How the sections of a block are counted, and when the user is asked."""

import numpy as np
import pytest

from napari_histo_anomaly.case import Case, Placement, place_slides
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports import export
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.slide import array_slide, open_slide
from tests.exports.reading import table
from tests.review.bench import MACRO, MICRO, RIGHT_MICRO, disc, finish, placement_for, review_of
from tests.sections import MPP, drawn_node
from tests.slides import write_tiff

BOTH = (MACRO, RIGHT_MICRO)


def closed_case(*slides):
    """Finished slides of two nodes each, given as their spots and their rows. They cannot be aligned."""
    reviews = [finish(review_of(*spots, seed=seed, name=f"{seed}.svs")) for seed, (spots, _) in enumerate(slides)]
    rows = ({"part": "A", "block": "A1"} | row for _, row in slides)
    place_slides(placement_for(review, **row) for review, row in zip(reviews, rows, strict=True))
    return Case.named("S24-17"), reviews


def result(case):
    stage = case.summary().stage
    return stage.category, stage.positive, stage.nodes


def asked(case):
    summary = case.summary()
    (step,) = summary.steps
    return step.text, {choice.title: choice for choice in summary.answers(step)}


def test_nine_nodes_with_two_levels_each_count_nine_times_whatever_their_files_are_called():
    reviews, rows = [], []
    for level, number in np.ndindex(2, 9):
        rgb = drawn_node(number)[:: 1 - 2 * level].copy()
        reviews.append(review := SlideReview(array_slide(rgb, MPP, f"L{level + 1}_A{number + 1}.svs")))
        if number < 2:
            review.verdicts.draw(disc(1740, 1740, 2100))
        rows.append(placement_for(finish(review), part="A", block=f"A{number + 1}", level=str(level + 1)))
    place_slides(rows)
    case = Case.named("S24-17", reviews)
    assert case.summary(align=False).stage.category == "at least pN1a"

    for link in case.summary().proposals:
        case.matcher.decide(link, True)

    assert result(case) == ("pN1a", 2, 9)
    assert [node.title for node in case.summary().nodes] == [f"A{number}, node 1" for number in range(1, 10)]
    assert case.matcher.stored(reviews[0].info, reviews[1].info) is None


def test_one_stated_node_needs_no_alignment_and_no_question():
    case, reviews = closed_case((BOTH, {"gross": "one node, bisected", "level": "1"}), (BOTH, {"level": "3"}))
    assert result(case) == ("pN1a", 1, 1)
    (node,) = case.summary().nodes
    assert (node.title, node.cut_of(node.sections[-1])) == ("A1, node 1", "level 3, H&E")
    reviews[1].nodes.mark_examined(reviews[1].state.sections[1], False)
    assert asked(case)[0].startswith("A1, node 1: check its outline")


def test_a_node_that_fills_several_blocks_counts_once_and_waits_for_all_of_them():
    case, reviews = closed_case((BOTH, {"gross": "one node in A1-A3"}), (BOTH, {"block": "A2"}))
    text, choices = asked(case)
    assert (result(case), "there is no slide of A3" in text) == (("at least pN1a", 1, 1), True)
    case.answer(*choices.values())
    assert result(case) == ("pN1a", 1, 1) and "without any slide of A3" in case.summary().notes[0]

    case.change_slide(reviews[1].info.fingerprint, gross="2 nodes")
    assert result(case)[0] == "at least pN1a" and case.summary().steps


def test_sections_that_could_not_be_compared_are_open_until_the_user_says_how_many_nodes_they_are():
    case, _ = closed_case((BOTH, {}), (BOTH, {}))
    text, choices = asked(case)
    assert text == "Block A1 (some of its 4 sections have not been compared): say how many nodes it holds"
    assert result(case)[0] == "at least pN1a"
    outcomes = {}
    for title, choice in choices.items():
        undo = case.answer(choice)
        outcomes[title] = result(case)
        undo()
    assert outcomes == {"Count 4 nodes, as found": ("pN2a", 4, 4), "Count 1 node": ("pN1a", 1, 1)}


def test_levels_that_do_not_match_are_not_taken_for_different_nodes():
    _, reviews = closed_case(([MACRO], {}), ([], {}))
    case = Case.named("S24-17", reviews)
    text, choices = asked(case)
    assert "do not match" in text
    case.answer(choices["Count 2 nodes"])
    assert result(case) == ("pN1a", 1, 2)

    reviews[1].verdicts.draw(disc(*RIGHT_MICRO))
    outcomes = {}
    for title, choice in asked(case)[1].items():
        case.answer(choice)
        outcomes[title] = result(case)[1:]
    assert outcomes["Count 2 nodes, 1 with tumour"] == (1, 2) and outcomes["Count 2 nodes, 2 with tumour"] == (2, 2)


@pytest.mark.parametrize(
    ("gross", "spots", "outcomes"),
    [
        ("3 nodes", [MICRO], {"Count 2 nodes, as found": ("pN1mi", 1, 2)}),
        ("fat", [], {"Count no nodes, as stated": ("pNX", 0, 0), "Count 2 nodes, as found": ("pN0", 0, 2)}),
        ("fat", [MICRO], {"Count 2 nodes, as found": ("pN1mi", 1, 2)}),
    ],
)
def test_a_count_that_differs_from_the_stated_one_is_settled_with_one_action(gross, spots, outcomes):
    _, reviews = closed_case((spots, {"gross": gross}))
    case = Case.named("S24-17", reviews)
    text, choices = asked(case)
    assert "stated, 2 found" in text and choices.keys() == outcomes.keys()
    for title, choice in choices.items():
        case.answer(choice)
        assert result(case) == outcomes[title]
    assert "where the gross description has" in case.summary().notes[0]


def test_a_count_that_agrees_with_the_stated_one_asks_nothing():
    case, _ = closed_case((BOTH, {"gross": "2 LN"}))
    assert result(case) == ("pN1a", 2, 2)
    case.change_slide(case.placements[0].fingerprint, gross="a couple of nodes")
    assert "have not been compared" in asked(case)[0]


def test_a_slide_without_a_block_is_not_silently_counted_beside_those_that_have_one():
    case, reviews = closed_case((BOTH, {"gross": "2 nodes"}), (BOTH, {"part": "", "block": "", "gross": "2 nodes"}))
    text, choices = asked(case)
    assert (result(case)[0], "may be levels of another block" in text) == ("at least pN1a", True)
    case.answer(*choices.values())
    assert result(case) == ("pN2a", 4, 4)
    case.change_slide(reviews[1].info.fingerprint, part="A", block="A1")
    assert result(case)[0] == "at least pN1a"


def without_a_node():
    return SlideReview(array_slide(np.full((300, 400, 3), 243, np.uint8), 8))


def test_a_block_of_fat_adds_no_node():
    place_slides([placement_for(fat := finish(without_a_node()), block="A1", gross="fat")])
    assert result(Case.of(fat)) == ("pNX", 0, 0)


@pytest.mark.parametrize(("tumour", "expected"), [([], ("pN0", 0, 1)), ([disc(1000, 1000, 240)], ("pN1mi", 1, 1))])
def test_a_node_that_the_user_has_seen_in_a_block_of_fat_is_asked_about_and_counts(tumour, expected):
    place_slides([placement_for(fat := without_a_node(), block="A1", gross="fat")])
    for outline in tumour:
        fat.verdicts.draw(outline)
    fat.nodes.mark_examined(fat.state.sections[0], holds_node=True)

    case = Case.of(fat)
    case.answer(asked(case)[1]["Count 1 node, as found"])

    assert result(case) == expected


def test_a_nodule_that_counts_as_the_only_node_needs_its_side_and_sentinel_status():
    place_slides([placement_for(fat := without_a_node(), block="A1")])
    fat.nodes.remove(fat.state.sections[0])
    fat.verdicts.draw(disc(1000, 1000, 240))
    fat.verdicts.place(fat.state.selected, "nodule")

    assert {"Sentinel", "Side"} <= {step.topic.split()[0] for step in Case.of(fat).summary().unstated}


def test_tumour_in_a_block_of_fat_can_be_a_tumour_deposit():
    place_slides([placement_for(fat := finish(without_a_node()), block="A1", gross="fat")])
    (case := Case.of(fat)).set_procedure(scheme="colorectal")
    fat.verdicts.draw(disc(1000, 1000, 240))
    place, number = case.summary().steps
    assert (place.task, place.item.deposit.can_be_placed, number.task) == ("place", True, "node count")

    fat.verdicts.place(place.item, "nodule")
    assert result(case) == ("pN1c", 0, 0)
    fat.undo()
    case.answer(*case.summary().answers(number))
    assert result(case) == ("pN1a", 1, 1)


def test_the_user_is_told_that_a_whole_slide_stands_in_for_a_node_and_drawing_one_replaces_it():
    review = without_a_node()
    assert "no node could be outlined" in review.state.steps[-1].text
    review.nodes.add(disc(1000, 1000, 900))
    assert review.state.steps[-1].text == "Node 1: check its outline, and mark it as examined"
    review.nodes.add(disc(2400, 1000, 900))
    assert result(Case.of(finish(review))) == ("pN0", 0, 2)


def test_a_nodule_on_two_levels_counts_once_unless_the_user_says_otherwise():
    case, reviews = closed_case(([], {"gross": "one node"}), ([], {}))
    for review in reviews:
        review.verdicts.draw(disc(4000, 400, 300))
        review.verdicts.place(review.state.selected, "nodule")
    assert result(case) == ("at least pN1mi", 1, 2)
    case.answer(asked(case)[1]["Count 2 nodules"])
    assert result(case) == ("pN1mi", 2, 3)


def test_a_slide_that_is_no_node_is_left_out_but_its_tumour_never_silently():
    case, reviews = closed_case(([], {"gross": "2 nodes"}), ([MACRO], {"block": "A2", "gross": "2 nodes"}))
    place_slides([placement_for(control := review_of(MICRO, seed=2, name="c.svs"), role="control")])
    control.save()
    assert result(case) == ("pN1a", 1, 4) and case.summary().notes == ("c.svs is a control, and was left out.",)

    case.change_slide(reviews[1].info.fingerprint, role="not a node")
    assert result(case) == ("not staged, 1 open", 0, 2)
    case.answer(asked(case)[1]["Leave its tumour out"])
    assert result(case) == ("pN0", 0, 2)
    assert "1.svs is not a node, and was left out. Found on it, and not counted: Tumour." in case.summary().notes

    reviews[1].verdicts.draw(disc(*RIGHT_MICRO))
    case.answer(asked(case)[1]["Count it as a node"])
    assert result(case) == ("pN1a", 2, 4)


def test_a_slide_that_is_missing_unopened_or_unscanned_keeps_its_case_open(tmp_path):
    case, _ = closed_case(([], {"gross": "one node"}))
    assert result(case) == ("pN0", 0, 1)

    place_slides([Placement(case="s24-17", part="a", block="A01", path=(path := tmp_path / "late.tif"))])
    text, choices = asked(case)
    assert text.startswith("late.tif: find its file") and result(case)[0] == "not staged, 1 open"
    assert table(*export(case, tmp_path / "a.csv"))[-1]["note"] == "This slide has not been opened."
    with pytest.raises(DataError, match="still cannot be opened"):
        case.answer(choices["Look for its file again"])

    write_tiff(path, drawn_node(0), mpp=None)
    case.answer(choices["Look for its file again"])
    assert asked(case)[0] == "late.tif: open it" and [each.name for each in case.summary().unscanned] == ["late.tif"]

    with open_slide(path, MPP) as slide:
        (review := SlideReview(slide)).nodes.remove(*review.state.sections)
    assert asked(case)[0] == "late.tif: scan it"
    assert [len(block.slides) for part in case.parts for block in part.blocks] == [2]


def test_only_the_nodes_of_a_sentinel_part_are_sentinel_nodes():
    one = {"gross": "one node"}
    case, _ = closed_case(([MICRO], one | {"sentinel": True}), ([], one | {"part": "B", "block": "B1"}))
    assert ([node.title for node in case.summary().sentinel_nodes], result(case)[0]) == (["A1, node 1"], "pN1mi(sn)")
