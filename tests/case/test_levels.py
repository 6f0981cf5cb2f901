import numpy as np
import pytest
import shapely

from napari_histo_anomaly.case import Case
from napari_histo_anomaly.case.levels.counterparts import counterparts, settle
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.exports import export
from napari_histo_anomaly.geometry import Grid
from napari_histo_anomaly.models import find_model
from napari_histo_anomaly.review import SlideReview, note_stain, stored_info
from napari_histo_anomaly.scan import SlideMap
from napari_histo_anomaly.slide import array_slide
from tests.review.bench import accept_sizes, case_of, disc, examine, finish
from tests.sections import MPP, drawn_node, neighbours, restained, side_by_side

SIDE_UM = 290 * MPP


def he(seed=0, name="A1 L1.svs"):
    return SlideReview(array_slide(drawn_node(seed), MPP, name))


def keratin(*clusters, rgb=None):
    """A mirrored section of node 0, whose map has these discs of stained cells."""
    slide = array_slide(restained(drawn_node(0)[:, ::-1]) if rgb is None else rgb, MPP, "A1 L4 CK.svs")
    note_stain(slide.fingerprint, "immunostain")  # Its picture has no brown to go by.
    model = find_model("immunostain")
    grid = Grid.covering(*slide.size_um, model.card.cell_um)
    y, x = (np.indices(grid.shape) + 0.5) * grid.cell_um
    values = np.zeros(grid.shape, np.float32)
    for x_um, y_um, diameter_um in clusters:
        values[np.hypot(x - x_um, y - y_um) < diameter_um / 2] = 1
    slide_map = SlideMap(model, slide.fingerprint, slide.pixel_size, np.ones(grid.shape, bool))
    slide_map.put(grid.box, values[None])
    return SlideReview(slide, [slide_map])


def stage_of(review):
    return Case.of(review).summary().stage.category


def test_a_negative_immunostain_is_done_only_once_its_control_is_confirmed():
    review = finish(keratin((1500, 1500, 40)), "benign")
    summary = Case.of(review).summary()
    assert summary.open_work == ("1 negative immunostain whose control is not confirmed",)
    assert not summary.nodes[0].is_settled

    review.stain.confirm_control()

    closed = SlideReview(stored_info(review.info.fingerprint))
    assert (stage_of(closed), closed.state.staining.stain) == ("pN0", "immunostain")
    review.undo()
    assert stage_of(review) == "not staged, 1 open"


def test_an_uncertain_stain_is_asked_about_and_a_map_for_another_stain_clears_nothing():
    between = (0.85 * restained(drawn_node(0)) + 0.15 * drawn_node(0)).astype(np.uint8)
    assert "stain" in [step.task for step in SlideReview(array_slide(between, MPP)).state.steps]
    review = keratin()

    review.stain.set("he")

    assert (review.maps, review.state.staining.basis) == ({}, "user")
    assert review.state.caveats == ["The detector has not scanned this slide."]


def test_more_than_200_confirmed_cells_in_one_section_are_a_micrometastasis():
    review = finish(keratin((1300, 1500, 120), (1800, 1500, 110), (1500, 2100, 110)))
    first, second, third = review.state.items
    assert sum(each.cell_count for each in review.state.items) == pytest.approx(233, abs=10)
    summary = Case.of(review).summary()
    assert (summary.stage.category, summary.nodes[0].largest_mm) == ("pN1mi", pytest.approx(0.12, abs=0.01))
    assert "Over 200 make a micrometastasis" in summary.notes[0]

    review.verdicts.judge(third, "benign")
    assert stage_of(accept_sizes(review)) == "pN0(i+)"
    review.verdicts.set_cell_count(first, 200 - second.cell_count)
    assert stage_of(accept_sizes(review)) == "pN0(i+)"
    review.verdicts.set_cell_count(first, 201 - second.cell_count)
    assert stage_of(review) == "not staged, 1 open"
    review.verdicts.set_cell_count(second, second.cell_count)
    assert stage_of(review) == "pN1mi"


def test_scattered_cells_are_measured_by_their_largest_cluster():
    review = finish(keratin(*((x_um, 1500, 20) for x_um in range(1560, 1700, 45)), (1720, 1500, 50)))

    (deposit,) = review.state.deposits
    assert (deposit.size_mm, deposit.spans_gap) == (pytest.approx(0.05, abs=0.012), False)
    assert review.state.items[0].axis.length == pytest.approx(55, abs=12)


