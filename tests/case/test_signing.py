import os
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
import shapely

from napari_histo_anomaly.case import Case, place_slides
from napari_histo_anomaly.case.listing import current_rows
from napari_histo_anomaly.case.signing.versions import signed_document
from napari_histo_anomaly.errors import DataError, StorageError
from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.review import SignedError, SlideReview, note_scan, stored_info, verdicts_path
from napari_histo_anomaly.review.store.database import ConflictError, now
from tests.exports.reading import table
from tests.migrations.test_cases import install, with_sizes_accepted
from tests.review.bench import (
    MACRO,
    MICRO,
    RIGHT_MICRO,
    case_of,
    disc,
    finish,
    model,
    placement_for,
    review_of,
    scanned,
    slide,
    state_items,
)


def sign(case, text=b"report"):
    state_items(case)
    return case.signable().sign("Dr Ås", now(), {"text": text})


def standing():
    (row,) = (each for each in current_rows() if each.title == "S24-17")
    return row.status, row.result.split(";")[0], row.open_work


@pytest.fixture
def signed():
    case = case_of(review := finish(review_of(MACRO)))
    sign(case, b"first")
    return case, review


@pytest.mark.parametrize(
    ("stated", "places", "items"),
    [
        ({}, [], ["Sentinel status of part A", "Side of part A"]),
        (
            {"prior_treatment": True},
            [MACRO],
            ["Sentinel status of part A", "Side of part A", "Extranodal extension", "Treatment effect"],
        ),
        ({"scheme": "colorectal"}, [MACRO], ["Tumour deposits"]),
        ({"scheme": "stomach"}, [MACRO], []),
        (
            {"scheme": "melanoma", "clinically_detected": False, "matted": False, "satellites": False},
            [MACRO],
            ["Sentinel status of part A", "Extranodal extension"],
        ),
    ],
)
def test_each_scheme_asks_for_its_items_and_no_answer_contradicts_the_deposits(stated, places, items):
    case = case_of(finish(review_of(*places)))
    case.set_procedure(**stated)
    summary = case.summary()
    for choice in (each for step in summary.unstated for each in summary.answers(step)):
        undo = case.answer(choice)
        assert (len(case.summary().unstated), case.summary().steps) == (len(items) - 1, ())
        undo()
    if items:
        with pytest.raises(DataError, match=f"cannot be signed yet: {items[0].lower()[:8]}"):
            case.signable()
    assert state_items(case) == items
    assert case.signable().number == 1


def test_open_work_a_missing_case_and_a_missing_name_keep_it_from_being_signed():
    case = case_of(review := review_of(MICRO))
    with pytest.raises(DataError, match="1 finding to review"):
        case.signable()
    with pytest.raises(DataError, match="no case"):
        Case.named("S24-99").signable()
    finish(review)
    state_items(case)
    with pytest.raises(DataError, match="reader's name"):
        case.signable().sign(" ", now(), {})
    assert case.signing.status is None


def test_every_change_to_a_signed_case_is_refused_in_any_window_and_looking_is_not(signed):
    case, review = signed
    other, before = SlideReview(review.slide), case.summary().stage
    item, section, fingerprint = review.state.items[0], review.state.sections[0], review.info.fingerprint
    changes = [
        lambda: other.verdicts.judge(other.state.items[0], "benign"),
        lambda: review.verdicts.set_size(item, 1.0),
        lambda: review.verdicts.draw(disc(*RIGHT_MICRO)),
        lambda: review.nodes.remove(section),
        lambda: review.pictures.add([(0, 0), (9, 0), (9, 9), (0, 9)], ""),
        lambda: review.remarks.add(shapely.Point(900, 900), "here"),
        lambda: review.stain.set("other"),
        lambda: SlideReview(slide(mpp=4)).save(),
        review.undo,
        lambda: case.set_procedure(scheme="stomach"),
        lambda: case.change_slide(fingerprint, gross="one node"),
        lambda: case.change_slide(fingerprint, case="S24-18"),
        lambda: case.remove_slide(fingerprint),
    ]
    for change in changes:
        with pytest.raises(SignedError, match=r"S24-17 is signed \(version 1, by Dr Ås\).*Amend") as refusal:
            change()
        assert refusal.value.case == case.key
    review.set_criteria("detector", Criteria(0.9))
    note_scan(SlideReview(slide(mpp=4)).info, [], corrects_pixel_size=True)
    assert stored_info(fingerprint).pixel_size == review.info.pixel_size
    assert Case.named("S24-17").summary().stage == before
    assert standing() == ("signed", "pN1a(sn)", "")


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda case, other: other.verdicts.set_note(other.state.items[0], "seen"),
        lambda case, other: case.set_procedure(comment="seen"),
        lambda case, other: note_scan(other.info, [scanned(other.slide, RIGHT_MICRO, by=model(name="newer"))]),
        lambda case, other: sign(case, b"theirs"),
    ],
)
def test_only_what_was_shown_is_signed(meanwhile):
    state_items(case := case_of(review := finish(review_of(MACRO))))
    shown = case.signable()
    meanwhile(Case.named("S24-17"), SlideReview(review.slide))
    with pytest.raises(ConflictError, match="was not signed"):
        shown.sign("Dr Bell", now(), {"text": b"mine"})
    assert "Dr Bell" not in [each.signer for each in case.signing.versions]


