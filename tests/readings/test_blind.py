from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_histo_anomaly.case import Case, place_slides
from napari_histo_anomaly.case.listing import current_rows
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports import report_text
from napari_histo_anomaly.readings import (
    ask_for_reading,
    begin_reading,
    end_reading,
    reading_due,
    using_copy,
    withdraw_readings,
)
from napari_histo_anomaly.review import SignedError, SlideReview, reading_as
from napari_histo_anomaly.review.store.database import now
from tests.readings.colleague import conclude, differences, second_reading, settle
from tests.review.bench import (
    ITC,
    MACRO,
    MICRO,
    RIGHT_MICRO,
    accept_sizes,
    at,
    case_of,
    disc,
    examine,
    placement_for,
    review_of,
    scanned,
    state_items,
)


def read_case(*tumour, places=(MICRO, RIGHT_MICRO)):
    case = case_of(first := review_of(*places))
    return case, conclude(first, tumour)


def test_a_second_reader_shares_the_nodes_and_sees_nothing_of_the_first_reading():
    case, first = read_case(MICRO)
    first.nodes.rename(first.state.sections[0], "SN1")
    first.verdicts.set_note(at(first, MICRO), "Glands in the sinus")
    first.remarks.add(disc(1500, 1250, 10).centroid, "Look here")
    case.set_procedure(comment="Lobular", extranodal_extension=True, prior_treatment=True)

    with second_reading(case, first, may_stop_early=True) as second:
        state, its_case = second.state, Case.of(second)
        assert [(each.name, each.examined) for each in state.sections] == [("SN1", None), ("", None)]
        assert [item.verdict for item in state.items] == [None, None] and not state.remarks
        assert its_case.accession == "S24-17" and its_case.procedure.prior_treatment
        with pytest.raises(DataError, match="finished, not signed"):
            its_case.signable()
        report = report_text(its_case.summary(), audit=True)
    copy = case.readings.all[0].store.path.read_bytes()
    for secret in ("Dr Ås", "Glands", "Look here", "Lobular"):
        assert secret.encode() not in copy and secret not in report
    assert differences(case) == []  # a place without a verdict says nothing if its reader stopped early


def test_a_disagreement_with_a_signed_case_leads_to_an_amendment_that_keeps_each_author():
    case, first = read_case(MICRO)
    state_items(case)
    case.signable().sign("Dr Ås", now(), {})
    with second_reading(case, first, answer="Both are tumour") as second:
        conclude(second, [MICRO, RIGHT_MICRO])

    assert differences(case) == [("Finding 1", "benign", "tumour, 0.50 mm")]
    assert [(row.status, row.open_work) for row in current_rows()] == [
        ("signed, new work", "1 difference between readers, to settle")
    ]
    with reading_as("Dr Ås"):
        with pytest.raises(SignedError):
            settle(case, is_taken=True)
        assert not case.readings.settlements
        case.amend("Dr Li sees a second deposit")
        undo = settle(case, is_taken=True)
    assert (at(first, RIGHT_MICRO).label, at(first, RIGHT_MICRO).verdict.reviewer) == ("1", "Dr Li")
    assert (case.summary().stage.positive, case.summary().steps, len(first.state.items)) == (2, (), 2)
    assert (case.readings.own.positive_nodes, case.readings.all[0].answer) == (1, "Both are tumour")
    undo()
    assert (len(differences(case)), at(first, RIGHT_MICRO).call, case.readings.settlements) == (1, "benign", {})


def test_keeping_a_verdict_needs_no_amendment_and_holds_until_the_verdict_changes():
    case, first = read_case(MICRO)
    with second_reading(case, first) as second:
        conclude(second)
    assert case.summary().stage.category == "not staged, 1 open"  # disputed tumour assures no stage
    with reading_as("Dr Ås"):
        settle(case, is_taken=False)
    report = report_text(case.summary(), audit=True)
    assert "by Dr Li; differences were settled" in report and "Dr Ås kept “tumour, 0.40 mm” against" in report
    first.verdicts.set_size(at(first, MICRO), 0.9)
    assert differences(case) == [("Finding 2", "tumour, 0.90 mm", "benign")]


def test_the_first_reader_is_blind_too_until_their_own_work_is_done():
    case = case_of(first := review_of(MICRO))
    with second_reading(case, first) as second:
        conclude(second, [MICRO])
    assert differences(case) == [] and "Dr Li" not in report_text(case.summary(), audit=True)
    conclude(first)
    assert differences(case) == [("Finding 1", "benign", "tumour, 0.40 mm")]


