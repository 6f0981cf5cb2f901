"""Whole cases under each scheme."""

import random
import re

import pytest

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.exports import export, report_text
from napari_histo_anomaly.review import SlideReview
from napari_histo_anomaly.schemes import SCHEMES
from tests.case.test_levels import keratin
from tests.exports.reading import text_of
from tests.review.bench import ITC, MACRO, MICRO, RIGHT_MICRO, at, disc, examine, finish, review_of

IN_THE_FAT, ON_THE_CAPSULE = (3650, 600, 150), (5000, 1330, 260)
NOTHING_ELSE = {"clinically_detected": False, "matted": False, "satellites": False}


def case_under(scheme, review, **stated):
    case = Case.of(review)
    case.set_procedure(scheme=scheme, **stated)
    case.summary()
    return case


@pytest.mark.parametrize(
    ("scheme", "category", "nodes"), [("breast", "pN0(i+)", 3), ("colorectal", "pN1c", 2), ("stomach", "pN1", 3)]
)
def test_a_tiny_nodule_in_the_fat(scheme, category, nodes):
    review = finish(review_of(IN_THE_FAT))
    review.verdicts.place(at(review, IN_THE_FAT), "nodule")
    summary = case_under(scheme, review).summary()
    assert (summary.stage.category, summary.stage.nodes) == (category, nodes)
    assert ("Tumour deposits: present, 1 " in report_text(summary)) == (scheme == "colorectal")


@pytest.mark.parametrize(("scheme", "category"), [("colorectal", "pN1a"), ("stomach", "pN0(i+)")])
def test_exactly_a_fifth_of_a_millimetre(scheme, category):
    review = finish(review_of(ITC))
    review.verdicts.set_size(at(review, ITC), 0.2)
    summary = case_under(scheme, review).summary()
    assert summary.stage.category == category
    assert f"Nodes examined: 2, fewer than the {SCHEMES[scheme].least_nodes} " in report_text(summary)


def test_the_colon_asks_only_for_sizes_that_decide_whether_a_node_is_positive():
    case = case_under("colorectal", finish(review_of((1700, 2400, 2600), RIGHT_MICRO), accept=False))
    assert [step.why for step in case.summary().steps] == ["0.50 mm, which decides whether its node is positive"]
    assert case.summary().stage.category == "at least pN1b"


def test_only_the_breast_counts_cells():
    review = finish(review_of(ITC))
    review.verdicts.set_cell_count(at(review, ITC), 300)
    assert [case_under(each, review).summary().stage.category for each in ("breast", "stomach")] == ["pN1mi", "pN0(i+)"]


@pytest.mark.parametrize(
    ("places", "stated", "asked", "category"),
    [
        ([], {}, ["In-transit"], "not staged, 1 open"),
        ([ITC], {}, ["Clinical", "Matted", "In-transit"], "at least pN1a"),
        ([ITC], {"satellites": True}, ["Matted"], "at least pN2c"),
        ([ITC, RIGHT_MICRO], {"satellites": True}, [], "pN3c"),
        ([ITC], NOTHING_ELSE, [], "pN1a"),
    ],
)
def test_an_item_is_open_while_it_may_decide_a_melanomas_category(places, stated, asked, category):
    summary = case_under("melanoma", finish(review_of(*places)), **stated).summary()
    assert ([re.split("[ ,]", step.topic)[0] for step in summary.steps], summary.stage.category) == (asked, category)


@pytest.mark.parametrize("scheme", ["melanoma", "other"])
def test_no_export_has_the_breasts_words(scheme, tmp_path):
    review = finish(review_of(ITC))
    case_under(scheme, review, **NOTHING_ELSE)
    for suffix in (".html", ".txt", ".csv", ".geojson"):
        (path,) = export(SlideReview(review.slide), tmp_path / f"a{suffix}")
        text = text_of(path) if suffix == ".html" else path.read_text(encoding="utf-8")
        assert not re.search(r"(?i)isolated|\bitc\b|m[ia]crometast|\(i\+\)", text), suffix
        assert ("trained and measured on breast carcinoma" in text) == (suffix in (".html", ".txt"))


