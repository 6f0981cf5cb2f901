import shutil
import time

from napari_histo_anomaly.case import Case, place_slides
from napari_histo_anomaly.case.listing import checked_rows, current_rows, list_cases
from napari_histo_anomaly.case.listing.requests import requests, write_requests
from napari_histo_anomaly.review import SlideReview, open_review, verdicts_path
from napari_histo_anomaly.slide import array_slide
from tests.case.intake.folders import add, write
from tests.doubts import checked, within
from tests.exports.reading import table
from tests.review import bench
from tests.review.bench import MACRO, MICRO, case_of, finish, review_of
from tests.sections import MPP, drawn_node, restained


def standings():
    current_rows()
    return {row.title: (row.status, row.result.split(";")[0]) for row in list_cases()}


def waiting(*places, seed=0):
    return finish(review_of(*places, seed=seed), "immunostain")


def test_each_case_has_its_status_and_a_result_only_once_that_is_safe(tmp_path):
    add(write(tmp_path, "S24-101_A1.tif"))
    case_of(review_of(MICRO, seed=1), name="S24-2")
    case_of(waiting(MICRO, seed=2), name="S24-3")
    case_of(finish(review_of(MACRO, seed=3)), name="S24-10")
    finish(review_of(seed=4, name="loose.svs"))

    assert [*standings().items()] == [
        ("loose.svs", ("read", "pN0")),
        ("S24-2", ("to read", "")),
        ("S24-3", ("awaiting a stain", "")),
        ("S24-10", ("read", "pN1a")),
        ("S24-101", ("scanning", "")),
    ]
    rows = list_cases()
    assert "1 finding to review" in rows[1].open_work
    assert [[row.title for row in rows if row.matches(search)] for search in ("s24_10", "PN1 read", "")] == [
        *(["S24-10", "S24-101"], ["S24-10"], [row.title for row in rows])
    ]
    assert [row.title for row in sorted(rows, key=lambda row: row.sort_key("result"))][-2:] == ["loose.svs", "S24-10"]
    assert min(rows, key=lambda row: row.sort_key("status")).title == "S24-2"
    assert [row.case().accession for row in rows[:2]] == ["", "S24-2"]


def test_a_case_awaits_no_stain_that_it_has_unless_the_query_came_after_that_was_read():
    keratin = SlideReview(array_slide(restained(drawn_node(0)), MPP, "keratin.svs"))
    case = case_of(he := waiting(MICRO), block="A1", gross="one node")
    assert standings()["S24-17"][0] == "awaiting a stain" and requests()

    case_of(keratin, block="A1", stain="AE1/AE3")
    finish(keratin := open_review(keratin.slide)).stain.confirm_control()
    assert (standings()["S24-17"][0], requests()) == ("to read", [])
    assert case.summary().open_work == ("1 finding to settle on its immunostain",)

    time.sleep(1)  # verdicts are dated to the second
    he.verdicts.judge(he.state.items[0], "immunostain")
    assert standings()["S24-17"][0] == "awaiting a stain" and requests()


def test_a_result_is_withdrawn_by_any_change_until_the_case_is_staged_again(tmp_path):
    case = case_of(review := finish(review_of(MICRO), "benign"), name="S24-101")
    changes = [
        (lambda: finish(review) and review.verdicts.judge(review.state.items[0], "immunostain"), "awaiting a stain"),
        (review.undo, "read"),
        (lambda: case.set_procedure(prior_treatment=True), "read"),
        (lambda: add(write(tmp_path, "S24-101_A1_L2.tif")), "scanning"),
    ]
    for change, status in changes:
        assert standings()["S24-101"][0] != "checking"
        change()
        (row,) = list_cases()
        assert (row.status, row.result) == ("checking", "")
        assert [each.status for each in checked_rows([row])] == [status]


def test_a_change_while_a_case_is_being_staged_is_not_missed():
    case_of(review := finish(review_of(MICRO), "benign"))
    rows = list_cases()
    list(checked_rows(rows))
    review.verdicts.judge(review.state.items[0], "tumour")
    list(checked_rows(rows))

    assert list_cases()[0].status == "checking"


def test_the_list_follows_a_restored_backup_and_survives_a_damaged_cache(home):
    case_of(review := review_of(MICRO))
    shutil.copy(verdicts_path(), home / "backup")
    finish(review, "benign")
    assert standings() == {"S24-17": ("read", "pN0")}

    shutil.copy(home / "backup", verdicts_path())
    assert standings() == {"S24-17": ("to read", "")}
    (home / "cases-cache.sqlite").write_bytes(b"damaged" * 100)
    assert standings() == {"S24-17": ("to read", "")}


def test_listing_changes_nothing_and_a_removed_cases_slides_stay_listed():
    case_of(finish(review_of(MACRO)))
    before = verdicts_path().read_bytes()
    standings()
    assert verdicts_path().read_bytes() == before

    place_slides([], remove=[each.fingerprint for each in Case.named("S24-17").placements])

    assert standings() == {"node.svs": ("read", "pN1a")}


def test_stains_and_rescans_are_listed_by_block_until_they_are_settled(tmp_path):
    slide = bench.slide(seed=1, name="inked.svs")
    inked = SlideReview(slide, [bench.scanned(slide), checked(slide, ink=within((1700, 2400, 1200)))])
    inked.quality.answer(inked.state.regions_to_clear[0], "rescan")
    case_of(waiting(MICRO, MACRO), inked)

    write_requests(requests(), tmp_path / "requests.csv")

    stain, rescan = table(tmp_path / "requests.csv")
    assert [*stain.values()] == ["S24-17", "A1", "immunostain", "node.svs", "finding 1, finding 2"]
    assert (rescan["block"], rescan["request"]) == ("A2", "rescan")
    inked.quality.answer(inked.state.regions_to_clear[0], "cleared")
    assert [each.text for each in requests()] == ["S24-17, block A1: immunostain for finding 1, finding 2 of node.svs"]
