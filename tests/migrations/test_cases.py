"""Stores that releases 0.1.0 and 0.2.0 really wrote, with the stages that those gave. See stored/cases/write.py."""

import json
import lzma
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from napari_histo_anomaly.case import Case, place_slides
from napari_histo_anomaly.case.filing import case_keys
from napari_histo_anomaly.review import verdicts_path

STORES = Path(__file__).parent / "stored" / "cases"
RENAMED = {"pN1": "pN1a", "pN2": "pN2a", "1 of 2 nodes positive": "tumour confirmed in 1 of 2 nodes"}


def install(release):
    verdicts_path().write_bytes(lzma.decompress((STORES / f"{release}.sqlite.xz").read_bytes()))
    return json.loads((STORES / f"{release}.json").read_text(encoding="utf-8"))


def with_sizes_accepted(case):
    """Those releases did not ask for the sizes on which a stage rests."""
    for step in case.summary().steps:
        if step.is_acceptance:
            (review,) = (each for each in case.reviews if each.info.fingerprint == step.slide.fingerprint)
            review.verdicts.accept_size(step.item)
    stage = case.summary().stage
    return [stage.category, stage.positive, stage.nodes]


def version():
    with closing(sqlite3.connect(verdicts_path())) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_every_case_keeps_its_nodes_and_stage_before_and_after_it_is_stored_anew(release):
    stages = install(release)
    expected = {name: [RENAMED.get(stage, stage), *counts] for name, (stage, *counts) in stages.items()}
    if "One sentinel node" in expected:  # its mark was reported, but did not reach the stage
        expected["One sentinel node"][0] += "(sn)"
    before, keys, cases = verdicts_path().read_bytes(), sorted(case_keys()), list(map(Case.named, stages))
    assert [case.summary().stage.nodes for case in cases] == [nodes for *_, nodes in stages.values()]
    assert verdicts_path().read_bytes() == before

    assert {case.accession: with_sizes_accepted(case) for case in cases} == expected
    assert version() == 1
    for case in cases:
        case.set_procedure(comment="Seen again")
    assert {name: with_sizes_accepted(Case.named(name)) for name in stages} == expected
    assert (version(), sorted(case_keys())) == (2, keys)
    assert Case.named("Four nodes").procedure.extranodal_extension
    assert Case.named("One name").summary().nodes[0].title == "SN 1"


def test_names_decisions_and_sentinel_marks_hold_once_the_slides_have_blocks():
    stages = install("0.2.0")
    for name in ("One name", "Named after another slide", "Same node", "Different nodes", "Sentinel"):
        case = Case.named(name)
        rows = enumerate(case.placements, 1)
        place_slides(replace(row, part="A", block=f"A{number}", sentinel=None) for number, row in rows)
        for step in (summary := case.summary()).steps:
            if step.task == "compare":  # their files are gone
                case.answer(summary.answers(step)[0])
        assert with_sizes_accepted(case) == stages[name]
    assert [node.title for node in Case.named("One sentinel node").summary().sentinel_nodes] == ["Node 2"]


def test_an_unclear_name_is_still_asked_about_and_slides_that_were_not_compared_are_named():
    install("0.2.0")
    case = Case.named("Unclear name")
    while proposals := case.summary().proposals:
        case.matcher.decide(proposals[0], False)
    assert with_sizes_accepted(case) == ["pN1a", 2, 2]

    install("0.1.0")
    assert "have not been compared" in Case.named("Four nodes").summary().notes[0]
