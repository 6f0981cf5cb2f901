"""Putting slides into cases, and changing a case afterwards."""

from dataclasses import replace
from pathlib import Path

import pytest

from napari_histo_anomaly.case import Case, CaseRecord, Placement, Procedure, place_slides
from napari_histo_anomaly.case.filing import case_keys, read_cases
from napari_histo_anomaly.errors import DataError, StorageError
from napari_histo_anomaly.review import open_review, verdicts_path
from napari_histo_anomaly.slide import open_slide
from tests.review.bench import placement_for, review_of
from tests.sections import MPP, drawn_node
from tests.slides import write_tiff


def row(name, case="S1", block="A1", **fields):
    return Placement(case=case, part=block[:1], block=block, path=Path(f"{name}.svs"), fingerprint=name, **fields)


def placement_of(fingerprint):
    rows = (each for case in read_cases(case_keys()) if case.accession for each in case.placements())
    return next((each for each in rows if each.fingerprint == fingerprint), None)


def tray(accession="S1"):
    parts = Case.named(accession).parts
    return {block.name: "".join(each.fingerprint for each in block.slides) for part in parts for block in part.blocks}


def test_rows_join_their_cases_in_the_order_of_the_tray_and_read_back_the_same():
    first = place_slides([row("a", block="A10"), row("b", block="A2", level="10"), row("c", "S2", site="Axilla")])
    second = place_slides([row("d", " s1 ", "a2", level="2", stain="CK", gross="one node", side="left")])
    assert list(tray().items()) == [("A2", "db"), ("A10", "a")]
    assert (len(first.keys), second.keys, tray("S2")) == (2, first.keys[:1], {"A1": "c"})
    assert placement_of("b") == row(
        "b", "S1", "A2", level="10", site="", side="left", gross="one node", scheme="breast"
    )

    before = verdicts_path().read_bytes()
    place_slides(Case.named("S1").placements)
    Case.named("S1").summary()
    assert verdicts_path().read_bytes() == before


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([row("a", "S2")], "a.svs is in the case S1"),
        ([row("x", " ")], "x.svs: A case needs a name"),
        ([row("x", role="lymph")], "x.svs: its role"),
        ([row("x", side="up")], "x.svs: its side"),
        ([row("x", gross="1 " * 2000)], "x.svs: its gross"),
        ([row("x", scheme="lung")], "no staging scheme"),
        ([row("x", gross="1 node"), row("y", gross="2 nodes")], "x.svs and y.svs must agree on their gross"),
        ([row("x"), row("x", block="A2")], "the same slide"),
        ([row(str(number)) for number in range(1000)], "more than 1000 slides"),
    ],
)
def test_one_bad_row_stores_nothing(rows, message):
    place_slides([row("a")])
    before = verdicts_path().read_bytes()
    with pytest.raises(DataError, match=message):
        place_slides([row("fine", "S3"), *rows])
    assert verdicts_path().read_bytes() == before


def test_one_row_changes_its_block_but_a_row_that_moves_brings_nothing_along():
    place_slides([row("a", gross="1 node"), row("b"), row("c", block="A2", gross="3 nodes")])
    a, b, c = Case.named("S1").placements
    place_slides([replace(a, gross="2 nodes"), b, c])
    a, b, c = Case.named("S1").placements
    place_slides([a, replace(b, block="A2"), c])
    assert [each.gross for each in Case.named("S1").placements] == ["2 nodes", "3 nodes", "3 nodes"]


def test_a_case_is_edited_and_each_change_is_undone():
    place_slides([row("a"), row("b", block="A2"), row("c", "S2")])
    case, before = Case.named("S1"), Case.named("S1").record
    for change, message in (
        (lambda: case.change_part("B", site="x"), 'no part "B"'),
        (lambda: case.remove_slide("c"), "no longer in the case S1"),
        (lambda: Case.named("S9").set_procedure(prior_treatment=True), 'no case "S9"'),
    ):
        with pytest.raises(DataError, match=message):
            change()

    undos = [
        case.change_part("A", sentinel=True),
        case.change_slide("a", part="B", block="B1"),
        case.change_slide("b", case="S2", part="A", block="A1"),
    ]
    assert (tray("S1"), tray("S2"), case.key) == ({"B1": "a"}, {"A1": "cb"}, before.key)
    undos.append(case.remove_slide("a"))
    assert (len(case_keys()), placement_of("a")) == (1, None)
    for undo in reversed(undos):
        undo()
    assert (Case.named("S1").record, tray("S2")) == (before, {"A1": "c"})


def test_a_change_to_what_another_window_has_changed_is_refused():
    undo = place_slides([row("a")]).undo
    seen = Case.named("S1").record
    Case.named("S1").change_slide("a", gross="2 nodes")
    with pytest.raises(StorageError, match="just changed this"):
        place_slides([row("a", gross="1 node")], seen=[seen])
    with pytest.raises(StorageError, match="cannot be undone"):
        undo()
    assert placement_of("a").gross == "2 nodes"


def test_what_was_said_of_a_loose_slide_joins_its_case_but_never_passes_between_patients():
    review = review_of()
    Case.of(review).set_procedure(prior_treatment=True)
    Case.of(review).change_part("", sentinel=True)
    place_slides([placement_for(review, "S1", part="A"), row("b"), row("c")])
    assert (Case.of(review).procedure.prior_treatment, placement_of("b").sentinel, len(case_keys())) == (True, True, 1)
    assert not review.state.is_shared

    Case.named("S1").change_slide("b", case="S2")
    place_slides([replace(each, case="S3") for each in Case.named("S1").placements], may_move=True)
    assert (Case.named("S2").procedure, Case.named("S3").procedure) == (Procedure(), Procedure(prior_treatment=True))


def test_a_slide_that_has_moved_is_found_where_it_was_placed_last(tmp_path):
    path = write_tiff(tmp_path / "a.tif", drawn_node(0), mpp=None)
    place_slides([Placement(case="S1", path=path)])
    with open_slide(path, MPP) as slide:
        open_review(slide).save()
    moved = path.rename(tmp_path / "b.tif")
    before = verdicts_path().read_bytes()
    place_slides([Placement(case="S1", path=path)])
    assert verdicts_path().read_bytes() == before
    place_slides([Placement(case="S1", path=moved)])
    assert [each.info.path for each in Case.named("S1").reviews] == [moved]


def test_finding_a_case_reads_no_other(monkeypatch):
    place_slides(row(str(number), f"S{number}") for number in range(20))
    read, parse = [], CaseRecord.model_validate_json
    monkeypatch.setattr(CaseRecord, "model_validate_json", lambda body: read.append(body) or parse(body))
    assert Case.named("s7").accession == Case.of_slide("7").accession == "S7"
    assert len(set(read)) == 1