def test_sizes_items_and_counts_differ_but_a_finding_that_cannot_matter_does_not():
    case = case_of(first := review_of(MACRO, ITC, RIGHT_MICRO))
    examine(first)
    for place in (MACRO, RIGHT_MICRO):
        first.verdicts.judge(at(first, place), "tumour")
    accept_sizes(first)
    case.set_procedure(extranodal_extension=False)
    with second_reading(case, first) as second:
        conclude(second, [MACRO, ITC, RIGHT_MICRO])
        second.verdicts.set_size(at(second, MACRO), 2.3)
        second.verdicts.set_size(at(second, RIGHT_MICRO), 0.8)
        second.nodes.add(disc(5000, 600, 600))
        examine(second)
        Case.of(second).set_procedure(extranodal_extension=True)
    assert at(first, ITC).call is None
    assert differences(case) == [
        ("Finding 2", "tumour, 0.50 mm", "tumour, 0.80 mm"),
        ("Extranodal extension", "not identified", "present"),
        ("Number of nodes", "2", "3"),
    ]
    with reading_as("Dr Ås"):
        for is_taken in (True, True, False):
            settle(case, is_taken)
    assert (at(first, RIGHT_MICRO).size_mm, case.procedure.extranodal_extension, differences(case)) == (0.8, True, [])


def test_a_reading_without_the_models_has_no_findings_and_is_compared_by_place():
    case, first = read_case(RIGHT_MICRO)
    with second_reading(case, first, hides_models=True) as second:
        second.refresh(read_stored_maps=True)
        assert (second.state.items, second.maps, second.state.caveats) == ((), {}, [])
        assert {step.task for step in Case.of(second).summary().steps} == {"examine"}
        second.verdicts.draw(disc(*MICRO))
        examine(second)
    assert sorted(differences(case)) == [
        ("Finding 1", "tumour, 0.50 mm", "not marked"),
        ("Finding 2", "benign", "tumour, 0.40 mm"),
    ]
    with reading_as("Dr Ås"):
        for _ in range(2):
            settle(case, is_taken=True)
    assert sorted((item.label, item.call) for item in first.state.items) == [("1", "benign"), ("2", "tumour")]


def test_a_request_hides_the_result_and_is_due_for_anyone_but_the_first_readers():
    case, _ = read_case(MICRO)
    with reading_as("Dr Bell"):
        ask_for_reading(case, "Is  it\nlobular?")
        with pytest.raises(DataError, match="already"):
            ask_for_reading(case)
    assert [(row.status, row.result) for row in current_rows()] == [("second reading", "")]
    for name, is_due in (("dr. ås", False), ("Dr Bell", False), ("Dr Li", True)):
        with reading_as(name):
            assert bool(reading_due(case)) == is_due
    with reading_as("Dr Li"):
        reading = begin_reading(case)
        assert (reading.question, begin_reading(case), reading_due(case)) == ("Is it lobular?", reading, reading)
        with pytest.raises(DataError, match="not finished"):
            end_reading(case, reading)
        withdraw_readings(case)
    assert [(row.status, row.result[:5]) for row in current_rows()] == [("read", "pN1mi")]


def test_a_late_slide_joins_a_reading_under_way_and_a_renamed_case_keeps_its_readings():
    case, first = read_case()
    with reading_as("Dr Li"):
        reading = begin_reading(case)
        case_of(late := conclude(review_of(MICRO, seed=1, name="late.svs"), [MICRO]))
        begin_reading(case)
    with using_copy(reading.store):
        assert [(each.info.name, each.deposits) for each in Case.named("S24-17").summary().slides] == [
            ("node.svs", ()),
            ("late.svs", ()),
        ]
    place_slides([placement_for(each, "S24-71") for each in (first, late)], may_move=True)
    assert Case.named("S24-71").readings.all == (reading,)


@pytest.mark.parametrize(("is_taken", "stage", "author"), [(False, "pN1mi", "Dr Ås"), (True, "pN0", "Dr Li")])
def test_two_windows_that_give_one_finding_two_calls_leave_the_stage_open(is_taken, stage, author):
    first = review_of(MICRO)
    other = SlideReview(first.slide, [*first.maps.values(), first.state.quality_map], reviewer="Dr Li")
    unjudged = at(other, MICRO)
    conclude(first, [MICRO])
    other.verdicts.judge(unjudged, "benign")
    first.refresh()
    case = Case.of(first)
    assert differences(case) == [("Finding 1", "Dr Ås: tumour", "benign")]
    assert case.summary().stage.category == "not staged, 1 open"
    settle(case, is_taken)
    assert (case.summary().stage.category, [item.verdict.reviewer for item in first.state.items]) == (stage, [author])


