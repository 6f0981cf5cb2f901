"""The list of cases, and the tray of the open one."""

from qtpy.QtCore import QPoint
from qtpy.QtTest import QTest

from napari_histo_anomaly.case import Case, Placement, place_slides
from napari_histo_anomaly.ui.actions import Action
from tests.ui.driver import LEFT, NO_MODIFIER


def test_the_list_is_searched_and_sorted_and_no_key_reaches_the_slide_beneath_it(user, day):
    place_slides(Placement(case=name, path=day(name, (400, 350, 150))) for name in ("S-9", "S-10", "T-1 <b>"))
    user.workspace.cases.note_edit()
    user.settle()
    header = user.dock.home.table.view.horizontalHeader()
    for titles in (["S-9", "S-10", "T-1 <b>"], ["T-1 <b>", "S-10", "S-9"]):
        QTest.mouseClick(header.viewport(), LEFT, NO_MODIFIER, QPoint(20, 5))
        assert [title for title, *_ in user.cases] == titles

    stated = Case.named("S-10").record
    user.type("s10 to read")
    assert user.dock.home.isVisible()
    user.press("Return", ".")
    assert (user.dock.head.title.text(), user.dock.home.isVisible(), user.state.selected.label) == ("S-10", False, "1")
    assert [row.title for row in user.workspace.navigator.upcoming] == ["T-1 <b>", "S-9"]
    user.press("Ctrl+K")
    assert len(user.cases) == 3
    user.type("Q")
    user.workspace.pressing(Action.TUMOUR)()
    assert (user.cases, user.review.items[0].call, user.dock.requests.isVisible()) == ([], None, True)
    user.press("Esc", "Esc", "H")
    assert (user.dock.home.isVisible(), user.dock.overlays.hidden) == (False, True)
    assert Case.named("S-10").record == stated


def test_a_slide_that_is_broken_has_moved_or_has_no_pixel_size_says_so_and_is_put_right(user, day, tmp_path):
    paths = [day("S27-101_A1_HE"), day("S27-101_A2_HE", mpp=None), day("S27-101_A3_HE"), day("S27-101_A4_HE")]
    whole = paths[3].read_bytes()
    paths[3].write_bytes(b"")
    user.open(day.folder)
    assert "empty" in user.column("Remarks")[3]
    moved = paths[2].rename(tmp_path / "elsewhere.svs")
    user.confirm()
    assert user.tray[1::2] == ["H&E: 1 open", "H&E: no pixel size", "H&E: file not found", "H&E: cannot be opened"]

    user.press("Space", "W")
    seen = set()
    for _ in range(6):
        user.press("Space", "Esc")
        seen.add(user.session.path.name)
        assert "done:" not in user.dock.guide.text.text() and user.dock.head.title.text() == "S27-101"
    assert seen == {each.name for each in paths[1:]}

    tray = user.dock.tray
    user.click_cell(tray.slides, 3)
    user.push(tray.give_size)
    user.type("1")
    user.press("Return", "PgDown")
    user.answer_with_path(paths[0])
    user.push(tray.locate)
    assert "is another slide" in user.error
    user.answer_with_path(moved)
    user.push(tray.locate)
    paths[3].write_bytes(whole)
    user.press("PgDown")
    assert user.tray[1::2] == ["H&E: read", *["H&E: 1 open"] * 3]
