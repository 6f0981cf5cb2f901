import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from operator import attrgetter
from pathlib import Path

import pytest

from napari_histo_anomaly.errors import StorageError
from napari_histo_anomaly.exports import export
from napari_histo_anomaly.findings import Criteria
from napari_histo_anomaly.review import verdicts_path
from tests.review.bench import ITC, MACRO, MICRO, at, finish, review_of, stage_of

HERE = Path(__file__).parent


def calls(review):
    return [item.call for item in review.state.items]


def sql(script):
    verdicts_path().parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(verdicts_path())) as database:
        database.executescript(script)


def test_a_killed_program_loses_no_verdict_and_leaves_no_half_one():
    script = """
import os, sqlite3
from napari_histo_anomaly.review import verdicts_path
from tests.review.bench import *
review = review_of(MACRO, MICRO)
review.verdicts.judge(review.state.items[0], "tumour")
database = sqlite3.connect(verdicts_path())
database.execute("PRAGMA cache_size = 1")
database.execute("UPDATE entries SET body = hex(zeroblob(100000))")
os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=HERE.parents[2], check=False).returncode == 9
    assert calls(review_of(MACRO, MICRO)) == ["tumour", None]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("PRAGMA max_page_count = 1", "full.*Free some space"), ("PRAGMA query_only = 1", "readonly.*writable")],
)
def test_a_full_or_read_only_disk_gives_a_message_and_nothing_moves_on(monkeypatch, tmp_path, fault, message):
    review = review_of(MACRO, MICRO)
    review.verdicts.judge(review.state.items[1], "benign")
    connect = sqlite3.connect

    def connect_to_faulty_disk(*args, **kwargs):
        database = connect(*args, **kwargs)
        database.execute(fault)
        return database

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_to_faulty_disk)
        with pytest.raises(StorageError, match=message):
            review.verdicts.judge(review.state.selected, "tumour")
        assert (calls(review), review.state.selected.label) == ([None, "benign"], "1")
        assert export(review_of(MACRO, MICRO), tmp_path / "rescued.csv")

    review.verdicts.judge(review.state.selected, "tumour")
    assert calls(review_of(MACRO, MICRO)) == ["tumour", "benign"]


def test_a_store_that_another_program_holds_gives_a_message():
    review = finish(review_of(MICRO))
    with closing(sqlite3.connect(verdicts_path(), isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StorageError, match="Another program is holding it"):
            review.verdicts.judge(review.state.items[0], "benign")
    assert calls(review) == ["tumour"]


def test_two_programs_keep_each_others_verdicts():
    reviews = [review_of(MACRO, MICRO, ITC) for _ in range(2)]
    barrier = threading.Barrier(2)

    def judge(review, place):
        barrier.wait()
        review.verdicts.judge(at(review, place), "tumour")

    threads = [threading.Thread(target=judge, args=each) for each in zip(reviews, (MACRO, ITC), strict=True)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for review in reviews:
        review.refresh()
        assert calls(review) == ["tumour", None, "tumour"]
        assert "Another window or program" in review.state.notices_among(attrgetter("title"))[0]


def test_one_program_never_overwrites_or_undoes_what_another_has_just_changed():
    mine = finish(review_of(MICRO), "benign")
    mine.verdicts.judge(mine.state.items[0], "immunostain")
    theirs = review_of(MICRO)
    theirs.verdicts.judge(theirs.state.items[0], "tumour")

    with pytest.raises(StorageError, match="just changed this"):
        mine.verdicts.judge(mine.state.items[0], "benign")
    with pytest.raises(StorageError, match="cannot be undone"):
        mine.undo()
    assert calls(mine) == calls(review_of(MICRO)) == ["tumour"]


def test_saving_a_slider_does_not_count_as_having_seen_the_other_programs_verdict():
    mine, theirs = finish(review_of(MICRO), "immunostain"), review_of(MICRO)
    theirs.verdicts.judge(theirs.state.items[0], "tumour")
    mine.set_criteria("detector", Criteria(0.51))
    assert calls(mine) == ["immunostain"]
    with pytest.raises(StorageError, match="just changed this"):
        mine.verdicts.judge(mine.state.items[0], "benign")
    assert calls(mine) == ["tumour"]


def test_two_programs_that_disagree_on_one_finding_leave_the_stage_open():
    mine, theirs = review_of(MICRO), review_of(MICRO)
    theirs.verdicts.judge(theirs.state.items[0], "tumour")
    assert stage_of(finish(mine, "benign")) == "not staged, 1 open"
    assert sorted(calls(mine)) == ["benign", "tumour"]


def test_earlier_verdicts_stay_on_record_and_sliders_do_not_pile_up():
    review = review_of(MICRO)
    for threshold, call in ((0.51, "benign"), (0.52, "tumour")):
        review.set_criteria("detector", Criteria(threshold))
        review.verdicts.judge(review.state.items[0], call)
    with closing(sqlite3.connect(verdicts_path())) as database:
        entries = database.execute("SELECT kind, body ->> 'call', reviewer FROM entries ORDER BY kind, id").fetchall()
    assert [entry[:2] for entry in entries] == [
        *(("proposal", None), ("quality", None), ("recognised stain", None)),
        *(("settings", None), ("sightings", None)),
        *(("verdict", "benign"), ("verdict", "tumour")),
    ]
    assert {entry[2] for entry in entries} == {"Dr Ås"}


def test_looking_writes_nothing():
    assert stage_of(review_of(MICRO)) == "not staged, 3 open"
    assert not verdicts_path().exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: sql("PRAGMA user_version = 3"), "newer release"),
        (lambda: sql("UPDATE entries SET body = '{}' WHERE kind = 'verdict'"), "verdict entry .* is damaged"),
        (lambda: verdicts_path().write_bytes(b"not a database" * 99), "It is damaged"),
    ],
)
def test_a_newer_or_damaged_store_is_refused_and_left_alone(damage, message):
    finish(review_of(MICRO))
    damage()
    before = verdicts_path().read_bytes()
    with pytest.raises(StorageError, match=message):
        review_of(MICRO)
    assert verdicts_path().read_bytes() == before