def test_another_site_calls_nothing_negative():
    text = report_text(case_under("other", finish(review_of())).summary())
    assert "tumour confirmed in 0 of 2 nodes" in text
    assert not re.search(r"pN|negative|No tumour\n|not applicable", text)


def test_the_detector_clears_nothing_in_a_melanoma():
    review = review_of(MACRO, ITC)
    review.verdicts.judge(at(review, MACRO), "tumour")
    examine(review)
    assert not review.state.open_items
    summary = case_under("melanoma", review).summary()
    assert [item.label for item in review.state.open_items] == ["2"]
    assert "not screened by the detector" in summary.stage.text


def test_a_finding_that_keratin_could_not_clear_can_be_called_benign_without_it():
    review = review_of(MICRO)
    review.verdicts.judge_all([at(review, MICRO)], "benign", settled_on="b.svs (AE1/AE3 immunostain)")
    case_under("melanoma", review)
    review.verdicts.judge(review.state.open_items[0], "benign")
    assert not review.state.open_items


def test_keratin_clears_nothing_in_a_melanoma():
    review = review_of(MICRO)
    review.verdicts.judge_all([at(review, MICRO)], "benign", settled_on="SOX10 (2).svs (AE1/AE3 immunostain)")
    case_under("melanoma", review)
    assert "not known to show this tumour" in review.state.open_items[0].returned
    review.verdicts.judge_all([at(review, MICRO)], "benign", settled_on="b.svs (Melan-A immunostain)")
    assert not review.state.open_items

    summary = case_under("melanoma", finish(keratin()), **NOTHING_ELSE).summary()
    assert [step.task for step in summary.steps] == ["marker"]
    assert "No tumour" not in report_text(summary)


def rank(category):
    """A category without its letter is below all that have one, and "mi" is below "a"."""
    number, letter = re.search(r"pN(\d)(mi|[abc]|)", category).groups()
    return int(number), ["", "mi", "a", "b", "c"].index(letter)


def settle_somehow(step, review, case, rng):
    if step.task == "judge":
        review.verdicts.judge(step.item, rng.choice(["tumour", "benign"]))
    elif step.task == "place":
        review.verdicts.place(step.item, rng.choice(["nodule", "vessel", *["beside"] * bool(step.item.deposit.shares)]))
    elif step.task == "size":
        review.verdicts.set_size(step.item, step.item.size_mm * rng.choice([0.91, 1, 1.09]))
    elif step.task == "examine":
        review.nodes.mark_examined(step.section)
    else:
        (question,) = (each for each in case.procedure.rules.questions if each.title == step.topic)
        case.set_procedure(**{question.key: rng.random() < 0.3})


@pytest.mark.parametrize("scheme", [key for key, each in SCHEMES.items() if each.categories])
def test_at_least_holds_whichever_way_the_open_work_is_settled(scheme):
    promises = 0
    for seed in range(8):
        rng = random.Random(f"{scheme} {seed}")
        sizes_um = 100, 190, 210, 400
        places = [(1700, 2700, rng.choice([*sizes_um, 2050])), (5000, 2400, rng.choice(sizes_um))]
        review = review_of(*rng.sample([*places, ON_THE_CAPSULE], rng.randint(1, 3)), seed=seed)
        review.verdicts.draw(disc(*IN_THE_FAT), rng.choice(["tumour", "benign"]))
        case, said = case_under(scheme, review), []
        while (summary := case.summary()).steps:
            said.append(summary.stage.category)
            settle_somehow(rng.choice(summary.steps), review, case, rng)
        assert all(each.startswith(("at least", "not staged")) and "pN0" not in each for each in said)
        promised = [each for each in said if each.startswith("at least")]
        assert all(rank(each) <= rank(summary.stage.category) for each in promised), (said, summary.stage.category)
        promises += len(promised)
    assert promises