def test_an_amendment_needs_a_reason_and_makes_a_second_version_beside_the_first(signed):
    case, review = signed
    with pytest.raises(DataError, match="needs a reason"):
        case.amend(" ")
    case.amend("Histiocytes")
    review.verdicts.judge(review.state.items[0], "benign")
    assert standing() == ("being amended", "pN1a(sn)", "")
    second = sign(case, b"second")
    assert (second.number, second.reason, standing()) == (2, "Histiocytes", ("amended", "pN0(sn)", ""))
    assert [signed_document(case.key, number, "text") for number in (1, 2)] == [b"first", b"second"]
    assert second.slides[0].fingerprint == review.info.fingerprint
    assert any(each.startswith("test detector ") for each in second.slides[0].models)
    with pytest.raises(DataError, match="no signed version 3"):
        signed_document(case.key, 3, "text")


def test_an_amendment_is_abandoned_only_when_its_changes_are_undone(signed):
    case, review = signed
    case.amend("A second look")
    for change in (
        lambda: review.verdicts.set_note(review.state.items[0], "seen") or review.undo,
        lambda: case.set_procedure(comment="seen"),
    ):
        undo = change()
        with pytest.raises(DataError, match="Undo those changes first"):
            case.abandon_amendment()
        undo()
    with pytest.raises(DataError, match="keep at least one slide"):
        case.remove_slide(review.info.fingerprint)
    case.abandon_amendment()
    assert standing() == ("signed", "pN1a(sn)", "")
    with pytest.raises(SignedError):
        review.redo()


def test_a_late_slide_and_a_new_model_leave_the_report_and_show_in_the_list(signed, command, tmp_path):
    case, review = signed
    case_of(late := review_of(MICRO, seed=1, name="late.svs"), block="A1")
    status, result, news = standing()
    assert (status, result) == ("signed, new work", "pN1a(sn)") and news.startswith("late.svs came later")
    with pytest.raises(SignedError):
        late.verdicts.judge(late.state.items[0], "tumour")
    case.remove_slide(late.info.fingerprint)  # it was another patient's
    note_scan(review.info, [scanned(review.slide, RIGHT_MICRO, by=model(name="newer"))])
    assert standing() == ("signed, new work", "pN1a(sn)", "1 finding to review")
    assert signed_document(case.key, 1, "text") == b"first"

    assert "signed, new work" in command("cases", "list", "--to", tmp_path / "a.csv") + command("cases", "list")
    assert [row["signed result"] for row in table(tmp_path / "a.csv")] == ["", "pN1a(sn); 1 of 2 nodes positive"]
    command("cases", "add", tmp_path / "a.csv", "--yes")  # the further column does not keep it from being read back


def test_a_slide_that_was_signed_by_itself_takes_its_versions_into_its_case():
    review = finish(review_of())
    Case.of(review).set_procedure(scheme="stomach")
    sign(Case.of(review))
    Case.of(review).amend("It had no accession")
    place_slides([placement_for(review)])
    assert sign(Case.named("S24-17")).number == 2
    Case.of(review).amend("Wrong accession")
    place_slides([replace(row, case="S24-18") for row in Case.of(review).placements], may_move=True)
    assert [each.title for each in Case.named("S24-18").signing.versions] == ["node.svs", "S24-17"]


def test_a_case_of_an_earlier_release_can_be_signed():
    install("0.2.0")
    with_sizes_accepted(case := Case.named("Sentinel"))
    sign(case)
    with pytest.raises(SignedError):
        (review := case.reviews[0]).nodes.remove(review.state.sections[0])


def test_a_failure_while_signing_stores_nothing_and_damage_is_noticed():
    state_items(case := case_of(finish(review_of())))
    with closing(sqlite3.connect(verdicts_path(), isolation_level=None)) as database:
        database.execute("CREATE TABLE documents (case_key, version, name CHECK (name != 'last'), content)")
        with pytest.raises(StorageError):
            case.signable().sign("Dr Ås", now(), {"text": b"half", "last": b""})
        assert (case.signing.status, database.execute("SELECT * FROM documents").fetchall()) == (None, [])
        sign(case)
        database.execute("UPDATE documents SET content = x'00'")
    with pytest.raises(StorageError, match="Version 1 of S24-17 is damaged"):
        signed_document(case.key, 1, "text")


def test_a_slide_by_itself_has_no_final_stage_while_others_of_its_accession_lie_beside_it(tmp_path):
    for name in ("B27-00105 A1-1 HE.tif", "B27-00106 A1-1 HE.tif"):
        (tmp_path / name).touch()
    (review := finish(review_of())).save()
    review = SlideReview(review.info.model_copy(update={"path": tmp_path / "B27-00105 A1-1 HE.tif"}))
    assert Case.of(review).summary().stage.category == "pN0"

    (tmp_path / "B27-00105 A2-1 HE.tif").touch()
    os.utime(tmp_path, (0, 0))  # the folder's clock may not have ticked
    assert Case.of(review).summary().stage.category == "not staged, 1 open"
    with pytest.raises(DataError, match="others of its accession beside it"):
        Case.of(review).signable()
    assert "siblings" not in [step.task for step in case_of(review).summary().steps]