def test_matched_sections_count_once_when_the_user_has_confirmed_it(tmp_path):
    first, stain, other = he(), keratin((1500, 1500, 400)), he(1, "B1.svs")
    first.verdicts.draw(disc(SIDE_UM - 1500, 1500, 300))
    stain.stain.name_antibody(" AE1/AE3 ")
    case_of(finish(first), finish(stain), block="A1")
    case_of(finish(other), block="A2")
    case = Case.of(first, [stain, other])

    summary = case.summary()
    assert (summary.stage.category, summary.stage.nodes) == ("at least pN1mi", 2)
    (proposal,) = summary.proposals
    undo = case.matcher.decide(proposal, False)
    assert (case.summary().stage.category, case.summary().stage.positive) == ("pN1mi", 2)
    undo()
    case.matcher.decide(proposal, True)

    stored = Case.named(case.accession).summary()
    assert (stored.stage.category, stored.stage.nodes, stored.stage.positive) == ("pN1mi", 2, 1)
    page = export(case, tmp_path / "report.html")[0].read_text(encoding="utf-8")
    assert "mm (level 4, AE1/AE3 immunostain)" in page
    assert "the same place on level 1, H&amp;E (A1 L1.svs)" in page
    assert "A1 L1.svs (H&amp;E)" in page


def test_open_work_names_no_more_nodes_than_the_case_has():
    case = case_of(he(), keratin(), block="A1")
    assert case.summary().stage.nodes == 1
    assert "2 sections not marked as examined" in case.summary().open_work


def test_three_levels_on_one_slide_take_two_questions():
    rgb = drawn_node(0)
    review = SlideReview(array_slide(side_by_side(rgb, rgb[::-1], np.rot90(rgb)), MPP))
    examine(review)
    case = Case.of(review)

    for left in (2, 1):
        proposals = case.summary().proposals
        assert len(proposals) == left
        case.matcher.decide(proposals[0], True)

    assert (case.summary().stage.open, case.summary().stage.nodes) == (0, 1)


@pytest.mark.parametrize(("call", "on_stain"), [("tumour", "tumour"), ("benign", None)])
def test_a_waiting_finding_is_settled_by_the_verdict_on_the_stain_and_never_by_the_stain_alone(call, on_stain):
    first, stain = he(), keratin((1500, 1500, 90), (2000, 2200, 40))
    first.verdicts.draw(disc(SIDE_UM - 1500, 1500, 100), "immunostain")
    stain.stain.confirm_control()
    case = case_of(first, stain, block="A1")
    (item,) = first.state.items
    assert "1 finding to settle on its immunostain" in case.summary().open_work

    (there,) = counterparts(case.matcher, first.state, (item.x_um, item.y_um), [first.state, stain.state])
    settle(first, item, call, stain, there.warp, size_mm=0.09)

    assert shapely.transform(item.outline, there.warp).contains(shapely.Point(1500, 1500))
    assert [each.call for each in first.state.items + stain.state.items] == [call, on_stain, None]
    assert "was settled on A1 L4 CK.svs (immunostain)" in case.summary().notes[0]
    assert any("has its size from A1 L4 CK.svs" in note for note in case.summary().notes) == (call == "tumour")
    assert first.state.items[0].size_mm == 0.09
    first.undo()
    assert [each.call for each in first.state.items + stain.state.items] == ["immunostain", None, None]
    first.redo()
    assert [each.call for each in first.state.items + stain.state.items] == [call, on_stain, None]
    assert first.state.items[0].size_mm == 0.09


def test_a_stain_that_lacks_a_node_settles_nothing_in_it_though_its_neighbour_matches():
    first, stain = SlideReview(array_slide(neighbours(), MPP, "A1.svs")), keratin()
    assert len(first.state.sections) == 2
    first.verdicts.draw(disc(3200, 1740, 100), "immunostain")
    case = case_of(first, stain, block="A1")
    (item,) = first.state.items
    (there,) = counterparts(case.matcher, first.state, (1740, 1740), [stain.state])
    assert case.matcher.stored(first.info, stain.info).warps_at(item.x_um, item.y_um) == [there.warp]

    assert counterparts(case.matcher, first.state, (item.x_um, item.y_um), [stain.state]) == []
    with pytest.raises(DataError, match="does not hold the place"):
        settle(first, item, "benign", stain, there.warp)
    assert first.state.items[0].call == "immunostain"
