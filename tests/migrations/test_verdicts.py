"""Verdicts and their authors, as releases 0.1.0 and 0.2.0 stored them."""

import sqlite3
from contextlib import closing
from pathlib import Path

import shapely

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.review import (
    SlideReview,
    last_reader,
    reading_as,
    remember_reader,
    verdicts_path,
)
from tests.review.bench import MICRO, finish, scanned, slide
from tests.review.store.test_store import sql

STORED = Path(__file__).parent / "stored"


def test_a_store_of_format_version_1_opens():
    sql((STORED / "verdicts-v1.sql").read_text(encoding="utf-8"))
    case = Case.named("Sample")
    (review,) = case.reviews
    assert case.summary().stage.text == "at least ypN1mi(sn); 1 slide not checked for blur, ink and other faults"
    assert [(item.call, round(item.size_mm, 2), item.note) for item in review.state.items] == [
        ("tumour", 0.1, "über 200 Zellen"),
        (None, 0.06, ""),
    ]
    assert [(each.title, each.examined.reviewer) for each in review.state.sections] == [("SN 1", "Dr Ås")]
    assert [each.findings for each in review.state.dismissals] == [1]


def authors():
    state = SlideReview(slide()).state
    verdicts = (item.verdict for item in state.items if item.verdict)
    return [each.reviewer for each in (*verdicts, *state.remarks.values(), *(its.examined for its in state.sections))]


def test_what_an_earlier_release_showed_as_a_name_keeps_it_whoever_reads_later(monkeypatch):
    monkeypatch.setenv("LOGNAME", "jdoe17")
    review = finish(SlideReview(slide(), [scanned(slide(), MICRO)]))
    review.remarks.add(shapely.Point(900, 900), '"reviewer":"jdoe17"')
    with closing(sqlite3.connect(verdicts_path())) as database, database:  # as release 0.2.0 stored a typed name
        entry = ("reviewers", "reviewer", "jdoe17", '{"name":"Dr Døe"}', "jdoe17", "2026-01-01T00:00:00+00:00")
        database.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?)", entry)
    assert (authors(), last_reader()) == (["Dr Døe"] * 4, "Dr Døe")

    remember_reader("Dr Bell")
    review = SlideReview(slide())
    with reading_as("Dr Bell"):
        review.verdicts.set_note(review.state.items[0], "agreed")
    with reading_as("jdoe17"):
        review.nodes.mark_examined(review.state.sections[1])
    assert (authors(), last_reader()) == (["Dr Døe"] * 3 + ["jdoe17"], "Dr Bell")
    assert [each.text for each in review.state.remarks.values()] == ['"reviewer":"jdoe17"']
