"""Which stain a query is shown beside, and when a verdict counts as given on it."""

import pytest
from scipy import ndimage

from tests.review.bench import disc
from tests.sections import MPP, drawn_node, neighbours, restained
from tests.slides import write_tiff

_FINER = 3
IN_SECOND_NODE_UM = 4100, 1740


@pytest.fixture
def add(user, tmp_path):
    def add(name, rgb, case, stain):
        user.drop(write_tiff(tmp_path / name, ndimage.zoom(rgb, (_FINER, _FINER, 1), order=1), mpp=MPP / _FINER))
        user.dock.commands.edit(lambda review: review.stain.set(stain))
        user.settle()
        if case:
            user.name_case(case)

    return add


def query(user):
    user.dock.pages.to_review().commands.edit(
        lambda review: review.verdicts.draw(disc(*IN_SECOND_NODE_UM, 100), "immunostain")
    )
    user.settle()


def test_only_the_stain_that_holds_the_node_settles_a_query_and_only_while_it_is_on_screen(user, add):
    add("first.tif", restained(drawn_node(0)), "S1", "immunostain")
    add("second.tif", restained(drawn_node(1)), "S1", "immunostain")
    add("he.tif", neighbours(), "S1", "he")
    query(user)
    comparison, bar = user.dock.comparison, user.dock.comparison_bar
    assert comparison.other.review.info.name == "second.tif"

    user.pick(bar.slides, "first.tif")
    user.press("N")
    assert "no matched place on first.tif" in user.error
    assert "cannot settle" in bar.status.text()
    assert user.state.selected.call == "immunostain"

    comparison.look_for_other(only=[each.info.fingerprint for each in comparison.candidates[1:2]])
    user.tap("N")
    assert "not on screen yet" in user.error
    user.settle()
    user.press("N")
    assert user.review.items[0].verdict.settled_on.startswith("second.tif")


def test_no_slide_of_another_case_is_offered_nor_a_stranger_that_matches_nothing(user, add):
    add("theirs.tif", restained(drawn_node(0)), "S2", "immunostain")
    add("loose.tif", restained(drawn_node(2)), "", "immunostain")
    add("he.tif", drawn_node(0), "S1", "he")
    user.press("V")
    assert (user.dock.comparison.mode, user.dock.comparison.other) == ("off", None)
    assert "No other slide of this block" in user.error
