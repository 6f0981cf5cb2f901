"""The table that confirms cases and edits them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_histo_anomaly.case import Case, Placement, place_slides
from napari_histo_anomaly.case.intake import kept_pattern
from napari_histo_anomaly.case.listing import list_cases
from napari_histo_anomaly.review import stored_info
from napari_histo_anomaly.ui.cases.table.draft import SlideRow, TableDraft


@pytest.fixture(autouse=True)
def no_scans(request):
    if "user" in request.fixturenames:
        request.getfixturevalue("user").workspace.scans.pause(True)


def test_a_pattern_shows_its_effect_and_is_kept_only_with_the_cases(user, day):
    for name in ("1x1xoak", "1x2xoak", "1x1xelm"):
        day(name)
    for ending in ("Esc", "Return"):
        user.open(day.folder)
        assert len(set(user.column("Case"))) == 3
        user.fill("Stain", "HE", 0, 1, 2)
        user.table.pattern.setFocus()
        user.type("{block}x{level}x{")
        user.settle()
        assert "pattern" in user.table.error.text() and not user.table.confirm.isEnabled()
        user.type("case}")
        user.press("Return")
        assert (user.column("Case"), user.column("Stain")) == (["elm", "oak", "oak"], ["H&E"] * 3)
        assert (list_cases(), kept_pattern().text) == ([], "")
        user.press(ending)
    assert (sorted(title for title, *_ in user.cases), kept_pattern().text) == (
        ["elm", "oak"],
        "{block}x{level}x{case}",
    )


def test_a_case_is_edited_in_the_same_table_and_a_refusal_loses_nothing(user, day):
    for name in ("A1_L1", "A1_L2", "B1_L1"):
        day(f"S27-101_{name}_HE")
    user.open(day.folder)
    user.fill("Gross description", "one node, bisected", 0)
    user.fill("Sentinel", "y", 1)
    assert (user.column("Gross description")[1:], user.column("Sentinel")) == (
        ["one node, bisected", ""],
        ["yes", "yes", ""],
    )
    user.confirm()
    assert [(part.name, part.sentinel) for part in Case.named("S27-101").parts] == [("A", True), ("B", None)]

    user.press("Ctrl+E")
    user.click_cell(user.table.view, 0, 10)
    user.press("Del")
    user.fill("Site", "axilla", 0)
    user.click_cell(user.table.view, 2, 1)
    user.press("Del", "Return")
    assert "B1_L1" in user.table.error.text() and Case.named("S27-101").parts[0].site == ""
    user.click_cell(user.table.view, 2, 0)
    user.press("Space")
    user.confirm()
    assert [(part.name, part.site, part.sentinel) for part in Case.named("S27-101").parts] == [("A", "axilla", None)]
    assert [each.split(":")[0] for each in user.tray] == ["A1", "L1 H&E", "L2 H&E"]

    user.press("Ctrl+E")
    user.fill("Case", "S27-110", 0, 1)
    user.confirm()
    assert (user.dock.head.title.text(), Case.named("S27-110").parts[0].site) == ("S27-110", "axilla")


def test_slides_that_napari_opens_together_are_proposed_and_a_lone_one_joins_a_case_on_request(user, day):
    paths = [day(f"S27-10{number}_A1_HE") for number in (1, 2)]
    user.drop(list(map(str, paths)))
    user.press("Space", "Down")
    assert user.column("Case") == ["S27-101", "S27-102"]
    user.press("Esc")
    assert (len(user.workspace.slides.sessions), user.workspace.case.record.accession) == (2, "")
    user.close_slide()
    user.press("Ctrl+E")
    user.confirm()
    assert user.dock.head.title.text() == "S27-101"


def test_the_table_shows_the_scheme_that_each_case_will_have(user, day):
    place_slides([Placement(case="S27-101", block="A1", path=day("S27-101_A1_HE"), scheme="stomach")])
    for name in ("S27-101_A2_HE", "S27-102_A1_HE", "S27-103_A1_HE"):
        day(name)
    user.open(day.folder)
    assert user.column("Scheme") == ["stomach", "stomach", "breast", "breast"]
    user.fill("Case", "S27-101", 2)
    assert user.column("Scheme") == ["stomach", "stomach", "stomach", "breast"]
    user.confirm()
    assert [Case.named(each).record.procedure.scheme for each in ("S27-101", "S27-103")] == ["stomach", "breast"]


def test_a_pixel_size_from_the_command_line_holds_for_all_the_slides(user, day):
    for block in ("A1", "A2"):
        day(f"S27-101_{block}_HE", mpp=None)
    user.dock.open(day.folder, mpp=0.9)
    user.settle()
    user.confirm()
    assert [stored_info(each.fingerprint).pixel_size.mpp for each in Case.named("S27-101").placements] == [0.9, 0.9]


_SCOPES = {"scheme": ("case",), "site": ("case", "part"), "gross": ("case", "part", "block")}
_EDITS = st.tuples(
    st.sets(st.integers(0, 4)), st.sampled_from(["case", "part", "block", *_SCOPES]), st.sampled_from("ab")
)


@given(st.lists(_EDITS, max_size=8))
def test_the_slides_of_a_case_part_or_block_always_agree_on_what_is_said_of_it(edits):
    draft = TableDraft()
    draft.propose(
        SlideRow(Placement(case=case, part="a", block="a", path=Path(str(n)))) for n, case in enumerate("aabbc")
    )
    for edit in edits:
        draft.set(*edit)
        for field, scope in _SCOPES.items():
            said = {(tuple(getattr(row, each) for each in scope), getattr(row, field)) for row in draft.included}
            assert len(said) == len(dict(said))