PLACES = MACRO, MICRO, RIGHT_MICRO


@settings(max_examples=6)
@given(st.sets(st.sampled_from(PLACES)), st.sets(st.sampled_from(PLACES)), st.integers(10, 10**6))
def test_taking_every_difference_gives_the_second_readers_result(own, other, seed):
    first = review_of(*PLACES, seed=hash((seed, *sorted(own), 0, *sorted(other))) % 2**32)
    case = case_of(conclude(first, sorted(own)), name=first.info.fingerprint)
    with second_reading(case, first) as second:
        conclude(second, sorted(other))
    while differences(case):
        with reading_as("Dr Ås"):
            settle(case, is_taken=True)
    accept_sizes(first)
    stage, opinion = case.summary().stage, case.readings.all[0].opinion
    assert (stage.category, stage.positive) == (opinion.category, opinion.positive_nodes)


WIDE, LEFT_PART, RIGHT_PART = (1700, 2400, 900), (1450, 2400, 170), (1900, 2400, 190)


def read_as_one_and_rescanned():
    """The first reader has confirmed a wide finding, which a later scan shows as two."""
    case, first = read_case(WIDE, places=[WIDE])
    first.verdicts.set_size(at(first, WIDE), 0.17)
    first.set_map(scanned(first.slide, LEFT_PART, RIGHT_PART))
    assert len(first.state.items) == 1
    return case, first


def rows(review):
    return sorted(
        (item.x_um > WIDE[0], item.call, item.verdict and item.verdict.reviewer) for item in review.state.items
    )


@pytest.mark.parametrize(("size_mm", "own"), [(0.06, "tumour, 0.06 mm"), (0.17, "tumour, 0.17 mm")])
def test_a_part_that_the_other_reader_calls_benign_is_told_and_is_taken_with_the_rest(size_mm, own):
    case, first = read_as_one_and_rescanned()
    first.verdicts.set_size(first.state.items[0], size_mm)
    with second_reading(case, first) as second:
        conclude(second, [LEFT_PART])
    assert differences(case) == [("Finding 1", own, "tumour, 0.17 mm, with another part benign")]
    with reading_as("Dr Ås"):
        settle(case, is_taken=True)
    assert (rows(first), differences(case)) == ([(False, "tumour", "Dr Li"), (True, "benign", "Dr Li")], [])


@pytest.mark.parametrize("call", ["tumour", "benign", "drawn"])
def test_a_part_that_the_other_reader_has_not_judged_is_open_again_once_their_reading_is_taken(call):
    case, first = read_as_one_and_rescanned()
    first.verdicts.set_size(first.state.items[0], 0.9)
    with second_reading(case, first, hides_models=call == "drawn", may_stop_early=True) as second:
        if call == "drawn":
            second.verdicts.draw(disc(*LEFT_PART[:2], 40))
        else:
            second.verdicts.judge(at(second, LEFT_PART), call)
    with reading_as("Dr Ås"):
        settle(case, is_taken=True)
    assert rows(first) == [(False, "benign" if call == "benign" else "tumour", "Dr Li"), (True, None, None)]


def test_ones_own_benign_part_gives_way_to_the_other_readers_tumour():
    case, first = read_case(LEFT_PART, places=[LEFT_PART, RIGHT_PART])
    with second_reading(case, first, hides_models=True) as second:
        second.verdicts.draw(disc(*WIDE))
        examine(second)
    assert differences(case) == [("Finding 2", "tumour, 0.17 mm, with another part benign", "tumour, 0.90 mm")]
    with reading_as("Dr Ås"):
        settle(case, is_taken=True)
    assert ([item.call for item in first.state.items], differences(case)) == (["tumour"], [])


def test_a_settlement_that_was_stored_without_the_benign_part_still_holds():
    case, first = read_as_one_and_rescanned()
    with second_reading(case, first) as second:
        conclude(second, [LEFT_PART])
    (difference,) = case.summary().differences
    assert difference.key == replace(difference, other="tumour, 0.17 mm").key
