from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.review import SlideReview
from tests.review.bench import ITC, MACRO, MICRO, RIGHT_MICRO, at, disc, model, review_of, scanned, slide

ODD = (5000, 3000, 300), (4500, 2000, 200)


def with_unfamiliar(*detected):
    its_slide = slide()
    maps = [scanned(its_slide, *detected), scanned(its_slide, *detected, *ODD, by=model("anomaly"))]
    return SlideReview(its_slide, maps)


def labels(review):
    return {(round(item.x_um, -2), round(item.y_um, -2), item.source): item.label for item in review.state.items}


def test_a_verdict_moves_on_and_undo_goes_back():
    review = review_of(ITC, MACRO, MICRO)
    judge = review.verdicts.judge
    assert judge(review.queue.step(), "tumour").label == "2"
    assert judge(review.queue.step(), "benign", "Histiocytes").label == "2"  # the skipped one comes round again
    assert judge(review.state.selected, "immunostain") is None
    assert [item.call for item in review.state.items] == ["tumour", "immunostain", "benign"]
    assert review.state.items[2].reason == "Histiocytes"

    assert [review.undo().label for _ in range(3)] == ["2", "3", "1"]
    assert [item.call for item in review.state.items] == [None] * 3
    assert not review.state.can_undo


def test_stepping_wraps_round_and_survives_an_empty_list():
    assert review_of().queue.step() is None
    review = review_of(MACRO, MICRO)
    assert [review.queue.step(steps).label for steps in (-1, 1, 1)] == ["2", "1", "2"]


def test_required_findings_above_come_before_optional_ones_below():
    review = with_unfamiliar(MACRO, MICRO)
    review.queue.fold("missed", False)
    assert review.verdicts.judge(review.state.items[1], "benign").label == "1"
    assert review.verdicts.judge(review.state.selected, "tumour").group == "missed"


def test_keys_pass_over_folded_rows_but_never_over_one_with_a_verdict():
    review = with_unfamiliar(MICRO)

    def shown():
        return [item.label for item in review.state.shown_items]

    assert (shown(), len(review.state.items)) == (["1"], 3)
    assert [review.queue.step().label for _ in range(2)] == ["1", "1"]
    assert review.verdicts.judge(review.state.selected, "tumour") is None

    review.queue.select(at(review, ODD[1]))  # as a click on its tissue does
    assert shown() == ["1", "A1", "A2"]
    assert review.verdicts.judge(review.state.selected, "tumour") is None
    assert shown() == ["1", "A2"]

    review.queue.fold("missed", False)
    assert review.queue.step(-1).label == "A1"
    review.queue.fold("missed")
    assert (shown(), review.state.selected) == (["1", "A2"], None)


def test_no_verdict_edit_or_restart_changes_another_rows_label():
    review = with_unfamiliar(MACRO, MICRO, ITC, RIGHT_MICRO)
    verdicts, before = review.verdicts, labels(review)
    for step in (
        lambda: verdicts.judge(review.state.items[0], "tumour"),
        lambda: verdicts.draw(disc(*RIGHT_MICRO[:2], 700)),
        lambda: verdicts.judge(at(review, ODD[0]), "benign"),
        lambda: verdicts.merge([each for each in review.state.items if each.label in ("3", "4")], contiguous=True),
        lambda: verdicts.draw(disc(1000, 1400, 100)),
        lambda: verdicts.withdraw(next(each for each in review.state.items if each.label == "D1")),
    ):
        step()
        after = labels(review)
        assert {place: before.get(place, label) for place, label in after.items()} == after
        before |= after
    assert labels(with_unfamiliar(MACRO, MICRO, ITC, RIGHT_MICRO)) == after


def test_a_verdict_keeps_its_label_when_another_finding_takes_its_rank():
    review = review_of((*ITC[:2], 30), (5000, 2400, 1500, 0.495))
    review.verdicts.judge(review.state.items[0], "tumour")
    review.set_criteria("detector", Criteria(0.47))
    assert [(item.label, item.call) for item in review.state.items] == [("1b", None), ("1", "tumour")]


def test_the_pieces_of_a_split_finding_share_its_number():
    review = review_of(MACRO, MICRO)
    review.verdicts.split(review.state.items[0], [(1900, 1600), (1900, 4000)])
    assert [item.label for item in review.state.items] == ["1", "1b", "2"]


def test_a_state_never_changes_and_keeps_its_list_while_only_the_selection_moves():
    review = review_of(MACRO, MICRO)
    first = review.state
    review.queue.step()
    assert review.state.items is first.items and review.state is not first
    review.verdicts.judge(review.state.selected, "tumour")
    assert (first.selected, first.deposits, [item.call for item in first.items]) == (None, (), [None, None])


def test_the_selection_stays_on_a_finding_whose_peak_moves():
    review = review_of(MICRO)
    before = review.queue.step()
    review.set_map(scanned(review.slide, (1600, 1250, 700), by=model(name="second")))
    assert review.state.selected is review.state.items[0] and review.state.selected.key != before.key
